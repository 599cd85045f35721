//! Swaps an array with one from a numbered list, so that a procedure can keep a list of arrays of any rank.
//!
//! Example: `{ set = "u", to = 'solve(|x| x + rate * x * u * u, u, method = "gmres")' }`

use std::sync::{Arc, Mutex, PoisonError};

use crate::array::Buffer;
use crate::error::Result;
use crate::program::{Batching, Context, Derivative, Effect, Operation, Rules, Sharding, Writes};

/// The list of arrays. Each is allocated on first use, and its initial contents are unspecified.
pub(crate) type BufferList = Arc<Mutex<Vec<Buffer>>>;

/// The input is the array's number, an `i32`.
pub(crate) struct Exchange(pub BufferList);

impl Operation for Exchange {
    fn name(&self) -> String {
        "exchange".to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            // This keeps it from being removed when its output is not read.
            effect: Effect::MayFault,
            writes: Writes::Updates,
            derivative: Derivative::Zero,
            batching: Batching::Sequential,
            sharding: Sharding::Local,
        }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        inputs[0].fetch()?;
        let number = inputs[0].as_slice::<i32>()?[0] as usize;
        let own = &mut *outputs[0];
        let mut buffers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        while buffers.len() <= number {
            buffers.push(Buffer::zeros(own.ty().clone(), own.shape())?.in_slab(own.slab().cloned()));
        }
        std::mem::swap(own, &mut buffers[number]);
        Ok(())
    }
}
