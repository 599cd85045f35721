//! Launches a kernel over the tables of a bevy_ecs query.
#![expect(unsafe_code, reason = "hands the tables' columns to the device as pointers")]

use std::any::TypeId;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;
use weft_kernels::passes::{AccessPattern, Writers, tick_writes, usage, writers};
use weft_kernels::{Argument as ArgumentType, Location, Scalar, Type, ir};

use super::arguments::{Argument, Arguments, Given, Passed, Supplied};
use super::launcher::{ArgumentTypes, Instance, Launcher, default_shape, operands};
use super::table_column::{RustType, TableColumn};
use super::ticks::{KernelTicks, PendingTicks, mark_row};
use crate::array::{Borrowed, Buffer};
use crate::device::{RawArray, Tables};
use crate::error::Result;
use crate::expr::{invalid, with_help};

/// Launches over fewer entities use the code for this many, so that spawning a few never calls the compiler.
const FEWEST_PLANNED: usize = 2048;

/// A cache of the component types that queries have supplied. Describing a Rust type allocates, so it is done only
/// once.
#[derive(Default)]
pub(super) struct Components(Vec<Component>);

struct Component {
    id: TypeId,
    seen_as: Type,
    /// Whether a kernel can take its memory as it is. Enums and a weaker alignment need the care of a `Borrowed`.
    /// Padding does not, though it may be uninitialised: the interpreter reads only an element's scalars, through raw
    /// pointers.
    is_plain: bool,
}

impl Components {
    fn get(&mut self, rust: &RustType, launcher: &mut Launcher) -> Result<&Component> {
        if let Some(index) = self.0.iter().position(|known| known.id == rust.id) {
            return Ok(&self.0[index]);
        }
        let ty = (rust.element_type)()?.0;
        let is_plain = !ty.has_enum() && rust.alignment >= ty.align();
        self.0.push(Component { id: rust.id, seen_as: launcher.component_as_seen(&ty), is_plain });
        Ok(&self.0[self.0.len() - 1])
    }
}

/// Whether a table supplies only columns, all of one length, whose types match those of the first table if there is
/// one.
fn is_regular(table: &Arguments, first: &[TableColumn]) -> bool {
    let columns = || table.columns.iter().map_while(Option::as_ref);
    let kind = |column: &TableColumn| (column.values.component().id, column.values.is_writable());
    let Some(len) = columns().next().map(|column| column.values.len()) else { return false };
    table.others.is_empty()
        && columns().all(|column| column.values.len() == len)
        && (first.is_empty() || columns().map(kind).eq(first.iter().map(kind)))
}

