//! Bounds checks, assertions and prints.

use super::function::dim;
use super::shapes::{Shape, UNIFORM};
use super::text::{Reg, Ty};
use super::{ASSERTION, Emitter, PRINT, REPORT_STRIDE};
use crate::ir::{MessageId, ParamId, Value};

impl Emitter<'_> {
    /// Defines an element's position: an `i64` for the first lane, or an `i32` for each.
    pub(super) fn element(&mut self, array: ParamId, indices: &[Value], message: MessageId, result: Value) {
        if !self.shapes.is_proven(result) {
            self.check_bounds(array, indices, message);
        }
        let position = if self.shape(result) == Shape::Varying {
            let mut position = self.vector(indices[0]);
            for (axis, &index) in indices.iter().enumerate().skip(1) {
                let (dim, index) = (self.out.splat(&dim(array, axis), self.lanes), self.vector(index));
                let scaled = self.out.binary("mul", &position, &dim);
                position = self.out.binary("add", &scaled, &index);
            }
            position
        } else {
            self.first_position(array, indices)
        };
        self.define(result, position);
    }

    pub(super) fn first_position(&mut self, array: ParamId, indices: &[Value]) -> Reg {
        let mut position = self.wide(indices[0]);
        for (axis, &index) in indices.iter().enumerate().skip(1) {
            let (dim, index) = (self.out.convert("zext", &dim(array, axis), Ty::I64), self.wide(index));
            let scaled = self.out.binary("mul", &position, &dim);
            position = self.out.binary("add", &scaled, &index);
        }
        position
    }

    fn check_bounds(&mut self, array: ParamId, indices: &[Value], message: MessageId) {
        let mut is_outside = Reg::zero(Ty::BOOL);
        for (axis, &index) in indices.iter().enumerate() {
            let fails = match self.shape(index) {
                // If every lane runs, the first and the last decide.
                Shape::Linear(stride) if stride == 0 || self.mask.is_none() => {
                    let (first, dim) = (self.wide(index), self.out.convert("zext", &dim(array, axis), Ty::I64));
                    let last = self.out.binary_with("add", &first, stride * (self.lanes as i64 - 1));
                    let ends = [first, last].map(|end| self.out.compare("uge", &end, &dim));
                    self.out.binary("or", &ends[0], &ends[1])
                }
                _ => {
                    let lanes = self.lanes_outside(array, axis, index);
                    self.out.any(&lanes)
                }
            };
            is_outside = self.out.binary("or", &is_outside, &fails);
        }
        self.fault_if(&is_outside, message, array.0 as i32, indices, |this| {
            indices.iter().enumerate().fold(Reg::zero(this.running().ty), |so_far, (axis, &index)| {
                let lanes = this.lanes_outside(array, axis, index);
                this.out.binary("or", &so_far, &lanes)
            })
        });
    }

    fn lanes_outside(&mut self, array: ParamId, axis: usize, index: Value) -> Reg {
        let (index, dim) = (self.vector(index), self.out.splat(&dim(array, axis), self.lanes));
        let is_outside = self.out.compare("uge", &index, &dim);
        self.among_running(&is_outside)
    }

    pub(super) fn assert(&mut self, condition: Value, message: MessageId, values: &[Value]) {
        let fails = self.out.not(&self.held(condition));
        let (any_fails, lanes) = if self.shape(condition) == UNIFORM {
            (fails, self.running())
        } else {
            let lanes = self.among_running(&fails);
            (self.out.any(&lanes), lanes)
        };
        self.fault_if(&any_fails, message, ASSERTION, values, |_| lanes);
    }

    pub(super) fn print(&mut self, message: MessageId, values: &[Value]) {
        self.report(message, PRINT, values, &self.running());
    }

    fn fault_if(
        &mut self,
        condition: &Reg,
        message: MessageId,
        kind: i32,
        values: &[Value],
        lanes: impl FnOnce(&mut Self) -> Reg,
    ) {
        let [fault, fine] = self.out.labels();
        self.out.line(format_args!("br {condition}, {fault}, {fine}, !prof !1"));
        self.out.start(fault);
        let lanes = lanes(self);
        self.report(message, kind, values, &lanes);
        self.out.line(format_args!("ret i32 1"));
        self.out.start(fine);
    }

    fn report(&mut self, message: MessageId, kind: i32, values: &[Value], lanes: &Reg) {
        for (position, &value) in values.iter().enumerate() {
            let (value, slot) = (self.vector(value), self.out.in_scratch(position * REPORT_STRIDE));
            let value = self.out.for_memory(&value);
            self.out.store(&value, &slot, None);
        }
        let (lanes, first, end) = (self.out.mask_bits(lanes), &self.first_thread, &self.end_thread);
        self.out.line(format_args!(
            "call void %report(ptr %context, ptr %scratch, i32 {}, i32 {kind}, {first}, {end}, {lanes})",
            message.0
        ));
    }
}
