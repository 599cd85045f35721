//! Implicit conversions: how a value takes the type that its context needs.

use std::sync::Arc;

use weft_kernels::{Diagnostic, Location, Scalar, Type};

use super::builder::{Builder, at, invalid, with_help};
use super::term::{Form, Piece, Term};
use crate::array::{axes, base, item, string_use};
use crate::error::{Error, Result};
use crate::ops;
use crate::program::{I64, Kind, Shape, Slot, read_counts};

impl Builder<'_> {
    /// Converts a term to elements of type `ty`. A list's last axes make up the element, and the others become the
    /// shape.
    pub fn convert(&mut self, term: Term, ty: &Type) -> Result<Term> {
        if term.ty == *ty {
            return Ok(Term { is_weak: false, ..term });
        }
        if let (Type::Scalar(_), Type::Complex(scalar)) = (&term.ty, ty) {
            let real = self.convert(term, &Type::Scalar(*scalar))?;
            return Ok(real.wrapped("std::Complex::new(", ", 0.0)", ty.clone()));
        }
        let shape = converted_shape(&term, ty)?;
        if let Some((recipe, scalar)) = term.recipe.as_ref().zip(ty.scalar())
            && let Some(remade) = self.remake(recipe, scalar, &term.location).ok().filter(|remade| remade.ty == *ty)
        {
            return Ok(remade);
        }
        if ty.scalar().is_some_and(Scalar::is_float) {
            self.warn_of_remainders(&term)?;
        }
        let source = self.store(&term)?;
        if self.scope.device.is_gpu()
            && !self.is_constant(source)
            && let Some(formula) = super::resident::converted(&Term { form: Form::Stored(source), ..term.clone() }, ty)
        {
            return self.stored(formula);
        }
        let converted = self.result_of(ops::Convert, vec![source], ty, &shape, &term.location)?;
        if let Form::Stored(slot) = converted.form
            && self.literals.contains(&source)
        {
            self.literals.insert(slot);
        }
        Ok(converted)
    }

    /// Like `convert`, for a scalar that is evaluated only under a condition, and so must stay inside its formula.
    pub(super) fn convert_lazily(&mut self, term: Term, to: Scalar) -> Result<Term> {
        let ty = Type::Scalar(to);
        if term.ty == ty || matches!(term.form, Form::Stored(slot) if self.literals.contains(&slot)) {
            return self.convert(term, &ty);
        }
        converted_shape(&term, &ty)?;
        if to.is_float() {
            self.warn_of_remainders(&term)?;
            return Ok(term.wrapped("", &format!(" as {to}"), ty));
        }
        let fits = format!("_n as {} == _wide && (_n < 0) == (_wide < 0)", term.ty);
        let check = format!("; let _n = _wide as {to}; assert!({fits}, \"{{}} does not fit `{to}`\", _wide); _n }}");
        Ok(term.wrapped("{ let _wide = ", &check, ty))
    }

    pub(super) fn warn_of_remainders(&mut self, term: &Term) -> Result<()> {
        for lost in &term.remainders {
            let warning = Diagnostic::warning("this integer division loses a remainder on its way to a float")
                .at(lost.location.clone())
                .help("make one side a float, as in `1.0 / n`");
            // A division that fails here is behind a condition, or is reported when the term itself is computed.
            if let Ok(condition) = self.store(lost) {
                self.compute(Kind::call(ops::Warn::new(&warning), vec![condition], Vec::new()), &lost.location)?;
            }
        }
        Ok(())
    }

    /// The first division in a weakly typed integer that is known to have lost a remainder.
    pub fn lost_remainder(&mut self, term: &Term) -> Option<Location> {
        let mut is_lost = |lost: &&Term| {
            self.store(lost).is_ok_and(|slot| self.value_of(slot).is_some_and(|value| value.bytes() == [1]))
        };
        term.remainders.iter().find(&mut is_lost).map(|lost| lost.location.clone())
    }

    /// A list as an array of numbers. Anything else stays as it is.
    pub fn spread_list(&mut self, term: Term) -> Result<Term> {
        if term.ty.scalar().is_none() || !term.is_list() {
            return Ok(term);
        }
        let is_weak = term.is_weak;
        let number = item(&term.ty);
        Ok(self.convert(term, &number)?.weak_if(is_weak))
    }

    /// The scalar of an operand whose elements must be real or complex numbers.
    pub(super) fn number_of(&self, function: &str, term: &Term) -> Result<Scalar> {
        let help = match &term.ty {
            Type::Scalar(scalar) | Type::Complex(scalar) if *scalar != Scalar::Bool => return Ok(*scalar),
            Type::Struct(record) if record.name.ends_with("Complex") => {
                "that is your own `Complex`: the built-in one is `std::Complex`"
            }
            Type::Scalar(_) | Type::Enum(_) => "convert it with `as i32`",
            _ => "take one component at a time, as in `a.x`",
        };
        let error = refuse(term, format!("`{function}` takes real or complex numbers, and this is {}", term.summary()));
        Err(if term.ty == Type::String { error } else { with_help(error, help) })
    }

    /// An array of one element as that element.
    pub fn single(&mut self, term: Term) -> Result<Term> {
        if term.is_single() {
            return Ok(term);
        }
        if !term.shape.has_one_element() {
            let error = invalid(format!("expected a single value, found {}", term.summary()), &term.location);
            let help =
                if term.ty == Type::BOOL { "`all(..)` or `any(..)`" } else { "`sum(..)`, `max(..)` or an index" };
            return Err(with_help(error, format!("reduce it to one with {help}")));
        }
        let slot = self.store(&term)?;
        let slot = self.whole(slot, &term.location)?;
        if term.ty == Type::String {
            return self.result_of(ops::Copy, vec![slot], &Type::String, &Shape::SINGLE, &term.location);
        }
        Ok(Term { shape: Shape::SINGLE, form: Form::Formula(vec![Piece::Single(slot)], 0), ..term })
    }

    /// Stores a term as a single value of type `ty`.
    pub fn store_as(&mut self, term: Term, ty: &Type) -> Result<Slot> {
        let term = self.single(term)?;
        let found = term.summary();
        let location = term.location.clone();
        let term = self.convert(term, ty)?;
        if !term.is_single() {
            return Err(invalid(format!("expected `{ty}`, found {found}"), &location));
        }
        self.store(&term)
    }

    /// Stores an integer or a list of integers as `i64`s. Returns the slot, and how many there are.
    pub fn store_counts(&mut self, term: Term) -> Result<(Slot, usize)> {
        let dims = term.shape.known().map(|dims| dims.iter().copied().chain(axes(&term.ty)).collect::<Vec<_>>());
        match dims.as_deref().filter(|_| term.has_scalar(Scalar::is_integer)) {
            Some([]) => Ok((self.store_as(term, &I64)?, 1)),
            Some(&[len]) => {
                let source = self.store(&term)?;
                let ty = Type::Fixed(Arc::new(I64), len as u32);
                let counts = self.result_of(ops::Convert, vec![source], &ty, &Shape::SINGLE, &term.location)?;
                Ok((self.store(&counts)?, len))
            }
            _ if term.has_scalar(Scalar::is_float) => Err(with_help(
                refuse(&term, "expected integers, found a float".to_owned()),
                "write `2` and not `2.0`, here and in the parameters that this uses, or convert with `as i32`",
            )),
            _ => Err(refuse(&term, format!("expected a list of integers, found {}", term.summary()))),
        }
    }

    /// What `store_counts` stored, if it is constant.
    pub fn constant_counts(&self, slot: Slot, location: &Location) -> Result<Option<Vec<usize>>> {
        self.value_of(slot).map(|value| read_counts(value).map_err(|error| at(error, location))).transpose()
    }

    /// An integer that is not negative and is known before the run.
    pub fn constant_count(&mut self, term: Term, what: &str) -> Result<usize> {
        let location = term.location.clone();
        let slot = self.store_as(term, &I64)?;
        let counts = self.constant_counts(slot, &location)?;
        counts
            .map(|counts| counts[0])
            .ok_or_else(|| invalid(format!("{what} must not change during the run"), &location))
    }

    /// Adds the instructions that give `target`, which is stored, the value of `term`.
    pub fn assign(&mut self, target: &Term, term: Term) -> Result<()> {
        let output = self.store(target)?;
        let location = term.location.clone();
        let mut term = self.convert(term, &target.ty)?;
        if term.shape.has_one_element() && term.shape != target.shape {
            term = self.single(term)?;
        }
        let reads = |term: &Term, test: &dyn Fn(&Piece) -> bool| {
            term.pieces().iter().any(|piece| piece.slot() == Some(output) && test(piece))
        };
        if term.is_single() {
            if !target.shape.has_one_element() {
                term = self.stored(term)?;
            }
        } else if term.shape.known().is_none() || target.shape.known().is_none() {
            if term.shape.known().is_some() {
                term = self.stored(term)?;
            }
            self.require_same_shape(vec![output, self.shape_source(&term)?], &location);
        } else if term.shape != target.shape {
            let message =
                format!("cannot set {} to {}", Term { is_weak: false, ..target.clone() }.summary(), term.summary());
            return Err(with_help(
                invalid(message, &location),
                "give it that shape or one element to fill it with, or add `resize = true`",
            ));
        }
        if matches!(term.form, Form::Stored(slot) if slot == output) {
            return Ok(());
        }
        // Writing in place is safe as long as each thread reads only its own element of the target.
        if reads(&term, &|piece| matches!(piece, Piece::Whole(..))) {
            term = self.stored(term)?;
        }
        let write = self.write(&term, output, &target.shape)?;
        self.emit(write, &location);
        Ok(())
    }
}

