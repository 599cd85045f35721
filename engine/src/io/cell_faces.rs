//! The faces of a volume mesh's cells, and finding those on its boundary.

/// Each face's nodes, corners first, anticlockwise from outside a cell of positive volume.
pub(crate) type Faces = &'static [&'static [usize]];

/// The faces of a quadratic tetrahedron. A linear one uses the first three nodes of each.
pub(crate) const TETRA_FACES: Faces =
    &[&[0, 2, 1, 6, 5, 4], &[0, 1, 3, 4, 8, 7], &[1, 2, 3, 5, 9, 8], &[2, 0, 3, 6, 7, 9]];
pub(crate) const HEXAHEDRON_FACES: Faces =
    &[&[0, 3, 2, 1], &[4, 5, 6, 7], &[0, 1, 5, 4], &[1, 2, 6, 5], &[2, 3, 7, 6], &[3, 0, 4, 7]];
pub(super) const WEDGE_FACES: Faces = &[&[0, 2, 1], &[3, 4, 5], &[0, 1, 4, 3], &[1, 2, 5, 4], &[2, 0, 3, 5]];
pub(super) const PYRAMID_FACES: Faces = &[&[0, 3, 2, 1], &[0, 1, 4], &[1, 2, 4], &[2, 3, 4], &[3, 0, 4]];

/// The indices, in ascending order, of the faces whose set of corners is unique. A face has up to four corners.
pub(crate) fn unshared_faces(faces: impl Iterator<Item = impl Iterator<Item = u32>>) -> Vec<usize> {
    let mut faces: Vec<([u32; 4], usize)> = faces.map(sorted).zip(0..).collect();
    faces.sort_unstable();
    let alone = faces.chunk_by(|a, b| a.0 == b.0).filter(|equal| equal.len() == 1);
    let mut positions: Vec<usize> = alone.map(|equal| equal[0].1).collect();
    positions.sort_unstable();
    positions
}

fn sorted(mut corners: impl Iterator<Item = u32>) -> [u32; 4] {
    let mut corners = [(); 4].map(|()| corners.next().unwrap_or(u32::MAX));
    corners.sort_unstable();
    corners
}
