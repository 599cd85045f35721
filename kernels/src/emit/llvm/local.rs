//! Tables and local arrays. A local array is in scratch memory, with the lanes of each entry adjacent.

use super::Emitter;
use super::text::{Reg, Ty, Writer};
use super::uniformity::{UNIFORM, Uniformity};
use crate::ir::{Kernel, LocalId, Value};
use crate::types::comma_separated;

/// Allocates each local's memory, under the name that `start` returns.
pub(super) fn reserve(kernel: &Kernel, out: &mut Writer, lanes: usize) {
    for (id, local) in (0..).map(LocalId).zip(&kernel.locals) {
        let name = start(kernel, id).name;
        let size = local.ty.size();
        if let Some(table) = &local.table {
            let word = Ty::integer(8 * size);
            let len = local.len;
            let entries = comma_separated(table.iter().map(|bits| format!("{word} {bits}")));
            out.declarations.insert(format!("{name} = private constant [{len} x {word}] [{entries}], align 64\n"));
        } else {
            let offset = out.scratch(local.len as usize * size * lanes);
            out.line(format_args!("{name} = getelementptr i8, ptr %scratch, i64 {offset}"));
        }
    }
}

fn start(kernel: &Kernel, id: LocalId) -> Reg {
    let prefix = if kernel.locals[id.index()].table.is_some() { "@table" } else { "%local" };
    Reg::new(Ty::POINTER, format!("{prefix}{}", id.0))
}

impl Emitter<'_> {
    /// One address for a uniform index, and otherwise one for each lane. An inactive lane's index may be anything, so
    /// it is clamped.
    fn local_address(&mut self, id: LocalId, index: Value) -> Reg {
        let local = &self.kernel.locals[id.index()];
        let is_uniform = self.uniformity(index) == UNIFORM;
        let index = self.with_uniformity(index, if is_uniform { UNIFORM } else { Uniformity::Varying });
        let mut position = self.out.intrinsic("umin", &[&index, &Reg::integer(index.ty, i64::from(local.len) - 1)]);
        if local.table.is_none() {
            position = self.out.binary_with("mul", &position, self.lanes as i64);
            position = self.out.binary("add", &position, &Reg::ramp(position.ty, 1));
        }
        self.out.step(&start(self.kernel, id), &position, local.ty.size())
    }

    pub(super) fn local_load(&mut self, id: LocalId, index: Value, result: Value) {
        let ty = self.kernel.ty(result);
        let address = self.local_address(id, index);
        let word = Ty::in_memory(ty).with_lanes(self.held_type(result).lanes);
        let loaded = self.out.load(word, &address, every_lane(&address).as_ref());
        let value = self.out.for_register(&loaded, ty);
        self.define(result, value);
    }

    pub(super) fn local_store(&mut self, id: LocalId, index: Value, value: Value) {
        let address = self.local_address(id, index);
        let value = self.vector(value);
        let mut value = self.out.for_memory(&value);
        let all = every_lane(&address);
        if let Some(mask) = self.mask.clone() {
            let earlier = self.out.load(value.ty, &address, all.as_ref());
            value = self.out.select(&mask, &value, &earlier);
        }
        self.out.store(&value, &address, all.as_ref());
    }
}

/// The mask for a vector of addresses. Each is safe to use, and any other mask would cost a branch for each lane.
fn every_lane(address: &Reg) -> Option<Reg> {
    (address.ty.lanes > 0).then(|| Reg::integer(Ty::BOOL.with_lanes(address.ty.lanes), 1))
}
