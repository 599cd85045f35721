//! `Literal`: untyped values, such as the numbers, lists and tables that a scene holds.

use std::sync::Arc;

use weft_kernels::{Diagnostic, Scalar, Type, nearest};

use super::axes::{axes, base, component_offset};
use super::buffer::Buffer;
use super::convert::{Fit, fit_float, fit_integer};
use super::enums::{list_variants, variant_named, variant_numbered};
use super::{invalid, string_use};
use crate::error::{Error, Result};

/// A value with no type of its own: it takes the type of what receives it, and is refused if it does not fit.
///
/// An integer fits any number type that can hold it, and a float any float type. The innermost lists make up an
/// element: a vector is a list, a matrix a list of rows, a quaternion `[x, y, z, w]`, and a complex number `[re, im]`
/// or a real. A struct is a table, and an enum the name or the number of a variant.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Literal {
    /// `true` or `false`.
    Bool(bool),
    /// A whole number.
    Integer(i128),
    /// A floating-point number.
    Float(f64),
    /// Text, for a `String` array, or the name of a variant.
    String(String),
    /// An axis of an array, or a vector, a matrix or a tuple.
    List(Vec<Literal>),
    /// A struct's fields, by name.
    Table(Vec<(String, Literal)>),
}

impl Literal {
    /// One value of that type, as a buffer of rank 0.
    pub(crate) fn to_value(&self, ty: &Type) -> Result<Buffer> {
        self.to_shape(ty, &[])
    }

    /// An array of that type. Its shape is the nesting of the lists, less the axes of the element.
    pub(crate) fn to_array(&self, ty: &Type) -> Result<Buffer> {
        let (mut shape, is_empty) = self.nesting();
        if !is_empty {
            shape.truncate(shape.len().saturating_sub(list_depth(ty)));
        }
        self.to_shape(ty, &shape)
    }

    /// The default type of the scalars, when no type is expected: `i64` (or `u64`, if one needs it), `f64` if any is a
    /// float, `bool` or `String`. A table has none.
    pub(crate) fn weak_base(&self) -> Option<Type> {
        let mut pending = vec![self];
        let mut found = Scalar::I64;
        while let Some(literal) = pending.pop() {
            match literal {
                Literal::Bool(_) => return Some(Type::BOOL),
                Literal::Float(_) => return Some(Type::Scalar(Scalar::F64)),
                Literal::String(_) => return Some(Type::String),
                Literal::Table(_) => return None,
                Literal::Integer(value) if *value > i128::from(i64::MAX) => found = Scalar::U64,
                Literal::Integer(_) => {}
                Literal::List(items) => pending.extend(items),
            }
        }
        Some(Type::Scalar(found))
    }

    /// The default type of this as a single value: a list is a vector, and a list of lists a matrix.
    pub(crate) fn weak_type(&self) -> Option<Type> {
        let (base, (shape, is_empty)) = (self.weak_base()?, self.nesting());
        let (outer, inner) = shape.split_at(shape.len().saturating_sub(2));
        let inner = match (base.as_scalar(), inner) {
            (_, []) => base,
            (Some(scalar), &[len]) if !is_empty => Type::Vector(scalar, len as u32),
            (Some(scalar), &[rows, columns]) if !is_empty => Type::Matrix(scalar, rows as u32, columns as u32),
            _ => return None,
        };
        Some(outer.iter().rev().fold(inner, |element, &len| Type::Fixed(Arc::new(element), len as u32)))
    }

    /// The lengths of the first list at each depth, and whether the last of them is empty.
    fn nesting(&self) -> (Vec<usize>, bool) {
        let lists = std::iter::successors(Some(self), |literal| literal.as_list()?.first());
        let shape: Vec<usize> = lists.filter_map(Literal::as_list).map(<[_]>::len).collect();
        let is_empty = shape.last() == Some(&0);
        (shape, is_empty)
    }

    fn as_list(&self) -> Option<&[Literal]> {
        if let Literal::List(items) = self { Some(items) } else { None }
    }

