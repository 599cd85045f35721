//! The intrinsics behind the method "direct" and the preconditioner "multigrid", and the argument `near_null_space`.

use weft_kernels::{Location, Scalar, Type};

use crate::array::{Buffer, axes};
use crate::error::Result;
use crate::expr::builder::{Builder, invalid, with_help};
use crate::expr::evaluation::object::{Object, Operand};
use crate::expr::term::Term;
use crate::ops::{Direct, Fingerprint, Multigrid};
use crate::program::Slot;

impl Builder<'_> {
    /// `fingerprint(a, fixed, modes)`. The calls that take its result share a cache.
    pub(super) fn fingerprint(&mut self, system: &[Operand; 3], location: &Location) -> Result<Term> {
        let inputs = self.system_slots(system)?;
        let key = self.result_of(Fingerprint, inputs, &Fingerprint::TYPE, &Fingerprint::shape(), location)?;
        let slot = self.store(&key)?;
        self.evaluation.solver_caches.insert(slot, Default::default());
        Ok(key)
    }

    /// `direct`, `direct_transposed` or `multigrid`, of `(fingerprint, a, fixed, modes, r)`.
    pub(super) fn solve_on_host(&mut self, name: &str, operands: &[Operand; 5], location: &Location) -> Result<Term> {
        let [key, system @ .., residual] = operands;
        let key = self.operand_term(key).and_then(|key| self.store(&key))?;
        let residual = self.operand_term(residual)?;
        let inputs = [vec![key], self.system_slots(system)?, vec![self.store(&residual)?]].concat();
        let cache = self.evaluation.solver_caches.entry(key).or_default().clone();
        let Term { ty, shape, .. } = &residual;
        match name {
            "multigrid" => self.result_of(Multigrid(cache), inputs, ty, shape, location),
            _ => self.result_of(Direct { cache, is_transposed: name != "direct" }, inputs, ty, shape, location),
        }
    }

    fn system_slots(&mut self, [a, fixed, modes]: &[Operand; 3]) -> Result<Vec<Slot>> {
        let matrix =
            self.sparse_of(&a.value, &a.location)?.ok_or_else(|| invalid("expected a `Sparse`", &a.location))?;
        let [starts, columns, values, ..] = matrix.fields();
        let fixed = self.operand_term(fixed).and_then(|term| self.store(&term))?;
        let modes = self.operand_term(modes).and_then(|term| self.store(&term))?;
        Ok(vec![starts, columns, values, fixed, modes])
    }

    /// The vectors that the user gave for a matrix, or an empty array.
    pub(super) fn near_null_space(&mut self, given: Option<&Operand>, a: &Object, location: &Location) -> Result<Term> {
        let Some((given, matrix)) = given.zip(self.sparse_of(a, location)?) else {
            return Ok(self.constant(Buffer::zeros(Type::Scalar(Scalar::F64), &[0])?, location));
        };
        let modes = self.operand_term(given).and_then(|term| self.spread_list(term))?;
        let block = &matrix.values.ty;
        let is_float = matches!(modes.ty.scalar(), Some(Scalar::F32 | Scalar::F64));
        if !is_float || !axes(&modes.ty).eq(axes(block).take(1)) || !matches!(modes.shape.rank(), 1 | 2) {
            let error = invalid(
                format!("`near_null_space` is {}, and the matrix {}", modes.summary(), matrix.summary()),
                &given.location,
            );
            let help = "give vectors that the matrix can multiply, as the rows of a 2-D array, such as `rigid_body_modes(position)`";
            return Err(with_help(error, help));
        }
        self.stored(modes)
    }
}
