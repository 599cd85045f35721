//! The `Operation` trait, and the rules that each operation must state: its effects, and how it is differentiated,
//! batched and sharded. No rule has a default, so a new operation cannot omit one.

use std::any::Any;
use std::sync::Arc;

use weft_kernels::Type;

use crate::array::{Buffer, Slab, invalid};
use crate::console::PrintBuffer;
use crate::device::{Blame, Device, Routines};
use crate::error::Result;

/// Work on whole buffers that is not a launch of the program. The host does it, or records launches of its own on a
/// GPU.
pub(crate) trait Operation: Any + Send + Sync {
    /// Its name in a printed program.
    fn name(&self) -> String;

    fn rules(&self) -> Rules<'_>;

    /// An error of the kind `Invalid` becomes a fault if the program has started.
    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], context: &mut Context) -> Result<()>;

    /// Tries to run on a GPU while some arrays have lengths that only the GPU knows (see `Shortfall`). Returns whether
    /// it ran. If not, the host waits for the lengths and calls `run`, which always works.
    fn run_open(&self, _inputs: &[&Buffer], _outputs: &mut [&mut Buffer], _: &mut OpenContext) -> Result<bool> {
        Ok(false)
    }

    /// Whether `run_open` saves a wait even when all lengths are known, by leaving the output's length on the GPU.
    fn opens_length(&self) -> bool {
        false
    }
}

pub(crate) struct OpenContext<'a> {
    pub gpu: Routines<'a>,
    pub blame: Blame<'a>,
}

pub(crate) struct Context<'a> {
    pub device: &'a Device,
    pub output: &'a mut PrintBuffer,
}

pub(crate) struct Rules<'a> {
    pub effect: Effect,
    pub writes: Writes,
    pub derivative: Derivative<'a>,
    pub batching: Batching,
    pub sharding: Sharding,
}

/// What it does besides writing its outputs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effect {
    /// Nothing, so it can be removed if its outputs are not read.
    None,
    MayFault,
    Prints,
    Warns,
    /// It sends messages, so every shard must run it at the same point of the program.
    Communicates,
}

/// How it writes its outputs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Writes {
    /// Their old shapes and contents do not matter.
    Replaces,
    /// They keep their shapes, and every element is written.
    Fills,
    /// It reads them too.
    Updates,
}

pub(crate) enum Derivative<'a> {
    /// No derivative flows from an input to an output.
    Zero,
    /// It only moves elements. Each output element comes from one of the first `n` inputs, or from the old output if it
    /// `Updates`. The other inputs only select the elements.
    Moves(usize),
    /// This output depends on the first input, and the rule propagates the output's adjoint back to that input.
    Custom { output: usize, rule: &'a dyn Adjoint },
    /// The first output depends on the first `inputs` inputs, which hold one float type. The rule computes an adjoint
    /// array for each.
    Arrays { inputs: usize, rule: &'a dyn ArrayAdjoint },
    /// The first output depends on this input, but a gradient through it is refused.
    Unsupported { input: usize, reason: &'static str, help: &'static str },
    /// From here on, the output is the gradient's input with this index.
    Input(usize),
}

pub(crate) trait Adjoint {
    /// Whether `apply` reads the contents of an input, and not only its shape.
    fn reads(&self, input: usize) -> bool;

    /// Given the output's adjoint, returns what to add to the floats of the first input's adjoint. Both are this
    /// shard's part. If the operation `Communicates`, every shard calls this.
    fn apply(&self, inputs: &[Saved], seed: &Buffer, device: &Device) -> Result<Vec<f64>>;
}

pub(crate) trait ArrayAdjoint {
    /// Whether `apply` reads the contents of an input, and not only its shape.
    fn reads(&self, input: usize) -> bool;

    /// Given the output's adjoint, fills `amounts` with what to add to the adjoint of `input`. It has that input's type
    /// and shape.
    fn apply(&self, input: usize, inputs: &[Saved], seed: &Buffer, amounts: &mut Buffer, device: &Device)
    -> Result<()>;
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Batching {
    /// It runs once for each copy, on that copy's slice of the stacked arrays. The launches around it still cover all
    /// copies.
    EachCopy,
    /// If its inputs differ between copies, the copies run the whole program one after another.
    Sequential,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sharding {
    /// Each shard applies it to the elements that it owns.
    ElementWise,
    /// Each shard needs a copy of the whole inputs.
    Whole,
    /// It reads a block of its first input, whose corner is the second input. Only that block is fetched from other
    /// shards.
    Block,
    /// It takes this shard's part of each buffer, as it is.
    Local,
    /// A sharded input is refused. The string names the operation in the error.
    Unsupported(&'static str),
}

/// What a tape entry saves of a buffer's state before an instruction.
pub(crate) enum Saved {
    Contents(Arc<Buffer>),
    /// The type, and the shape and the slab that this shard holds.
    Shape(Type, Vec<usize>, Option<Slab>),
}

impl Saved {
    pub fn ty(&self) -> &Type {
        match self {
            Saved::Contents(buffer) => buffer.ty(),
            Saved::Shape(ty, ..) => ty,
        }
    }

    pub fn shape(&self) -> &[usize] {
        match self {
            Saved::Contents(buffer) => buffer.shape(),
            Saved::Shape(_, shape, _) => shape,
        }
    }

    pub fn slab(&self) -> Option<&Slab> {
        match self {
            Saved::Contents(buffer) => buffer.slab(),
            Saved::Shape(.., slab) => slab.as_ref(),
        }
    }

    pub fn len(&self) -> usize {
        self.shape().iter().fold(1, |len, &dim| len.saturating_mul(dim))
    }

    pub fn contents(&self) -> &Arc<Buffer> {
        let Saved::Contents(buffer) = self else { unreachable!("a derivative names what it reads") };
        buffer
    }
}

/// The `i64`s of a value, none of which may be negative.
pub(crate) fn read_counts<C: FromIterator<usize>>(value: &Buffer) -> Result<C> {
    let negative = |_| invalid(format!("a length or an index cannot be negative, and this is {value}"));
    bytemuck::cast_slice::<u8, i64>(value.bytes())
        .iter()
        .map(|&count| usize::try_from(count).map_err(negative))
        .collect()
}
