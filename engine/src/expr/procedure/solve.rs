//! Lowers `solve`: checks the arguments, and passes them to the procedures in `kernels/std/solvers`.

use weft_kernels::syntax::ast::Expr;
use weft_kernels::{Location, Scalar, Type};

use super::library::{Bindings, Claim};
use super::named::{Named, Unknowns};
use crate::array::{Buffer, axes};
use crate::error::Result;
use crate::expr::builder::{Builder, invalid, with_help};
use crate::expr::evaluation::object::{Flow, Object, Operand};
use crate::expr::sparse_term::SparseTerm;
use crate::expr::term::{Node, Term};

const KEYS: [&str; 8] =
    ["method", "precondition", "tolerance", "iterations", "guess", "fixed", "restart", "near_null_space"];
const METHODS: [&str; 4] = ["cg", "bicgstab", "gmres", "direct"];
const RIGHT_SIDE: &str = "the right side";
/// Text for a preconditioner and its transpose.
const NO_PRECONDITIONER: &str = "|r| r, |r| r";

/// By default GMRES keeps a basis of about this many floats, with the number of vectors clamped to `DEFAULT_RESTARTS`.
const BASIS_FLOATS: usize = 1 << 18;
const DEFAULT_RESTARTS: [usize; 2] = [30, 200];
const LONGEST_RESTART: usize = 2000;

