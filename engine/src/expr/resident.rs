//! Conversions as formulas, so that a value on a GPU can change type without a round trip through the host.

use weft_kernels::{Scalar, Type};

use super::term::Term;
use crate::array::axes;

/// The longest list that is converted in a formula.
const LONGEST: usize = 16;

/// Converts `term` to elements of type `ty`, with the checks of `ops::Convert`, if both are numbers or short lists.
pub(super) fn converted(term: &Term, ty: &Type) -> Option<Term> {
    let (from, to) = term.ty.scalar().zip(ty.scalar())?;
    let dims: Vec<usize> = axes(ty).collect();
    if !axes(&term.ty).eq(dims.iter().copied()) || [from, to].iter().any(|s| matches!(s, Scalar::Bool | Scalar::F16)) {
        return None;
    }
    let fits = match (from.is_float(), to.is_float()) {
        (false, false) => format!("_n as {from} == _w && (_n < 0) == (_w < 0)"),
        (true, true) if to.size() < from.size() => "_n.is_finite() || !_w.is_finite()".to_owned(),
        _ => "true".to_owned(),
    };
    let scalar = |part: &str| {
        format!(
            "{{ let _w = _wide{part}; let _n = _w as {to}; assert!({fits}, \"{{:?}} does not fit `{to}`\", _w); _n }}"
        )
    };
    let list = |len: usize| (0..len).map(|index| scalar(&format!("[{index}]"))).collect::<Vec<_>>().join(", ");
    let value = match (ty, &term.ty, &dims[..]) {
        (Type::Scalar(_), ..) => scalar(""),
        (Type::Complex(_), Type::Complex(_), _) => format!("std::Complex::new({}, {})", scalar(".re"), scalar(".im")),
        (_, Type::Quat(_) | Type::Complex(_), _) => return None,
        (Type::Vector(..), _, &[len @ ..=LONGEST]) => format!("std::Vector::from_array([{}])", list(len)),
        (Type::Fixed(..), _, &[len @ 1..=LONGEST]) => format!("[{}]", list(len)),
        _ => return None,
    };
    Some(term.wrapped("({ let _wide = ", &format!("; {value} }})"), ty.clone()))
}
