//! Rewrites a kernel for arrays whose given length is only an upper bound. The shortfall, by which they are really
//! shorter, is known only to the device.

use crate::ir::{Binary, Block, Compare, Inst, Kernel, MessageId, Op, Param, ParamId, Piece, Value, ValueInfo};
use crate::source::Span;
use crate::types::{Scalar, Type};

/// The kernel with two more `i32` parameters: the shortfall, and the number of threads that are launched.
///
/// Each parameter that `is_short`, which has one axis, ends that many elements early, for `len()` and for its bounds checks.
/// If the launch `has_short_extent` it has one axis too, and that many of its last threads do nothing.
pub fn shorten(kernel: &Kernel, is_short: &[bool], has_short_extent: bool) -> Kernel {
    let mut kernel = kernel.clone();
    let mut rest = std::mem::take(&mut kernel.body.insts);
    let span = rest.first().map_or(Span::default(), |inst| inst.span);
    let prelude = rest.drain(..rest.iter().take_while(|inst| inst.op.is_launch_data()).count()).collect();

    let mut rewriter = Rewriter { kernel, insts: Vec::new(), span, shortfall: Value(0), full_lens: Vec::new() };
    rewriter.shortfall = rewriter.parameter("_shortfall");
    let threads = rewriter.parameter("_threads");
    for (param, &is_short) in (0..).map(ParamId).zip(is_short) {
        let len = is_short.then(|| rewriter.emit(Op::Dim(param, 0), Scalar::I32));
        rewriter.full_lens.push(len);
    }
    rewriter.rewrite(prelude);
    if has_short_extent {
        rewriter.guard(rest, threads);
    } else {
        rewriter.rewrite(rest);
    }
    let Rewriter { mut kernel, insts, .. } = rewriter;
    kernel.body.insts = insts;
    debug_assert_eq!(crate::ir::validate(&kernel), Ok(()));
    kernel
}

struct Rewriter {
    kernel: Kernel,
    /// The instructions of the block that is being written.
    insts: Vec<Inst>,
    span: Span,
    shortfall: Value,
    /// For each short parameter, the upper bound on its length.
    full_lens: Vec<Option<Value>>,
}

impl Rewriter {
    fn emit(&mut self, op: Op, ty: Scalar) -> Value {
        let value = Value(self.kernel.values.len() as u32);
        self.kernel.values.push(ValueInfo { ty, constant: None });
        self.insts.push(Inst { op, results: vec![value], span: self.span });
        value
    }

    fn parameter(&mut self, name: &str) -> Value {
        let param = ParamId(self.kernel.params.len() as u32);
        self.kernel.params.push(Param { name: name.into(), element: Type::I32, rank: 0, mutable: false, shape: None });
        self.emit(Op::Argument(param, 0, None), Scalar::I32)
    }

    fn rewritten(&mut self, old: Vec<Inst>) -> Vec<Inst> {
        let outer = std::mem::take(&mut self.insts);
        self.rewrite(old);
        std::mem::replace(&mut self.insts, outer)
    }

    fn rewrite(&mut self, old: Vec<Inst>) {
        for mut inst in old {
            inst.op.blocks_mut().for_each(|block| block.insts = self.rewritten(std::mem::take(&mut block.insts)));
            self.span = inst.span;
            match inst.op {
                Op::Dim(param, _) if let Some(full_len) = self.full_lens[param.index()] => {
                    inst.op = Op::Binary(Binary::Sub, full_len, self.shortfall);
                }
                Op::Element { array, ref indices, message } if let Some(full_len) = self.full_lens[array.index()] => {
                    self.check(indices[0], full_len, message);
                }
                _ => {}
            }
            self.insts.push(inst);
        }
    }

    /// Faults with the message of an `Op::Element`, unless the index is below the true length.
    fn check(&mut self, index: Value, full_len: Value, message: MessageId) {
        let len = self.emit(Op::Binary(Binary::Sub, full_len, self.shortfall), Scalar::I32);
        let [unsigned_index, unsigned_len] = [index, len].map(|value| self.emit(Op::Cast(value), Scalar::U32));
        let condition = self.emit(Op::Compare(Compare::Lt, unsigned_index, unsigned_len), Scalar::Bool);
        let mut pieces = self.kernel.messages[message.index()].pieces.iter();
        let shown = pieces.find_map(|piece| if let Piece::Value(ty, _) = piece { ty.as_scalar() } else { None });
        let values = vec![if shown == Some(Scalar::U32) { unsigned_index } else { index }, len];
        self.insts.push(Inst { op: Op::Assert { condition, message, values }, results: Vec::new(), span: self.span });
    }

    /// Adds the instructions for the threads that are within the true extent.
    fn guard(&mut self, old: Vec<Inst>, threads: Value) {
        self.kernel.rank = Some(1);
        let thread = self.insts.iter().find(|inst| inst.op == Op::ThreadIndex(0)).map(|inst| inst.results[0]);
        let thread = thread.unwrap_or_else(|| self.emit(Op::ThreadIndex(0), Scalar::I32));
        let end = self.emit(Op::Binary(Binary::Sub, threads, self.shortfall), Scalar::I32);
        let condition = self.emit(Op::Compare(Compare::Lt, thread, end), Scalar::Bool);
        let then = Block { insts: self.rewritten(old), ..Block::default() };
        let op = Op::If { condition, then, otherwise: Block::default() };
        self.insts.push(Inst { op, results: Vec::new(), span: self.span });
    }
}
