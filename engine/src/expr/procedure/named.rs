//! The named arguments of `solve` and `newton`.

use weft_kernels::syntax::ast::{Expr, ExprKind};
use weft_kernels::{Location, Scalar, Type, nearest};

use super::library::Bindings;
use crate::array::{Buffer, floats};
use crate::error::{Error, Result};
use crate::expr::builder::{Builder, invalid, with_help};
use crate::expr::evaluation::object::{Flow, Object, Operand};
use crate::expr::names::quoted;
use crate::expr::term::Term;
use crate::expr::walk::as_name;

const PRECONDITIONERS: [&str; 3] = ["jacobi", "multigrid", "none"];

/// The named arguments of a call.
pub(super) struct Named<'e> {
    function: &'static str,
    given: Vec<(&'e str, Operand)>,
}

impl Named<'_> {
    pub fn get(&self, key: &str) -> Option<&Operand> {
        self.given.iter().find(|(given, _)| *given == key).map(|(_, operand)| operand)
    }

    pub fn is_empty(&self) -> bool {
        self.given.is_empty()
    }
}

/// The argument that has the result's type and shape: the right side of `solve`, or the guess of `newton`.
pub(super) struct Unknowns {
    pub like: Term,
    /// What messages call it.
    pub name: &'static str,
}

impl Unknowns {
    pub fn float(&self) -> Type {
        Type::Scalar(self.like.ty.scalar().unwrap_or(Scalar::F64))
    }

    /// Source text for the library's default `Goal`, given the name that the array is bound to.
    pub fn goal(&self, array: &str, needs_symmetry: bool) -> String {
        let count = format!("{array}.len() * {}", self.like.ty.leaf_count());
        format!("solvers::progress::Goal::<{}>::new({count}, {needs_symmetry})", self.float())
    }

    /// Refuses a closure's result unless it has the unknowns' type and shape.
    pub fn require_like(&self, image: &Term, closure: &str, location: &Location) -> Result<()> {
        if image.ty == self.like.ty && may_have_shape_of(image, &self.like) {
            return Ok(());
        }
        let error = invalid(format!("{closure} gives {} for {}", image.summary(), self.like.summary()), location);
        Err(with_help(error, format!("it must give an array of {}'s type and shape", self.name)))
    }
}

