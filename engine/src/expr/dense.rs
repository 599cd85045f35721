//! `matmul`, `transpose` and `diagonal`, of arrays with two axes.

use weft_kernels::{Location, Scalar, Type};

use super::builder::{Builder, invalid, with_help};
use super::builtin_launch::BuiltinLaunch;
use super::convert::refuse;
use super::term::{Node, Term};
use crate::error::Result;
use crate::ops::{Matmul, Resize};
use crate::program::{Extent, ExtentSource, Kind, Shape, Slot};

impl Builder<'_> {
    pub(super) fn matmul(&mut self, left: Term, right: Term, location: &Location) -> Result<Term> {
        let right = self.spread_list(right)?;
        let is_weak = left.is_weak && right.is_weak;
        let ty = self.product_type(&left, &right, location)?;
        require_two_axes("matmul", &left)?;
        if right.shape.rank() != 1 {
            require_two_axes("matmul", &right)?;
        }
        let shape = match left.shape.known().zip(right.shape.known()) {
            Some((left, right)) => Shape::Known(Matmul::shape(left, right)?.to_vec()),
            None => Shape::Varying(right.shape.rank()),
        };
        let scalar = ty.scalar().expect("a product is of numbers");
        let wide = if scalar == Scalar::F16 { Scalar::F32 } else { scalar };
        let mut factors = Vec::new();
        for factor in [left, right] {
            let factor = self.convert(factor, &ty)?.with_scalar(wide);
            let slot = self.store(&factor)?;
            factors.push(self.whole(slot, location)?);
        }
        let is_on_gpu = self.scope.device.is_gpu() && !factors.iter().all(|&slot| self.is_constant(slot));
        let product = match is_on_gpu || scalar.is_integer() {
            true => self.matmul_by_launch([factors[0], factors[1]], location)?,
            false => self.result_of(Matmul, factors, &ty.with_scalar(wide), &shape, location)?,
        };
        Ok(product.with_scalar(scalar).weak_if(is_weak))
    }

    /// The element type of a product. A weakly typed factor takes the other's scalar type, and the product is complex
    /// if either factor is.
    fn product_type(&self, left: &Term, right: &Term, location: &Location) -> Result<Type> {
        let scalars = [self.number_of("matmul", left)?, self.number_of("matmul", right)?];
        let scalar = match (left.is_weak, right.is_weak) {
            (false, false) if scalars[0] != scalars[1] => {
                let error = invalid(format!("`matmul` was given {} and {}", left.summary(), right.summary()), location);
                return Err(with_help(error, "numbers are not converted silently: use `as`"));
            }
            (true, true) if scalars[0].is_float() => scalars[0],
            (false, _) => scalars[0],
            (true, _) => scalars[1],
        };
        let is_complex = [left, right].iter().any(|factor| matches!(factor.ty, Type::Complex(_)));
        Ok(if is_complex && scalar.is_float() { Type::Complex(scalar) } else { Type::Scalar(scalar) })
    }

    fn matmul_by_launch(&mut self, factors: [Slot; 2], location: &Location) -> Result<Term> {
        let [left, right] = factors.map(|slot| self.term_of(slot, location));
        let rank = right.shape.rank() as u8;
        let mut lengths = vec![self.length(&left, Some(0), location)?];
        let body = if rank == 1 {
            "let _i = tid(); _out[_i] = transforms::product_entry(#, _i, 0);"
        } else {
            lengths.push(self.length(&right, Some(1), location)?);
            "let (_i, _j) = tid2(); _out[[_i, _j]] = transforms::product_entry(#, _i, _j);"
        };
        self.fill_new("matmul", body, &[(factors[0], 2), (factors[1], rank)], lengths, location)
    }

    /// `transpose` or `diagonal`.
    pub(super) fn rearranged(&mut self, name: &str, array: Term, location: &Location) -> Result<Term> {
        require_two_axes(name, &array)?;
        if array.ty == Type::String {
            return Err(refuse(&array, format!("`{name}` takes numbers, and this is {}", array.summary())));
        }
        let is_weak = array.is_weak;
        let slot = self.store(&array)?;
        let slot = self.whole(slot, location)?;
        let array = self.term_of(slot, location);
        let rows = self.length(&array, Some(0), location)?;
        let columns = self.length(&array, Some(1), location)?;
        let (lengths, body) = if name == "transpose" {
            (vec![columns, rows], "let (_i, _j) = tid2(); _out[[_i, _j]] = #[[_j, _i]];")
        } else {
            let shorter = self.apply(Node::between(&["", ".min(", ")"], [rows, columns]), location)?;
            (vec![shorter], "let _i = tid(); _out[_i] = #[[_i, _i]];")
        };
        Ok(self.fill_new(name, body, &[(slot, 2)], lengths, location)?.weak_if(is_weak))
    }

    /// Makes an array with these lengths and the first input's type, and fills it with one thread for each element.
    fn fill_new(
        &mut self,
        name: &str,
        body: &str,
        inputs: &[(Slot, u8)],
        lengths: Vec<Term>,
        location: &Location,
    ) -> Result<Term> {
        let ty = self.slots[inputs[0].0].ty.clone();
        let lengths = self.list(lengths, location)?;
        let (counts, rank) = self.store_counts(lengths)?;
        let (output, extent) = match self.constant_counts(counts, location)? {
            Some(dims) => (self.temporary(&ty, &Shape::Known(dims.clone()), location)?, Extent::Fixed(dims)),
            None => {
                let output = self.temporary(&ty, &Shape::Varying(rank), location)?;
                self.emit(Kind::call(Resize::To, vec![counts], vec![output]), location);
                (output, Extent::Varying { source: ExtentSource::ShapeOf(output), rank })
            }
        };
        self.launch_builtin(BuiltinLaunch { name, body, output: (output, rank as u8), inputs, extent }, location)
    }
}

fn require_two_axes(name: &str, array: &Term) -> Result<()> {
    if array.shape.rank() == 2 {
        return Ok(());
    }
    let error = refuse(array, format!("`{name}` takes an array of two axes, and this is {}", array.summary()));
    Err(with_help(error, "give it two with `reshape(a, [rows, columns])`"))
}
