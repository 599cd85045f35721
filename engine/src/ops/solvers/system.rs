//! The inputs of `direct` and `multigrid`, as the slices that the crate `weft-numerics` takes.

use weft_kernels::{Diagnostic, Scalar};
use weft_numerics::{Error as Refusal, Floats, FloatsMut, Matrix};

use super::cache::Key;
use crate::array::{Buffer, axes, floats, invalid};
use crate::error::{Error, Result};
use crate::program::{Batching, Derivative, Effect, Rules, Sharding, Writes};

/// A matrix of scalars applies to each component of an array of vectors, and each component is then a separate system.
pub(in crate::ops) struct System<'a> {
    inputs: &'a [&'a Buffer],
    component: usize,
    pub matrix: Matrix<'a>,
    pub b: Floats<'a>,
}

// The order of the inputs. The fingerprint covers all those between it and the right side.
const FINGERPRINT: usize = 0;
const STARTS: usize = 1;
const COLUMNS: usize = 2;
const VALUES: usize = 3;
/// A `bool` or a vector of them for each row, or one for all.
const FIXED: usize = 4;
/// Empty if the user gave none.
const MODES: usize = 5;
const RIGHT_SIDE: usize = 6;

/// `solve` has a rule of its own for the derivative.
pub(in crate::ops) fn rules() -> Rules<'static> {
    Rules {
        effect: Effect::MayFault,
        writes: Writes::Replaces,
        derivative: Derivative::Zero,
        batching: Batching::EachCopy,
        sharding: Sharding::Unsupported("a `Sparse`"),
    }
}

fn block_size(values: &Buffer) -> usize {
    axes(values.ty()).next().unwrap_or(1)
}

fn as_floats(buffer: &Buffer) -> Floats<'_> {
    match buffer.ty().scalar() {
        Some(Scalar::F32) => Floats::F32(bytemuck::cast_slice(buffer.bytes())),
        _ => Floats::F64(bytemuck::cast_slice(buffer.bytes())),
    }
}

fn as_floats_mut(buffer: &mut Buffer) -> FloatsMut<'_> {
    match buffer.ty().scalar() {
        Some(Scalar::F32) => FloatsMut::F32(bytemuck::cast_slice_mut(buffer.bytes_mut())),
        _ => FloatsMut::F64(bytemuck::cast_slice_mut(buffer.bytes_mut())),
    }
}

impl System<'_> {
    /// Calls `solve` for each system, to fill `x`. That is resized to the shape of the right side.
    pub fn for_each(
        inputs: &[&Buffer],
        x: &mut Buffer,
        solve: &dyn Fn(&System, FloatsMut) -> Result<()>,
    ) -> Result<()> {
        inputs.iter().try_for_each(|input| input.fetch())?;
        let b = inputs[RIGHT_SIDE];
        let [starts, columns] = [STARTS, COLUMNS].map(|input| bytemuck::cast_slice(inputs[input].bytes()));
        let rows = starts.len().saturating_sub(1);
        let lengths = [("the right side", Some(&b.len())), ("`fixed`", inputs[FIXED].shape().last())];
        let modes = ("`near_null_space`", inputs[MODES].shape().last().filter(|_| inputs[MODES].len() > 0));
        if let Some((what, Some(len))) =
            lengths.into_iter().chain([modes]).find(|it| it.1.is_some_and(|&len| len != rows))
        {
            return Err(invalid(format!("the matrix has {rows} rows, and {what} has {len} elements")));
        }
        let size = block_size(inputs[VALUES]);
        let matrix = Matrix::new(starts, columns, as_floats(inputs[VALUES]), size);
        x.resize(b.shape())?;
        x.mark_overwritten();
        let components = b.ty().leaf_count() / size;
        if components == 1 {
            return solve(&System { inputs, component: 0, matrix, b: as_floats(b) }, as_floats_mut(x));
        }
        let mut numbers = floats(b);
        let mut part = vec![0.0; rows];
        for component in 0..components {
            let b: Vec<f64> = numbers.iter().skip(component).step_by(components).copied().collect();
            solve(&System { inputs, component, matrix, b: Floats::F64(&b) }, FloatsMut::F64(&mut part))?;
            numbers.iter_mut().skip(component).step_by(components).zip(&part).for_each(|(to, from)| *to = *from);
        }
        as_floats_mut(x).fill_with(|at| numbers[at]);
        Ok(())
    }

    pub fn key(&self) -> Key {
        let fingerprint = self.inputs[FINGERPRINT].bytes().try_into().expect("the first input is a fingerprint");
        (fingerprint, self.component % self.inputs[FIXED].element_size())
    }

    /// A flag for each unknown.
    pub fn fixed(&self) -> Vec<bool> {
        let fixed = self.inputs[FIXED];
        let size = block_size(self.inputs[VALUES]);
        let flags_of = |row: usize| {
            let flags = fixed.element(if fixed.shape().is_empty() { 0 } else { row });
            (0..size).map(move |down| flags[(self.component + down) % flags.len()] != 0)
        };
        (0..self.inputs[RIGHT_SIDE].len()).flat_map(flags_of).collect()
    }

    pub fn modes(&self) -> Floats<'_> {
        as_floats(self.inputs[MODES])
    }
}

/// The fault, with what to do about it.
pub(in crate::ops) fn explain(refusal: Refusal) -> Error {
    let help = match refusal {
        Refusal::Malformed => "give `solve` a square matrix",
        Refusal::NotFinite { .. } => "look for a division by zero in the assembly, such as by a flat element's volume",
        Refusal::ModeNotFinite => "look at the positions that it was made from",
        Refusal::Empty { .. } => "put unknowns that no element uses in `fixed`",
        Refusal::Singular => "hold enough unknowns with `fixed`. If the system has many solutions, \"cg\" finds one",
        Refusal::ZeroDiagonal { .. } => "solve a system with constraints by the method \"direct\"",
        Refusal::BlockTooLarge(_) => "give fewer vectors, or use the preconditioner \"jacobi\"",
        Refusal::FactorsTooLarge(_) => "use the method \"cg\" with `precondition = \"multigrid\"`",
        Refusal::OutOfMemory => "use the method \"cg\" with the preconditioner \"jacobi\"",
    };
    Error::invalid(Diagnostic::error(format!("cannot solve: {refusal}")).help(help))
}
