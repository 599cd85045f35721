//! Builds a `HashGrid` on a GPU, with exactly the bytes that the host would produce.

use weft_kernels::{Location, Type};

use super::bounds::Bounds;
use super::scratch::{U32, can_fill, empty, scalar_of};
use crate::array::{Buffer, Newest};
use crate::device::Argument::{Count, Read, Value, Write};
use crate::device::{Blame, Routines};
use crate::error::Result;
use crate::spatial::Field;
use crate::spatial::grid::BLOCK;
use crate::spatial::layout::{CELL_HELP, PERIOD_HELP, bucket_budget, draws, read_cell, read_period};

/// More doublings than it takes to get from the smallest cell size to the largest.
const MOST_DOUBLINGS: usize = 256;

pub(super) struct Grid {
    /// These two are in the points' scalar.
    cell: Buffer,
    period: Buffer,
    bounds: Bounds,
    sample: Buffer,
    survey: Buffer,
    companions: Buffer,
    buckets: Buffer,
    sorted_buckets: Buffer,
    order: Buffer,
}

impl Grid {
    pub fn new(gpu: &mut Routines, point: &Type) -> Result<Grid> {
        let scalar = scalar_of(point);
        let axes = point.size() / scalar.size();
        Ok(Grid {
            survey: Buffer::zeros(gpu.type_named(&format!("building::layout::Survey<{scalar}, {axes}>"))?, &[])?,
            cell: Buffer::zeros(scalar, &[])?,
            period: Buffer::zeros(point.clone(), &[])?,
            bounds: Bounds::new(point),
            sample: empty(point)?,
            companions: Buffer::zeros(Type::I32, &[MOST_DOUBLINGS])?,
            buckets: empty(&U32)?,
            sorted_buckets: empty(&U32)?,
            order: empty(&Type::I32)?,
        })
    }

    pub fn fits(gpu: &Routines, points: &Buffer, fields: &[Field]) -> bool {
        let len = points.len();
        can_fill(gpu, &[points], [(&fields[1], len + bucket_budget(len) + 1), (&fields[2], len.div_ceil(BLOCK))])
    }

    /// Sets the cell size and the period. Each is checked on the side that has it, the host or the GPU.
    pub fn set_lengths(
        &mut self,
        gpu: &mut Routines,
        cell: &Buffer,
        period: &Buffer,
        location: &Location,
    ) -> Result<()> {
        let blame = |note| Some(Blame { location, note: Some(note) });
        if cell.newest() == Newest::Remote {
            self.cell.discard()?;
            let arguments = [Write(&mut self.cell), Value(cell)];
            gpu.launch_blaming(blame(CELL_HELP), "building::layout::check_cell", 1, arguments)?;
        } else {
            write_floats(&mut self.cell, &[read_cell(cell)?]);
        }
        if period.newest() == Newest::Remote {
            let function = match period.ty() {
                Type::Scalar(_) => "building::layout::check_period",
                _ => "building::layout::check_periods",
            };
            self.period.discard()?;
            gpu.launch_blaming(blame(PERIOD_HELP), function, 1, [Write(&mut self.period), Value(period)])?;
        } else {
            write_floats(&mut self.period, &read_period(period)?);
        }
        Ok(())
    }

    pub fn build(&mut self, gpu: &mut Routines, points: &Buffer, fields: &mut [Field]) -> Result<()> {
        let [layout, table, blocks] = fields else { unreachable!("a grid has three fields") };
        let len = points.len();
        let layout = layout.for_gpu(&[])?;
        self.choose_layout(gpu, layout, points)?;

        self.buckets.reset(&[len])?;
        gpu.launch("building::grid::find_bucket", len, [Write(&mut self.buckets), Read(points), Value(layout)])?;
        gpu.sort_by_key(&self.buckets, Some(&mut self.sorted_buckets), &mut self.order)?;
        let starts = bucket_budget(len) + 1;
        let arguments = [
            Write(table.for_gpu(&[len + starts])?),
            Write(blocks.for_gpu(&[len.div_ceil(BLOCK)])?),
            Read(&self.sorted_buckets),
            Read(&self.order),
            Read(points),
            Value(layout),
        ];
        gpu.launch("building::grid::fill_grid", starts, arguments)
    }

    fn choose_layout(&mut self, gpu: &mut Routines, layout: &mut Buffer, points: &Buffer) -> Result<()> {
        let Grid { cell, period, bounds, sample, survey, companions, .. } = self;
        let len = points.len();
        let budget = bucket_budget(len);
        let bounds = bounds.find(gpu, None, "building::bounds::bound_share", points)?;
        sample.reset(&[draws(len)])?;
        gpu.launch(
            "building::layout::draw_sample",
            draws(len).max(MOST_DOUBLINGS),
            [Write(sample), Write(survey), Write(companions), Read(points), Value(period)],
        )?;
        gpu.launch(
            "building::layout::study_sample",
            draws(len),
            [Write(survey), Write(companions), Read(sample), Read(bounds), Value(cell), Value(period), Count(budget)],
        )?;
        let arguments = [
            Write(layout),
            Read(bounds),
            Read(survey),
            Read(companions),
            Value(cell),
            Value(period),
            Count(budget),
            Count(len),
        ];
        gpu.launch("building::layout::choose_layout", 1, arguments)
    }
}

/// As many of the numbers as the value has floats.
fn write_floats(value: &mut Buffer, numbers: &[f64]) {
    let float = value.ty().scalar().expect("it is made of floats");
    value.mark_overwritten();
    for (bytes, &number) in value.bytes_mut().chunks_mut(float.size()).zip(numbers) {
        float.write(float.round(number), bytes);
    }
}
