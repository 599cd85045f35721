//! Rebuilds the fields of a hash grid, a mesh or a `Bvh`, unless its inputs are unchanged.
//!
//! Example: `{ kernel = "crowd" }`

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use weft_kernels::{Location, Type};

use crate::array::{Buffer, floats};
use crate::device::Device;
use crate::error::Result;
use crate::program::{
    Adjoint, ArrayAdjoint, Batching, Context, Derivative, Effect, Operation, Rules, Saved, Sharding, Writes,
};
use crate::spatial::{Field, Structure, Structured};

/// It has an output for each field of the kernels' struct.
pub(crate) struct Rebuild {
    pub kind: Structured,
    /// The fields' element types.
    pub elements: Vec<Type>,
    /// Shared by every stage that uses the component, since each must know what the fields were last built from.
    pub structure: Arc<Mutex<Structure>>,
    /// Whether the launch that takes the fields runs on a GPU.
    pub is_for_gpu: bool,
    /// The component's declaration.
    pub location: Location,
}

impl Rebuild {
    /// Whether running it would only record GPU launches, which the GPU may then skip.
    pub fn only_records(&self, inputs: &[&Buffer]) -> bool {
        self.is_for_gpu && self.lock().only_records(inputs)
    }

    /// Notes that the GPU skipped those launches.
    pub fn note_skipped(&self) {
        self.lock().note_skipped();
    }

    fn lock(&self) -> MutexGuard<'_, Structure> {
        self.structure.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Operation for Rebuild {
    fn name(&self) -> String {
        match self.kind {
            Structured::HashGrid => "rebuild_grid",
            Structured::Mesh => "rebuild_mesh",
            Structured::Bvh => "rebuild_bvh",
        }
        .to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::MayFault,
            writes: Writes::Updates,
            derivative: match self.kind {
                Structured::HashGrid => Derivative::Unsupported {
                    input: 2,
                    reason: "there is no derivative by the `period` of a grid",
                    help: "wrap the displacement in the kernel, with the period as an argument",
                },
                Structured::Mesh => Derivative::Custom { output: 1, rule: self },
                Structured::Bvh => Derivative::Arrays { inputs: 2, rule: self },
            },
            batching: Batching::Sequential,
            sharding: Sharding::Unsupported(match self.kind {
                Structured::HashGrid => "a `HashGrid`",
                Structured::Mesh => "a `Mesh`",
                Structured::Bvh => "a `Bvh`",
            }),
        }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], context: &mut Context) -> Result<()> {
        let fields = outputs.iter_mut().zip(&self.elements).map(|(buffer, element)| Field { buffer, element });
        let mut fields: Vec<_> = fields.collect();
        self.lock().update(self.kind, inputs, &mut fields, context.device, self.is_for_gpu, &self.location)
    }
}

/// Each corner of a mesh's triangles is a copy of a point.
impl Adjoint for Rebuild {
    fn reads(&self, input: usize) -> bool {
        input == 1
    }

    fn apply(&self, inputs: &[Saved], seed: &Buffer, _: &Device) -> Result<Vec<f64>> {
        let mut amounts = vec![0.0; 3 * inputs[0].len()];
        let corners: &[i32] = bytemuck::cast_slice(inputs[1].contents().bytes());
        for (&point, seed) in corners.iter().zip(floats(seed).chunks(3)) {
            amounts[3 * point as usize..].iter_mut().zip(seed).for_each(|(amount, seed)| *amount += seed);
        }
        Ok(amounts)
    }
}

/// Each box of a `Bvh` is a copy of a lower corner and of an upper one.
impl ArrayAdjoint for Rebuild {
    fn reads(&self, _: usize) -> bool {
        false
    }

    fn apply(&self, input: usize, _: &[Saved], seed: &Buffer, amounts: &mut Buffer, _: &Device) -> Result<()> {
        let size = amounts.element_size();
        let corners = seed.bytes().chunks(size).skip(input).step_by(2);
        amounts.mark_overwritten();
        amounts.bytes_mut().chunks_mut(size).zip(corners).for_each(|(amount, corner)| amount.copy_from_slice(corner));
        Ok(())
    }
}
