//! Vectorises a kernel over a batch, so that one launch does the work of many copies.

use super::usage::usage;
use crate::ir::{
    Access, Block, Format, Inst, Kernel, Message, MessageId, Op, Param, ParamId, Piece, Style, Value, ValueInfo,
};
use crate::source::Span;
use crate::types::{Scalar, Type};

/// The most axes of a launch or an array.
const MAX_RANK: u8 = 4;

/// Whether some copies may be left out. If so, a last parameter has a `bool` for each copy, true if it runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Masking {
    None,
    Whole,
    /// For a workgroup reduction, which all threads must take part in. Only its stores are masked.
    AllButStores,
}

/// Whether the launch, and the arrays that differ between copies, have room for one more axis.
pub fn can_stack(kernel: &Kernel, is_per_copy: &[bool]) -> bool {
    kernel.rank < Some(MAX_RANK)
        && kernel.params.iter().zip(is_per_copy).all(|(param, per_copy)| !per_copy || param.rank < MAX_RANK)
}

/// The kernel with a new first launch axis, which indexes the copies. Each per-copy parameter gains that axis too,
/// and all the mutable ones must. Messages stay as they were.
pub fn stack(kernel: &Kernel, is_per_copy: &[bool], masking: Masking) -> Kernel {
    let mut kernel = Kernel { rank: Some(kernel.rank.unwrap_or(1) + 1), is_stacked: true, ..kernel.clone() };
    kernel.params.iter_mut().zip(is_per_copy).for_each(|(param, &per_copy)| param.rank += u8::from(per_copy));
    let mut rest = std::mem::take(&mut kernel.body.insts);
    let span = rest.first().map_or(Span::default(), |inst| inst.span);
    let prelude = rest.drain(..rest.iter().take_while(|inst| inst.op.is_launch_data()).count()).collect();

    let mut stacker = Stacker { kernel, is_per_copy, copy: Value(0) };
    stacker.copy = stacker.value(Scalar::I32, None);
    let mut insts = vec![Inst { op: Op::ThreadIndex(0), results: vec![stacker.copy], span }];
    insts.extend(stacker.insts(prelude));
    let rest = stacker.insts(rest);
    insts.extend(if masking == Masking::None { rest } else { stacker.masked(rest, masking, span) });
    stacker.kernel.body.insts = insts;
    debug_assert_eq!(crate::ir::validate(&stacker.kernel), Ok(()));
    stacker.kernel
}

impl Kernel {
    /// Whether it is stacked, and two threads of one copy may access the same element, with one of them writing.
    pub fn meets_within_copies(&self) -> bool {
        self.is_stacked && usage(self).iter().any(|usage| usage.is_shared() || usage.is_sum_only())
    }
}

struct Stacker<'a> {
    kernel: Kernel,
    is_per_copy: &'a [bool],
    copy: Value,
}

impl Stacker<'_> {
    fn value(&mut self, ty: Scalar, constant: Option<u64>) -> Value {
        self.kernel.values.push(ValueInfo { ty, constant });
        Value(self.kernel.values.len() as u32 - 1)
    }

    fn insts(&mut self, old: Vec<Inst>) -> Vec<Inst> {
        let mut new = Vec::new();
        for mut inst in old {
            inst.op.blocks_mut().for_each(|block| block.insts = self.insts(std::mem::take(&mut block.insts)));
            match &mut inst.op {
                Op::ThreadIndex(axis) => *axis += 1,
                Op::Dim(param, axis) if self.is_per_copy[param.index()] => *axis += 1,
                Op::Argument(param, offset, shift) if self.is_per_copy[param.index()] => {
                    new.extend(self.load(*param, *offset, *shift, inst.results[0], inst.span));
                    continue;
                }
                Op::Element { array, indices, message } if self.is_per_copy[array.index()] => {
                    *message = self.with_hidden_axis(self.kernel.messages[message.index()].clone(), indices.len());
                    indices.insert(0, self.copy);
                }
                _ => {}
            }
            new.push(inst);
        }
        new
    }

    /// Loads a scalar of this copy's element of a list.
    fn load(&mut self, array: ParamId, offset: u32, shift: Option<Value>, result: Value, span: Span) -> [Inst; 2] {
        let message = self.with_hidden_axis(Message { pieces: Vec::new(), span }, 0);
        let element = self.value(Scalar::I32, None);
        let access = Access { array, element, shift, offsets: vec![offset] };
        [
            Inst { op: Op::Element { array, indices: vec![self.copy], message }, results: vec![element], span },
            Inst { op: Op::Load(access), results: vec![result], span },
        ]
    }

    /// The message of an `Op::Element` of that rank, changed to hide the new first index and first length.
    fn with_hidden_axis(&mut self, mut message: Message, rank: usize) -> MessageId {
        let hidden = Piece::Value(Type::I32, Format { style: Style::Hidden, ..Format::default() });
        let mut values = (0..message.pieces.len()).filter(|&at| matches!(message.pieces[at], Piece::Value(..)));
        let shape = values.nth(rank).unwrap_or(0);
        message.pieces.insert(shape, hidden.clone());
        message.pieces.insert(0, hidden);
        self.kernel.messages.push(message);
        MessageId(self.kernel.messages.len() as u32 - 1)
    }

    fn masked(&mut self, insts: Vec<Inst>, masking: Masking, span: Span) -> Vec<Inst> {
        let mask = ParamId(self.kernel.params.len() as u32);
        self.kernel.params.push(Param {
            name: "_running".into(),
            element: Type::BOOL,
            rank: 1,
            mutable: false,
            shape: None,
        });
        let is_store = |inst: &Inst| match inst.op {
            Op::Element { array, .. } => self.kernel.params[array.index()].mutable,
            _ => matches!(inst.op, Op::Store(..)),
        };
        let (mut stores, insts): (Vec<_>, _) =
            insts.into_iter().partition(|inst| masking == Masking::AllButStores && is_store(inst));
        let mut then = Block { insts, ..Block::default() };
        let mut otherwise = Block::default();
        let mut results = Vec::new();
        for store in &mut stores {
            let Op::Store(_, values) = &mut store.op else { continue };
            for value in values {
                let ty = self.kernel.ty(*value);
                then.yields.push(std::mem::replace(value, self.value(ty, None)));
                otherwise.yields.push(self.value(ty, Some(0)));
                results.push(*value);
            }
        }
        let condition = self.value(Scalar::Bool, None);
        let branch = Inst { op: Op::If { condition, then, otherwise }, results, span };
        let stores = (!stores.is_empty()).then(|| {
            let then = Block { insts: stores, ..Block::default() };
            Inst { op: Op::If { condition, then, otherwise: Block::default() }, results: Vec::new(), span }
        });
        self.load(mask, 0, None, condition, span).into_iter().chain([branch]).chain(stores).collect()
    }
}
