//! Finds the caps, the triangles that would close a mesh's holes, and fits a tree over them, on a GPU.
//!
//! Every build merges coincident points. The search for the boundary runs only if that has changed a triangle, and the
//! tree is fitted only if the mesh is open.

use weft_kernels::Type;

use super::scratch::{IVEC3, U32, empty, flag, scalar_of};
use super::tree::level_widths;
use crate::array::Buffer;
use crate::device::Argument::{Count, Flag, Read, Write};
use crate::device::Routines;
use crate::error::Result;

/// The length of a hash table that is at most half full.
fn table_len(entries: usize) -> usize {
    (2 * entries).next_power_of_two()
}

/// kernels/std/building describes the elements. None takes more memory than the nodes that the caps may need.
pub(super) struct Caps {
    has_changed: Buffer,
    is_open: Buffer,
    point_table: Buffer,
    edge_table: Buffer,
    // For each point.
    slots: Buffer,
    vertices: Buffer,
    vertex_links: Buffer,
    // For each triangle.
    welded: Buffer,
    faces: Buffer,
    parts: Buffer,
    face_links: Buffer,
    ranks: Buffer,
    by_size: Buffer,
    counts: Buffer,
    ends: Buffer,
    // For each half-edge.
    halves: Buffer,
    open_edges: Buffer,
    caps: Buffer,
    listed: Buffer,
    clusters: Buffer,
}

impl Caps {
    pub fn new(gpu: &mut Routines, point: &Type) -> Result<Caps> {
        let mut named = |name: &str| empty(&gpu.type_named(&format!("building::{name}"))?);
        Ok(Caps {
            has_changed: flag()?,
            is_open: flag()?,
            point_table: empty(&Type::I32)?,
            edge_table: empty(&Type::I32)?,
            slots: empty(&Type::I32)?,
            vertices: named("loops::Vertex")?,
            vertex_links: empty(&Type::I32)?,
            welded: empty(&IVEC3)?,
            faces: named("boundary::Face")?,
            parts: named("boundary::Part")?,
            face_links: empty(&Type::I32)?,
            ranks: empty(&U32)?,
            by_size: empty(&Type::I32)?,
            counts: empty(&Type::I32)?,
            ends: empty(&Type::I32)?,
            halves: named("boundary::HalfEdge")?,
            open_edges: named("loops::OpenEdge")?,
            caps: empty(&IVEC3)?,
            listed: empty(&IVEC3)?,
            clusters: named(&format!("caps::Cluster<{}>", scalar_of(point)))?,
        })
    }

    /// Each half-edge may have a cap.
    pub fn nodes_for(triangles: usize) -> usize {
        (3 * triangles + level_widths(3 * triangles).sum::<usize>()).div_ceil(4)
    }

    pub fn fits(gpu: &Routines, points: &Buffer) -> bool {
        gpu.can_hold(&Type::I32, table_len(points.len()))
    }

    /// Finds the caps. It leaves `place` describing an empty list of entries that starts at `first_node`.
    pub fn find(
        &mut self,
        gpu: &mut Routines,
        place: &mut Buffer,
        first_node: usize,
        points: &Buffer,
        triangles: &Buffer,
    ) -> Result<()> {
        let is_new = self.slots.len() != points.len() || self.welded.len() != triangles.len();
        if is_new {
            self.resize(points.len(), triangles.len())?;
        }
        let arguments = [Write(place), Write(&mut self.has_changed), Count(first_node), Flag(is_new)];
        gpu.launch("building::caps::start_caps", 1, arguments)?;
        self.weld(gpu, points, triangles)?;
        self.orient(gpu)?;
        self.span_loops(gpu)
    }

    fn resize(&mut self, points: usize, triangles: usize) -> Result<()> {
        let halves = 3 * triangles;
        let arrays = [
            (&mut self.point_table, table_len(points)),
            (&mut self.edge_table, table_len(halves)),
            (&mut self.slots, points),
            (&mut self.vertices, points),
            (&mut self.vertex_links, points),
            (&mut self.welded, triangles),
            (&mut self.faces, triangles),
            (&mut self.parts, triangles),
            (&mut self.face_links, triangles),
            (&mut self.ranks, triangles),
            (&mut self.by_size, triangles),
            (&mut self.counts, triangles),
            (&mut self.halves, halves),
            (&mut self.open_edges, halves),
            (&mut self.caps, halves),
            (&mut self.listed, halves),
            (&mut self.clusters, level_widths(halves).sum()),
        ];
        arrays.into_iter().try_for_each(|(array, len)| array.reset(&[len]))
    }

