//! Prints the IR as readable text.

use std::fmt;

use super::{Access, Atomic, Block, Kernel, Op, Value};
use crate::types::{Scalar, comma_separated};

impl Op {
    pub(crate) fn name(&self) -> String {
        let name = match self {
            Op::Unary(op, _) => return format!("{op:?}").to_lowercase(),
            Op::Binary(op, ..) => return format!("{op:?}").to_lowercase(),
            Op::Compare(op, ..) => return format!("{op:?}").to_lowercase(),
            Op::Atomic(Atomic::Bitwise(op), ..) => return format!("atomic_{op:?}").to_lowercase(),
            Op::Atomic(op, ..) => return format!("atomic_{op:?}").to_lowercase().split('(').take(1).collect(),
            Op::ThreadIndex(_) => "thread_index",
            Op::Dim(..) => "dim",
            Op::Argument(..) => "argument",
            Op::MulAdd(..) => "mul_add",
            Op::Select(..) => "select",
            Op::Cast(_) => "cast",
            Op::Bitcast(_) => "bitcast",
            Op::Element { .. } => "element",
            Op::Load(_) => "load",
            Op::Store(..) => "store",
            Op::Accumulate(..) => "accumulate",
            Op::LocalLoad(..) => "local_load",
            Op::LocalStore(..) => "local_store",
            Op::Assert { .. } => "assert",
            Op::Print(..) => "print",
            Op::If { .. } => "if",
            Op::Loop { last: Some(_), .. } => "counted_loop",
            Op::Loop { .. } => "loop",
        };
        name.to_owned()
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let params = self.params.iter().map(|param| match (param.rank, param.mutable) {
            (0, _) => format!("{}: {}", param.name, param.element),
            (rank, mutable) => {
                format!("{}: &{}Array{rank}<{}>", param.name, if mutable { "mut " } else { "" }, param.element)
            }
        });
        writeln!(f, "kernel {}({}) {{", self.name, comma_separated(params))?;
        for (index, local) in self.locals.iter().enumerate() {
            let kind = if local.table.is_some() { "table" } else { "local" };
            writeln!(f, "    {kind} #{index}: [{}; {}]", local.ty, local.len)?;
        }
        self.write_block(f, &self.body, 1)?;
        writeln!(f, "}}")
    }
}

impl Kernel {
    fn show(&self, value: Value) -> String {
        match (self.constant(value), self.ty(value)) {
            (None, _) => format!("%{}", value.0),
            (Some(bits), Scalar::Bool) => (bits != 0).to_string(),
            (Some(bits), ty) if ty.is_float() => format!("{:?}", ty.to_f64(bits)),
            (Some(bits), ty) => ty.to_integer(bits).to_string(),
        }
    }

    fn declare(&self, values: &[Value]) -> String {
        comma_separated(values.iter().map(|&value| format!("%{}: {}", value.0, self.ty(value))))
    }

    fn write_block(&self, f: &mut fmt::Formatter<'_>, block: &Block, depth: usize) -> fmt::Result {
        let indent = "    ".repeat(depth);
        for inst in &block.insts {
            let mut parts = Vec::from_iter(match &inst.op {
                Op::ThreadIndex(axis) => Some(axis.to_string()),
                Op::Dim(array, axis) => Some(format!("{}, {axis}", self.params[array.index()].name)),
                Op::Argument(param, offset, _) => Some(format!("{}+{offset}", self.params[param.index()].name)),
                Op::Element { array, .. } => Some(self.params[array.index()].name.clone()),
                Op::LocalLoad(local, _) | Op::LocalStore(local, ..) => Some(format!("#{}", local.0)),
                op => op
                    .access()
                    .map(|Access { array, offsets, .. }| format!("{}+{offsets:?}", self.params[array.index()].name)),
            });
            inst.op.operands(|value| parts.push(self.show(value)));
            let assign = if inst.results.is_empty() { "" } else { " = " };
            write!(f, "{indent}{}{assign}{} {}", self.declare(&inst.results), inst.op.name(), comma_separated(parts))?;
            for (position, block) in inst.op.blocks().enumerate().filter(|(_, block)| **block != Block::default()) {
                let args =
                    if block.args.is_empty() { String::new() } else { format!(" |{}|", self.declare(&block.args)) };
                writeln!(f, "{}{args} {{", if position == 0 { "" } else { " else" })?;
                self.write_block(f, block, depth + 1)?;
                write!(f, "{indent}}}")?;
            }
            writeln!(f)?;
        }
        if block.yields.is_empty() {
            return Ok(());
        }
        writeln!(f, "{indent}yield {}", comma_separated(block.yields.iter().map(|&value| self.show(value))))
    }
}
