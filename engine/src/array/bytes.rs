//! Elements as bytes, for a program that learns their type only at run time.

use weft_kernels::{Scalar, Type};

use super::any::AnyArray;
use super::axes::{base, component_offset, item, item_axes};
use super::buffer::Buffer;
use super::element::ElementType;
use super::shape::element_count;
use super::{invalid, string_use};
use crate::error::Result;

/// One of an [`ElementType`]'s [fields](ElementType::fields).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StructField {
    /// Its name. A tuple's fields are named `0`, `1` and so on.
    pub name: String,
    /// Its offset in bytes from the start of the struct.
    pub offset: usize,
    /// Its type.
    pub element: ElementType,
}

impl ElementType {
    /// The size in bytes, including padding. It is 0 for a `String`.
    pub fn size(&self) -> usize {
        self.0.size()
    }

    /// The alignment in bytes.
    pub fn alignment(&self) -> usize {
        self.0.align()
    }

    /// The lengths of the axes that an element adds to its array's shape, as in a `.npy` file. A `Vec3` has `[3]`, and a
    /// number has none.
    pub fn shape(&self) -> Vec<usize> {
        item_axes(&self.0).collect()
    }

    /// The stride in bytes of each axis of its [`shape`](ElementType::shape). A matrix is indexed `[row][col]` but stored
    /// by columns, so a `Mat3` has `[4, 12]`.
    pub fn strides(&self) -> Vec<usize> {
        let lengths = self.shape();
        let parts_of_item = if matches!(item(&self.0), Type::Complex(_)) { 2 } else { 1 };
        let stride = |axis: usize| match lengths.contains(&0) || lengths[axis] == 1 {
            // The axis has no second item, so any stride will do.
            true => item(&self.0).size(),
            false => component_offset(&self.0, lengths[axis + 1..].iter().product::<usize>() * parts_of_item),
        };
        (0..lengths.len()).map(stride).collect()
    }

    /// The type at each index of the element's [`shape`](ElementType::shape): a number, a `bool`, a complex number, an
    /// enum, a struct, a tuple or a `String`.
    pub fn item(&self) -> ElementType {
        ElementType(item(&self.0))
    }

    /// The one scalar type that it is stored as, such as `f32` for a `Vec3` or `u8` for an enum. It is `None` if its
    /// [`item`](ElementType::item) is a struct, a tuple or a `String`.
    pub fn scalar(&self) -> Option<ElementType> {
        base(&self.0).as_stored_scalar().map(|scalar| ElementType(Type::Scalar(scalar)))
    }

    /// The fields of a struct or a tuple, in order. Other types have none.
    pub fn fields(&self) -> Vec<StructField> {
        let name = |position: usize| match &self.0 {
            Type::Struct(record) => record.fields[position].0.clone(),
            _ => position.to_string(),
        };
        let field = |(position, (offset, ty)): (usize, (usize, &Type))| StructField {
            name: name(position),
            offset,
            element: ElementType(ty.clone()),
        };
        self.0.field_offsets().enumerate().map(field).collect()
    }

    /// The name and the discriminant of each variant of an enum. Other types have none.
    pub fn variants(&self) -> impl Iterator<Item = (&str, i128)> {
        let variants = if let Type::Enum(definition) = &self.0 { definition.variants() } else { &[] };
        variants.iter().map(|(name, discriminant)| (name.as_str(), *discriminant))
    }
}

impl AnyArray {
    /// Copies bytes that are laid out as by [`AnyArray::as_bytes`], but need not be aligned. Any nonzero `bool` is
    /// true, and padding is ignored. A number that is not a variant of its enum is an error.
    pub fn from_bytes(element: &ElementType, shape: impl AsRef<[usize]>, bytes: &[u8]) -> Result<AnyArray> {
        let shape = shape.as_ref();
        refuse_strings(&element.0)?;
        let wanted = element_count(shape)?.saturating_mul(element.size());
        if wanted != bytes.len() {
            let given = bytes.len();
            return Err(invalid(format!("`{element}` of shape {shape:?} takes {wanted} bytes, and {given} are given")));
        }
        let mut array = AnyArray::zeros(element, shape)?;
        array.edit_bytes(|own| own.copy_from_slice(bytes))?;
        Ok(array)
    }

    /// The elements' memory, in row-major order and the host's byte order, with zeros for padding. On a CPU device
    /// nothing is copied. It is an error for `String`s.
    pub fn as_bytes(&self) -> Result<&[u8]> {
        self.0.refuse_part()?;
        refuse_strings(self.0.ty())?;
        self.0.fetch()?;
        Ok(self.0.bytes())
    }

    /// Lets `edit` change the elements' memory. Afterwards any nonzero `bool` becomes 1, and padding becomes 0. A
    /// number that is not a variant of its enum is an error, and is replaced by the variant that is 0, or by the first
    /// if none is.
    pub fn edit_bytes<R>(&mut self, edit: impl FnOnce(&mut [u8]) -> R) -> Result<R> {
        self.as_bytes()?;
        let edited = Edited(&mut self.0);
        let result = edit(edited.0.bytes_mut());
        edited.0.check_variants().map(|()| result)
    }
}

/// A guard that makes every element valid again when it is dropped, even if the edit panics.
struct Edited<'a>(&'a mut Buffer);

impl Drop for Edited<'_> {
    fn drop(&mut self) {
        // The largest value of each byte of an element.
        let mut limits = vec![0; self.0.element_size()];
        for leaf in self.0.ty().leaves() {
            let limit = if leaf.scalar == Scalar::Bool { 1 } else { u8::MAX };
            limits[leaf.offset as usize..][..leaf.scalar.size()].fill(limit);
        }
        if limits.iter().any(|&limit| limit < u8::MAX) {
            let bytes = self.0.bytes_mut().iter_mut();
            bytes.zip(limits.iter().cycle()).for_each(|(byte, &limit)| *byte = limit.min(*byte));
        }
        self.0.mend_variants();
    }
}

fn refuse_strings(ty: &Type) -> Result<()> {
    if *ty == Type::String { Err(string_use("`String`s are not held as bytes")) } else { Ok(()) }
}
