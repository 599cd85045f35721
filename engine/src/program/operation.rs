//! What an operation must state about itself. No rule has a default, so a new one cannot forget any.

use std::any::Any;
use std::sync::Arc;

use weft_kernels::Type;

use crate::array::{Buffer, Slab, invalid};
use crate::console::Output;
use crate::device::{Blame, Device, Routines};
use crate::error::Result;

/// Work that the host does on whole buffers.
pub(crate) trait Operation: Any + Send + Sync {
    /// How it reads in a printed program.
    fn name(&self) -> String;

    fn rules(&self) -> Rules<'_>;

    /// An error of the kind `Invalid` becomes a fault if the program has started.
    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], context: &mut Context) -> Result<()>;

    /// Runs it on a GPU although some of its arrays have a `Shortfall`, and says whether it did. If not, the host waits for
    /// their lengths and calls `run`, which is always right.
    fn run_open(&self, _inputs: &[&Buffer], _outputs: &mut [&mut Buffer], _: &mut OpenContext) -> Result<bool> {
        Ok(false)
    }

    /// Whether `run_open` saves a wait even where no array has a shortfall yet, by giving one to the output.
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
    pub output: &'a mut Output,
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
    /// Nothing, so it can go if they are not read.
    None,
    MayFault,
    Prints,
    Warns,
    /// It sends messages, so every shard must get to it at the same point.
    Communicates,
}

/// What becomes of its outputs.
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
    /// No input's numbers reach an output.
    Zero,
    /// Each element of the output is one of the first so many inputs', or one of its own if it `Updates`. The other
    /// inputs only say which.
    Moves(usize),
    /// The first input's numbers reach this output, and the rule takes its adjoint back.
    Custom { output: usize, rule: &'a dyn Adjoint },
    /// The first so many inputs, which hold one type of float, reach the first output. The rule gives an array for each.
    Arrays { inputs: usize, rule: &'a dyn ArrayAdjoint },
    /// This input's numbers reach the first output, and a gradient through them is refused.
    Unsupported { input: usize, reason: &'static str, help: &'static str },
    /// The output is a gradient's input of this number, from here on.
    Input(usize),
}

pub(crate) trait Adjoint {
    /// Whether `apply` reads the contents of an input, and not only its shape.
    fn reads(&self, input: usize) -> bool;

    /// What to add to the floats of the first input's adjoint, given that of the output. Both are as this shard holds
    /// them. If the operation `Communicates`, every shard gets here.
    fn apply(&self, inputs: &[Saved], seed: &Buffer, device: &Device) -> Result<Vec<f64>>;
}

pub(crate) trait ArrayAdjoint {
    /// Whether `apply` reads the contents of an input, and not only its shape.
    fn reads(&self, input: usize) -> bool;

    /// Fills `amounts`, which is like that input, with what to add to its adjoint, given that of the output.
    fn apply(&self, input: usize, inputs: &[Saved], seed: &Buffer, amounts: &mut Buffer, device: &Device)
    -> Result<()>;
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Batching {
    /// It runs on each copy's layer of the stacked arrays, between the launches that serve all copies.
    EachCopy,
    /// If its inputs differ between copies, they take turns at the whole program.
    InTurn,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sharding {
    /// Each shard does it to the elements that it owns.
    ElementWise,
    /// Each shard needs a copy of the whole inputs.
    Whole,
    /// It takes a block of its first input, whose corner is the second. Only that is fetched.
    Block,
    /// It takes buffers as this shard holds them.
    Local,
    /// A sharded input is refused, under this name.
    Unsupported(&'static str),
}

/// What a tape entry keeps of a buffer from before an instruction.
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
