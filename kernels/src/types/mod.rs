//! Concrete types and their memory layout, which is that of `#[repr(C)]` Rust with glam's fields.

mod enum_leaves;
mod enums;
mod scalar;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

pub use enum_leaves::EnumLeaf;
pub use enums::Enum;
pub use scalar::Scalar;

/// A type with nothing left to infer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Scalar(Scalar),
    Vector(Scalar, u32),
    /// Rows, then columns. Column-major in memory.
    Matrix(Scalar, u32, u32),
    Quat(Scalar),
    /// The real part, then the imaginary one.
    Complex(Scalar),
    /// `[T; N]`
    Fixed(Arc<Type>, u32),
    Tuple(Arc<[Type]>),
    Struct(Arc<Struct>),
    Enum(Arc<Enum>),
    /// An element type of host arrays that no kernel may see. It has no scalars and no size.
    String,
    /// `&Array<T>` to `&Array4<T>`, by element and rank. Never part of an element.
    Array(Arc<Type>, u8),
    /// `&mut T`. Never part of an element.
    Mut(Arc<Type>),
    /// A closure, or a function used as one. Never part of an element.
    Closure(Arc<Closure>),
    /// The value of a const generic argument.
    Const(i64),
}

/// A struct with its generic arguments filled in. Two are the same type if their names, arguments and fields are equal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Struct {
    /// The path from the root module.
    pub name: String,
    pub arguments: Vec<Type>,
    /// A tuple struct's fields are named `0`, `1` and so on.
    pub fields: Vec<(String, Type)>,
}

impl Hash for Struct {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.name, &self.arguments).hash(state);
    }
}

/// A closure's value is a reference to each variable that it captures.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Closure {
    /// Which of the program's closures it is.
    pub(crate) id: usize,
    pub(crate) name: String,
    pub(crate) capture_count: usize,
    pub(crate) arguments: Vec<Type>,
}

/// One scalar of an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Leaf {
    /// Bytes from the start of the element.
    pub offset: u32,
    pub scalar: Scalar,
}

/// A distance into a value, counted in both scalars and bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Offset {
    pub leaf: usize,
    pub byte: usize,
}

impl Type {
    pub const BOOL: Type = Type::Scalar(Scalar::Bool);
    pub const I32: Type = Type::Scalar(Scalar::I32);

    pub fn unit() -> Type {
        Type::Tuple(Arc::from([]))
    }

    pub fn as_scalar(&self) -> Option<Scalar> {
        if let Type::Scalar(scalar) = self { Some(*scalar) } else { None }
    }

    /// `T::Scalar`: what a scalar, vector, matrix, quaternion or complex number, or a `[T; N]` of them, is made of.
    pub fn scalar(&self) -> Option<Scalar> {
        match self {
            Type::Scalar(scalar) | Type::Vector(scalar, _) | Type::Matrix(scalar, ..) => Some(*scalar),
            Type::Quat(scalar) | Type::Complex(scalar) => Some(*scalar),
            Type::Fixed(element, _) => element.scalar(),
            _ => None,
        }
    }

    /// The same shape, made of another scalar. Other types come back as they are.
    pub fn with_scalar(&self, scalar: Scalar) -> Type {
        match self {
            Type::Scalar(_) => Type::Scalar(scalar),
            Type::Vector(_, len) => Type::Vector(scalar, *len),
            Type::Matrix(_, rows, columns) => Type::Matrix(scalar, *rows, *columns),
            Type::Quat(_) => Type::Quat(scalar),
            Type::Complex(_) => Type::Complex(scalar),
            Type::Fixed(element, len) => Type::Fixed(Arc::new(element.with_scalar(scalar)), *len),
            other => other.clone(),
        }
    }

    /// The type and count of the parts of a vector, a quaternion, a complex number, a `[T; N]`, or a matrix, whose
    /// parts are columns.
    pub fn repeated_part(&self) -> Option<(Type, u32)> {
        match self {
            Type::Vector(scalar, len) => Some((Type::Scalar(*scalar), *len)),
            Type::Matrix(scalar, rows, columns) => Some((Type::Vector(*scalar, *rows), *columns)),
            Type::Quat(scalar) => Some((Type::Scalar(*scalar), 4)),
            Type::Complex(scalar) => Some((Type::Scalar(*scalar), 2)),
            Type::Fixed(element, len) => Some((Type::clone(element), *len)),
            _ => None,
        }
    }

