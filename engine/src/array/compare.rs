//! Comparing arrays, scalar by scalar.

use weft_kernels::{Leaf, Scalar, Type};

use super::axes::{axes, base, component_count, component_offset, item};
use super::buffer::Buffer;
use super::print::write_element;

/// How far a number may be from the one expected. It is enough to meet either bound.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tolerance {
    pub abs: f64,
    /// A fraction of the expected number, or of its modulus if it is part of a complex one.
    pub rel: f64,
    /// Whether a NaN matches a NaN.
    pub nan_is_equal: bool,
}

/// Where two arrays differ by more than the tolerance. Positions are row-major, among the found elements.
#[derive(Debug)]
pub(crate) struct Difference {
    /// How many elements differ.
    pub count: usize,
    pub first: usize,
    /// The element that is furthest beyond its tolerance, and how far off its worst scalar is.
    pub worst: usize,
    pub distance: f64,
    /// By how much that exceeds the tolerance.
    pub excess: f64,
}

impl Buffer {
    /// Whether `expected` has the same full shape, or is one element or one number that can be broadcast to it.
    pub fn can_compare(ty: &Type, shape: &[usize], expected: &Type, expected_shape: &[usize]) -> bool {
        let kind = |ty: &Type| match base(ty) {
            Type::Scalar(scalar) if scalar != Scalar::Bool => Type::I32,
            other => other,
        };
        let full: Vec<usize> = shape.iter().copied().chain(axes(ty)).collect();
        let expected_full: Vec<usize> = expected_shape.iter().copied().chain(axes(expected)).collect();
        let element: Vec<usize> = axes(ty).collect();
        let is_one = shape.is_empty() && expected_full.split_first() == Some((&1, &element[..]));
        let is_none = shape.first() == Some(&0) && expected_full == [0];
        kind(ty) == kind(expected)
            && (expected_full == full || expected_full == element || expected_full.is_empty() || is_one || is_none)
    }

    /// Compares with an array for which `can_compare` holds. Its scalars repeat if they are fewer.
    pub fn compare(&self, expected: &Buffer, tolerance: Tolerance) -> Option<Difference> {
        let mut difference: Option<Difference> = None;
        let mut last = usize::MAX;
        let mut record = |element: usize, distance: f64, excess: f64| {
            let found = difference.get_or_insert(Difference {
                count: 0,
                first: element,
                worst: element,
                distance,
                excess: 0.0,
            });
            found.count += usize::from(std::mem::replace(&mut last, element) != element);
            if excess.total_cmp(&found.excess).is_gt() {
                (found.worst, found.distance, found.excess) = (element, distance, excess);
            }
        };
        let strings = self.strings().iter().zip(expected.strings().iter().cycle()).enumerate();
        strings.filter(|(_, (a, b))| a != b).for_each(|(element, _)| record(element, 0.0, 0.0));
        let leaves = leaves_as_written(self.ty());
        let expected_leaves = leaves_as_written(expected.ty());
        let pairs = self.scalars(&leaves).zip(expected.scalars(&expected_leaves).cycle());
        let is_complex = matches!(item(self.ty()), Type::Complex(_));
        let mut parts = expected.scalars(&expected_leaves).cycle().map(|(scalar, bits)| scalar.to_f64(bits));
        let mut modulus = None;
        for (index, (found, expected)) in pairs.enumerate() {
            if is_complex && index % 2 == 0 {
                modulus = parts.by_ref().take(2).reduce(f64::hypot).filter(|modulus| modulus.is_finite());
            }
            if let Some((distance, excess)) = tolerance.exceeded(found, expected, modulus) {
                record(index / leaves.len(), distance, excess);
            }
        }
        difference
    }

    /// The largest finite magnitude of any float in it.
    pub fn largest_float(&self) -> f64 {
        let leaves = self.ty().leaves();
        let floats = self.scalars(&leaves).filter(|(scalar, _)| scalar.is_float());
        floats.map(|(scalar, bits)| scalar.to_f64(bits).abs()).filter(|size| size.is_finite()).fold(0.0, f64::max)
    }

    /// One element as it prints.
    pub fn element_text(&self, index: usize) -> String {
        if let Some(text) = self.strings().get(index) {
            return format!("{text:?}");
        }
        let mut text = String::new();
        write_element(&mut text, self.ty(), self.element(index), None);
        text
    }

    /// The text of the expected value, in this array, for the element `index` of an array of type `found`.
    pub fn counterpart_text(&self, found: &Type, index: usize) -> String {
        let count = component_count(found);
        let own = component_count(self.ty());
        if count == own || self.len() * own == 1 {
            return self.element_text(index % self.len());
        }
        let component = |position: usize| {
            let mut text = String::new();
            let bytes = self.element(position / own % self.len());
            write_element(&mut text, &base(self.ty()), &bytes[component_offset(self.ty(), position % own)..], None);
            text
        };
        let mut texts: Vec<String> = (index * count..(index + 1) * count).map(component).collect();
        for len in axes(found).collect::<Vec<_>>().into_iter().rev() {
            texts = texts.chunks(len).map(|row| format!("[{}]", row.join(", "))).collect();
        }
        texts.concat()
    }

    fn scalars<'a>(&'a self, leaves: &'a [Leaf]) -> impl Iterator<Item = (Scalar, u64)> + Clone {
        self.bytes().chunks_exact(self.element_size().max(1)).flat_map(move |element| {
            leaves.iter().map(move |leaf| (leaf.scalar, leaf.scalar.read(&element[leaf.offset as usize..])))
        })
    }
}

/// An element's scalars, with a matrix's by rows.
fn leaves_as_written(ty: &Type) -> Vec<Leaf> {
    let leaves = base(ty).leaves();
    let offsets = (0..component_count(ty)).map(|index| component_offset(ty, index) as u32);
    offsets.flat_map(|start| leaves.iter().map(move |leaf| Leaf { offset: start + leaf.offset, ..*leaf })).collect()
}

impl Tolerance {
    /// If the numbers are too far apart, returns their distance and its excess over the tolerance. A NaN counts as
    /// furthest.
    fn exceeded(
        self,
        (found_type, found): (Scalar, u64),
        (expected_type, expected): (Scalar, u64),
        modulus: Option<f64>,
    ) -> Option<(f64, f64)> {
        let (a, b) = (found_type.to_f64(found), expected_type.to_f64(expected));
        let distance = match found_type.is_float() || expected_type.is_float() {
            true if a == b || self.nan_is_equal && a.is_nan() && b.is_nan() => return None,
            true => (a - b).abs(),
            false => (found_type.to_integer(found) - expected_type.to_integer(expected)).abs() as f64,
        };
        let has_tolerance = a.is_finite() && b.is_finite() && found_type != Scalar::Bool;
        let allowed = if has_tolerance { self.abs.max(self.rel * modulus.unwrap_or(b.abs())) } else { 0.0 };
        (distance > allowed || distance.is_nan()).then_some((distance, (distance - allowed).abs()))
    }
}