impl Builder<'_> {
    /// The positional arguments, and the named ones.
    pub(super) fn named_arguments<'e>(
        &mut self,
        function: &'static str,
        known: &[&str],
        arguments: &'e [Expr],
    ) -> Flow<(Vec<Operand>, Named<'e>)> {
        let mut keys: Vec<&str> = Vec::new();
        let mut values = Vec::new();
        for argument in arguments {
            let ExprKind::Assign(None, key, value) = &argument.kind else {
                if !keys.is_empty() {
                    return Err(invalid("named arguments come last", &self.evaluation.locate(argument.span)).into());
                }
                values.push(argument);
                continue;
            };
            let location = self.evaluation.locate(key.span);
            match as_name(key).filter(|name| known.contains(name)) {
                Some(name) if keys.contains(&name) => {
                    return Err(invalid(format!("`{name}` is given twice"), &location).into());
                }
                Some(name) => keys.push(name),
                None => return Err(unknown(function, "argument", location.text(), known, &location).into()),
            }
            values.push(value);
        }
        let mut positional = self.operands(values)?;
        let named = positional.split_off(arguments.len() - keys.len());
        Ok((positional, Named { function, given: keys.into_iter().zip(named).collect() }))
    }

    pub(super) fn unknowns(&mut self, like: Term, name: &'static str) -> Result<Unknowns> {
        let is_wide_float = |scalar: Scalar| matches!(scalar, Scalar::F32 | Scalar::F64);
        if like.is_single()
            || !matches!(like.ty, Type::Scalar(scalar) | Type::Vector(scalar, _) if is_wide_float(scalar))
        {
            let error = invalid(format!("{name} is {}", like.summary()), &like.location);
            return Err(with_help(error, "give an array of `f32` or `f64`, or of vectors of those"));
        }
        Ok(Unknowns { like: self.stored(like)?, name })
    }

    /// Refuses a closure unless it maps an array like the unknowns to another.
    pub(super) fn check_closure(&mut self, closure: &Operand, what: &str, unknowns: &Unknowns) -> Result<()> {
        let image = self.try_closure(closure, [unknowns.like.clone()])?;
        unknowns.require_like(&image, what, &closure.location)
    }

    /// A `bool` for each element or for each component, or one for all.
    pub(super) fn fixed(&mut self, named: &Named, unknowns: &Unknowns) -> Result<Term> {
        let by_component = unknowns.like.ty.with_scalar(Scalar::Bool);
        let is_by_component = named
            .get("fixed")
            .is_some_and(|it| matches!(&it.value, Object::Value(it) if it.ty == by_component && !it.is_list()));
        self.for_each_unknown(named, "fixed", if is_by_component { &by_component } else { &Type::BOOL }, unknowns)
    }

    /// An argument with an element for each of the unknowns, or one for all. The default is zero.
    pub(super) fn for_each_unknown(&mut self, named: &Named, key: &str, ty: &Type, all: &Unknowns) -> Result<Term> {
        let Unknowns { like, name } = all;
        let Some(operand) = named.get(key) else {
            return Ok(self.constant(Buffer::zeros(ty.clone(), &[])?, &like.location));
        };
        let given = self.operand_term(operand)?;
        let converted = self.convert(given.clone(), ty).ok();
        converted.filter(|term| term.is_single() || may_have_shape_of(term, like)).ok_or_else(|| {
            let message = format!("`{key}` is {}, and {name} {}", given.summary(), like.summary());
            with_help(invalid(message, &operand.location), format!("give it a `{ty}` for each element of {name}"))
        })
    }

    /// Binds `tolerance` and `iterations`, and returns source text for the method calls that set them.
    pub(super) fn limits(&mut self, named: &Named, unknowns: &Unknowns, bindings: &mut Bindings) -> Result<String> {
        let mut text = String::new();
        let setters = [("tolerance", unknowns.float(), "with_tolerance"), ("iterations", Type::I32, "with_limit")];
        for (key, ty, setter) in setters {
            let Some(operand) = named.get(key) else { continue };
            let slot = self.operand_term(operand).and_then(|term| self.store_as(term, &ty))?;
            let is_in_range = |value: &Buffer| match value.as_slice::<i32>() {
                Ok(count) => count[0] >= 0,
                Err(_) => floats(value)[0] >= 0.0,
            };
            if let Some(value) = self.value_of(slot).filter(|value| !is_in_range(value)) {
                return Err(invalid(format!("`{key}` must be 0 or more, and this is {value}"), &operand.location));
            }
            bindings.push((key.into(), Object::Value(self.term_of(slot, &operand.location))));
            text = format!("{text}.{setter}({key})");
        }
        Ok(text)
    }

    pub(super) fn method(&self, named: &Named, known: &[&'static str], is_matrix: bool) -> Result<&'static str> {
        let Some(given) = named.get("method") else { return Ok("cg") };
        match self.choice(named, given, known, "method")? {
            "direct" if !is_matrix => Err(needs_matrix("the method \"direct\"", &given.location)),
            method => Ok(method),
        }
    }

    /// The name of the preconditioner for `a`, or "closure". It binds that closure as `m`, and `near_null_space` as
    /// `modes`.
    pub(super) fn preconditioner(
        &mut self,
        named: &Named,
        a: &Object,
        unknowns: &Unknowns,
        bindings: &mut Bindings,
        location: &Location,
    ) -> Result<&'static str> {
        let preconditioner = match named.get("precondition") {
            None if a.is_sparse() => "jacobi",
            None => "none",
            Some(given @ Operand { value: Object::Function(_), .. }) => {
                self.check_closure(given, "the preconditioner", unknowns)?;
                bindings.push(("m".into(), given.value.clone()));
                "closure"
            }
            Some(given) => match self.choice(named, given, &PRECONDITIONERS, "preconditioner")? {
                name if name != "none" && !a.is_sparse() => {
                    return Err(needs_matrix(&format!("the preconditioner \"{name}\""), &given.location));
                }
                name => name,
            },
        };
        if let Some(given) = named.get("near_null_space").filter(|_| preconditioner != "multigrid") {
            return Err(invalid("only \"multigrid\" takes `near_null_space`", &given.location));
        }
        let modes = self.near_null_space(named.get("near_null_space"), a, location)?;
        bindings.push(("modes".into(), Object::Value(modes)));
        Ok(preconditioner)
    }

    /// The one of `known` that an argument names.
    fn choice(&self, named: &Named, given: &Operand, known: &[&'static str], what: &str) -> Result<&'static str> {
        let Operand { value, location, .. } = given;
        let constant =
            if let Object::Value(term) = value { term.slot().and_then(|slot| self.value_of(slot)) } else { None };
        let Some([name]) = constant.filter(|value| *value.ty() == Type::String).map(Buffer::strings) else {
            let error = invalid(format!("the {what} must be a string that does not change during the run"), location);
            return Err(with_help(
                error,
                format!("write one of {}", quoted(known.iter().map(|name| format!("\"{name}\"")))),
            ));
        };
        let found = known.iter().copied().find(|known| *known == name);
        found.ok_or_else(|| unknown(named.function, what, name, known, location))
    }
}

pub(super) fn may_have_shape_of(term: &Term, like: &Term) -> bool {
    term.shape.rank() == like.shape.rank()
        && term.shape.known().zip(like.shape.known()).is_none_or(|(own, other)| own == other)
}

fn unknown(function: &str, what: &str, name: &str, known: &[&str], location: &Location) -> Error {
    let help = match nearest(name, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("it has {}", quoted(known.iter().copied())),
    };
    with_help(invalid(format!("`{function}` has no {what} `{name}`"), location), help)
}

fn needs_matrix(what: &str, location: &Location) -> Error {
    let error = invalid(format!("{what} needs a `Sparse`, and this operator is a closure"), location);
    with_help(error, "assemble the matrix, or give `precondition` a closure such as `|r| r / diagonal`")
}
