//! Software prefetching, for launches whose arrays do not fit the caches.

use super::parameters::memory;
use super::run_state::Stream;
use super::text::{Reg, Ty};
use super::uniformity::Uniformity;
use super::{Emitter, Isa};
use crate::ir::{Access, Block, Op, ParamId, Value};

/// The prefetch distance in bytes. The hardware's own prefetcher stops at each page, and falls behind on several
/// streams at once.
const DISTANCE: usize = 2048;
/// With more streams than a cache has ways, lines that are prefetched that early are evicted unused, so the distance is
/// shortened. This shows on AVX2.
const WAYS: usize = 8;
const CROWDED_DISTANCE: usize = 256;
/// How many iterations to prefetch ahead of a short scalar loop.
const ITERATIONS_AHEAD: usize = 32;

impl Emitter<'_> {
    /// The streams of the accesses that every vector of the interior makes. Their elements are hoisted.
    pub(super) fn find_streams(&mut self, block: &Block) {
        for inst in &block.insts {
            if matches!(inst.op, Op::If { condition, .. } if self.uniformities.is_hoisted(condition)) {
                inst.op.blocks().for_each(|arm| self.find_streams(arm));
            }
            let Some(access) = inst.op.access().filter(|access| self.uniformities.is_hoisted(access.element)) else {
                continue;
            };
            let Some((plane, stride)) = self.stream_of(access) else { continue };
            let front = self.held(access.element);
            match self
                .streams
                .iter()
                .position(|known| (known.array, &known.plane, known.stride) == (access.array, &plane, stride))
            {
                Some(known) => {
                    self.streams[known].front = self.out.intrinsic("smax", &[&self.streams[known].front, &front])
                }
                None => self.streams.push(Stream { array: access.array, plane, stride, front }),
            }
        }
    }

    fn stream_of(&self, access: &Access) -> Option<(Vec<Option<Value>>, i64)> {
        let Uniformity::Linear(stride @ 1..) = self.access_uniformity(access) else { return None };
        let indices = self.facts.indices(access.element);
        let plane = indices[..indices.len() - 1].iter().map(|&index| self.kernel.constant(index).map(|_| index));
        self.target.is_streaming.then(|| (plane.collect(), stride))
    }

    pub(super) fn prefetch_streams(&mut self, progress: &Reg) {
        for index in 0..self.streams.len() {
            let Stream { array, stride, ref front, .. } = self.streams[index];
            let distance = self.out.binary_with("mul", progress, stride);
            let position = self.out.binary("add", front, &distance);
            self.prefetch_after(array, &position, stride, self.lanes);
        }
    }

    /// Prefetches for an access in a loop or under a condition, which may not be covered by a stream.
    pub(super) fn prefetch(&mut self, access: &Access) {
        let is_covered =
            self.starts.contains_key(&access.element) && self.streams.iter().any(|stream| stream.array == access.array);
        if let Some((_, stride)) =
            self.stream_of(access).filter(|_| self.progress.is_some() && self.lanes > 1 && !is_covered)
        {
            self.prefetch_after(access.array, &self.held(access.element), stride, self.lanes);
        }
    }

    /// Prefetches for a short loop whose iterations run one by one, and whose data the next thread's is likely to
    /// follow in memory.
    pub(super) fn prefetch_ahead_of_loop(&mut self, body: &Block) {
        self.find_streams(body);
        for Stream { array, stride, front, .. } in std::mem::take(&mut self.streams) {
            self.prefetch_after(array, &front, stride, ITERATIONS_AHEAD);
        }
    }

    fn prefetch_after(&mut self, array: ParamId, position: &Reg, stride: i64, count: usize) {
        let size = self.kernel.params[array.index()].element.size();
        let first = self.out.step(&memory(array), position, size);
        let bytes = count * stride as usize * size;
        let is_crowded = self.streams.len() > WAYS && self.target.isa != Isa::Avx512;
        let distance = if is_crowded { CROWDED_DISTANCE.max(bytes) } else { DISTANCE };
        for line in (0..bytes).step_by(64).filter(|_| bytes <= DISTANCE) {
            let address = self.out.offset(&first, distance + line);
            let [read, keep_close, data] = [0, 3, 1].map(|flag| Reg::integer(Ty::I32, flag));
            self.out.call_void("llvm.prefetch.p0", &[&address, &read, &keep_close, &data]);
        }
    }
}