    fn to_shape(&self, ty: &Type, shape: &[usize]) -> Result<Buffer> {
        // The elements are counted first, so that ragged lists cannot ask for more memory than they fill.
        let mut elements = Vec::new();
        self.flatten(shape, &mut elements, &|found, len| {
            let message = format!("the lists are ragged: expected a list of {len}, found {}", found.summary());
            Error::invalid(Diagnostic::error(message).help("give every row the same length"))
        })?;
        let mut buffer = Buffer::zeros(ty.clone(), shape)?;
        let size = buffer.element_size();
        for (index, element) in elements.into_iter().enumerate() {
            let written = match element {
                Literal::String(text) if *ty == Type::String => {
                    buffer.strings_mut()[index].clone_from(text);
                    Ok(())
                }
                _ => element.write(ty, &mut buffer.bytes_mut()[index * size..]),
            };
            written.map_err(|error| match shape {
                [] => error,
                _ => error.map(|error| error.note(format!("in element {:?}", super::unravel(index, shape)))),
            })?;
        }
        Ok(buffer)
    }

    fn flatten<'a>(
        &'a self,
        shape: &[usize],
        found: &mut Vec<&'a Literal>,
        mismatch: &dyn Fn(&Literal, usize) -> Error,
    ) -> Result<()> {
        let Some((&len, inner)) = shape.split_first() else {
            found.push(self);
            return Ok(());
        };
        let items = self.as_list().filter(|items| items.len() == len).ok_or_else(|| mismatch(self, len))?;
        items.iter().try_for_each(|item| item.flatten(inner, found, mismatch))
    }

    fn write(&self, ty: &Type, bytes: &mut [u8]) -> Result<()> {
        match (self, ty) {
            (Literal::Bool(value), Type::Scalar(Scalar::Bool)) => bytes[0] = u8::from(*value),
            (Literal::Integer(value), Type::Scalar(to)) if *to != Scalar::Bool => {
                to.write(fit_integer(*value, *to)?, bytes);
            }
            (Literal::Float(value), Type::Scalar(to)) if *to != Scalar::Bool => {
                to.write(fit_float(*value, *to, Fit::Weak)?, bytes);
            }
            (Literal::Integer(_) | Literal::Float(_), Type::Complex(to)) => self.write(&Type::Scalar(*to), bytes)?,
            (Literal::String(name), Type::Enum(to)) => to.scalar.write(variant_named(to, name)?, bytes),
            (Literal::Integer(value), Type::Enum(to)) => to.scalar.write(variant_numbered(to, *value)?, bytes),
            (Literal::Table(entries), Type::Struct(_)) => write_fields(entries, ty, bytes)?,
            (Literal::List(items), _) if is_positional(ty) && items.len() == ty.field_types().count() => {
                for (item, (offset, field)) in items.iter().zip(ty.field_offsets()) {
                    item.write(field, &mut bytes[offset..])?;
                }
            }
            (Literal::List(_), _) if axes(ty).next().is_some() => {
                let mut components = Vec::new();
                let base = base(ty);
                self.flatten(&axes(ty).collect::<Vec<_>>(), &mut components, &|found, _| found.mismatch(ty))?;
                for (index, component) in components.into_iter().enumerate() {
                    component.write(&base, &mut bytes[component_offset(ty, index)..])?;
                }
            }
            _ => return Err(self.mismatch(ty)),
        }
        Ok(())
    }

    fn mismatch(&self, ty: &Type) -> Error {
        let message = format!("expected `{ty}`, found {}", self.summary());
        let help = match (self, ty) {
            (_, Type::Enum(to)) => list_variants(to),
            (Literal::String(_), _) => return string_use(message),
            (Literal::Bool(_) | Literal::Integer(_) | Literal::Float(_), Type::String) => return string_use(message),
            (_, Type::Matrix(_, rows, columns)) => format!("write it as a list of {rows} rows of {columns} numbers"),
            (_, Type::Complex(_)) => "write it as `[re, im]`".to_string(),
            _ if is_positional(ty) => format!("write it as a list of {}", ty.field_types().count()),
            (_, Type::Struct(_)) => "write it as a table of its fields".to_string(),
            _ => match axes(ty).next() {
                Some(len) => format!("write it as a list of {len}"),
                None => return invalid(message),
            },
        };
        Error::invalid(Diagnostic::error(message).help(help))
    }

    fn summary(&self) -> String {
        match self {
            Literal::Bool(value) => format!("`{value}`"),
            Literal::Integer(value) => format!("the integer {value}"),
            Literal::Float(value) => format!("the float {value:?}"),
            Literal::String(text) => format!("the `String` {text:?}"),
            Literal::List(items) => format!("a list of {}", items.len()),
            Literal::Table(_) => "a table".to_string(),
        }
    }
}

/// Whether a list gives the fields of this type: it is a tuple or a tuple struct.
fn is_positional(ty: &Type) -> bool {
    match ty {
        Type::Struct(record) => record.fields.first().is_some_and(|(name, _)| name == "0"),
        _ => matches!(ty, Type::Tuple(_)),
    }
}

