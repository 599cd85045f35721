//! The types of random kernels.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Any float operation on any value.
    Rounded,
    /// Floats stay small multiples of a quarter, so that no operation rounds and a GPU has no freedom.
    Exact { wide: bool },
}

impl Style {
    pub fn scalars(self) -> &'static [&'static str] {
        const ALL: [&str; 16] = [
            "i32", "i32", "i32", "f32", "f32", "u32", "bool", "i8", "u8", "i16", "u16", "f16", "i64", "u64", "f64",
            "f32",
        ];
        if self == (Style::Exact { wide: false }) { &ALL[..12] } else { &ALL }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ty {
    Scalar(&'static str),
    Vector(&'static str, usize),
    Mat2,
    Grain,
}

pub const BOOL: Ty = Ty::Scalar("bool");
pub const I32: Ty = Ty::Scalar("i32");
pub const F32: Ty = Ty::Scalar("f32");

/// Narrow fields share a word, and there is padding at the end.
pub const GRAIN: [(&str, Ty); 5] = [
    ("at", Ty::Vector("f32", 3)),
    ("id", I32),
    ("age", Ty::Scalar("i16")),
    ("kind", Ty::Scalar("u8")),
    ("spin", Ty::Scalar("i16")),
];

impl Ty {
    pub fn is_float(self) -> bool {
        matches!(self, Ty::Scalar(name) if name.starts_with('f'))
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Ty::Scalar(name) if name.starts_with(['i', 'u']))
    }

    /// Each direct part, with the text that selects it.
    pub fn parts(self) -> Vec<(String, Ty)> {
        match self {
            Ty::Scalar(_) => vec![],
            Ty::Vector(scalar, len) => (0..len).map(|index| (format!("[{index}]"), Ty::Scalar(scalar))).collect(),
            Ty::Mat2 => [".x_axis", ".y_axis"].map(|name| (name.to_owned(), Ty::Vector("f32", 2))).to_vec(),
            Ty::Grain => GRAIN.map(|(name, ty)| (format!(".{name}"), ty)).to_vec(),
        }
    }

    /// A value from the texts of its direct parts.
    pub fn build(self, mut part: impl FnMut(Ty) -> String) -> String {
        let parts: Vec<String> = self.parts().into_iter().map(|(_, ty)| part(ty)).collect();
        match self {
            Ty::Scalar(_) => part(self),
            Ty::Vector(scalar, len) => format!("Vector::<{scalar}, {len}>::from_array([{}])", parts.join(", ")),
            Ty::Mat2 => format!("Mat2::from_cols({})", parts.join(", ")),
            Ty::Grain => {
                let fields: Vec<_> =
                    GRAIN.iter().zip(parts).map(|((name, _), part)| format!("{name}: {part}")).collect();
                format!("(Grain {{ {} }})", fields.join(", "))
            }
        }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Ty::Scalar(name) => f.write_str(name),
            Ty::Vector(scalar, len) => write!(f, "Vector<{scalar}, {len}>"),
            Ty::Mat2 => f.write_str("Mat2"),
            Ty::Grain => f.write_str("Grain"),
        }
    }
}