/// Checks that a term can be converted to elements of type `ty`, and returns the resulting shape.
fn converted_shape(term: &Term, ty: &Type) -> Result<Shape> {
    if (term.ty == Type::String) != (*ty == Type::String) {
        return Err(at(string_use(format!("cannot convert `{}` to `{ty}`", term.ty)), &term.location));
    }
    let mismatch = || invalid(format!("expected `{ty}`, found {}", term.summary()), &term.location);
    if matches!((&term.ty, ty), (Type::Complex(_), Type::Scalar(_))) {
        return Err(with_help(mismatch(), "take its `.re`, `.im` or `.norm()`"));
    }
    let (has, wanted): (Vec<_>, Vec<_>) = (axes(&term.ty).collect(), axes(ty).collect());
    let shape = match has.strip_suffix(&wanted[..]) {
        Some([]) => term.shape.clone(),
        Some(dims) if term.is_list() => Shape::Known(dims.to_vec()),
        _ => return Err(mismatch()),
    };
    if matches!(base(ty), Type::Enum(_)) && base(ty) == base(&term.ty) {
        return Ok(shape);
    }
    let (from, to) = term.ty.scalar().zip(ty.scalar()).ok_or_else(mismatch)?;
    let adapts = match (from, to) {
        _ if from == to => true,
        _ if from.is_integer() => to.is_integer() || to.is_float() && term.is_weak,
        _ if from.is_float() => to.is_float() && (term.is_weak || term.is_single() || to.size() > from.size()),
        _ => false,
    };
    match adapts {
        true => Ok(shape),
        false if to == Scalar::Bool || !shape.eq(&term.shape) => Err(mismatch()),
        false if term.is_weak => Err(with_help(
            invalid(format!("{} does not fit `{ty}`", term.summary()), &term.location),
            format!("give an integer, or convert it with `as {ty}`"),
        )),
        false => Err(with_help(mismatch(), format!("convert it with `as {ty}`"))),
    }
}

/// The error for an unsuitable term. Its kind is `StringUse` if the term holds strings.
pub(super) fn refuse(term: &Term, message: String) -> Error {
    if term.ty == Type::String { at(string_use(message), &term.location) } else { invalid(message, &term.location) }
}
