//! Copies, fills and gathers, for elements of any type.

use std::ops::Range;
use std::sync::Arc;

use weft_kernels::{Scalar, Type};

use super::Argument::{Count, ReadAs, Value, WriteAs};
use super::launches::shortfall_argument;
use super::{Routines, U32};
use crate::array::{Buffer, Dims, Shortfall};
use crate::error::Result;

/// The unit that one thread moves, and how many units make an element of this buffer.
fn unit_of(buffer: &Buffer) -> (Type, usize) {
    let size = buffer.element_size();
    if size.is_multiple_of(4) { (U32, size / 4) } else { (Type::Scalar(Scalar::U8), size) }
}

/// Where a block lies in an array, in units. The units of one element count as part of the last axis.
struct Window {
    start: usize,
    strides: Dims,
}

impl Window {
    fn new(shape: &[usize], corner: &[usize], width: usize) -> Window {
        let mut strides: Dims =
            (0..shape.len()).map(|axis| width * shape[axis + 1..].iter().product::<usize>()).collect();
        let start = corner.iter().zip(&strides).map(|(index, stride)| index * stride).sum();
        strides[shape.len() - 1] = 1;
        Window { start, strides }
    }
}

impl Routines<'_> {
    /// Copies all of `from` to the position `at`.
    pub fn copy(&mut self, out: &mut Buffer, at: usize, from: &Buffer) -> Result<()> {
        self.copy_run(out, at, from, 0..from.len())
    }

    /// Copies consecutive elements to the position `at`.
    pub fn copy_run(&mut self, out: &mut Buffer, at: usize, from: &Buffer, run: Range<usize>) -> Result<()> {
        self.copy_earlier(out, (at, None), from, run)
    }

    /// Like `copy_run`, to a position minus a shortfall.
    fn copy_earlier(
        &mut self,
        out: &mut Buffer,
        (at, shortfall): (usize, Option<&Arc<Shortfall>>),
        from: &Buffer,
        run: Range<usize>,
    ) -> Result<()> {
        let (unit, width) = unit_of(from);
        let arguments = [
            WriteAs(out, &unit),
            ReadAs(from, &unit),
            Count(at * width),
            Count(run.start * width),
            Count(width),
            shortfall_argument(shortfall),
        ];
        self.launch("sequences::moves::copy_run", run.len() * width, arguments)
    }

    /// Copies a block of that shape, from a corner in `from` to a corner in `out`. The block must lie within both.
    pub fn copy_block(
        &mut self,
        (out, out_corner): (&mut Buffer, &[usize]),
        (from, from_corner): (&Buffer, &[usize]),
        shape: &[usize],
    ) -> Result<()> {
        match *shape {
            _ if shape.contains(&0) => Ok(()),
            [] => self.copy(out, 0, from),
            [len] => self.copy_run(out, out_corner[0], from, from_corner[0]..from_corner[0] + len),
            _ => {
                let (_, width) = unit_of(from);
                let target = Window::new(out.shape(), out_corner, width);
                let source = Window::new(from.shape(), from_corner, width);
                let mut units = Dims::from_slice(shape);
                units[shape.len() - 1] *= width;
                self.copy_window((out, target), (from, source), &units)
            }
        }
    }

    /// Sets every element to `value`, which has one element.
    pub fn fill(&mut self, out: &mut Buffer, value: &Buffer) -> Result<()> {
        let (_, width) = unit_of(value);
        let target = Window { start: 0, strides: Dims::from_slice(&[width, 1]) };
        let source = Window { start: 0, strides: Dims::from_slice(&[0, 1]) };
        let shape = [out.len(), width];
        out.discard()?;
        self.copy_window((out, target), (value, source), &shape)
    }

    fn copy_window(
        &mut self,
        (out, target): (&mut Buffer, Window),
        (from, source): (&Buffer, Window),
        shape: &[usize],
    ) -> Result<()> {
        let list = Type::Fixed(Arc::new(Type::I32), shape.len() as u32);
        let mut layout = Buffer::zeros(Type::Fixed(Arc::new(list), 3), &[])?;
        let counts = shape.iter().chain(&target.strides).chain(&source.strides);
        for (bytes, &count) in layout.bytes_mut().as_chunks_mut().0.iter_mut().zip(counts) {
            *bytes = (count as i32).to_ne_bytes();
        }
        let (unit, _) = unit_of(from);
        let arguments =
            [WriteAs(out, &unit), ReadAs(from, &unit), Count(target.start), Count(source.start), Value(&layout)];
        self.launch("sequences::moves::copy_block", shape.iter().product(), arguments)
    }

    /// Makes `out` the elements at these `i32` positions, which are in bounds.
    pub fn gather(&mut self, out: &mut Buffer, from: &Buffer, positions: &Buffer) -> Result<()> {
        out.reset(positions.shape())?;
        out.shortfall.clone_from(&positions.shortfall);
        self.gather_into(out, from, positions)
    }

    /// Like `gather`, for an output that already has its shape. There may be more positions than it needs.
    pub(super) fn gather_into(&mut self, out: &mut Buffer, from: &Buffer, positions: &Buffer) -> Result<()> {
        let (unit, width) = unit_of(from);
        let threads = out.len() * width;
        let shortfall = out.shortfall.clone();
        let missing = shortfall_argument(shortfall.as_ref());
        let arguments =
            [WriteAs(out, &unit), ReadAs(from, &unit), ReadAs(positions, &Type::I32), Count(width), missing];
        self.launch("sequences::moves::gather_elements", threads, arguments)
    }

    /// Grows `out` to this shape, and appends `more` to its elements. At most one of them may have an open length.
    pub fn append(&mut self, out: &mut Buffer, shape: &[usize], more: &Buffer) -> Result<()> {
        let old_len = out.len();
        let shortfall = out.shortfall.clone();
        if let Some(old) = out.extend_or_replace(shape)? {
            self.copy(out, 0, &old)?;
        }
        out.shortfall = shortfall.clone().or_else(|| more.shortfall.clone());
        self.copy_earlier(out, (old_len, shortfall.as_ref()), more, 0..more.len())
    }

    /// Makes `out` the concatenation of two arrays, in that shape. At most one of them may have an open length.
    pub fn concat(&mut self, out: &mut Buffer, shape: &[usize], first: &Buffer, second: &Buffer) -> Result<()> {
        out.reset(shape)?;
        out.shortfall = first.shortfall.clone().or_else(|| second.shortfall.clone());
        self.copy(out, 0, first)?;
        self.copy_earlier(out, (first.len(), first.shortfall.as_ref()), second, 0..second.len())
    }
}