    /// The field types of a struct or a tuple. Other types have none.
    pub fn field_types(&self) -> impl Iterator<Item = &Type> {
        let (tuple, named): (&[Type], &[(String, Type)]) = match self {
            Type::Tuple(types) => (types, &[]),
            Type::Struct(record) => (&[], &record.fields),
            _ => (&[], &[]),
        };
        tuple.iter().chain(named.iter().map(|(_, ty)| ty))
    }

    /// The fields of a struct or a tuple, each with its offset in bytes.
    pub fn field_offsets(&self) -> impl Iterator<Item = (usize, &Type)> {
        self.field_types().scan(0_usize, |end, ty| {
            let (size, align) = ty.layout();
            let offset = end.next_multiple_of(align);
            *end = offset + size;
            Some((offset, ty))
        })
    }

    /// The type of a field, a component, a column or an item, and where it starts.
    pub(crate) fn part(&self, position: usize) -> (Type, Offset) {
        if let Some((part, _)) = self.repeated_part() {
            let offset = Offset { leaf: position * part.leaf_count(), byte: position * part.size() };
            return (part, offset);
        }
        let leaf = self.field_types().take(position).map(Type::leaf_count).sum();
        let (byte, part) = self.field_offsets().nth(position).expect("the checker has seen that the part exists");
        (part.clone(), Offset { leaf, byte })
    }

    pub(crate) fn part_count(&self) -> usize {
        self.repeated_part().map_or_else(|| self.field_types().count(), |(_, count)| count as usize)
    }

    /// The position of the part that holds the scalar with that number. A scalar has no parts.
    pub(crate) fn part_with_scalar(&self, scalar: usize) -> Option<usize> {
        if let Some((part, _)) = self.repeated_part() {
            return scalar.checked_div(part.leaf_count());
        }
        let mut end = 0;
        self.field_types().position(|field| {
            end += field.leaf_count();
            scalar < end
        })
    }

    /// The size in bytes, padding included.
    pub fn size(&self) -> usize {
        self.layout().0
    }

    pub fn align(&self) -> usize {
        self.layout().1
    }

    fn layout(&self) -> (usize, usize) {
        match self {
            Type::Scalar(scalar) => (scalar.size(), scalar.size()),
            Type::Enum(definition) => (definition.scalar.size(), definition.scalar.size()),
            Type::Vector(Scalar::F32, 4) | Type::Quat(Scalar::F32) | Type::Matrix(Scalar::F32, 2, 2) => (16, 16),
            Type::Matrix(Scalar::F32, 4, 4) => (64, 16),
            Type::Vector(scalar, _) | Type::Matrix(scalar, ..) | Type::Quat(scalar) | Type::Complex(scalar) => {
                (scalar.size() * self.leaf_count(), scalar.size())
            }
            Type::Fixed(element, len) => {
                let (size, align) = element.layout();
                (size * *len as usize, align)
            }
            _ => {
                let (end, align) = self.field_types().map(Type::layout).fold((0_usize, 1), |(end, most), field| {
                    (end.next_multiple_of(field.1) + field.0, most.max(field.1))
                });
                (end.next_multiple_of(align), align)
            }
        }
    }

    /// How many scalars a value has. A reference counts as one.
    pub fn leaf_count(&self) -> usize {
        match self {
            Type::Scalar(_) | Type::Enum(_) | Type::Array(..) | Type::Mut(_) => 1,
            Type::Closure(closure) => closure.capture_count,
            Type::Vector(_, len) => *len as usize,
            Type::Matrix(_, rows, columns) => *rows as usize * *columns as usize,
            Type::Quat(_) => 4,
            Type::Complex(_) => 2,
            Type::Fixed(element, len) => element.leaf_count().saturating_mul(*len as usize),
            _ => self.field_types().fold(0, |count, ty| count.saturating_add(ty.leaf_count())),
        }
    }

    /// The scalars of an element, in memory order.
    pub fn leaves(&self) -> Vec<Leaf> {
        let mut leaves = Vec::with_capacity(self.leaf_count());
        self.push_leaves(0, &mut leaves);
        leaves
    }

