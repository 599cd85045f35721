//! `scan`, `sort`, `argsort`, `filter` and `concat`, and assignment that changes a length.

use weft_kernels::{Location, Scalar, Type};

use super::builder::{Builder, invalid, with_help};
use super::convert::refuse;
use super::term::{Form, Shape, Term};
use crate::array::{Buffer, check_mask, concat_shape};
use crate::error::Result;
use crate::routine::{HostOp, JobKind, Step};
use crate::spatial::{self, Crew};

impl Builder<'_> {
    pub(super) fn scan(&mut self, array: Term, place: &Location) -> Result<Term> {
        check_one_axis("scan", &array)?;
        let array = if array.ty == Type::BOOL { array.wrapped("", " as i32", Type::I32) } else { array };
        if !array.has_scalar(|scalar| scalar != Scalar::Bool) {
            return Err(refuse(&array, format!("`scan` adds numbers, and this is {}", array.summary())));
        }
        let inputs = vec![self.store(&array)?];
        self.host(HostOp::Scan, inputs, array.ty, array.shape, place)
    }

    /// `sort` or `argsort`.
    pub(super) fn sort(&mut self, name: &str, array: Term, place: &Location) -> Result<Term> {
        check_one_axis(name, &array)?;
        let array = self.whole_term(array, place)?;
        if array.ty.as_scalar().is_none() && array.ty != Type::String {
            let error = invalid(format!("`{name}` orders scalars or strings, and this is {}", array.summary()), place);
            return Err(with_help(error, "sort by a key, as in `gather(a, argsort(a.x))`"));
        }
        let (work, ty): (fn(&Crew, &Buffer) -> Result<Buffer>, _) =
            if name == "sort" { (spatial::sort, array.ty.clone()) } else { (spatial::order, Type::I32) };
        let (inputs, output) = (vec![self.store(&array)?], self.temporary(&ty, &array.shape, place)?);
        let kind = if name == "sort" && array.has_scalar(Scalar::is_float) { JobKind::Sort } else { JobKind::Other };
        let crew = Crew::new(self.scope.device);
        let job = Step::job(inputs, vec![output], place, move |inputs, outputs| {
            work(&crew, inputs[0]).map(|result| *outputs[0] = result)
        });
        self.compute(job.of_kind(kind))?;
        Ok(Term::new(ty, array.shape, Form::Stored(output), place))
    }

    pub(super) fn filter(&mut self, array: Term, mask: Term, place: &Location) -> Result<Term> {
        let mask = self.spread_list(mask)?;
        if mask.ty != Type::BOOL || mask.is_single() {
            let error = refuse(&mask, format!("a mask is an array of `bool`, and this is {}", mask.summary()));
            return Err(with_help(error, "compare the elements, as in `filter(a, a > 0)`"));
        }
        if let Some((dims, mask)) = array.shape.known().zip(mask.shape.known()) {
            check_mask(dims, mask)?;
        }
        let inputs = vec![self.store(&array)?, self.store(&mask)?];
        self.host(HostOp::Filter, inputs, array.ty, Shape::Varying(1), place)
    }

    pub(super) fn concat(&mut self, first: Term, second: Term, place: &Location) -> Result<Term> {
        // A list beside an array takes its element type, so it may be a list of vectors.
        let adapts = |term: &Term| term.plain || term.is_list();
        let (first, second) = match (adapts(&first), adapts(&second)) {
            (true, true) => (self.spread_list(first)?, self.spread_list(second)?),
            _ => (first, second),
        };
        let plain = first.plain && second.plain;
        let follows_second = if plain { second.has_scalar(Scalar::is_float) } else { adapts(&first) };
        let ty = if follows_second { second.ty.clone() } else { first.ty.clone() };
        if !adapts(&first) && !adapts(&second) && second.ty != ty {
            let text = if ty == Type::String { &first } else { &second };
            return Err(refuse(text, format!("`concat` needs one element type, not `{ty}` and `{}`", second.ty)));
        }
        let (first, second) = (self.convert(first, &ty)?, self.convert(second, &ty)?);
        let ranks = [&first, &second].map(|term| term.shape.rank().max(1));
        let shape = match first.shape.known().zip(second.shape.known()) {
            Some((first, second)) => Shape::Known(concat_shape(first, second)?),
            None if ranks[0] == ranks[1] => Shape::Varying(ranks[0]),
            None => return Err(invalid(format!("cannot join {} and {}", first.summary(), second.summary()), place)),
        };
        let inputs = vec![self.store(&first)?, self.store(&second)?];
        Ok(self.host(HostOp::Concat, inputs, ty, shape, place)?.plain_if(plain))
    }

    /// Like `assign`, but the target takes the shape of an array.
    pub fn assign_resizing(&mut self, target: &Term, term: Term) -> Result<()> {
        let term = self.convert(term, &target.ty)?;
        if term.is_single() {
            return self.assign(target, term);
        }
        if term.shape.rank() != target.shape.rank() {
            let error = invalid(format!("cannot resize {} to {}", target.summary(), term.summary()), &term.place);
            return Err(with_help(error, "`resize` changes lengths, and keeps the number of axes"));
        }
        let (output, source) = (self.store(target)?, self.store(&term)?);
        let source = self.copied_whole(source, &term.place)?;
        for op in [HostOp::Resize, HostOp::Copy].into_iter().filter(|_| source != output) {
            self.steps.push(Step::Host { op, inputs: vec![source], output, place: term.place.clone() });
        }
        Ok(())
    }
}

fn check_one_axis(name: &str, array: &Term) -> Result<()> {
    if array.shape.rank() == 1 {
        return Ok(());
    }
    let error = invalid(format!("`{name}` takes an array of one axis, and this is {}", array.summary()), &array.place);
    Err(with_help(error, "flatten it with `reshape(a, [a.len()])`"))
}
