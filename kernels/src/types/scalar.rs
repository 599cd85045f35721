//! The scalar types, and their values as bits.

use std::fmt;

use half::f16;

/// A scalar type. A value of one is passed around as its bits, zero-extended to a `u64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scalar {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    F32,
    F64,
}

impl Scalar {
    pub const ALL: [Scalar; 12] = {
        use Scalar::*;
        [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, F32, F64]
    };

    pub fn name(self) -> &'static str {
        ["bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "f32", "f64"][self as usize]
    }

    /// `usize` and `isize` are the 64-bit types on every device.
    pub fn from_name(name: &str) -> Option<Scalar> {
        match name {
            "usize" => Some(Scalar::U64),
            "isize" => Some(Scalar::I64),
            _ => Scalar::ALL.into_iter().find(|scalar| scalar.name() == name),
        }
    }

    /// The size in bytes, which is also the alignment.
    #[inline]
    pub const fn size(self) -> usize {
        [1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8][self as usize]
    }

    /// The bits of a value: 1 for `bool`.
    #[inline]
    pub const fn bits(self) -> u32 {
        if matches!(self, Scalar::Bool) { 1 } else { self.size() as u32 * 8 }
    }

    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self, Scalar::F16 | Scalar::F32 | Scalar::F64)
    }

    /// Whether this is a signed integer.
    #[inline]
    pub const fn is_signed(self) -> bool {
        matches!(self, Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64)
    }

    pub const fn is_integer(self) -> bool {
        !self.is_float() && !matches!(self, Scalar::Bool)
    }

    /// The unsigned integer of the same size.
    pub const fn unsigned(self) -> Scalar {
        match self.size() {
            1 => Scalar::U8,
            2 => Scalar::U16,
            4 => Scalar::U32,
            _ => Scalar::U64,
        }
    }

    /// A value with every bit set.
    #[inline]
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The values of an integer type or of `bool`.
    #[inline]
    pub fn range(self) -> std::ops::RangeInclusive<i128> {
        let least = if self.is_signed() { -(1 << (self.bits() - 1)) } else { 0 };
        least..=least + i128::from(self.mask())
    }

    /// The number that the bits of an integer or a `bool` stand for.
    #[inline]
    pub fn to_integer(self, bits: u64) -> i128 {
        let unused = 64 - self.bits();
        if self.is_signed() { i128::from((bits << unused) as i64 >> unused) } else { i128::from(bits) }
    }

    /// The bits of an integer, wrapped into this integer type.
    pub fn wrap(self, value: i128) -> u64 {
        value as u64 & self.mask()
    }

    /// The value as an `f64`, which rounds only the largest 64-bit integers.
    #[inline]
    pub fn to_f64(self, bits: u64) -> f64 {
        match self {
            Scalar::F16 => f16::from_bits(bits as u16).to_f64(),
            Scalar::F32 => f64::from(f32::from_bits(bits as u32)),
            Scalar::F64 => f64::from_bits(bits),
            _ => self.to_integer(bits) as f64,
        }
    }

    /// The bits of `value as Self`.
    #[inline]
    pub fn round(self, value: f64) -> u64 {
        match self {
            Scalar::F16 => u64::from(f16::from_f32(narrow_to_odd(value)).to_bits()),
            Scalar::F32 => u64::from((value as f32).to_bits()),
            Scalar::F64 => value.to_bits(),
            _ => self.wrap((value as i128).clamp(*self.range().start(), *self.range().end())),
        }
    }

    /// Reads a value from the start of host memory.
    #[inline]
    pub fn read(self, bytes: &[u8]) -> u64 {
        // A copy of a fixed length compiles to one load, but one of `self.size()` bytes to a call.
        fn word<const SIZE: usize>(bytes: &[u8]) -> u64 {
            let mut word = [0; 8];
            word[..SIZE].copy_from_slice(&bytes[..SIZE]);
            u64::from_le_bytes(word)
        }
        match self.size() {
            1 => word::<1>(bytes),
            2 => word::<2>(bytes),
            4 => word::<4>(bytes),
            _ => word::<8>(bytes),
        }
    }

    /// Writes a value to the start of host memory.
    #[inline]
    pub fn write(self, bits: u64, bytes: &mut [u8]) {
        let word = bits.to_le_bytes();
        match self.size() {
            1 => bytes[0] = word[0],
            2 => bytes[..2].copy_from_slice(&word[..2]),
            4 => bytes[..4].copy_from_slice(&word[..4]),
            _ => bytes[..8].copy_from_slice(&word),
        }
    }
}

/// Narrows by rounding to odd, so that rounding again to `f16` gives the right result.
fn narrow_to_odd(value: f64) -> f32 {
    let near = value as f32;
    if f64::from(near) == value || value.is_nan() {
        return near;
    }
    f32::from_bits((near.to_bits() - u32::from(f64::from(near).abs() > value.abs())) | 1)
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
