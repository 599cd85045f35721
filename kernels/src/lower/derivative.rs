//! `gradient`, `jacobian` and `hessian`. The function is lowered on fresh variables, outlined, differentiated and
//! inlined again.
//!
//! Nothing outside depends on those variables, so what the function captures is a constant for this derivative, even if
//! it is the same value as the argument. An enclosing derivative differentiates through both.

use rustc_hash::FxHashSet;

use super::large::is_large;
use super::storage::{Place, Root};
use super::{Flow, Leaf, Lowerer, leaves};
use crate::adjoint::{Share, expand_shadows};
use crate::check::tree::{ClosureCall, Expr, Intrinsic, Kind};
use crate::derivative::{self, Derivative, Function};
use crate::diagnostic::{Error, Result};
use crate::ir::{Block, Inst, Kernel, LocalId, Op, Value};
use crate::limits::{DERIVATIVE_ORDER, INSTRUCTIONS, LOWERING_STEPS};
use crate::passes;
use crate::source::{Sources, Span};
use crate::types::{Scalar, Type};

/// How many lowering steps an instruction of a derivative counts as. Ten kernels' worth of them reach the limit.
const STEPS_PER_INSTRUCTION: usize = LOWERING_STEPS / INSTRUCTIONS / 10;

impl Lowerer<'_> {
    /// `call` is `f(x)`, and `ty` the derivative's type.
    pub(super) fn derivative(&mut self, kind: Intrinsic, call: &Expr, ty: &Type) -> Flow<Vec<Leaf>> {
        let Kind::CallClosure(closure_call) = &call.kind else { unreachable!("the built-ins pass a call") };
        let output = self.ty(call);
        let float = self.check_types(kind, &self.ty(&closure_call.arguments[0]), &output)?;
        let order = self.order + if kind == Intrinsic::Hessian { 2 } else { 1 };
        if order - self.outer_order > DERIVATIVE_ORDER {
            let message = format!("this is a derivative of a higher order than the limit of {DERIVATIVE_ORDER}");
            return Err(self.error(message).help("write the innermost derivative out by hand").into());
        }
        let (function, arguments) = self.traced(closure_call, &output, float, order)?;
        // Lowering will start again, and the function may be incomplete.
        if self.hints.count() > self.known_hints {
            return Ok(leaves(ty.leaves().iter().map(|leaf| self.builder.value(leaf.scalar))));
        }
        let differentiate = if kind == Intrinsic::Hessian { derivative::hessian } else { derivative::jacobian };
        match differentiate(&function, self.order > 0)? {
            Derivative::InMemory(function, entries) if is_large(ty) && ty.scalar().is_some() => {
                self.splice(function, &arguments)?;
                Ok(self.read(&Place::new(Root::Memory(vec![(float, entries)]), ty.clone()))?)
            }
            derivative => {
                let mut entries = leaves(self.splice(derivative.yielded(), &arguments)?).into_iter();
                let fields = ty.leaves().into_iter().zip(self.zeros(ty));
                Ok(fields
                    .filter_map(|(leaf, zero)| if leaf.scalar == float { entries.next() } else { Some(zero) })
                    .collect())
            }
        }
    }

    /// Gives the type of the argument's floats.
    fn check_types(&self, kind: Intrinsic, input: &Type, output: &Type) -> Result<Scalar> {
        let floats = |ty: &Type| -> Vec<Scalar> {
            let leaves = if ty.is_data() { ty.leaves() } else { Vec::new() };
            leaves.into_iter().map(|leaf| leaf.scalar).filter(|scalar| scalar.is_float()).collect()
        };
        let refuse = |message: String, help: &str| Err(self.error(message).help(help));
        match &floats(input)[..] {
            [] => refuse(
                format!("a derivative is taken by floats, and `{input}` is not made of any"),
                "give a float, a vector, a matrix, or a `[T; N]` or a struct of those",
            ),
            [first, rest @ ..] if *first == Scalar::F16 || rest.iter().any(|other| other != first) => refuse(
                format!("a derivative is taken by floats that are all `f32` or all `f64`, unlike those of `{input}`"),
                "convert them with `as`, or capture those that need no derivative",
            ),
            _ if floats(output).is_empty() => refuse(
                format!("the function gives `{output}`, which has no floats and so no derivative"),
                "end it with a float, and no `;`",
            ),
            _ if kind != Intrinsic::Jacobian && output.as_scalar().is_none() => refuse(
                format!("the function must give one float, but it gives `{output}`"),
                "`jacobian` takes a function that gives several",
            ),
            [first, ..] => Ok(*first),
        }
    }

    /// The closure as a function from floats to floats, and the arguments to call that with.
    fn traced(&mut self, call: &ClosureCall, output: &Type, float: Scalar, order: u32) -> Flow<(Function, Vec<Value>)> {
        let references = self.expr(&call.closure)?;
        let mut point = self.values(&call.arguments[0])?;
        let checkpoint = self.builder.checkpoint();
        let mark = self.open(None)?;
        let mut arguments = Vec::new();
        let mut variables = Vec::new();
        for value in &mut point {
            if self.builder.ty(*value) == float {
                arguments.push(std::mem::replace(value, self.builder.value(float)));
                variables.push(*value);
            }
        }

        let enclosing_order = std::mem::replace(&mut self.order, order);
        self.frame_mut().builtin = false;
        let result = self.inline_closure(&call.code, &references, &[leaves(point)], output)?;
        let result = self.loaded(result);
        let mut yields = self.scalars(&result)?;
        yields.retain(|&value| self.builder.ty(value).is_float());
        yields.iter_mut().for_each(|value| *value = self.cast(*value, float));
        self.frame_mut().builtin = true;
        self.order = enclosing_order;

        let body = Block { args: variables, insts: self.builder.close().insts, yields };
        self.builder.roll_back(checkpoint);
        if !self.undo(mark).is_empty() {
            return Err(changes_a_capture(self.builder.span).into());
        }
        self.check_effects(&body, &references)?;
        let (mut function, captured) = Function::extract(&self.builder, body, self.empty_kernel());
        expand_shadows(&mut function.code, if order > 1 { Share::Whole } else { Share::Limit });
        passes::remove_dead_code(&mut function.code);
        arguments.extend(captured);
        Ok((function, arguments))
    }

    /// Refuses side effects, since a derivative may run the function several times, or only parts of it.
    fn check_effects(&self, body: &Block, references: &[Leaf]) -> Result<()> {
        let captured = self.captured_locals(references);
        let refusal = |inst: &Inst| match &inst.op {
            Op::LocalStore(local, ..) if captured.contains(local) => Some(changes_a_capture(inst.span)),
            Op::Store(access, _) | Op::Accumulate(access, _) | Op::Atomic(_, access, _) => {
                let verb = if matches!(inst.op, Op::Atomic(..)) { "do an atomic operation on" } else { "write to" };
                let array = &self.params[access.array.index()].name;
                let error = Error::new(inst.span, format!("a function that is differentiated cannot {verb} `{array}`"));
                Some(error.help("let it only compute its result, and write outside it"))
            }
            _ => None,
        };
        let mut first = None;
        body.walk(&mut |inst| first = first.take().or_else(|| refusal(inst)));
        first.map_or(Ok(()), Err)
    }

    /// The memory that a closure's references lead to.
    fn captured_locals(&self, references: &[Leaf]) -> FxHashSet<LocalId> {
        let mut locals = FxHashSet::default();
        let mut followed = FxHashSet::default();
        let mut open = references.to_vec();
        while let Some(leaf) = open.pop() {
            if let Leaf::Reference(index) = leaf
                && followed.insert(index)
            {
                let root = &self.references[index].root;
                locals.extend(root.locals());
                if let Root::Slots(slots) = root {
                    open.extend(&self.slots[slots.range.clone()]);
                }
            }
        }
        locals
    }

    /// A kernel with no code, but with the parameters and the locals so far.
    fn empty_kernel(&self) -> Kernel {
        Kernel {
            name: String::new(),
            params: self.params.to_vec(),
            rank: None,
            fast_math: false,
            is_stacked: false,
            values: Vec::new(),
            locals: self.locals.all.clone(),
            messages: Vec::new(),
            body: Block::default(),
            sources: Sources::default(),
        }
    }

    fn splice(&mut self, function: Function, arguments: &[Value]) -> Result<Vec<Value>> {
        let size = function.code.body.size();
        *self.steps += size * STEPS_PER_INSTRUCTION;
        if self.builder.size() + size > INSTRUCTIONS {
            let message = format!("with this derivative, the kernel is past the limit of {INSTRUCTIONS} operations");
            return Err(self.error(message).help("differentiate each term of a sum by its own few variables"));
        }
        let yields = function.splice(&mut self.builder, arguments);
        self.must_repeat |= function.must_repeat;
        self.locals.all = function.code.locals;
        self.check_local_bytes().map(|()| yields)
    }
}

fn changes_a_capture(span: Span) -> Error {
    Error::new(span, "a function that is differentiated cannot change a variable that it captures")
        .help("change a copy inside it, or compute the variable outside")
}
