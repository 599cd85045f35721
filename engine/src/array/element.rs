//! The Rust types that arrays hold, and the kernel types that they stand for.
#![allow(unsafe_code, reason = "`Element` is an unsafe trait; no code here is")]

use std::fmt;
use std::sync::Arc;

use glam::*;
use half::f16;
use num_complex::Complex;
use weft_kernels::{Diagnostic, Enum, Scalar, Struct, Type};

use super::placement::ALIGNMENT;
use super::vector::{Matrix, Vector};
use super::{invalid, string_use};
use crate::error::{Error, Result};

/// A type that an [`Array`](crate::Array) can hold: a number, `bool`, `f16`, one of glam's vectors, matrices and
/// quaternions, num-complex's `Complex`, a [`Vector`], a [`Matrix`], a `[T; N]`, a `String`, or a struct or an enum with
/// `#[derive(Element)]`. The feature `bevy_transform` adds Bevy's `Transform`.
///
/// # Safety
///
/// Derive it; do not implement it by hand. The description must be true, the type must be `Copy`, and it must consist
/// of its fields alone, so that any values of them make a valid value. An enum must be stored as one integer, and its
/// description must list every variant.
pub unsafe trait Element: Clone + Send + Sync + 'static {
    #[doc(hidden)]
    fn describe() -> Description;
}

/// An element type that is known only at run time. It displays as it is written in a kernel.
///
/// ```
/// use weft::glam::Vec3;
/// use weft::{ElementType, Kernels};
///
/// let kernels = Kernels::parse("sand.rs", "struct Grain { position: Vec3, mass: f32 }")?;
/// let grain = kernels.element_type("Grain")?;
/// assert_eq!(grain.size(), 16);
/// assert_eq!(grain.fields()[0].element, ElementType::of::<Vec3>()?);
/// # Ok::<(), weft::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ElementType(pub(crate) Type);

impl ElementType {
    /// The element type of `T`. It is an error if Rust lays `T` out differently from kernels.
    pub fn of<T: Element>() -> Result<ElementType> {
        type_of::<T>().map(ElementType)
    }

    /// Kernel source that declares these structs and enums, and those in their fields, each once. The declaration of a
    /// generic struct covers the instances of it that are given.
    pub fn declarations(types: &[ElementType]) -> String {
        super::declaration::declare(types.iter().map(|ty| &ty.0).collect())
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}

/// The kernel type of a Rust type, or why their layouts differ.
#[doc(hidden)]
pub struct Description(Result<Type>);

impl Description {
    /// Describes the value of a const generic.
    pub fn of_const(value: i64) -> Description {
        Description(Ok(Type::Const(value)))
    }

    /// Describes a struct, from its generic arguments and each field's name, offset and description.
    pub fn of_struct<T: Copy>(
        name: &str,
        arguments: Vec<Description>,
        fields: Vec<(&str, usize, Description)>,
    ) -> Description {
        let offsets: Vec<usize> = fields.iter().map(|(_, offset, _)| *offset).collect();
        let fields = fields.into_iter().map(|(name, _, field)| Ok((name.to_string(), field.0?)));
        Description(fields.collect::<Result<Vec<_>>>().and_then(|fields| {
            let arguments = arguments.into_iter().map(|argument| argument.0).collect::<Result<_>>()?;
            let record = Arc::new(Struct { name: name.to_string(), arguments, fields });
            let ty = Type::Struct(record.clone());
            for (((field, _), (expected, _)), offset) in record.fields.iter().zip(ty.field_offsets()).zip(offsets) {
                if offset != expected {
                    let cause = format!("`{field}` is at byte {offset} in Rust and at byte {expected} in kernels");
                    return Err(layout_error(&ty, cause));
                }
            }
            Description::of::<T>(ty).0
        }))
    }

    /// Describes an enum that is stored as an `Integer`, from each variant's name and discriminant.
    pub fn of_enum<T: Copy, Integer: Element>(name: &str, variants: &[(&str, i128)]) -> Description {
        let variants = variants.iter().map(|&(name, value)| (name.to_string(), value)).collect();
        Description::of_parts::<T, Integer>(|integer| {
            Some(Type::Enum(Arc::new(Enum::new(name.to_string(), integer.as_scalar()?, variants))))
        })
    }

    fn of<T>(ty: Type) -> Description {
        let size = size_of::<T>();
        let expected = ty.size();
        Description(if size != expected {
            Err(layout_error(&ty, format!("it has {size} bytes in Rust and {expected} in kernels")))
        } else if align_of::<T>() > ALIGNMENT {
            Err(layout_error(&ty, format!("it is aligned to more than {ALIGNMENT} bytes")))
        } else {
            Ok(ty)
        })
    }

