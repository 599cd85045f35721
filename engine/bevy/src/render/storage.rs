//! A drawing's storage buffer, whose layout `drawing.wesl` repeats.
//!
//! The shader cannot bind a simulation's own buffers. A frame is rendered while the next frame's steps are submitted, and
//! would see those swap and overwrite them. So the arrays are copied, on the GPU, while neither world is running.

use bevy_ecs::error::{BevyError, Result};
use bevy_render::render_resource::{Buffer, BufferDescriptor, BufferUsages};
use bevy_render::renderer::{RenderDevice, RenderQueue};
use bytemuck::{Pod, Zeroable};
use weft::wgpu::CommandEncoder;

use super::columns::{Columns, ROLES, Source, Widths};
use super::geometry::Geometry;

/// After it come the triangles around each vertex, if normals are derived, and then each array.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    count: u32,
    batch_len: u32,
    vertices_per_element: u32,
    derives_normals: u32,
    columns: [Column; ROLES.len()],
}

/// In words, from the end of the header.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Column {
    start: u32,
    width: u32,
}

pub struct Storage {
    pub buffer: Buffer,
    header: Header,
    /// The most elements that it holds.
    pub capacity: usize,
    widths: Widths,
}

/// Where a word lies in the buffer.
fn offset(word: u64) -> u64 {
    size_of::<Header>() as u64 + 4 * word
}

impl Storage {
    /// The most elements of these widths that the GPU can bind, beside a table of that many words.
    pub fn most_elements(device: &RenderDevice, widths: Widths, table_len: usize) -> usize {
        let limits = device.limits();
        let bytes = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(u32::MAX.into());
        let words: u32 = widths.iter().sum();
        (bytes.saturating_sub(offset(table_len as u64)) / (4 * u64::from(words))) as usize
    }

    pub fn new(
        device: &RenderDevice,
        queue: &RenderQueue,
        widths: Widths,
        capacity: usize,
        geometry: &Geometry,
        triangles_by_vertex: &[u32],
    ) -> Result<Storage> {
        let most = Storage::most_elements(device, widths, triangles_by_vertex.len());
        if capacity > most {
            let message = format!("this GPU can bind {most} of its {capacity} elements; split them between entities");
            return Err(BevyError::error(message));
        }
        let mut end = triangles_by_vertex.len() as u32;
        let columns = widths.map(|width| {
            let start = end;
            end += width * capacity as u32;
            Column { start, width }
        });
        let buffer = device.create_buffer(&BufferDescriptor {
            label: Some("weft drawing"),
            size: offset(end.into()),
            usage: BufferUsages::STORAGE | BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });
        queue.write_buffer(&buffer, offset(0), bytemuck::cast_slice(triangles_by_vertex));
        let header = Header {
            count: 0,
            batch_len: geometry.batch_len as u32,
            vertices_per_element: geometry.vertices_per_element as u32,
            derives_normals: (!triangles_by_vertex.is_empty()).into(),
            columns,
        };
        Ok(Storage { buffer, header, capacity, widths })
    }

    pub fn holds(&self, columns: &Columns) -> bool {
        self.widths == columns.widths && columns.count() <= self.capacity
    }

    /// Takes arrays that it holds. Those on the GPU follow when `encoder` is submitted.
    pub fn fill(&self, columns: &Columns, queue: &RenderQueue, encoder: &mut CommandEncoder) {
        let count = columns.count() as u32;
        queue.write_buffer(&self.buffer, 0, bytemuck::bytes_of(&Header { count, ..self.header }));
        for (column, source) in self.header.columns.iter().zip(&columns.sources) {
            let start = offset(column.start.into());
            match source {
                Some(Source::Gpu(array)) => {
                    encoder.copy_buffer_to_buffer(array, 0, &self.buffer, start, u64::from(4 * column.width * count));
                }
                Some(Source::Host(bytes)) => queue.write_buffer(&self.buffer, start, bytes),
                None => {}
            }
        }
    }
}
