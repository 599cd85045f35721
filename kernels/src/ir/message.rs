//! The text of faults and of `println!`. A device reports only a message's number and its values.

use std::fmt::{self, Write};

use half::f16;

use crate::source::Span;
use crate::types::{Scalar, Type};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Message {
    pub pieces: Vec<Piece>,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Piece {
    Text(String),
    /// Takes as many of the values as the type has scalars.
    Value(Type, Format),
}

/// What follows the colon in `{:+08.3e}`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Format {
    pub style: Style,
    /// The fill, and `<`, `^` or `>`.
    pub align: Option<(char, char)>,
    pub plus: bool,
    pub alternate: bool,
    pub zeros: bool,
    pub width: u16,
    pub precision: Option<u16>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Style {
    #[default]
    Display,
    Debug,
    LowerExp,
    UpperExp,
    LowerHex,
    UpperHex,
    Octal,
    Binary,
    /// The value is consumed, but not shown.
    Hidden,
}

impl Message {
    /// The text, given the bits of its values. `println!`'s has no line break at its end.
    pub fn render(&self, values: &[u64]) -> String {
        let mut values = values.iter().copied();
        let mut text = String::new();
        for piece in &self.pieces {
            match piece {
                Piece::Text(piece) => text.push_str(piece),
                Piece::Value(ty, format) => format.write(&mut text, ty, &mut values),
            }
        }
        text
    }
}

impl Format {
    pub const DEBUG: Format = Format {
        style: Style::Debug,
        align: None,
        plus: false,
        alternate: false,
        zeros: false,
        width: 0,
        precision: None,
    };

    /// Appends a value as Rust, glam and num-complex write it, taking its scalars from `values`.
    pub fn write(self, text: &mut String, ty: &Type, values: &mut dyn Iterator<Item = u64>) {
        const AXES: [&str; 4] = ["x_axis", "y_axis", "z_axis", "w_axis"];
        if let Type::Scalar(scalar) = ty {
            return text.push_str(&self.scalar(*scalar, values.next().unwrap_or(0)));
        }
        if let Type::Enum(definition) = ty {
            let bits = values.next().unwrap_or(0);
            return text.push_str(&match definition.name_of(definition.scalar.to_integer(bits)) {
                Some(name) if self.style != Style::Hidden => self.pad("", name, '<'),
                _ => self.scalar(definition.scalar, bits),
            });
        }
        if let Type::Complex(scalar) = ty
            && !matches!(self.style, Style::Debug | Style::Hidden)
        {
            return text.push_str(&self.complex(*scalar, [(); 2].map(|()| values.next().unwrap_or(0))));
        }
        let glam_name = ty.glam_name().filter(|_| self.style == Style::Debug);
        let (open, close, names): (String, &str, Vec<&str>) = match (ty, glam_name) {
            (Type::Matrix(..), Some(name)) => (format!("{name} {{ "), " }", AXES.to_vec()),
            (_, Some(name)) => (format!("{name}("), ")", vec![]),
            (Type::Complex(_), _) => ("Complex { ".into(), " }", vec!["re", "im"]),
            (Type::Tuple(types), _) => ("(".into(), if types.len() == 1 { ",)" } else { ")" }, vec![]),
            (Type::Struct(record), _) => {
                let name = record.name.rsplit("::").next().unwrap_or_default();
                match record.fields.first() {
                    None => (name.into(), "", vec![]),
                    Some((first, _)) if first == "0" => (format!("{name}("), ")", vec![]),
                    _ => (format!("{name} {{ "), " }", record.fields.iter().map(|(name, _)| &name[..]).collect()),
                }
            }
            _ => ("[".into(), "]", vec![]),
        };
        let repeated = ty.repeated_part();
        let parts = repeated.iter().flat_map(|(part, count)| std::iter::repeat_n(part, *count as usize));
        text.push_str(&open);
        for (index, part) in parts.chain(ty.field_types()).enumerate() {
            text.push_str(if index > 0 { ", " } else { "" });
            if let Some(name) = names.get(index) {
                let _ = write!(text, "{name}: ");
            }
            self.write(text, part, values);
        }
        text.push_str(close);
    }

    /// Such as `1-2i`. A width applies to the whole number.
    fn complex(self, ty: Scalar, [re, im]: [u64; 2]) -> String {
        let part = Format { style: self.style, precision: self.precision, ..Format::default() };
        let re = Format { plus: self.plus, ..part }.scalar(ty, re);
        let sign = if ty.to_f64(im) < 0.0 { '-' } else { '+' };
        let im = part.scalar(ty, ty.round(ty.to_f64(im).abs()));
        Format { zeros: false, ..self }.pad("", &format!("{re}{sign}{im}i"), '>')
    }

    fn scalar(self, ty: Scalar, bits: u64) -> String {
        let (prefix, digits) = match (ty, self.style) {
            (_, Style::Hidden) => return String::new(),
            (Scalar::Bool, _) => return self.pad("", &(bits != 0).to_string(), '<'),
            (Scalar::F16, _) => ("", self.number(f16::from_bits(bits as u16).to_f32())),
            (Scalar::F32, _) => ("", self.number(f32::from_bits(bits as u32))),
            (Scalar::F64, _) => ("", self.number(f64::from_bits(bits))),
            (_, Style::LowerHex) => ("0x", format!("{bits:x}")),
            (_, Style::UpperHex) => ("0x", format!("{bits:X}")),
            (_, Style::Octal) => ("0o", format!("{bits:o}")),
            (_, Style::Binary) => ("0b", format!("{bits:b}")),
            _ => ("", self.number(ty.to_integer(bits))),
        };
        let (sign, digits) = match digits.strip_prefix('-') {
            Some(digits) => ("-", digits),
            None => (if self.plus && digits != "NaN" { "+" } else { "" }, &digits[..]),
        };
        self.pad(&format!("{sign}{}", if self.alternate { prefix } else { "" }), digits, '>')
    }

    fn number(self, value: impl fmt::Display + fmt::Debug + fmt::LowerExp + fmt::UpperExp) -> String {
        match (self.style, self.precision.map(usize::from)) {
            (Style::LowerExp, Some(digits)) => format!("{value:.digits$e}"),
            (Style::LowerExp, None) => format!("{value:e}"),
            (Style::UpperExp, Some(digits)) => format!("{value:.digits$E}"),
            (Style::UpperExp, None) => format!("{value:E}"),
            (_, Some(digits)) => format!("{value:.digits$}"),
            (Style::Debug, None) => format!("{value:?}"),
            (_, None) => format!("{value}"),
        }
    }

    fn pad(self, prefix: &str, digits: &str, default_side: char) -> String {
        let missing = usize::from(self.width).saturating_sub(prefix.len() + digits.len());
        if self.zeros {
            return format!("{prefix}{}{digits}", "0".repeat(missing));
        }
        let (fill, side) = self.align.unwrap_or((' ', default_side));
        let before = match side {
            '<' => 0,
            '^' => missing / 2,
            _ => missing,
        };
        let fill = fill.to_string();
        format!("{}{prefix}{digits}{}", fill.repeat(before), fill.repeat(missing - before))
    }
}
