//! How the items of a `.npy` file map onto the scalars of an element.

use npyz::{DType, Endianness, Field, TypeChar, TypeStr};
use weft_kernels::{Diagnostic, Scalar, Type};

use crate::array::{component_count, component_offset, item, item_axes, string_use};
use crate::error::{Error, Result};

/// The mapping of one scalar between a file's item and an element in memory.
pub(super) struct Link {
    pub file_offset: usize,
    pub stored: Scalar,
    pub big_endian: bool,
    pub offset: usize,
    pub scalar: Scalar,
}

/// The links between an item and a scalar, a complex number or a struct. A record's other fields, and its padding, are left out.
pub(super) fn links(dtype: &DType, ty: &Type) -> Result<Vec<Link>> {
    let mut links = Vec::new();
    push_links(dtype, 0, ty, 0, &mut links)?;
    Ok(links)
}

fn push_links(dtype: &DType, file_offset: usize, ty: &Type, offset: usize, links: &mut Vec<Link>) -> Result<()> {
    let (shape, stored_item) = split_axes(dtype);
    if !shape.iter().copied().eq(item_axes(ty)) {
        let wanted: Vec<usize> = item_axes(ty).collect();
        return Err(mismatch(format!("a field of shape {shape:?} cannot be a `{ty}`, whose shape is {wanted:?}")));
    }
    match (stored_item, ty) {
        _ if !shape.is_empty() => item_offsets(ty).into_iter().enumerate().try_for_each(|(index, start)| {
            push_links(stored_item, file_offset + index * size(stored_item), &item(ty), offset + start, links)
        }),
        (DType::Plain(plain), _) if is_text(plain) => Err(string_use(format!("cannot convert `String` to `{ty}`"))),
        (DType::Plain(plain), Type::Complex(scalar)) if plain.type_char() == TypeChar::Complex => {
            let is_part = |part: &Scalar| code(*part) == (TypeChar::Float, plain.size_field() / 2);
            let stored = Scalar::ALL.into_iter().find(is_part).ok_or_else(|| does_not_convert(plain, ty))?;
            links.extend([0, 1].map(|part| Link {
                file_offset: file_offset + part * stored.size(),
                stored,
                big_endian: plain.endianness() == Endianness::Big,
                offset: offset + part * scalar.size(),
                scalar: *scalar,
            }));
            Ok(())
        }
        // A real number leaves the imaginary part at zero.
        (DType::Plain(_), Type::Complex(scalar)) => {
            push_links(dtype, file_offset, &Type::Scalar(*scalar), offset, links)
        }
        (DType::Plain(plain), _) if plain.type_char() == TypeChar::Complex => {
            let help = "read it as the built-in `Complex<f32>` or `Complex<f64>`, whose parts are `.re` and `.im`";
            Err(does_not_convert(plain, ty).map(|error| error.help(help)))
        }
        (DType::Plain(plain), _) if let Some(scalar) = ty.as_stored_scalar() => {
            let stored = Scalar::ALL.into_iter().find(|&it| code(it) == (plain.type_char(), plain.size_field()));
            let stored = stored.ok_or_else(|| does_not_convert(plain, ty))?;
            let big_endian = plain.endianness() == Endianness::Big;
            links.push(Link { file_offset, stored, big_endian, offset, scalar });
            Ok(())
        }
        (DType::Record(fields), Type::Struct(_) | Type::Tuple(_)) => {
            for (name, (field_offset, field_type)) in field_names(ty).zip(ty.field_offsets()) {
                let position = fields.iter().position(|field| field.name == name);
                let position = position.ok_or_else(|| missing_field(&name, ty, fields))?;
                let start = file_offset + fields[..position].iter().map(|field| size(&field.dtype)).sum::<usize>();
                push_links(&fields[position].dtype, start, field_type, offset + field_offset, links)
                    .map_err(|error| error.map(|error| error.note(format!("in the field `{name}` of `{ty}`"))))?;
            }
            Ok(())
        }
        (DType::Record(_), _) => Err(mismatch(format!("expected `{ty}`, found records; read them as a struct"))),
        _ => Err(mismatch(format!("expected records with the fields of `{ty}`, found plain numbers"))),
    }
}

/// The NumPy dtype that holds a value of this type, with no padding.
pub(super) fn dtype_of(ty: &Type) -> DType {
    let item = item(ty);
    let dtype = match (&item, item.as_stored_scalar().map(code)) {
        (_, Some((letter, size))) => plain(letter, size),
        (Type::Complex(_), _) => plain(TypeChar::Complex, item.size() as u64),
        _ => {
            let fields = field_names(&item).zip(item.field_types());
            DType::Record(fields.map(|(name, field)| Field { name, dtype: dtype_of(field) }).collect())
        }
    };
    let axes: Vec<usize> = item_axes(ty).collect();
    axes.into_iter().rev().fold(dtype, |dtype, len| DType::Array(len as u64, Box::new(dtype)))
}

/// Where each item of an element starts, in the order of a file.
pub(super) fn item_offsets(ty: &Type) -> Vec<usize> {
    let starts = (0..component_count(ty)).step_by(component_count(&item(ty)));
    starts.map(|index| component_offset(ty, index)).collect()
}

pub(super) fn plain(letter: TypeChar, size: u64) -> DType {
    DType::Plain(format!("<{}{size}", letter.to_str()).parse().expect("one of NumPy's type codes"))
}

pub(super) fn is_text(plain: &TypeStr) -> bool {
    matches!(plain.type_char(), TypeChar::UnicodeStr | TypeChar::ByteStr)
}

/// The size of an item in bytes. Reading the header has checked that it is known.
pub(super) fn size(dtype: &DType) -> usize {
    dtype.num_bytes().unwrap_or(0)
}

fn code(scalar: Scalar) -> (TypeChar, u64) {
    let letter = match scalar {
        Scalar::Bool => TypeChar::Bool,
        _ if scalar.is_float() => TypeChar::Float,
        _ if scalar.is_signed() => TypeChar::Int,
        _ => TypeChar::Uint,
    };
    (letter, scalar.size() as u64)
}

/// Fields without a name have the one that NumPy gives them: `f0`, `f1` and so on.
fn field_names(ty: &Type) -> impl Iterator<Item = String> {
    (0..ty.field_types().count()).map(move |index| match ty {
        Type::Struct(record) if record.fields[0].0 != "0" => record.fields[index].0.clone(),
        _ => format!("f{index}"),
    })
}

fn split_axes(mut dtype: &DType) -> (Vec<usize>, &DType) {
    let mut shape = Vec::new();
    while let DType::Array(len, item) = dtype {
        shape.push(*len as usize);
        dtype = item;
    }
    (shape, dtype)
}

fn mismatch(message: String) -> Error {
    Error::invalid(Diagnostic::error(message))
}

fn does_not_convert(plain: &TypeStr, ty: &Type) -> Error {
    mismatch(format!("NumPy's type `{plain}` does not convert to `{ty}`"))
}

fn missing_field(name: &str, ty: &Type, fields: &[Field]) -> Error {
    let names: Vec<&str> = fields.iter().map(|field| field.name.as_str()).filter(|name| !name.is_empty()).collect();
    let error = Diagnostic::error(format!("the records lack the field `{name}` of `{ty}`"));
    Error::invalid(error.note(format!("their fields are `{}`", names.join("`, `"))))
}
