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
        place: &Location,
    ) -> Result<Computed> {
        use Computed::{Sparse, Term as Dense};
        // An array of one element counts as a single value here too, unless the matrix could multiply it.
        let may_be_one_wide = |operand: &Computed| matches!(operand, Sparse(a) if self.known_count(&a.width).is_none_or(|width| width == 1));
        let takes_one_element = symbol == "*" && may_be_one_wide(&operands[0]);
        let is_factor =
            |term: &Term| !term.is_list() && (term.is_single() || term.shape.has_one_element() && !takes_one_element);
        let matrix = match (symbol, operands) {
            ("-", [Sparse(a)]) => self.with_values(a, Node::between(&["-", ""], [a.values.clone()]), place),
            ("+" | "-", [Sparse(a), Sparse(b)]) => self.sparse_sum(a, symbol, b, place),
            ("*", [Sparse(a), Sparse(b)]) => self.sparse_product(a, b, place),
            ("*" | "/", [Sparse(a), Dense(factor)]) if is_factor(factor) => {
                self.with_values(a, Node::between(&["", symbol, ""], [a.values.clone(), factor.clone()]), place)
            }
            ("*", [Dense(factor), Sparse(a)]) if is_factor(factor) => {
                self.with_values(a, Node::between(&["", symbol, ""], [factor.clone(), a.values.clone()]), place)
            }
            ("*", [Sparse(a), Dense(x)]) => return self.product_with_array(a, x.clone(), place).map(Dense),
            _ => {
                let summary = |operand: &Computed| match operand {
                    Dense(term) => term.summary(),
                    Sparse(matrix) => matrix.summary(),
                };
                let given = operands.iter().map(summary).collect::<Vec<_>>().join(" and ");
                let help =
                    "a sparse matrix `k` has `k * x`, `transpose(k) * x`, `k * 2.0`, `k + k`, `k - k` and `k * k`";
                Err(with_help(invalid(format!("there is no `{symbol}` for {given}"), place), help))
            }
        };
        matrix.map(Computed::from)
    }

    /// The same pattern, with the values of a formula.
    fn with_values(&mut self, matrix: &SparseTerm, values: Node, place: &Location) -> Result<SparseTerm> {
        let values = self.apply(values, place)?;
        if values.ty.with_scalar(Scalar::F64) != matrix.values.ty.with_scalar(Scalar::F64) {
            let message = format!("this would turn the entries of {} into `{}`", matrix.summary(), values.ty);
            return Err(with_help(invalid(message, place), "multiply it by a number, or by an array"));
        }
        let slot = self.store(&values)?;
        Ok(SparseTerm { values: self.term_of(slot, place).plain_if(values.plain), ..matrix.clone() })
    }

    /// The matrix with blocks of that type.
    pub(in crate::expr) fn convert_sparse(&mut self, matrix: SparseTerm, block: &Type) -> Result<SparseTerm> {
        let mismatch =
            invalid(format!("expected a `Sparse<{block}>`, found {}", matrix.summary()), &matrix.values.place);
        let values = self.convert(matrix.values, block).map_err(|_| mismatch)?;
        Ok(SparseTerm { values: self.stored(values)?, ..matrix })
    }

    /// Converts two matrices to the same block type. Also returns whether both were weakly typed.
    fn alike(&mut self, a: &SparseTerm, b: &SparseTerm, place: &Location) -> Result<([SparseTerm; 2], bool)> {
        let block = if a.values.plain { &b.values.ty } else { &a.values.ty };
        if [a, b].iter().any(|matrix| !matrix.values.plain && matrix.values.ty != *block) {
            let error = invalid(format!("this combines {} with {}", a.summary(), b.summary()), place);
            return Err(with_help(error, "both must hold one type"));
        }
        let both = [self.convert_sparse(a.clone(), block)?, self.convert_sparse(b.clone(), block)?];
        Ok((both, a.values.plain && b.values.plain))
    }

    fn sparse_sum(&mut self, a: &SparseTerm, symbol: &str, b: &SparseTerm, place: &Location) -> Result<SparseTerm> {
        if a.pattern() == b.pattern() {
            return self.with_values(a, Node::between(&["", symbol, ""], [a.values.clone(), b.values.clone()]), place);
        }
        let ([a, b], is_weak) = self.alike(a, b, place)?;
        let unlike_heights = |first, second| format!("one matrix has {first} rows, and the other {second}");
        let unlike_widths = |first, second| format!("one matrix has {first} columns, and the other {second}");
        self.require_same_count([&a.height, &b.height], unlike_heights, place)?;
        self.require_same_count([&a.width, &b.width], unlike_widths, place)?;

        let inputs = [a.indices(), b.indices()].concat();
        let [starts, columns, in_a, in_b] = self.structure(Structure::Union, inputs, place)?;
        let first = self.moved_values(&a, &in_a, &columns, place)?;
        let second = self.moved_values(&b, &in_b, &columns, place)?;
        let pieces = [first.pieces(), vec![Piece::text(symbol)], second.pieces()].concat();
        let sum = Term { form: Form::Formula(pieces, first.depth() + 2), ..first };
        Ok(SparseTerm { starts, columns, values: self.stored(sum)?.plain_if(is_weak), ..a })
    }

    fn sparse_product(&mut self, a: &SparseTerm, b: &SparseTerm, place: &Location) -> Result<SparseTerm> {
        let ([a, b], is_weak) = self.alike(a, b, place)?;
        let unlike = |columns, rows| format!("a matrix of {columns} columns cannot multiply one of {rows} rows");
        self.require_same_count([&a.width, &b.height], unlike, place)?;

        let [starts, columns] = self.structure(Structure::Product, [a.indices(), b.indices()].concat(), place)?;
        let product = SparseTerm { starts, columns, width: b.width.clone(), ..a.clone() };
        let rows = self.sparse_rows(&product, place)?;
        let positions = self.positions_in(&product.columns)?;
        let inputs = [Input::Matrix(&a), Input::Matrix(&b), Input::Array(&rows), Input::Array(&product.columns)];
        let values = self.sparse_formula("product_of_matrices", &inputs, positions, &a.values.ty, place)?;
        Ok(SparseTerm { values: self.stored(values)?.plain_if(is_weak), ..product })
    }

    /// `a * x`. The result is stored at once, since its loop runs at half speed if it is fused into a reduction.
    fn product_with_array(&mut self, a: &SparseTerm, x: Term, place: &Location) -> Result<Term> {
        let is_weak = a.values.plain && x.plain;
        let mut a = a.clone();
        let x = match (x.plain || x.is_list(), &a.values.ty) {
            (true, &Type::Matrix(scalar, rows, _)) => self.convert(x, &Type::Vector(scalar, rows))?,
            (true, number) if x.plain => self.convert(x, number)?,
            _ => self.spread_list(x)?,
        };
        if x.shape.rank() != 1 {
            let error = invalid(format!("a sparse matrix multiplies an array of one axis, not {}", x.summary()), place);
            return Err(with_help(error, "flatten it with `reshape(x, [x.len()])`"));
        }
        if let Some(scalar) = x.ty.scalar().filter(|scalar| a.values.plain && scalar.is_float()) {
            let block = a.values.ty.with_scalar(scalar);
            a = self.convert_sparse(a, &block)?;
        }
        let one_product = Node::between(&["", " * ", ""], [Term { plain: false, ..a.values.clone() }, x.clone()]);
        if self.type_in_formula(&one_product, place).ok().as_ref() != Some(&x.ty) {
            let error = invalid(format!("{} cannot multiply {}", a.summary(), x.summary()), place);
            return Err(with_help(error, "both must have one type of float, and blocks take vectors of their size"));
        }

        let x = self.stored_whole(x)?;
        let length = self.length(&x, None, place)?;
        let unlike = |columns, length| format!("a matrix of {columns} columns cannot multiply an array of {length}");
        self.require_same_count([&a.width, &length], unlike, place)?;
        let rows = self.arange(a.height.clone(), place)?;
        let inputs = [Input::Matrix(&a), Input::Array(&x)];
        let product = self.sparse_formula("product_with_array", &inputs, rows, &x.ty, place)?;
        Ok(self.stored(product)?.plain_if(is_weak))
    }
}
