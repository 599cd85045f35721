//! Lowers `newton`: checks the arguments, and passes them to the procedures in `kernels/std/solvers/newton`.

use weft_kernels::syntax::ast::{Expr, ExprKind};
use weft_kernels::{Location, Scalar, Type};

use super::library::{Bindings, Claim};
use super::named::Unknowns;
use super::trial::require_closure;
use crate::error::Result;
use crate::expr::builder::{Builder, invalid, with_help};
use crate::expr::evaluation::object::{Flow, Object, Operand};

const KEYS: [&str; 6] = ["fixed", "tolerance", "iterations", "method", "precondition", "near_null_space"];
const METHODS: [&str; 2] = ["cg", "direct"];
const USAGE: &str = "write `newton(|x| energy, |x| gradient, |x| matrix, guess)`, or `|x, v| product` for the third";

impl Builder<'_> {
    pub(super) fn newton(&mut self, arguments: &[Expr], location: &Location) -> Flow<Object> {
        let (positional, named) = self.named_arguments("newton", &KEYS, arguments)?;
        let [energy, gradient, hessian, guess] = &positional[..] else {
            let message = format!("`newton` takes 4 arguments before its named ones, not {}", positional.len());
            return Err(with_help(invalid(message, location), USAGE).into());
        };
        for (closure, what) in [(energy, "the energy"), (gradient, "the gradient"), (hessian, "the Hessian")] {
            require_closure(closure, what, USAGE)?;
        }
        let start = self.code.len();
        let guess = self.typed_by(gradient, guess)?;
        let x = self.unknowns(guess, "the guess")?;
        self.check_energy(energy, &x)?;
        let slopes = self.try_unchanging(gradient, [x.like.clone()])?;
        x.require_like(&self.tried_term(slopes, location)?, "the gradient", &gradient.location)?;
        let a = self.check_hessian(hessian, &x)?;
        if let Some(closure @ Operand { value: Object::Function(_), .. }) = named.get("precondition") {
            self.try_unchanging(closure, [x.like.clone()])?;
        }

        let mut bindings: Bindings = vec![
            ("energy".into(), energy.value.clone()),
            ("gradient".into(), gradient.value.clone()),
            ("hessian".into(), hessian.value.clone()),
            ("guess".into(), Object::Value(x.like.clone())),
            ("fixed".into(), Object::Value(self.fixed(&named, &x)?)),
        ];
        let float = x.float();
        let aim = format!("solvers::newton::descent::Aim::<{float}>::new(){}", self.limits(&named, &x, &mut bindings)?);
        let method = self.method(&named, &METHODS, a.is_sparse())?;
        let preconditioner = self.preconditioner(&named, &a, &x, &mut bindings, location)?;
        let m = if preconditioner == "closure" { "m" } else { "|r| r" };
        let one = format!("1.0_{float}");
        let is_weak =
            a.leaves().iter().any(|part| matches!(part, Object::Value(part) if part.is_weak && !part.is_single()));
        let matrix = if is_weak { format!("hessian(x) * {one}") } else { "hessian(x)".to_owned() };
        let with_hessian = match (method, preconditioner) {
            _ if !a.is_sparse() => format!("with_operator(|v| hessian(x, v), {m}, {one}, then)"),
            ("direct", _) => format!("with_factors({matrix}, fixed, modes, {one}, then)"),
            (_, "multigrid") => format!("with_multigrid({matrix}, fixed, modes, {one}, then)"),
            (_, "jacobi") => format!("with_jacobi({matrix}, fixed, then)"),
            _ => format!("with_matrix({matrix}, {m}, {one}, then)"),
        };
        let closures =
            format!("|x| energy(x) as {float}, gradient, |x, then| solvers::newton::hessians::{with_hessian}");
        let text = format!("solvers::newton::minimise({closures}, guess, fixed, {aim}, {})", x.goal("guess", true));
        let minimum = self.call_library(text, bindings, location)?;
        self.claim_instructions("newton", start, Claim::LibraryOnly, location);
        Ok(minimum)
    }

    fn check_energy(&mut self, energy: &Operand, x: &Unknowns) -> Result<()> {
        let value = self.try_unchanging(energy, [x.like.clone()])?;
        let value = self.tried_term(value, &energy.location)?;
        if value.is_single() && value.ty.as_scalar().is_some_and(Scalar::is_float) {
            return Ok(());
        }
        let error = invalid(format!("the energy is {}", value.summary()), &energy.location);
        Err(with_help(error, "it must be one float: take the `sum` of an array"))
    }

    /// Checks the Hessian's closure. Returns a matrix like its result, or the closure if that computes a product with
    /// an array.
    fn check_hessian(&mut self, hessian: &Operand, x: &Unknowns) -> Result<Object> {
        let location = &hessian.location;
        let like = &x.like;
        if self.takes_two(&hessian.value)? {
            let product = self.try_unchanging(hessian, [like.clone(), like.clone()])?;
            x.require_like(&self.tried_term(product, location)?, "the Hessian's product", location)?;
            return Ok(hessian.value.clone());
        }
        let given = self.try_unchanging(hessian, [like.clone()])?;
        let Some(matrix) = self.capture_code(|builder| builder.sparse_of(&given, location))?.0 else {
            let error = invalid(format!("the Hessian is {}", given.summary()), location);
            return Err(with_help(error, "give a `Sparse`, or its product with an array, as `|x, v| ..`"));
        };
        let entry = &matrix.values.ty;
        let entry =
            like.ty.scalar().filter(|_| matrix.values.is_weak).map_or(entry.clone(), |own| entry.with_scalar(own));
        let fits = match entry {
            Type::Matrix(scalar, rows, _) => like.ty == Type::Vector(scalar, rows),
            number => number == x.float(),
        };
        if !fits || like.shape.rank() != 1 {
            let error =
                invalid(format!("the Hessian is {}, and the guess {}", matrix.summary(), like.summary()), location);
            return Err(with_help(
                error,
                "the guess must have one axis, and elements that the matrix's entries multiply",
            ));
        }
        let slot = self.store(like)?;
        self.refuse_sharded(slot, "`newton` with a `Sparse`", &like.location)?;
        Ok(given)
    }

    fn takes_two(&mut self, function: &Object) -> Result<bool> {
        let Object::Function(function) = function else { return Ok(false) };
        Ok(match &function.syntax.kind {
            ExprKind::Closure(closure) => closure.params.len() == 2,
            ExprKind::Path(path) => {
                let callees = self.within(function.surroundings.clone(), |builder| builder.callees(path))?;
                let procedures = callees.procedures.iter().map(|procedure| &procedure.parameters);
                procedures.chain(&callees.functions).any(|parameters| parameters.len() == 2)
            }
            _ => false,
        })
    }
}
