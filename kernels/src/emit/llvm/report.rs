//! Bounds checks, assertions and prints.

use super::parameters::dim;
use super::text::{Label, Reg, Ty};
use super::uniformity::{UNIFORM, Uniformity};
use super::{ASSERTION, Emitter, PRINT, REPORT_STRIDE};
use crate::ir::{MessageId, ParamId, Value};

/// How far back to look for a check that makes another redundant.
const RECENT_CHECKS: usize = 256;

impl Emitter<'_> {
    /// Defines an element's position: an `i64` for the first lane or, if it is varying, an `i32` for each lane,
    /// relative to a common origin.
    pub(super) fn element(&mut self, array: ParamId, indices: &[Value], message: MessageId, result: Value) {
        if !self.uniformities.is_proven(result) {
            self.check_bounds(array, indices, message);
        }
        if self.uniformity(result) != Uniformity::Varying {
            let position = self.first_position(array, indices);
            return self.define(result, position);
        }
        let parts =
            indices.iter().map(|&index| (self.uniformity(index) == UNIFORM).then(|| self.wide(index))).collect();
        let origin = self.position(array, parts).unwrap_or(Reg::zero(Ty::I64));
        self.origins.insert(result, origin);
        let parts =
            indices.iter().map(|&index| (self.uniformity(index) != UNIFORM).then(|| self.vector(index))).collect();
        let positions = self.position(array, parts).unwrap_or(Reg::zero(Ty::I32.with_lanes(self.lanes)));
        self.define(result, positions);
    }

    /// If the array's shape is known, the constants in the indices are added last, so that a stencil's elements share
    /// one base address. In such an array, an index that is in bounds has not wrapped.
    pub(super) fn first_position(&mut self, array: ParamId, indices: &[Value]) -> Reg {
        let shape = self.kernel.params[array.index()].shape.filter(|shape| shape.iter().all(|&dim| dim < 1 << 28));
        let mut constant = 0;
        let parts = indices.iter().enumerate().map(|(axis, &index)| {
            let (base, step) = match self.facts.split_constant(index) {
                (Some(base), step) if shape.is_some() && step.abs() < 1 << 20 => (base, step),
                _ => (index, 0),
            };
            constant = constant * shape.map_or(0, |shape| i64::from(shape[axis])) + step;
            Some(self.wide(base))
        });
        let parts = parts.collect();
        let position = self.position(array, parts).unwrap_or(Reg::zero(Ty::I64));
        if constant == 0 { position } else { self.out.binary_with("add", &position, constant) }
    }

    /// The row-major position of some indices, with 0 for the others.
    fn position(&mut self, array: ParamId, indices: Vec<Option<Reg>>) -> Option<Reg> {
        indices.into_iter().enumerate().fold(None, |outer, (axis, index)| {
            let Some(outer) = outer else { return index };
            let length = match outer.ty.lanes {
                0 => self.out.convert("zext", &dim(array, axis), Ty::I64),
                lanes => self.out.splat(&dim(array, axis), lanes),
            };
            let scaled = self.out.binary("mul", &outer, &length);
            Some(index.map_or(scaled.clone(), |index| self.out.binary("add", &scaled, &index)))
        })
    }

    fn check_bounds(&mut self, array: ParamId, indices: &[Value], message: MessageId) {
        let mut suspicions = Vec::new();
        let mut is_certain = true;
        for (axis, &index) in indices.iter().enumerate() {
            if self.checked.iter().rev().take(RECENT_CHECKS).any(|&checked| checked == (array, axis, index)) {
                continue;
            }
            self.checked.push((array, axis, index));
            suspicions.push(match self.uniformity(index) {
                UNIFORM => self.out.compare("uge", &self.held(index), &dim(array, axis)),
                // The first and the last lane decide, unless they are inactive.
                Uniformity::Linear(stride) if self.cells.is_none() => {
                    is_certain &= self.mask.is_none();
                    let first = self.wide(index);
                    let dim = self.out.convert("zext", &dim(array, axis), Ty::I64);
                    let count = self.out.convert("zext", &self.lanes_in_use, Ty::I64);
                    let steps = self.out.binary_with("sub", &count, 1);
                    let distance = self.out.binary_with("mul", &steps, stride);
                    let last = self.out.binary("add", &first, &distance);
                    let ends = [first, last].map(|end| self.out.compare("uge", &end, &dim));
                    self.out.binary("or", &ends[0], &ends[1])
                }
                _ => {
                    let lanes = self.lanes_outside(array, axis, index);
                    self.out.any(&lanes)
                }
            });
        }
        let Some(may_be_outside) = suspicions.into_iter().reduce(|a, b| self.out.binary("or", &a, &b)) else { return };
        self.fault_if(&may_be_outside, message, array.0 as i32, indices, |this, fine| {
            let lanes = indices.iter().enumerate().fold(Reg::zero(this.running().ty), |so_far, (axis, &index)| {
                let lanes = this.lanes_outside(array, axis, index);
                this.out.binary("or", &so_far, &lanes)
            });
            if !is_certain {
                let is_outside = this.out.any(&lanes);
                this.out.jump_unless(&is_outside, fine);
            }
            lanes
        });
    }

    fn lanes_outside(&mut self, array: ParamId, axis: usize, index: Value) -> Reg {
        let index = self.vector(index);
        let dim = self.out.splat(&dim(array, axis), self.lanes);
        let is_outside = self.out.compare("uge", &index, &dim);
        self.among_running(&is_outside)
    }

    pub(super) fn assert(&mut self, condition: Value, message: MessageId, values: &[Value]) {
        let fails = self.out.not(&self.held(condition));
        let (any_fails, lanes) = if self.uniformity(condition) == UNIFORM {
            (fails, self.running())
        } else {
            let lanes = self.among_running(&fails);
            (self.out.any(&lanes), lanes)
        };
        self.fault_if(&any_fails, message, ASSERTION, values, |_, _| lanes);
    }

    pub(super) fn print(&mut self, message: MessageId, values: &[Value]) {
        self.report(message, PRINT, values, &self.running());
    }

    /// `lanes` returns the lanes that fault, or jumps to its label if there turn out to be none.
    fn fault_if(
        &mut self,
        condition: &Reg,
        message: MessageId,
        kind: i32,
        values: &[Value],
        lanes: impl FnOnce(&mut Self, Label) -> Reg,
    ) {
        let [fault, fine] = self.out.labels();
        self.out.line(format_args!("br {condition}, {fault}, {fine}, !prof !1"));
        self.out.start(fault);
        let held: Vec<_> = values.iter().map(|value| self.values[value.index()].clone()).collect();
        for &value in values {
            // Pin these here. LLVM would otherwise hoist what is computed from them out of the loops, and compute it
            // for every row.
            if let Some(scalar) = self.values[value.index()].take_if(|reg| reg.ty == Ty::I32) {
                let pinned = self.out.assign(Ty::I32, format_args!(r#"call i32 asm sideeffect "", "=r,0"({scalar})"#));
                self.define(value, pinned);
            }
        }
        let lanes = lanes(self, fine);
        if let Some(label) = self.on_fault {
            self.out.jump(label);
        } else {
            self.report(message, kind, values, &lanes);
            self.out.line(format_args!("ret i32 1"));
        }
        values.iter().zip(held).for_each(|(value, held)| self.values[value.index()] = held);
        self.out.start(fine);
    }

    fn report(&mut self, message: MessageId, kind: i32, values: &[Value], lanes: &Reg) {
        for (position, &value) in values.iter().enumerate() {
            let value = self.vector(value);
            let slot = self.out.in_scratch(position * REPORT_STRIDE);
            let value = self.out.for_memory(&value);
            self.out.store(&value, &slot, None);
        }
        let lanes = self.out.mask_bits(lanes);
        let first = &self.first_thread;
        let end = &self.end_thread;
        self.out.line(format_args!(
            "call void %report(ptr %context, ptr %scratch, i32 {}, i32 {kind}, {first}, {end}, {lanes})",
            message.0
        ));
    }
}