    fn of_parts<T, Part: Element>(make: impl FnOnce(Type) -> Option<Type>) -> Description {
        match Part::describe().0.map(make) {
            Ok(Some(ty)) => Description::of::<T>(ty),
            Ok(None) => Description(Err(invalid(format!("`{}` is not an element type", std::any::type_name::<T>())))),
            Err(error) => Description(Err(error)),
        }
    }
}

fn layout_error(ty: &Type, cause: String) -> Error {
    let help = "use plain `#[repr(C)]`, and glam's `Vec4`, `Quat`, `Mat2` and `Mat4` without its `scalar-math` feature";
    Error::invalid(Diagnostic::error(format!("`{ty}` is not laid out as kernels expect: {cause}")).help(help))
}

/// The kernel type of `T`, after checking that their layouts agree.
pub(crate) fn type_of<T: Element>() -> Result<Type> {
    T::describe().0
}

/// Checks that elements of type `ty` are `T`s.
pub(crate) fn check_type<T: Element>(ty: &Type) -> Result<()> {
    let wanted = type_of::<T>()?;
    if wanted == *ty {
        return Ok(());
    }
    let message = match wanted.to_string() == ty.to_string() {
        true if matches!(ty, Type::Enum(_)) => {
            format!("the variants or the integer of `{ty}` in Rust differ from those in the kernels")
        }
        true => format!("the fields of `{ty}` in Rust differ from those in the kernels"),
        false => format!("the elements are `{ty}`, not `{wanted}`"),
    };
    Err(if wanted == Type::String || *ty == Type::String { string_use(message) } else { invalid(message) })
}

macro_rules! elements {
    ($($rust:ty => $kernel:expr),* $(,)?) => {$(
        // SAFETY: the type is its scalars, in the kernel's order, and nothing else.
        unsafe impl Element for $rust {
            fn describe() -> Description {
                Description::of::<Self>($kernel)
            }
        }
    )*};
}

macro_rules! scalars_and_vectors {
    ($($scalar:ident: $rust:ty $(, $two:ty, $three:ty, $four:ty)?;)*) => {$(
        elements!($rust => Type::Scalar(Scalar::$scalar));
        $(elements! {
            $two => Type::Vector(Scalar::$scalar, 2),
            $three => Type::Vector(Scalar::$scalar, 3),
            $four => Type::Vector(Scalar::$scalar, 4),
        })?
    )*};
}

scalars_and_vectors! {
    Bool: bool, BVec2, BVec3, BVec4;
    I8: i8, I8Vec2, I8Vec3, I8Vec4;
    I16: i16, I16Vec2, I16Vec3, I16Vec4;
    I32: i32, IVec2, IVec3, IVec4;
    I64: i64, I64Vec2, I64Vec3, I64Vec4;
    U8: u8, U8Vec2, U8Vec3, U8Vec4;
    U16: u16, U16Vec2, U16Vec3, U16Vec4;
    U32: u32, UVec2, UVec3, UVec4;
    U64: u64, U64Vec2, U64Vec3, U64Vec4;
    F16: f16;
    F32: f32, Vec2, Vec3, Vec4;
    F64: f64, DVec2, DVec3, DVec4;
}

elements! {
    Mat2 => Type::Matrix(Scalar::F32, 2, 2),
    Mat3 => Type::Matrix(Scalar::F32, 3, 3),
    Mat4 => Type::Matrix(Scalar::F32, 4, 4),
    DMat2 => Type::Matrix(Scalar::F64, 2, 2),
    DMat3 => Type::Matrix(Scalar::F64, 3, 3),
    DMat4 => Type::Matrix(Scalar::F64, 4, 4),
    Quat => Type::Quat(Scalar::F32),
    DQuat => Type::Quat(Scalar::F64),
    Complex<f32> => Type::Complex(Scalar::F32),
    Complex<f64> => Type::Complex(Scalar::F64),
}

// SAFETY: strings are stored as themselves and never seen as bytes. Not being `Copy`, they are part of no other element.
unsafe impl Element for String {
    fn describe() -> Description {
        Description(Ok(Type::String))
    }
}

// SAFETY: an array is its elements and nothing else.
unsafe impl<T: Element + Copy, const N: usize> Element for [T; N] {
    fn describe() -> Description {
        Description::of_parts::<Self, T>(|part| Some(Type::Fixed(Arc::new(part), N.try_into().ok()?)))
    }
}

// SAFETY: it is a transparent `[T; N]`.
unsafe impl<T: Element + Copy, const N: usize> Element for Vector<T, N> {
    fn describe() -> Description {
        Description::of_parts::<Self, T>(|part| Some(Type::Vector(part.as_scalar()?, N.try_into().ok()?)))
    }
}

// SAFETY: it is a transparent array of columns.
unsafe impl<T: Element + Copy, const ROWS: usize, const COLS: usize> Element for Matrix<T, ROWS, COLS> {
    fn describe() -> Description {
        Description::of_parts::<Self, T>(|part| {
            Some(Type::Matrix(part.as_scalar()?, ROWS.try_into().ok()?, COLS.try_into().ok()?))
        })
    }
}
