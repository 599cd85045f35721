//! Conversions between element types that refuse a value which does not fit.

use weft_kernels::{Diagnostic, Scalar, Type};

use super::axes::{axes, base, component_count, component_offset};
use super::buffer::Buffer;
use super::enums::variant_numbered;
use super::shape::unravel;
use super::{invalid, string_use};
use crate::error::{Error, Result};

/// Which numbers fit a type. Under both rules a number rounds to a float type, but may not overflow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fit {
    /// For weakly typed numbers: an integer fits any number type that can hold it, and a float only float types.
    Weak,
    /// For a file's contents: whole floats fit integer types too, `bool` is 0 or 1, and an enum is its integer.
    Stored,
}

/// The bits of a scalar in another type.
#[inline]
pub(crate) fn fit_scalar(from: Scalar, bits: u64, to: Scalar, fit: Fit) -> Result<u64> {
    if from == Scalar::Bool && to == Scalar::Bool {
        Ok(u64::from(bits != 0))
    } else if from == to {
        Ok(bits)
    } else if fit == Fit::Weak && (from == Scalar::Bool || to == Scalar::Bool) {
        Err(invalid(format!("expected `{to}`, found {}", if to == Scalar::Bool { "a number" } else { "a `bool`" })))
    } else if from.is_float() {
        fit_float(from.to_f64(bits), to, fit)
    } else {
        fit_integer(from.to_integer(bits), to)
    }
}

#[inline]
pub(super) fn fit_integer(value: i128, to: Scalar) -> Result<u64> {
    match to {
        // Going through `f64` would round twice.
        Scalar::F32 => Ok(u64::from((value as f32).to_bits())),
        _ if to.is_float() => fit_float(value as f64, to, Fit::Weak),
        _ if to.range().contains(&value) => Ok(to.wrap(value)),
        _ => Err(out_of_range(value, to)),
    }
}

#[inline]
pub(super) fn fit_float(value: f64, to: Scalar, fit: Fit) -> Result<u64> {
    if to.is_float() {
        let bits = to.round(value);
        return if value.is_finite() && to.to_f64(bits).is_infinite() {
            Err(out_of_range(value, to))
        } else {
            Ok(bits)
        };
    }
    match fit {
        Fit::Stored if value.fract() == 0.0 && to.range().contains(&(value as i128)) => Ok(to.wrap(value as i128)),
        Fit::Stored => Err(out_of_range(value, to)),
        Fit::Weak => {
            let error = Diagnostic::error(format!("the float {value:?} does not fit `{to}`"));
            Err(Error::invalid(error.help(format!("give an integer, or convert it with `as {to}`"))))
        }
    }
}

#[cold]
fn out_of_range(value: impl std::fmt::Debug, to: Scalar) -> Error {
    let note = match to {
        Scalar::F16 => "the largest `f16` is 65504".to_string(),
        Scalar::F32 => format!("the largest `f32` is {:e}", f32::MAX),
        _ => format!("`{to}` holds the integers from {} to {}", to.range().start(), to.range().end()),
    };
    Error::invalid(Diagnostic::error(format!("{value:?} does not fit `{to}`")).note(note))
}

impl Buffer {
    /// The shape with the element's own axes after it.
    pub fn full_shape(&self) -> impl Iterator<Item = usize> + Clone {
        self.shape().iter().copied().chain(axes(self.ty()))
    }

    /// The same numbers as elements of `ty`. Trailing axes make up the element, so `[n, 3]` of `f64` gives `[n]` of
    /// `Vec3`, and one `DVec3` gives `[3]` of `f32`.
    pub fn convert(&self, ty: &Type, fit: Fit) -> Result<Buffer> {
        check_strings(self.ty(), ty)?;
        let (full, trailing): (Vec<_>, Vec<_>) = (self.full_shape().collect(), axes(ty).collect());
        let shape = if full == [0] { Some(&full[..]) } else { full.strip_suffix(&trailing[..]) };
        let shape = shape.ok_or_else(|| {
            let message = format!("expected `{ty}`, found {}", self.summary());
            let note = format!("the last axes make up the element, and those of `{ty}` are {trailing:?}");
            Error::invalid(Diagnostic::error(message).note(note))
        })?;
        let mut target = Buffer::zeros(ty.clone(), shape)?;
        self.convert_components(&mut target, fit)?;
        Ok(target)
    }

    /// Converts into a buffer of the same full shape, or one element into another. It allocates nothing.
    pub fn convert_into(&self, target: &mut Buffer, fit: Fit) -> Result<()> {
        check_strings(self.ty(), target.ty())?;
        let single = target.len() == 1
            && (self.full_shape().eq(axes(target.ty())) || self.len() == 1 && axes(self.ty()).eq(axes(target.ty())));
        if !single && !self.full_shape().eq(target.full_shape()) {
            return Err(invalid(format!("expected {}, found {}", target.summary(), self.summary())));
        }
        self.convert_components(target, fit)
    }

    /// The type and shape, for a message.
    pub fn summary(&self) -> String {
        match self.shape() {
            [] => format!("one `{}`", self.ty()),
            shape => format!("an array of `{}` with shape {shape:?}", self.ty()),
        }
    }

    fn convert_components(&self, target: &mut Buffer, fit: Fit) -> Result<()> {
        if self.ty() == target.ty() {
            target.copy_run(0, self, 0..self.len());
            return Ok(());
        }
        let to = target.ty().clone();
        let source_size = self.element_size();
        let target_size = target.element_size();
        let source_count = component_count(self.ty());
        let target_count = component_count(&to);
        let from_base = base(self.ty());
        let to_base = base(&to);
        let source = self.bytes();
        let bytes = target.bytes_mut();
        let mut target_start = 0;
        let mut target_component = 0;
        for element in 0..self.len() {
            for component in 0..source_count {
                let from = &source[element * source_size + component_offset(self.ty(), component)..];
                let into = &mut bytes[target_start + component_offset(&to, target_component)..];
                convert_base(&from_base, from, &to_base, into, fit).map_err(|error| match self.len() {
                    1 => error,
                    _ => error.map(|error| error.note(format!("in element {:?}", unravel(element, self.shape())))),
                })?;
                target_component += 1;
                if target_component == target_count {
                    (target_start, target_component) = (target_start + target_size, 0);
                }
            }
        }
        Ok(())
    }
}

#[inline]
fn convert_base(from: &Type, source: &[u8], to: &Type, target: &mut [u8], fit: Fit) -> Result<()> {
    match (from, to) {
        (Type::Scalar(from), Type::Scalar(to)) => to.write(fit_scalar(*from, from.read(source), *to, fit)?, target),
        _ if from == to => target[..to.size()].copy_from_slice(&source[..to.size()]),
        (Type::Enum(from), Type::Scalar(to)) if fit == Fit::Stored => {
            to.write(fit_scalar(from.scalar, from.scalar.read(source), *to, fit)?, target);
        }
        (Type::Scalar(from), Type::Enum(to)) if fit == Fit::Stored => {
            let bits = fit_scalar(*from, from.read(source), to.scalar, fit)?;
            to.scalar.write(variant_numbered(to, to.scalar.to_integer(bits))?, target);
        }
        _ => return Err(invalid(format!("expected `{to}`, found `{from}`"))),
    }
    Ok(())
}

fn check_strings(from: &Type, to: &Type) -> Result<()> {
    if (*from == Type::String) != (*to == Type::String) {
        return Err(string_use(format!("cannot convert `{from}` to `{to}`")));
    }
    Ok(())
}
