//! The race detector: tracks which threads have accessed each scalar of the arrays that a launch may write.

use std::collections::HashMap;

use weft_kernels::ir::{Kernel, ParamId};
use weft_kernels::{Diagnostic, Span};

use crate::error::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    Read,
    Store,
    /// `+=`, `|=` and the like, or an atomic. These do not race with each other.
    Update,
}

impl Use {
    pub fn verb(self) -> &'static str {
        ["reads it", "writes it", "updates it"][self as usize]
    }
}

pub(super) struct Touch {
    pub how: Use,
    pub thread: u32,
    pub span: Span,
}

/// For each `Use`, the first thread to make it (counted from 1), and an index into `spans`. Threads run in order, so if
/// any other thread has made that use, the first is not the current one.
type Marks = [[u32; 2]; 3];

pub(super) struct Races {
    /// For each parameter, the size of its smallest scalar, and the marks for each unit of that size.
    arrays: Vec<(usize, Box<[Marks]>)>,
    spans: Vec<Span>,
    /// The inverse of `spans`.
    numbers: HashMap<Span, u32>,
}

impl Races {
    pub fn new(kernel: &Kernel, shapes: &[Vec<usize>], threads: usize) -> Result<Races> {
        let mut arrays = Vec::new();
        for (param, shape) in kernel.params.iter().zip(shapes) {
            let grain = param.element.leaves().iter().map(|leaf| leaf.scalar.size()).min().unwrap_or(1);
            let bytes =
                if param.mutable && threads > 1 { shape.iter().product::<usize>() * param.element.size() } else { 0 };
            let marks = bytemuck::try_zeroed_slice_box(bytes / grain).map_err(|()| {
                let error =
                    Diagnostic::error(format!("there is not enough memory to look for races in `{}`", param.name));
                Error::invalid(error.help("sanitize a smaller version of the scene"))
            })?;
            arrays.push((grain, marks));
        }
        Ok(Races { arrays, spans: Vec::new(), numbers: HashMap::new() })
    }

    /// Records an access to the scalar at that byte. The error is an earlier access that it races with.
    pub fn touch(&mut self, array: ParamId, byte: usize, Touch { how, thread, span }: Touch) -> Result<(), Touch> {
        let (grain, marks) = &mut self.arrays[array.index()];
        let Some(marks) = marks.get_mut(byte / *grain) else { return Ok(()) };
        for earlier in [Use::Store, Use::Update, Use::Read] {
            let [other, number] = marks[earlier as usize];
            if other != 0 && other != thread + 1 && (earlier != how || how == Use::Store) {
                return Err(Touch { how: earlier, thread: other - 1, span: self.spans[number as usize] });
            }
        }
        if marks[how as usize][0] == 0 {
            let number = *self.numbers.entry(span).or_insert_with(|| {
                self.spans.push(span);
                self.spans.len() as u32 - 1
            });
            marks[how as usize] = [thread + 1, number];
        }
        Ok(())
    }
}
