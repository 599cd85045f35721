//! A hash of a matrix and the other inputs that its factors or hierarchy depend on. It is computed once for each solve,
//! not in each iteration.

use std::sync::OnceLock;

use weft_kernels::{Scalar, Type};

use crate::array::Buffer;
use crate::error::Result;
use crate::program::{Batching, Context, Derivative, Effect, Operation, Rules, Shape, Sharding, Writes};

/// One thread hashes this many bytes at a time.
const PIECE: usize = 1 << 20;

pub(crate) struct Fingerprint;

impl Fingerprint {
    pub const TYPE: Type = Type::Scalar(Scalar::U8);

    pub fn shape() -> Shape {
        Shape::Known(vec![blake3::OUT_LEN])
    }
}

impl Operation for Fingerprint {
    fn name(&self) -> String {
        "fingerprint".to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::None,
            writes: Writes::Fills,
            derivative: Derivative::Zero,
            // Copies in lockstep would need all their hierarchies at once.
            batching: Batching::Sequential,
            sharding: Sharding::Unsupported("a `Sparse`"),
        }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], context: &mut Context) -> Result<()> {
        let mut hasher = blake3::Hasher::new();
        for input in inputs {
            input.fetch()?;
            let pieces: Vec<_> = input.bytes().chunks(PIECE).map(|piece| (piece, OnceLock::new())).collect();
            context.device.pool().run(pieces.len(), &|task| _ = pieces[task].1.set(blake3::hash(pieces[task].0)));
            hasher.update(format!("{} {:?}", input.ty(), input.shape()).as_bytes());
            pieces.iter().filter_map(|(_, hash)| hash.get()).for_each(|hash| _ = hasher.update(hash.as_bytes()));
        }
        outputs[0].mark_overwritten();
        outputs[0].bytes_mut().copy_from_slice(hasher.finalize().as_bytes());
        Ok(())
    }
}
