//! The types of a mesh's cells. Their names and the order of their nodes are meshio's.

#[derive(PartialEq)]
pub(crate) struct CellType {
    pub name: &'static str,
    pub dimension: usize,
    pub nodes: usize,
    /// Its number in a Gmsh file.
    pub gmsh: Option<u8>,
    /// Its number in a VTK file.
    pub vtk: Option<u8>,
}

/// A number of 0 means that the format lacks the type.
const fn cell(name: &'static str, dimension: usize, nodes: usize, gmsh: u8, vtk: u8) -> CellType {
    let gmsh = if gmsh == 0 { None } else { Some(gmsh) };
    let vtk = if vtk == 0 { None } else { Some(vtk) };
    CellType { name, dimension, nodes, gmsh, vtk }
}

pub(crate) static CELL_TYPES: [CellType; 37] = [
    cell("vertex", 0, 1, 15, 1),
    cell("line", 1, 2, 1, 3),
    cell("triangle", 2, 3, 2, 5),
    cell("quad", 2, 4, 3, 9),
    cell("tetra", 3, 4, 4, 10),
    cell("hexahedron", 3, 8, 5, 12),
    cell("wedge", 3, 6, 6, 13),
    cell("pyramid", 3, 5, 7, 14),
    cell("line3", 1, 3, 8, 21),
    cell("triangle6", 2, 6, 9, 22),
    cell("quad8", 2, 8, 16, 23),
    cell("quad9", 2, 9, 10, 28),
    cell("tetra10", 3, 10, 11, 24),
    cell("hexahedron20", 3, 20, 17, 25),
    cell("hexahedron27", 3, 27, 12, 29),
    cell("wedge15", 3, 15, 18, 26),
    cell("wedge18", 3, 18, 13, 32),
    cell("pyramid13", 3, 13, 19, 27),
    cell("pyramid14", 3, 14, 14, 0),
    cell("triangle7", 2, 7, 0, 34),
    cell("line4", 1, 4, 26, 35),
    cell("line5", 1, 5, 27, 0),
    cell("line6", 1, 6, 28, 0),
    cell("triangle10", 2, 10, 21, 0),
    cell("triangle15", 2, 15, 23, 0),
    cell("triangle21", 2, 21, 25, 0),
    cell("quad16", 2, 16, 36, 0),
    cell("quad25", 2, 25, 37, 0),
    cell("quad36", 2, 36, 38, 0),
    cell("tetra20", 3, 20, 29, 0),
    cell("tetra35", 3, 35, 30, 0),
    cell("tetra56", 3, 56, 31, 0),
    cell("hexahedron64", 3, 64, 92, 0),
    cell("hexahedron125", 3, 125, 93, 0),
    cell("hexahedron216", 3, 216, 94, 0),
    cell("wedge40", 3, 40, 90, 0),
    cell("wedge75", 3, 75, 91, 0),
];

impl CellType {
    pub fn named(name: &str) -> Option<&'static CellType> {
        CELL_TYPES.iter().find(|cell| cell.name == name)
    }

    /// For each node, its position in a Gmsh file, if the orders differ.
    pub fn gmsh_order(&self) -> Option<&'static [usize]> {
        const HEXAHEDRON: [usize; 27] =
            [0, 1, 2, 3, 4, 5, 6, 7, 8, 11, 13, 9, 16, 18, 19, 17, 10, 12, 14, 15, 22, 23, 21, 24, 20, 25, 26];
        const WEDGE: [usize; 18] = [0, 1, 2, 3, 4, 5, 6, 9, 7, 12, 14, 13, 8, 10, 11, 15, 17, 16];
        match self.name {
            "tetra10" => Some(&[0, 1, 2, 3, 4, 5, 6, 7, 9, 8]),
            "hexahedron20" | "hexahedron27" => Some(&HEXAHEDRON[..self.nodes]),
            "wedge15" | "wedge18" => Some(&WEDGE[..self.nodes]),
            "pyramid13" => Some(&[0, 1, 2, 3, 4, 5, 8, 10, 6, 7, 9, 11, 12]),
            _ => None,
        }
    }

    /// Like `gmsh_order`, for a VTK file. The permutation is its own inverse, so it is used for writing too.
    pub fn vtk_order(&self) -> Option<&'static [usize]> {
        (self.name == "wedge").then_some(&[0, 2, 1, 3, 5, 4])
    }
}