    fn weld(&mut self, gpu: &mut Routines, points: &Buffer, triangles: &Buffer) -> Result<()> {
        let Caps { point_table: table, slots, welded, has_changed, .. } = self;
        gpu.launch("building::weld::clear_slot", table.len(), [Write(table)])?;
        gpu.launch("building::weld::hash_point", points.len(), [Write(slots), Write(table), Read(points)])?;
        let arguments = [Write(welded), Write(has_changed), Read(triangles), Read(slots), Read(table)];
        gpu.launch("building::weld::weld_triangle", triangles.len(), arguments)
    }

    fn orient(&mut self, gpu: &mut Routines) -> Result<()> {
        let Caps { edge_table: table, face_links: links, is_open, welded, faces, parts, halves, ranks, .. } = self;
        let changed = Some(&self.has_changed);
        let triangle_count = welded.len();
        let half_count = halves.len();
        gpu.launch_if(changed, "building::weld::clear_slot", table.len(), [Write(table)])?;
        let arguments = [Write(halves), Write(parts), Write(links), Write(is_open), Read(welded)];
        gpu.launch_if(changed, "building::boundary::start_triangle", triangle_count, arguments)?;
        gpu.launch_if(changed, "building::boundary::list_half_edge", half_count, [Write(halves), Write(table)])?;
        let arguments = [Write(halves), Write(links), Write(is_open), Read(table)];
        gpu.launch_if(changed, "building::boundary::join_across_edge", half_count, arguments)?;
        let arguments = [Write(faces), Write(parts), Write(links), Read(halves)];
        gpu.launch_if(changed, "building::boundary::find_part", triangle_count, arguments)?;
        let arguments = [Write(faces), Write(parts), Read(halves)];
        gpu.launch_if(changed, "building::boundary::search_twisted_part", triangle_count, arguments)?;

        let arguments = [Write(halves), Write(parts), Read(faces), Read(is_open)];
        gpu.launch_if(changed, "building::boundary::list_junction", half_count, arguments)?;
        gpu.launch_if(changed, "building::boundary::rank_part", triangle_count, [Write(ranks), Read(parts)])?;
        gpu.merge_sort(ranks, &mut self.by_size, changed)?;
        let arguments = [Write(halves), Write(parts), Read(faces), Read(&self.by_size)];
        gpu.launch_if(changed, "building::boundary::settle_junctions", 1, arguments)
    }

    fn span_loops(&mut self, gpu: &mut Routines) -> Result<()> {
        let Caps { open_edges: edges, vertex_links: links, vertices, halves, faces, parts, caps, .. } = self;
        let changed = Some(&self.has_changed);
        gpu.launch_if(changed, "building::loops::start_vertex", vertices.len(), [Write(vertices), Write(links)])?;
        let arguments = [Write(edges), Write(vertices), Write(links), Read(halves), Read(faces), Read(parts)];
        gpu.launch_if(changed, "building::loops::find_open_edges", halves.len(), arguments)?;
        let arguments = [Write(edges), Write(vertices), Write(links)];
        gpu.launch_if(changed, "building::loops::link_open_edge", halves.len(), arguments)?;
        let arguments = [Write(caps), Write(links), Read(edges), Read(vertices)];
        gpu.launch_if(changed, "building::loops::span_loop", halves.len(), arguments)
    }

    /// Writes the entries. `order` is that of the triangles in the mesh's own tree.
    pub fn fit(
        &mut self,
        gpu: &mut Routines,
        nodes: &mut Buffer,
        place: &mut Buffer,
        points: &Buffer,
        order: &Buffer,
    ) -> Result<()> {
        let Caps { caps, counts, ends, listed, clusters, .. } = self;
        let is_open = Some(&self.is_open);
        gpu.launch_if(is_open, "building::caps::count_caps", order.len(), [Write(counts), Read(caps), Read(order)])?;
        gpu.scan(ends, counts, None)?;
        let arguments = [Write(listed), Read(caps), Read(order), Read(ends)];
        gpu.launch_if(is_open, "building::caps::list_caps", order.len(), arguments)?;
        let mut first = 0;
        let mut first_below = 0;
        for (width, level) in level_widths(caps.len()).zip(1..) {
            let arguments = [
                Write(nodes),
                Write(place),
                Write(clusters),
                Read(listed),
                Read(ends),
                Read(points),
                Count(level),
                Count(first),
                Count(first_below),
            ];
            gpu.launch_if(is_open, "building::caps::fit_clusters", width, arguments)?;
            first_below = first;
            first += width;
        }
        Ok(())
    }
}
