//! `fft`, `ifft`, `rfft` and `irfft` on the host.
//!
//! Example: `{ set = "u", to = "irfft(rfft(u) * Complex::new(0.5, rate), 12) + ifft(fft(u) * rate).re" }`

use std::sync::{Arc, Mutex, PoisonError};

use weft_kernels::Scalar;
use weft_numerics::fourier::{Direction, Form, Plan, Precision, Transform};

use crate::array::{Buffer, Dims, invalid};
use crate::device::Device;
use crate::error::Result;
use crate::program::{
    ArrayAdjoint, Batching, Context, Derivative, Effect, Operation, Rules, Saved, Sharding, Writes, read_counts,
};

/// The input is of `f32`s or `f64`s, real or complex. A transform to reals also takes their length, as an `i64`.
pub(crate) struct Fourier {
    forward: Planned,
    transposed: Planned,
}

/// A transform, and its cached plan for the latest shapes.
struct Planned {
    transform: Transform,
    kept: Mutex<Option<([Dims; 2], Arc<Plan>)>>,
}

impl Fourier {
    pub fn new(transform: Transform) -> Fourier {
        let planned = |transform| Planned { transform, kept: Mutex::default() };
        Fourier { transposed: planned(transform.transposed()), forward: planned(transform) }
    }

    /// The shape of the result. `real_len` is the second input.
    pub fn shape(transform: &Transform, input: &[usize], real_len: Option<usize>) -> Result<Dims> {
        let mut shape = Dims::from_slice(input);
        let axis = transform.last_axis();
        match transform.form {
            Form::Complex(_) => {}
            Form::FromReal { .. } | Form::ToReal { .. } if input[axis] == 0 => {
                return Err(invalid(format!(
                    "a real transform needs elements along axis {axis} of the shape {input:?}"
                )));
            }
            Form::FromReal { .. } => shape[axis] = input[axis] / 2 + 1,
            Form::ToReal { .. } => {
                let len = real_len.filter(|&len| len > 0);
                shape[axis] = len.ok_or_else(|| invalid("the real length of `irfft` must be 1 or more"))?;
            }
        }
        Ok(shape)
    }
}

impl Planned {
    fn apply(&self, source: &Buffer, target: &mut Buffer, device: &Device) -> Result<()> {
        source.fetch()?;
        if target.len() == 0 {
            return Ok(());
        }
        let plan = self.plan(source, target);
        target.mark_overwritten();
        plan.apply(source.bytes(), target.bytes_mut(), device.pool());
        Ok(())
    }

    fn plan(&self, source: &Buffer, target: &Buffer) -> Arc<Plan> {
        let shapes = [source.shape(), target.shape()].map(Dims::from_slice);
        let mut kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        kept.take_if(|(planned, _)| *planned != shapes);
        let (_, plan) = kept.get_or_insert_with(|| {
            let precision = if source.ty().scalar() == Some(Scalar::F32) { Precision::F32 } else { Precision::F64 };
            (shapes, self.transform.plan(precision, source.shape(), target.shape()).into())
        });
        plan.clone()
    }
}

impl Operation for Fourier {
    fn name(&self) -> String {
        let Transform { axes, form, .. } = &self.forward.transform;
        let name = match form {
            Form::Complex(Direction::Forward) => "fft",
            Form::Complex(Direction::Inverse) => "ifft",
            Form::FromReal { .. } => "rfft",
            Form::ToReal { .. } => "irfft",
        };
        format!("{name}[axes {axes:?}]")
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::MayFault,
            writes: Writes::Replaces,
            derivative: Derivative::Arrays { inputs: 1, rule: self },
            batching: Batching::EachCopy,
            sharding: Sharding::Whole,
        }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], context: &mut Context) -> Result<()> {
        let real_len = inputs.get(1).map(|len| read_counts::<Dims>(len)).transpose()?.map(|counts| counts[0]);
        outputs[0].resize(&Fourier::shape(&self.forward.transform, inputs[0].shape(), real_len)?)?;
        self.forward.apply(inputs[0], outputs[0], context.device)
    }
}

impl ArrayAdjoint for Fourier {
    fn reads(&self, _: usize) -> bool {
        false
    }

    fn apply(&self, _: usize, _: &[Saved], seed: &Buffer, amounts: &mut Buffer, device: &Device) -> Result<()> {
        self.transposed.apply(seed, amounts, device)
    }
}