impl Launcher {
    pub fn launch_each<'a>(
        &mut self,
        components: &mut Components,
        tables: impl Iterator<Item = Arguments<'a>>,
        mut rest: Vec<Supplied<'a>>,
    ) -> Result<()> {
        let most_tables = tables.size_hint().1.unwrap_or(0);
        let mut columns: Vec<TableColumn> = Vec::new();
        let mut width = 0;
        for mut table in tables {
            if !is_regular(&table, &columns[..width]) {
                self.launch_table(table.into_each(), &mut rest)?;
                continue;
            }
            if table.columns[0].as_ref().is_some_and(|column| column.values.len() == 0) {
                continue;
            }
            if width == 0 {
                width = table.columns.iter().flatten().count();
                columns.reserve(width * most_tables);
            }
            columns.extend(table.columns[..width].iter_mut().filter_map(Option::take));
        }
        if columns.is_empty() { Ok(()) } else { self.launch_tables(components, columns, width, rest) }
    }

    /// Runs all the tables as one launch, if the device can do that. Each table has `width` of the columns.
    fn launch_tables<'a>(
        &mut self,
        components: &mut Components,
        columns: Vec<TableColumn<'a>>,
        width: usize,
        mut rest: Vec<Supplied<'a>>,
    ) -> Result<()> {
        let mut types = ArgumentTypes::new();
        let mut are_plain: SmallVec<[bool; 16]> = SmallVec::new();
        for column in &columns[..width] {
            let component = components.get(column.values.component(), self)?;
            types.push(ArgumentType::Array(component.seen_as.clone(), 1));
            are_plain.push(component.is_plain);
        }
        for argument in &rest {
            types.push(self.describe(argument)?);
        }
        let entities = columns.iter().step_by(width).map(|column| column.values.len()).sum();
        let instance = self.plan_query(&types, width, entities)?;
        for (column, param) in columns[..width].iter().zip(&self.instances[instance].kernel.params) {
            self.definition.check_access(param, column.values.is_writable())?;
        }

        let Instance { kernel, compiled, .. } = &self.instances[instance];
        let is_exact = |(param, ty): (&ir::Param, &ArgumentType)| matches!(ty, ArgumentType::Array(element, 1) if param.rank == 1 && param.element == *element);
        if compiled[0].1.as_cpu().is_none() || !kernel.params.iter().zip(&types[..width]).all(is_exact) {
            let tables = columns.len() / width;
            let mut columns = columns.into_iter().map(|column| Argument(Passed::Column(column)));
            return (0..tables).try_for_each(|_| self.launch_table(columns.by_ref().take(width), &mut rest));
        }
        self.fit(instance, width, &mut rest)?;

        let Instance { compiled, writers, structures, .. } = &mut self.instances[instance];
        let mut arrays: SmallVec<[RawArray; 8]> = SmallVec::with_capacity(columns.len());
        let mut pending: SmallVec<[Option<PendingTicks>; 8]> = SmallVec::with_capacity(columns.len());
        let mut set_by_kernel: Vec<KernelTicks> = Vec::new();
        let mut lent: Vec<Borrowed> = Vec::new();
        for (TableColumn { values, ticks }, position) in columns.into_iter().zip((0..width).cycle()) {
            let mut array = values.raw();
            if !are_plain[position] {
                let mut borrowed = values.lend()?;
                array.data = match borrowed.is_writable() {
                    true => borrowed.buffer_mut().bytes_mut().as_mut_ptr(),
                    false => borrowed.buffer().bytes().as_ptr().cast_mut(),
                };
                lent.push(borrowed);
            }
            arrays.push(array);
            pending.push(match writers[position] {
                Writers::None => None,
                Writers::All => ticks.and_then(PendingTicks::new),
                Writers::Some => {
                    set_by_kernel.push(KernelTicks::new(ticks.expect("a column that is writable has ticks")));
                    None
                }
            });
        }
        let trailing: Vec<RawArray> = set_by_kernel.iter_mut().flat_map(KernelTicks::arguments).collect();
        let before_rows = &|table: usize, rows: Range<usize>| {
            for ticks in pending[table * width..][..width].iter().flatten() {
                // SAFETY: `run_tables` names each row once.
                unsafe { ticks.mark(rows.clone()) };
            }
        };
        let code = compiled[0].1.as_cpu_mut().expect("other code has been launched table by table");
        let mut operands = operands(&mut rest, structures);
        let tables = Tables { width, columns: &arrays, trailing: &trailing, before_rows };
        // SAFETY: `plan_query` has checked the rank, the number of entities and that threads keep to their own index.
        // Each column has its parameter's type and alignment, and is writable if that is mutable. The query's borrows,
        // which keep the columns apart, last through this call, as does `lent`. The same holds for the ticks.
        let outcome = unsafe { code.run_tables(tables, &mut operands, &mut self.printed) };
        set_by_kernel.into_iter().for_each(KernelTicks::finish);
        outcome
    }

    /// A launch for one table. `arguments` holds the arguments that follow the table's, both on entry and on return.
    fn launch_table<'a>(
        &mut self,
        table: impl Iterator<Item = Argument<'a>>,
        arguments: &mut Vec<Supplied<'a>>,
    ) -> Result<()> {
        let mut all_ticks = Vec::new();
        for (position, Argument(passed)) in table.enumerate() {
            let (supplied, ticks) = match passed {
                Passed::Supplied(supplied) => (supplied?, None),
                Passed::Column(TableColumn { values, ticks }) => (Supplied::Given(Given::Array(values.lend()?)), ticks),
            };
            arguments.insert(position, supplied);
            all_ticks.push(ticks);
        }
        let width = all_ticks.len();
        let mut types = ArgumentTypes::new();
        for (position, argument) in arguments.iter().enumerate() {
            types.push(match self.describe(argument)? {
                ArgumentType::Array(ty, 1) if position < width => ArgumentType::Array(self.component_as_seen(&ty), 1),
                ty => ty,
            });
        }
        let shape = default_shape(arguments);
        let instance = self.plan_query(&types, width, shape.iter().product())?;
        self.fit(instance, 0, arguments)?;
        // For each column that only some threads write, the kernel stores a 1 in their rows of an array of zeros.
        let mut flags = Vec::new();
        let mut flagged_ticks = Vec::new();
        for ((ticks, writers), argument) in
            all_ticks.into_iter().zip(&self.instances[instance].writers).zip(&*arguments)
        {
            match (writers, argument) {
                (Writers::All, _) => ticks.into_iter().for_each(|mut ticks| ticks.mark_all_as_changed()),
                (Writers::Some, Supplied::Given(column)) => {
                    let zeros = Buffer::zeros(Type::Scalar(Scalar::U32), column.buffer().shape())?;
                    flags.push([zeros, Buffer::of_value(1_u32)?]);
                    flagged_ticks.push(ticks);
                }
                _ => {}
            }
        }
        let outcome = self.run(instance, &shape, arguments, &mut flags);
        for (ticks, [flags, _]) in flagged_ticks.into_iter().zip(&flags) {
            let Some(mut ticks) = ticks else { continue };
            // If a GPU has lost the flags, it has already reported that.
            let flags = flags.as_slice::<u32>().unwrap_or_default();
            (0..flags.len()).filter(|&row| flags[row] != 0).for_each(|row| mark_row(&mut ticks, row));
        }
        arguments.drain(..width);
        outcome
    }

    /// Finds the instance whose first `width` arguments come from a query, and prepares its code.
    fn plan_query(&mut self, types: &[ArgumentType], width: usize, entities: usize) -> Result<usize> {
        let instance = self.instantiate(types, width)?;
        let Instance { kernel, writers: column_writers, .. } = &mut self.instances[instance];
        if column_writers.len() != width {
            if types[..width].iter().any(|ty| matches!(ty, ArgumentType::Spatial(_) | ArgumentType::Sparse(_))) {
                let error = invalid("a query can supply only arrays and values", &self.definition.location);
                return Err(with_help(error, "pass a grid, a mesh, a `Bvh` or a sparse matrix after the query"));
            }
            check_own_index(kernel, width, &self.definition.location)?;
            *column_writers = (0..width).map(|column| writers(kernel, column)).collect();
            for column in (0..width).filter(|&column| column_writers[column] == Writers::Some) {
                tick_writes(Arc::make_mut(kernel), column);
            }
        }
        self.prepare(instance, &[entities.max(FEWEST_PLANNED)])?;
        Ok(instance)
    }
}

