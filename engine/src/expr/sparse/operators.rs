//! `+`, `-`, `*` and `/` with a sparse matrix.

use weft_kernels::{Location, Scalar, Type};

use super::parts::Input;
use crate::error::Result;
use crate::expr::builder::{Builder, invalid, with_help};
use crate::expr::sparse_term::{Computed, SparseTerm};
use crate::expr::term::{Form, Node, Piece, Term};
use crate::ops::sparse::Structure;

impl Builder<'_> {
    /// An operator of one operand or two, of which at least one is a matrix.
    pub(in crate::expr) fn sparse_operator(
        &mut self,
        symbol: &str,
        operands: &[Computed],
        location: &Location,
    ) -> Result<Computed> {
        use Computed::{Sparse, Term as Dense};
        // An array of one element counts as a single value here too, unless the matrix could multiply it.
        let may_be_one_wide = |operand: &Computed| matches!(operand, Sparse(a) if self.known_count(&a.width).is_none_or(|width| width == 1));
        let takes_one_element = symbol == "*" && may_be_one_wide(&operands[0]);
        let is_factor =
            |term: &Term| !term.is_list() && (term.is_single() || term.shape.has_one_element() && !takes_one_element);
        let matrix = match (symbol, operands) {
            ("-", [Sparse(a)]) => self.with_values(a, Node::between(&["-", ""], [a.values.clone()]), location),
            ("+" | "-", [Sparse(a), Sparse(b)]) => self.sparse_sum(a, symbol, b, location),
            ("*", [Sparse(a), Sparse(b)]) => self.sparse_product(a, b, location),
            ("*" | "/", [Sparse(a), Dense(factor)]) if is_factor(factor) => {
                self.with_values(a, Node::between(&["", symbol, ""], [a.values.clone(), factor.clone()]), location)
            }
            ("*", [Dense(factor), Sparse(a)]) if is_factor(factor) => {
                self.with_values(a, Node::between(&["", symbol, ""], [factor.clone(), a.values.clone()]), location)
            }
            ("*", [Sparse(a), Dense(x)]) => return self.product_with_array(a, x.clone(), location).map(Dense),
            _ => {
                let summary = |operand: &Computed| match operand {
                    Dense(term) => term.summary(),
                    Sparse(matrix) => matrix.summary(),
                };
                let given = operands.iter().map(summary).collect::<Vec<_>>().join(" and ");
                let help =
                    "a sparse matrix `k` has `k * x`, `transpose(k) * x`, `k * 2.0`, `k + k`, `k - k` and `k * k`";
                Err(with_help(invalid(format!("there is no `{symbol}` for {given}"), location), help))
            }
        };
        matrix.map(Computed::from)
    }

    /// The same pattern, with the values of a formula.
    fn with_values(&mut self, matrix: &SparseTerm, values: Node, location: &Location) -> Result<SparseTerm> {
        let values = self.apply(values, location)?;
        if values.ty.with_scalar(Scalar::F64) != matrix.values.ty.with_scalar(Scalar::F64) {
            let message = format!("this would turn the entries of {} into `{}`", matrix.summary(), values.ty);
            return Err(with_help(invalid(message, location), "multiply it by a number, or by an array"));
        }
        let slot = self.store(&values)?;
        Ok(SparseTerm { values: self.term_of(slot, location).weak_if(values.is_weak), ..matrix.clone() })
    }

    /// The matrix with blocks of that type.
    pub(in crate::expr) fn convert_sparse(&mut self, matrix: SparseTerm, block: &Type) -> Result<SparseTerm> {
        let mismatch =
            invalid(format!("expected a `Sparse<{block}>`, found {}", matrix.summary()), &matrix.values.location);
        let values = self.convert(matrix.values, block).map_err(|_| mismatch)?;
        Ok(SparseTerm { values: self.stored(values)?, ..matrix })
    }

    /// Converts two matrices to the same block type. Also returns whether both were weakly typed.
    fn alike(&mut self, a: &SparseTerm, b: &SparseTerm, location: &Location) -> Result<([SparseTerm; 2], bool)> {
        let block = if a.values.is_weak { &b.values.ty } else { &a.values.ty };
        if [a, b].iter().any(|matrix| !matrix.values.is_weak && matrix.values.ty != *block) {
            let error = invalid(format!("this combines {} with {}", a.summary(), b.summary()), location);
            return Err(with_help(error, "both must hold one type"));
        }
        let both = [self.convert_sparse(a.clone(), block)?, self.convert_sparse(b.clone(), block)?];
        Ok((both, a.values.is_weak && b.values.is_weak))
    }

    fn sparse_sum(&mut self, a: &SparseTerm, symbol: &str, b: &SparseTerm, location: &Location) -> Result<SparseTerm> {
        if a.pattern() == b.pattern() {
            return self.with_values(
                a,
                Node::between(&["", symbol, ""], [a.values.clone(), b.values.clone()]),
                location,
            );
        }
        let ([a, b], is_weak) = self.alike(a, b, location)?;
        let unlike_heights = |first, second| format!("one matrix has {first} rows, and the other {second}");
        let unlike_widths = |first, second| format!("one matrix has {first} columns, and the other {second}");
        self.require_same_count([&a.height, &b.height], unlike_heights, location)?;
        self.require_same_count([&a.width, &b.width], unlike_widths, location)?;

        let inputs = [a.indices(), b.indices()].concat();
        let [starts, columns, in_a, in_b] = self.structure(Structure::Union, inputs, location)?;
        let first = self.moved_values(&a, &in_a, &columns, location)?;
        let second = self.moved_values(&b, &in_b, &columns, location)?;
        let pieces = [first.pieces(), vec![Piece::text(symbol)], second.pieces()].concat();
        let sum = Term { form: Form::Formula(pieces, first.depth() + 2), ..first };
        Ok(SparseTerm { starts, columns, values: self.stored(sum)?.weak_if(is_weak), ..a })
    }

    fn sparse_product(&mut self, a: &SparseTerm, b: &SparseTerm, location: &Location) -> Result<SparseTerm> {
        let ([a, b], is_weak) = self.alike(a, b, location)?;
        let unlike = |columns, rows| format!("a matrix of {columns} columns cannot multiply one of {rows} rows");
        self.require_same_count([&a.width, &b.height], unlike, location)?;

        let [starts, columns] = self.structure(Structure::Product, [a.indices(), b.indices()].concat(), location)?;
        let product = SparseTerm { starts, columns, width: b.width.clone(), ..a.clone() };
        let rows = self.sparse_rows(&product, location)?;
        let positions = self.positions_in(&product.columns)?;
        let inputs = [Input::Matrix(&a), Input::Matrix(&b), Input::Array(&rows), Input::Array(&product.columns)];
        let values = self.sparse_formula("product_of_matrices", &inputs, positions, &a.values.ty, location)?;
        Ok(SparseTerm { values: self.stored(values)?.weak_if(is_weak), ..product })
    }

    /// `a * x`. The result is stored at once, since its loop runs at half speed if it is fused into a reduction.
    fn product_with_array(&mut self, a: &SparseTerm, x: Term, location: &Location) -> Result<Term> {
        let is_weak = a.values.is_weak && x.is_weak;
        let mut a = a.clone();
        let x = match (x.is_weak || x.is_list(), &a.values.ty) {
            (true, &Type::Matrix(scalar, rows, _)) => self.convert(x, &Type::Vector(scalar, rows))?,
            (true, number) if x.is_weak => self.convert(x, number)?,
            _ => self.spread_list(x)?,
        };
        if x.shape.rank() != 1 {
            let error =
                invalid(format!("a sparse matrix multiplies an array of one axis, not {}", x.summary()), location);
            return Err(with_help(error, "flatten it with `reshape(x, [x.len()])`"));
        }
        if let Some(scalar) = x.ty.scalar().filter(|scalar| a.values.is_weak && scalar.is_float()) {
            let block = a.values.ty.with_scalar(scalar);
            a = self.convert_sparse(a, &block)?;
        }
        let one_product = Node::between(&["", " * ", ""], [Term { is_weak: false, ..a.values.clone() }, x.clone()]);
        if self.type_in_formula(&one_product, location).ok().as_ref() != Some(&x.ty) {
            let error = invalid(format!("{} cannot multiply {}", a.summary(), x.summary()), location);
            return Err(with_help(error, "both must have one type of float, and blocks take vectors of their size"));
        }

        let x = self.stored_whole(x)?;
        let length = self.length(&x, None, location)?;
        let unlike = |columns, length| format!("a matrix of {columns} columns cannot multiply an array of {length}");
        self.require_same_count([&a.width, &length], unlike, location)?;
        let rows = self.arange(a.height.clone(), location)?;
        let inputs = [Input::Matrix(&a), Input::Array(&x)];
        let product = self.sparse_formula("product_with_array", &inputs, rows, &x.ty, location)?;
        Ok(self.stored(product)?.weak_if(is_weak))
    }
}
