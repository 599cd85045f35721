//! An adjoint's parameters.
//!
//! While it is being written it has every one that it could need, in the order of `sources`. Those that it does not use
//! are then dropped, so that the engine keeps no array that the backward pass never reads.

use std::sync::Arc;

use super::analysis::Analysis;
use crate::diagnostic::{Error, Result};
use crate::ir::{self, Format, Kernel, Message, Param, ParamId, Piece};
use crate::passes::{self, AccessPattern};
use crate::source::Span;
use crate::types::{Scalar, Type};

/// A kernel, and what to bind to each of its parameters.
pub struct Bound {
    pub kernel: Arc<Kernel>,
    pub sources: Vec<Source>,
}

/// What a parameter of an adjoint is bound to. Numbers are those of the original kernel's parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The contents before the launch. If the parameter is mutable, the adjoint overwrites them.
    Primal(usize),
    Adjoint(usize),
    /// Amounts for the engine to add to the adjoint: a copy of the array for each bin, joined along axis 0.
    Sums(usize),
    /// `i32`s in rows of 4: the first thread of the range, then the launch's shape, then each parameter's shape.
    Sizes,
    /// An array with a row for each entry and a column for each thread of the range. Its contents do not matter.
    Tape,
    /// One `i32`, which is raised to the number of rows that the tapes need.
    Height,
}

/// An element of `Source::Sums`: a list of `scalar`, with one for every `unit` bytes of the original.
#[derive(Clone, Copy)]
pub struct Sums {
    pub scalar: Scalar,
    pub unit: usize,
}

impl Sums {
    pub fn of(element: &Type, is_wide: bool) -> Sums {
        let has = |scalar| element.leaves().iter().any(|leaf| leaf.scalar == scalar);
        let scalar = if is_wide || has(Scalar::F64) { Scalar::F64 } else { Scalar::F32 };
        Sums { scalar, unit: if has(Scalar::F32) { 4 } else { 8 } }
    }
}

impl Analysis<'_> {
    pub fn sums(&self, param: usize) -> Option<Sums> {
        let Param { element, rank, .. } = &self.kernel.params[param];
        (*rank == 0 || self.request.summed[param]).then(|| Sums::of(element, self.request.wide_sums))
    }

    fn sources(&self) -> Vec<Source> {
        let params = 0..self.kernel.params.len();
        let adjoints =
            params.clone().map(|k| if self.sums(k).is_some() { Source::Sums(k) } else { Source::Adjoint(k) });
        let others = [Source::Sizes, Source::Height].into_iter().chain(Scalar::ALL.map(|_| Source::Tape));
        params.map(Source::Primal).chain(adjoints).chain(others).collect()
    }

    /// The parameter for `Source::Sizes`, or one of those after it.
    pub fn extra(&self, position: usize) -> ParamId {
        ParamId((2 * self.kernel.params.len() + position) as u32)
    }
}

pub(super) fn parameters(analysis: &Analysis) -> Vec<Param> {
    let originals = &analysis.kernel.params;
    let mut tapes = Scalar::ALL.into_iter().map(Type::Scalar);
    let list = |scalar, len: usize| Type::Fixed(Arc::new(Type::Scalar(scalar)), len as u32);
    let written =
        |name: &str, element, rank| Param { name: name.to_owned(), element, rank, mutable: true, shape: None };
    let parameter = |source| match source {
        Source::Primal(k) => Param { mutable: analysis.replayed[k], ..originals[k].clone() },
        Source::Adjoint(k) | Source::Sums(k) => {
            let Param { name, element, rank, .. } = &originals[k];
            let sums = analysis.sums(k).map(|sums| list(sums.scalar, element.size() / sums.unit));
            written(&format!("{name}_adjoint"), sums.unwrap_or_else(|| element.clone()), (*rank).max(1))
        }
        Source::Sizes => Param { mutable: false, ..written("sizes", list(Scalar::I32, 4 * (originals.len() + 2)), 0) },
        Source::Height => written("height", Type::I32, 1),
        Source::Tape => written("tape", tapes.next().unwrap_or(Type::BOOL), 2),
    };
    analysis.sources().into_iter().map(parameter).collect()
}

/// The original kernel's messages, and then a bounds message for each rank of the arrays that only the adjoint has.
pub(super) fn messages(kernel: &Kernel) -> Vec<Message> {
    let lost = |rank: usize| {
        let numbers = (0..2 * rank).flat_map(|_| [Piece::Text(" ".into()), Piece::Value(Type::I32, Format::default())]);
        let text = Piece::Text("the kernel took another path when it was run again, so its threads must race:".into());
        let span = kernel.body.insts.last().map(|inst| inst.span).unwrap_or_default();
        Message { pieces: std::iter::once(text).chain(numbers).collect(), span }
    };
    kernel.messages.iter().cloned().chain([1, 2].map(lost)).collect()
}

/// Optimises an adjoint, and leaves it only the parameters that it uses.
pub(super) fn bind(kernel: Kernel, analysis: &Analysis) -> Result<Bound> {
    let mut kernel = validated(kernel)?;
    passes::optimise(&mut kernel);
    let usages = passes::usage(&kernel);
    kernel
        .params
        .iter_mut()
        .zip(usages)
        .for_each(|(param, usage)| param.mutable = usage.writes() != AccessPattern::Nothing);
    let kept = passes::drop_unused_params(&mut kernel);
    let sources = analysis.sources();
    Ok(Bound { kernel: Arc::new(validated(kernel)?), sources: kept.into_iter().map(|param| sources[param]).collect() })
}

pub(super) fn validated(kernel: Kernel) -> Result<Kernel> {
    let span = kernel.body.insts.first().map_or_else(Span::default, |inst| inst.span);
    ir::validate(&kernel).map_err(|rule| Error::new(span, rule).help("this is a bug in weft; please report it"))?;
    Ok(kernel)
}