/// Rejects a kernel whose result would depend on how the entities are split between tables.
fn check_own_index(kernel: &ir::Kernel, columns: usize, location: &Location) -> Result<()> {
    let refusal = |what: String, location: Location| {
        let help = "over a query, each thread may touch only its own entity; for more, keep the data in an `Array`";
        Err(with_help(invalid(format!("`{}` {what}", kernel.name), &location), help))
    };
    let usages = usage(kernel);
    if let Some((param, _)) =
        kernel.params.iter().zip(&usages[..columns]).find(|(_, usage)| usage.pattern() == AccessPattern::Any)
    {
        return refusal(format!("accesses `{}` at an index other than `tid()`", param.name), location.clone());
    }
    let mut indices = Vec::new();
    let mut misuse = None;
    kernel.body.walk(&mut |inst| match &inst.op {
        ir::Op::ThreadIndex(_) => indices.extend(&inst.results),
        ir::Op::Element { array, .. } if array.index() < columns => {}
        ir::Op::Dim(array, _) if array.index() < columns => misuse = Some(("asks for a component's length", inst.span)),
        op => {
            let mut uses_index = op.blocks().any(|block| block.yields.iter().any(|value| indices.contains(value)));
            op.operands(|value| uses_index |= indices.contains(&value));
            misuse = misuse.or(uses_index.then_some(("uses `tid()` other than to index a component", inst.span)));
        }
    });
    misuse.map_or(Ok(()), |(what, span)| refusal(what.to_owned(), kernel.sources.locate(span)))
}
