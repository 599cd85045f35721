//! Arrays as text.

use std::fmt::{self, Write};

use weft_kernels::Type;
use weft_kernels::ir::{Format, Style};

use super::axes::{axes, base, component_offset};
use super::buffer::Buffer;
use crate::error::Result;

/// Prints nested brackets, with each innermost row on its own line. A precision, as in `{:.3}`, applies to each float.
impl fmt::Display for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let precision = f.precision().map(|digits| digits as u16);
        let mut text = String::new();
        let mut element = |f: &mut dyn Write, index: usize| match self.strings().get(index) {
            Some(string) => write!(f, "{string:?}"),
            None => {
                text.clear();
                write_element(&mut text, self.ty(), self.element(index), precision);
                f.write_str(&text)
            }
        };
        write_nested(f, self.shape(), Some(1), &mut 0, &mut element)
    }
}

impl Buffer {
    /// Appends it as a kernel's `println!` would: a single value alone, and an array's elements in nested brackets.
    pub fn write_formatted(&self, text: &mut String, format: Format) {
        let leaves = if *self.ty() == Type::String { Vec::new() } else { self.ty().leaves() };
        let mut element = |out: &mut dyn Write, index: usize| match self.strings().get(index) {
            Some(string) if self.shape().is_empty() && format.style != Style::Debug => out.write_str(string),
            Some(string) => write!(out, "{string:?}"),
            None => {
                let bytes = self.element(index);
                let mut values = leaves.iter().map(|leaf| leaf.scalar.read(&bytes[leaf.offset as usize..]));
                let mut shown = String::new();
                format.write(&mut shown, self.ty(), &mut values);
                out.write_str(&shown)
            }
        };
        let _ = write_nested(text, self.shape(), Some(1), &mut 0, &mut element);
    }

    /// Each element as it prints. Strings stay as they are.
    pub fn as_string(&self) -> Result<Buffer> {
        if *self.ty() == Type::String {
            return self.try_clone();
        }
        let mut strings = Buffer::zeros(Type::String, self.shape())?;
        for (index, text) in strings.strings_mut().iter_mut().enumerate() {
            write_element(text, self.ty(), self.element(index), None);
        }
        Ok(strings)
    }
}

/// Rows go on lines of their own if there is an `indent`.
fn write_nested(
    out: &mut dyn Write,
    shape: &[usize],
    indent: Option<usize>,
    next: &mut usize,
    item: &mut dyn FnMut(&mut dyn Write, usize) -> fmt::Result,
) -> fmt::Result {
    let Some((&len, inner)) = shape.split_first() else { return item(out, std::mem::replace(next, *next + 1)) };
    out.write_char('[')?;
    for index in 0..len {
        match indent {
            _ if index == 0 => {}
            Some(indent) if !inner.is_empty() => write!(out, ",\n{:indent$}", "")?,
            _ => out.write_str(", ")?,
        }
        write_nested(out, inner, indent.map(|indent| indent + 1), next, item)?;
    }
    out.write_char(']')
}

/// One element on one line. A matrix is written by rows, as a scene gives it.
pub(super) fn write_element(text: &mut String, ty: &Type, bytes: &[u8], precision: Option<u16>) {
    if let Some(scalar) = ty.as_stored_scalar() {
        let format = Format { precision: precision.filter(|_| scalar.is_float()), ..Format::default() };
        return format.write(text, ty, &mut std::iter::once(scalar.read(bytes)));
    }
    let (open, close, names) = match ty {
        Type::Struct(record) => (format!("{} {{ ", record.name), " }", &record.fields[..]),
        Type::Tuple(_) => ("(".to_string(), ")", &[][..]),
        _ => {
            let shape = axes(ty).collect::<Vec<_>>();
            let base = base(ty);
            let _ = write_nested(text, &shape, None, &mut 0, &mut |out, index| {
                let mut component = String::new();
                write_element(&mut component, &base, &bytes[component_offset(ty, index)..], precision);
                out.write_str(&component)
            });
            return;
        }
    };
    text.push_str(&open);
    for (index, (offset, field)) in ty.field_offsets().enumerate() {
        text.push_str(if index > 0 { ", " } else { "" });
        if let Some((name, _)) = names.get(index) {
            let _ = write!(text, "{name}: ");
        }
        write_element(text, field, &bytes[offset..], precision);
    }
    text.push_str(close);
}
