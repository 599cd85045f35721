//! The visible surface of a mesh: its triangles and quadrilaterals, and the boundary faces of its solid cells.

use std::io;

use glam::DVec3;
use smallvec::SmallVec;

use crate::array::Buffer;
use crate::io::CellType;
use crate::io::cell_faces::{Faces, HEXAHEDRON_FACES, PYRAMID_FACES, TETRA_FACES, WEDGE_FACES, unshared_faces};
use crate::io::columns::cell_nodes;

#[derive(Default)]
pub(super) struct Skin {
    pub triangles: Vec<[u32; 3]>,
    /// For each triangle, the cell that it belongs to.
    pub owners: Vec<u32>,
    pub cell_count: usize,
    /// The sides of the faces, if they were requested. Each is listed once for every face that has it.
    sides: Option<Vec<[u32; 2]>>,
}

/// The cells of one type.
struct Block {
    cell: &'static CellType,
    nodes: Vec<u32>,
    faces: Faces,
    first_cell: usize,
}

impl Skin {
    pub fn new(wants_edges: bool) -> Skin {
        Skin { sides: wants_edges.then(Vec::new), ..Skin::default() }
    }

    /// Adds a quadrilateral for each square of a 2-D array of points.
    pub fn add_lattice(&mut self, shape: &[usize]) {
        let &[rows, columns] = shape else { return };
        let columns = columns as u32;
        for at in (1..rows as u32).flat_map(|row| (1..columns).map(move |column| row * columns + column)) {
            self.add_polygon(&[at - columns - 1, at - 1, at, at - columns]);
        }
    }

    /// Adds a 2-D cell, which is its own face.
    pub fn add_polygon(&mut self, nodes: &[u32]) {
        self.add_face(nodes, self.cell_count);
        self.cell_count += 1;
    }

    pub fn add_cells(&mut self, cells: &[(&'static CellType, Buffer)], points: &[DVec3]) -> io::Result<()> {
        let mut solids = Vec::new();
        for (cell, nodes) in cells {
            let nodes = cell_nodes(nodes, cell.name, cell.nodes, points.len())?;
            let faces = match cell.name.trim_end_matches(char::is_numeric) {
                "tetra" => TETRA_FACES,
                "hexahedron" => HEXAHEDRON_FACES,
                "wedge" => WEDGE_FACES,
                "pyramid" => PYRAMID_FACES,
                polygon => {
                    let drawn = if polygon == "quad" { 4 } else { cell.nodes.min(6) };
                    nodes.chunks_exact(cell.nodes).for_each(|nodes| self.add_polygon(&nodes[..drawn]));
                    continue;
                }
            };
            let first_cell = self.cell_count;
            self.cell_count += nodes.len() / cell.nodes;
            solids.push(Block { cell, nodes, faces, first_cell });
        }
        self.add_boundary(&solids, points);
        Ok(())
    }

    /// Each edge once.
    pub fn edges(&mut self) -> Vec<[u32; 2]> {
        let mut edges = self.sides.take().unwrap_or_default();
        edges.sort_unstable();
        edges.dedup();
        edges
    }

    fn add_boundary(&mut self, blocks: &[Block], points: &[DVec3]) {
        let faces = || blocks.iter().flat_map(Block::faces);
        let corners = faces().map(|(_, cell, face)| corners_of(face).iter().map(move |&corner| cell[corner]));
        let mut unshared = unshared_faces(corners).into_iter().peekable();
        for (position, (owner, cell, face)) in faces().enumerate() {
            if unshared.next_if_eq(&position).is_none() {
                continue;
            }
            let mut nodes: SmallVec<[u32; 6]> = face.iter().map(|&node| cell[node]).collect();
            // A mirrored cell's faces are flipped, since smooth shading needs consistent winding.
            let [a, b, c] = [0, 1, 2].map(|corner| points[nodes[corner] as usize]);
            let inwards: DVec3 = cell.iter().map(|&node| points[node as usize] - a).sum();
            if (b - a).cross(c - a).dot(inwards) > 0.0 {
                let corners = corners_of(face).len();
                nodes[1..corners].reverse();
                nodes[corners..].reverse();
            }
            self.add_face(&nodes, owner);
        }
    }

    /// A face has three or four corners, or three corners followed by the midpoints of its sides.
    fn add_face(&mut self, nodes: &[u32], owner: usize) {
        let (triangles, rim): (&[[usize; 3]], &[usize]) = match nodes.len() {
            3 => (&[[0, 1, 2]], &[0, 1, 2, 0]),
            4 => (&[[0, 1, 2], [0, 2, 3]], &[0, 1, 2, 3, 0]),
            _ => (&[[0, 3, 5], [3, 1, 4], [5, 4, 2], [3, 4, 5]], &[0, 3, 1, 4, 2, 5, 0]),
        };
        self.triangles.extend(triangles.iter().map(|triangle| triangle.map(|corner| nodes[corner])));
        self.owners.resize(self.triangles.len(), owner as u32);
        if let Some(sides) = &mut self.sides {
            let ends = rim.windows(2).map(|side| [nodes[side[0]], nodes[side[1]]]);
            sides.extend(ends.map(|[from, to]| [from.min(to), from.max(to)]));
        }
    }
}

impl Block {
    /// Each face of each cell: the cell's number and nodes, and the face's positions among those.
    fn faces(&self) -> impl Iterator<Item = (usize, &[u32], &'static [usize])> {
        let is_curved = self.cell.name == "tetra10";
        let faces = self.faces.iter().map(move |&face| if is_curved { face } else { corners_of(face) });
        let cells = (self.first_cell..).zip(self.nodes.chunks_exact(self.cell.nodes));
        cells.flat_map(move |(owner, cell)| faces.clone().map(move |face| (owner, cell, face)))
    }
}

fn corners_of(face: &[usize]) -> &[usize] {
    if face.len() == 6 { &face[..3] } else { face }
}