impl Builder<'_> {
    pub(super) fn solve(&mut self, arguments: &[Expr], location: &Location) -> Flow<Object> {
        let (positional, named) = self.named_arguments("solve", &KEYS, arguments)?;
        let start = self.code.len();
        let (a, b) = match &positional[..] {
            [a, b] if matches!(a.value, Object::Function(_)) => (a.value.clone(), self.right_side_of_closure(a, b)?),
            [a, b] if let Some(matrix) = self.sparse_of(&a.value, &a.location)? => {
                self.matrix_system(matrix, b, location)?
            }
            _ => return Ok(Object::Value(self.solve_as_method(&positional, &named, location)?)),
        };
        let is_matrix = !matches!(a, Object::Function(_));
        let mut bindings: Bindings = vec![("a".into(), a.clone()), ("b".into(), Object::Value(b.like.clone()))];
        self.bind_unknowns(&named, &b, &mut bindings)?;

        let method = self.method(&named, &METHODS, is_matrix)?;
        let needs_symmetry = method == "cg";
        let goal = b.goal("b", needs_symmetry) + &self.limits(&named, &b, &mut bindings)?;
        let round = self.method_text(method, &named, &b.like)?;
        let preconditioner = self.preconditioner(&named, &a, &b, &mut bindings, location)?;
        let m = match preconditioner {
            "closure" if needs_symmetry => "m, m",
            "closure" => "m, |r| intrinsic::pull_back(m, r, r)",
            _ => NO_PRECONDITIONER,
        };
        let (procedure, arguments) = match (method, preconditioner) {
            ("direct", _) => ("solve_directly", "modes".to_owned()),
            (_, "multigrid") => ("solve_with_multigrid", format!("{round}, {needs_symmetry}, modes")),
            _ if is_matrix => ("solve_matrix", format!("{round}, {}, {m}", preconditioner == "jacobi")),
            _ => ("solve_closure", format!("{round}, {needs_symmetry}, {m}")),
        };
        let text = format!("solvers::{procedure}(a, b, guess, fixed, has_values, {arguments}, {goal})");
        let solution = self.call_library(text, bindings, location)?;
        self.claim_instructions("solve", start, Claim::All, location);
        Ok(solution)
    }

    /// A method named `solve`, like any other, can be written as a function, and then applies element by element.
    fn solve_as_method(&mut self, positional: &[Operand], named: &Named, location: &Location) -> Result<Term> {
        let refusal = || {
            let message = match positional {
                [a, _] => format!("`solve` takes a `Sparse` or a closure first, and this is {}", a.value.summary()),
                _ => format!("`solve` takes 2 arguments before its named ones, not {}", positional.len()),
            };
            with_help(invalid(message, location), "write `solve(stiffness, load)`, or `solve(|x| apply(x), load)`")
        };
        if positional.is_empty() || !named.is_empty() {
            return Err(refusal());
        }
        let terms = positional.iter().map(|operand| self.operand_term(operand)).collect::<Result<Vec<_>>>();
        let mut texts = vec![", "; positional.len() + 1];
        texts[..2].copy_from_slice(&["", ".solve("]);
        texts[positional.len()] = if positional.len() == 1 { ".solve()" } else { ")" };
        terms.and_then(|terms| self.apply(Node::between(&texts, terms), location)).map_err(|_| refusal())
    }

    fn right_side_of_closure(&mut self, a: &Operand, b: &Operand) -> Result<Unknowns> {
        let b = self.typed_by(a, b)?;
        let b = self.unknowns(b, RIGHT_SIDE)?;
        self.check_closure(a, "the operator", &b).map(|()| b)
    }

    /// The matrix and the right side. Whichever is weakly typed takes the other's type.
    fn matrix_system(
        &mut self,
        mut matrix: SparseTerm,
        b: &Operand,
        location: &Location,
    ) -> Result<(Object, Unknowns)> {
        let mut b = self.operand_term(b)?;
        let scalar = if matrix.values.is_weak && !b.is_weak { &b.ty } else { &matrix.values.ty }.scalar();
        let scalar = scalar.filter(|scalar| scalar.is_float()).unwrap_or(Scalar::F64);
        let block = matrix.values.ty.with_scalar(scalar);
        let element = if let Type::Matrix(_, rows, _) = block { Type::Vector(scalar, rows) } else { block.clone() };
        if b.is_weak || b.is_list() {
            b = self.convert(b, &element)?;
        }
        let unknowns = self.unknowns(b, RIGHT_SIDE)?;
        let b = &unknowns.like;
        if b.shape.rank() != 1 || b.ty != element && b.ty.scalar() != block.as_scalar() {
            let error =
                invalid(format!("the matrix is {}, and the right side {}", matrix.summary(), b.summary()), &b.location);
            return Err(with_help(error, format!("give an array of `{element}` with one axis")));
        }
        let slot = self.store(b)?;
        self.refuse_sharded(slot, "a solve with a `Sparse`", &b.location)?;
        matrix = self.convert_sparse(matrix, &block)?;
        let length = self.length(b, None, location)?;
        let not_square =
            |rows, columns| format!("`solve` takes a square matrix, and this has {rows} rows and {columns} columns");
        let other_length = |rows, length| format!("the matrix has {rows} rows, and the right side {length} elements");
        self.require_same_count([&matrix.height, &matrix.width], not_square, location)?;
        self.require_same_count([&matrix.height, &length], other_length, location)?;
        Ok((matrix.into(), unknowns))
    }

    /// Binds `guess`, `fixed` and `has_values`.
    fn bind_unknowns(&mut self, named: &Named, b: &Unknowns, bindings: &mut Bindings) -> Result<()> {
        let guess = self.for_each_unknown(named, "guess", &b.like.ty, b)?;
        let fixed = self.fixed(named, b)?;
        let has_values = Buffer::of_value(named.get("guess").is_some() && named.get("fixed").is_some())?;
        let has_values = self.constant(has_values, &b.like.location);
        let terms = [("guess", guess), ("fixed", fixed), ("has_values", has_values)];
        bindings.extend(terms.map(|(name, term)| (name.into(), Object::Value(term))));
        Ok(())
    }

    /// Source text for a closure that runs one round of the method, which is the iterations between two restarts.
    fn method_text(&mut self, method: &str, named: &Named, b: &Term) -> Result<String> {
        let unknowns = b.shape.known().map(|dims| dims.iter().copied().chain(axes(&b.ty)).product::<usize>().max(1));
        let [shortest, longest] = DEFAULT_RESTARTS;
        let restart = match named.get("restart") {
            Some(given) if method != "gmres" => return Err(invalid("only \"gmres\" takes `restart`", &given.location)),
            Some(given) => match self.operand_term(given).and_then(|term| self.constant_count(term, "`restart`"))? {
                restart @ 1..=LONGEST_RESTART => restart,
                _ => return Err(invalid(format!("`restart` must be from 1 to {LONGEST_RESTART}"), &given.location)),
            },
            None => unknowns.map_or(shortest, |unknowns| (BASIS_FLOATS / unknowns).clamp(shortest, longest)),
        };
        let restart = restart.min(unknowns.unwrap_or(restart));
        Ok(match method {
            "gmres" => {
                format!("|a, m, w, fixed, r, round| solvers::krylov::gmres(a, m, w, fixed, r, round, {restart})")
            }
            _ => format!("solvers::krylov::{method}"),
        })
    }
}