/// How many lists deep the first scalar or table of an element lies.
fn list_depth(ty: &Type) -> usize {
    let base = base(ty);
    let first_field = base.field_types().next().filter(|_| is_positional(&base));
    axes(ty).count() + first_field.map_or(0, |field| 1 + list_depth(field))
}

fn write_fields(entries: &[(String, Literal)], ty: &Type, bytes: &mut [u8]) -> Result<()> {
    let Type::Struct(record) = ty else { return Ok(()) };
    let names = || record.fields.iter().map(|(name, _)| name.as_str());
    if let Some((unknown, _)) = entries.iter().find(|(key, _)| names().all(|name| name != key)) {
        let help = match nearest(unknown, names()) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("its fields are `{}`", names().collect::<Vec<_>>().join("`, `")),
        };
        return Err(Error::invalid(Diagnostic::error(format!("`{ty}` has no field `{unknown}`")).help(help)));
    }
    for (name, (offset, field)) in names().zip(ty.field_offsets()) {
        let entry = entries.iter().find(|(key, _)| key == name);
        let (_, value) = entry.ok_or_else(|| invalid(format!("the field `{name}` of `{ty}` is missing")))?;
        let written = value.write(field, &mut bytes[offset..]);
        written.map_err(|error| error.map(|error| error.note(format!("in the field `{name}` of `{ty}`"))))?;
    }
    Ok(())
}

impl Buffer {
    /// The contents as nested lists.
    pub fn to_literal(&self) -> Literal {
        nest(self.shape(), &mut 0, &|index| match self.strings().get(index) {
            Some(text) => Literal::String(text.clone()),
            None => read(self.ty(), self.element(index)),
        })
    }
}

fn nest(shape: &[usize], next: &mut usize, item: &dyn Fn(usize) -> Literal) -> Literal {
    match shape.split_first() {
        Some((&len, inner)) => Literal::List((0..len).map(|_| nest(inner, next, item)).collect()),
        None => item(std::mem::replace(next, *next + 1)),
    }
}

fn read(ty: &Type, bytes: &[u8]) -> Literal {
    let fields = ty.field_offsets().map(|(offset, field)| read(field, &bytes[offset..]));
    match ty {
        Type::Scalar(Scalar::Bool) => Literal::Bool(bytes[0] != 0),
        Type::Scalar(scalar) if scalar.is_float() => Literal::Float(scalar.to_f64(scalar.read(bytes))),
        Type::Scalar(scalar) => Literal::Integer(scalar.to_integer(scalar.read(bytes))),
        Type::Enum(definition) => {
            let value = definition.scalar.to_integer(definition.scalar.read(bytes));
            definition.name_of(value).map_or(Literal::Integer(value), Literal::from)
        }
        _ if is_positional(ty) => Literal::List(fields.collect()),
        Type::Struct(record) => {
            Literal::Table(record.fields.iter().map(|(name, _)| name.clone()).zip(fields).collect())
        }
        _ => {
            let shape = axes(ty).collect::<Vec<_>>();
            let base = base(ty);
            nest(&shape, &mut 0, &|index| read(&base, &bytes[component_offset(ty, index)..]))
        }
    }
}

macro_rules! literal_from {
    ($variant:ident: $($ty:ty),*) => {$(
        impl From<$ty> for Literal {
            fn from(value: $ty) -> Literal {
                Literal::$variant(value.into())
            }
        }
    )*};
}

literal_from!(Bool: bool);
literal_from!(Integer: i8, i16, i32, i64, u8, u16, u32, u64);
literal_from!(Float: half::f16, f32, f64);
literal_from!(String: String, &str);

impl From<usize> for Literal {
    fn from(value: usize) -> Literal {
        Literal::Integer(value as i128)
    }
}

impl<T: Into<Literal>> From<num_complex::Complex<T>> for Literal {
    fn from(number: num_complex::Complex<T>) -> Literal {
        [number.re, number.im].into()
    }
}

impl<T: Into<Literal>> From<Vec<T>> for Literal {
    fn from(items: Vec<T>) -> Literal {
        Literal::List(items.into_iter().map(Into::into).collect())
    }
}

impl<T: Into<Literal>, const N: usize> From<[T; N]> for Literal {
    fn from(items: [T; N]) -> Literal {
        Literal::List(items.into_iter().map(Into::into).collect())
    }
}