    fn push_leaves(&self, offset: usize, leaves: &mut Vec<Leaf>) {
        if let Some(scalar) = self.as_stored_scalar() {
            leaves.push(Leaf { offset: offset as u32, scalar });
        } else if let Some((part, count)) = self.repeated_part() {
            let stride = part.size();
            (0..count as usize).for_each(|index| part.push_leaves(offset + index * stride, leaves));
        } else {
            self.field_offsets().for_each(|(field, ty)| ty.push_leaves(offset + field, leaves));
        }
    }

    /// Whether this is plain data, which an array can hold and a kernel can be given.
    pub fn is_data(&self) -> bool {
        match self {
            Type::String | Type::Array(..) | Type::Mut(_) | Type::Closure(_) | Type::Const(_) => false,
            Type::Fixed(element, _) => element.is_data(),
            _ => self.field_types().all(Type::is_data),
        }
    }

    /// Whether it is a closure, or has one among its fields.
    pub(crate) fn has_closure(&self) -> bool {
        matches!(self, Type::Closure(_)) || self.field_types().any(Type::has_closure)
    }

    /// glam's name for the type, where it has one.
    pub fn glam_name(&self) -> Option<String> {
        let prefix = GLAM_PREFIXES.iter().find(|(_, scalar)| Some(*scalar) == self.scalar())?.0;
        match *self {
            Type::Vector(_, len @ 2..=4) => Some(format!("{prefix}Vec{len}")),
            Type::Matrix(scalar, rows @ 2..=4, columns) if rows == columns && scalar.is_float() => {
                Some(format!("{prefix}Mat{rows}"))
            }
            Type::Quat(scalar) if scalar.is_float() => Some(format!("{prefix}Quat")),
            _ => None,
        }
    }

    /// Every type that has a `glam_name`.
    pub(crate) fn glam_types() -> impl Iterator<Item = (String, Type)> {
        let shapes = |scalar| {
            let sized = (2..=4).flat_map(move |n| [Type::Vector(scalar, n), Type::Matrix(scalar, n, n)]);
            sized.chain([Type::Quat(scalar)])
        };
        GLAM_PREFIXES.iter().flat_map(move |(_, scalar)| shapes(*scalar)).filter_map(|ty| Some((ty.glam_name()?, ty)))
    }
}

const GLAM_PREFIXES: [(&str, Scalar); 11] = [
    ("", Scalar::F32),
    ("D", Scalar::F64),
    ("I", Scalar::I32),
    ("U", Scalar::U32),
    ("B", Scalar::Bool),
    ("I8", Scalar::I8),
    ("U8", Scalar::U8),
    ("I16", Scalar::I16),
    ("U16", Scalar::U16),
    ("I64", Scalar::I64),
    ("U64", Scalar::U64),
];

pub(crate) fn comma_separated(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// The type as it is written in a kernel.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = self.glam_name() {
            return f.write_str(&name);
        }
        match self {
            Type::Scalar(scalar) => write!(f, "{scalar}"),
            Type::Vector(scalar, len) => write!(f, "Vector<{scalar}, {len}>"),
            Type::Matrix(scalar, rows, columns) => write!(f, "Matrix<{scalar}, {rows}, {columns}>"),
            Type::Quat(scalar) => write!(f, "Quaternion<{scalar}>"),
            Type::Complex(scalar) => write!(f, "Complex<{scalar}>"),
            Type::Fixed(element, len) => write!(f, "[{element}; {len}]"),
            Type::Tuple(types) if types.len() == 1 => write!(f, "({},)", types[0]),
            Type::Tuple(types) => write!(f, "({})", comma_separated(types.iter())),
            Type::Struct(record) if record.arguments.is_empty() => f.write_str(&record.name),
            Type::Struct(record) => write!(f, "{}<{}>", record.name, comma_separated(&record.arguments)),
            Type::Enum(definition) => f.write_str(&definition.name),
            Type::String => f.write_str("String"),
            Type::Array(element, 1) => write!(f, "&Array<{element}>"),
            Type::Array(element, rank) => write!(f, "&Array{rank}<{element}>"),
            Type::Mut(target) => write!(f, "&mut {}", target.to_string().trim_start_matches('&')),
            Type::Closure(closure) => f.write_str(&closure.name),
            Type::Const(value) => write!(f, "{value}"),
        }
    }
}
