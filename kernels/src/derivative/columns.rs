//! A Jacobian by forward mode, with a column for each variable. All columns are computed at once if that code is small,
//! or else one by one in a loop.

use super::Function;
use super::tangent::Tangents;
use crate::adjoint::Flow;
use crate::ir::{Binary, Builder, Compare, Local, LocalId, Op, Value};
use crate::types::Scalar;

/// The limits for computing all columns at once: variables, instructions, and added scalars in local arrays.
const MOST_COLUMNS: usize = 64;
const MOST_INSTRUCTIONS: usize = 6000;
const MOST_LOCAL_SCALARS: u32 = 2048;
/// The instruction limit may be exceeded by this factor at first, since much turns out to be dead code.
const DEAD_CODE_ALLOWANCE: usize = 4;

/// What a Jacobian is for.
#[derive(Clone, Copy)]
pub(super) struct Purpose {
    /// Whether it is a Hessian, of which half is computed and the rest mirrored.
    pub is_symmetric: bool,
    /// Whether it will be differentiated again.
    pub keeps_models: bool,
}

/// A function that yields the entries, column by column, if it is small enough. One column always is.
pub(super) fn side_by_side(function: &Function, purpose: Purpose) -> Option<Function> {
    let (rows, columns) = (function.outputs().len(), function.variables);
    let most = if columns == 1 { usize::MAX } else { MOST_INSTRUCTIONS };
    if columns > MOST_COLUMNS || rows * columns > most {
        return None;
    }
    let flow = Flow::new(&function.code);
    let mut fits = false;
    let jacobian = function.rewritten(|builder, arguments| {
        let one = builder.float(function.float(), 1.0);
        let mut tangents = Tangents::new(function, builder, arguments, purpose.keeps_models);
        function.inputs().iter().for_each(|&variable| tangents.add_direction(&flow, &[variable], &[one]));
        let added: u32 = tangents.locals[function.code.locals.len()..].iter().map(|local| local.len).sum();
        fits = (columns == 1 || added <= MOST_LOCAL_SCALARS)
            && tangents.run_within(most.saturating_mul(DEAD_CODE_ALLOWANCE));
        let entry = |at: usize| {
            let (row, column) = (at % rows, at / rows);
            let (row, column) = if purpose.is_symmetric && row > column { (column, row) } else { (row, column) };
            tangents.tangent(column, function.outputs()[row])
        };
        ((0..rows * columns).map(entry).collect(), tangents.locals)
    });
    (fits && jacobian.code.body.size() <= most).then_some(jacobian)
}

/// A function that leaves the entries in a local, column by column, and yields the first.
pub(super) fn in_a_loop(function: &Function, purpose: Purpose) -> (Function, LocalId) {
    let (rows, columns) = (function.outputs().len(), function.variables);
    let ty = function.float();
    let flow = Flow::new(&function.code);
    let entries = LocalId(function.code.locals.len() as u32);
    let jacobian = function.rewritten(|builder, arguments| {
        let mut tangents = Tangents::new(function, builder, arguments, purpose.keeps_models);
        tangents.locals.push(Local { ty, len: (rows * columns) as u32, table: None });
        tangents.run(&function.code.body);

        tangents.builder.open(None);
        let counter = tangents.builder.value(Scalar::U32);
        let column = tangents.builder.pure(Op::Cast(counter), Scalar::I32);
        let direction = unit_vector(tangents.builder, column, columns, ty);
        tangents.add_direction(&flow, function.inputs(), &direction);
        tangents.run_again();
        for (row, &output) in function.outputs().iter().enumerate() {
            let tangent = tangents.tangent(0, output);
            let mirrored = purpose.is_symmetric.then_some((1, row * rows));
            for (stride, offset) in [(rows, row)].into_iter().chain(mirrored) {
                let start = tangents.builder.binary_with(Binary::Mul, column, stride as i128);
                let index = tangents.builder.binary_with(Binary::Add, start, offset as i128);
                tangents.builder.emit(Op::LocalStore(entries, index, tangent), &[]);
            }
        }
        let locals = tangents.locals;
        let body = builder.close();
        let last = builder.integer(Scalar::U32, columns as i128 - 1);
        let again = builder.boolean(true);
        builder.finish_loop(body, Some((last, counter)), again, &[]);
        // Without a load the stores would be dead.
        let first = builder.constant(Scalar::I32, 0);
        (builder.emit(Op::LocalLoad(entries, first), &[ty]), locals)
    });
    (jacobian, entries)
}

fn unit_vector(builder: &mut Builder, axis: Value, len: usize, ty: Scalar) -> Vec<Value> {
    let [one, zero] = [1.0, 0.0].map(|number| builder.float(ty, number));
    let element = |k: usize| {
        let is_axis = builder.compare_with(Compare::Eq, axis, k as i128);
        builder.select(is_axis, one, zero)
    };
    (0..len).map(element).collect()
}

/// The same function, yielding the entries that it leaves in a local.
pub(super) fn loaded(function: &Function, entries: LocalId) -> Function {
    let Local { ty, len, .. } = function.code.locals[entries.index()];
    function.rewritten(|builder, arguments| {
        function.splice(builder, arguments);
        let load = |at: u32| {
            let index = builder.integer(Scalar::I32, at);
            builder.emit(Op::LocalLoad(entries, index), &[ty])
        };
        ((0..len).flat_map(load).collect(), function.code.locals.clone())
    })
}
