//! The rule that makes the tables of cases. A case has a bit for each corner that is below the level.
//!
//! On each face, segments part the corners that are below from the others. They depend on that face alone, so the two
//! cubes that share it agree, and the surface has no cracks. A cube's segments form loops, and a fan fills each.

/// Each piece lists the edges that its vertices are on.
pub struct Case<const N: usize> {
    count: i32,
    pieces: [Vector<i32, N>; 5],
}

/// One more bit of a square's case: whether two opposite corners that are below are joined across it.
pub const JOINS_BELOW: i32 = 16;

/// An edge, by the corners at its ends.
struct Crossing {
    below: i32,
    above: i32,
}

/// The lowest corner and the axis of the edge that has this number.
pub fn edge_parts(edge: i32) -> (i32, i32) { (edge & 7, edge >> 3) }

fn is_below(case: i32, corner: i32) -> bool { case >> corner & 1 == 1 }

impl Crossing {
    fn axis(self) -> i32 { (self.below ^ self.above) >> 1 }
    fn edge(self) -> i32 { self.axis() << 3 | self.below & self.above }
    fn is_in(self, case: i32) -> bool { is_below(case, self.below) && !is_below(case, self.above) }

    /// The opposite side of the face that reaches from this edge along the axis `across`.
    fn opposite(self, across: i32) -> Crossing { Crossing { below: self.above ^ 1 << across, above: self.below ^ 1 << across } }

    /// Whether that face is crossed on all four sides.
    fn is_ambiguous(self, case: i32, across: i32) -> bool { self.opposite(across).is_in(case) }

    /// The other end of the segment that starts here, on that face.
    fn next(self, case: i32, across: i32, joins_below: bool) -> Crossing {
        let beside_above = self.opposite(across).below;
        let beside_below = self.opposite(across).above;
        if is_below(case, beside_above) && (joins_below || is_below(case, beside_below)) {
            Crossing { below: beside_above, above: self.above }
        } else if is_below(case, beside_below) {
            Crossing { below: beside_below, above: beside_above }
        } else {
            Crossing { below: self.below, above: beside_below }
        }
    }

    /// A cube's loops run clockwise around the corners that are below, as seen from outside. That picks one of the edge's
    /// two faces. Each step from corner to corner mirrors the view.
    fn next_in_cube(self, case: i32) -> Crossing {
        self.next(case, (self.axis() + 1 + self.below.count_ones() as i32 % 2) % 3, true)
    }
}

pub fn square_case(case: i32) -> Case<2> {
    let anticlockwise = [0, 1, 3, 2, 0];
    let mut found = Case::<2>::ZERO;
    for side in 0..4 {
        let start = Crossing { below: anticlockwise[side], above: anticlockwise[side + 1] };
        if start.is_in(case) {
            let end = start.next(case, 1 - start.axis(), case & JOINS_BELOW != 0);
            found.pieces[found.count] = IVec2::new(start.edge(), end.edge());
            found.count += 1;
        }
    }
    found
}

pub fn cube_case(case: i32) -> Case<3> {
    let mut found = Case::<3>::ZERO;
    let mut used_edges = 0;
    // A loop may pass an ambiguous face twice. A fan from there would have a triangle within that face, as the next cube's
    // might. So such an edge is an apex only in a second round.
    let mut attempt = 0;
    while attempt < 2 * 24 {
        let (below, axis) = edge_parts(attempt % 24);
        let apex = Crossing { below, above: below ^ 1 << axis };
        let must_wait = attempt < 24 && (apex.is_ambiguous(case, (axis + 1) % 3) || apex.is_ambiguous(case, (axis + 2) % 3));
        attempt += 1;
        if must_wait || !apex.is_in(case) || used_edges >> apex.edge() & 1 == 1 { continue; }
        let mut second = apex.next_in_cube(case);
        loop {
            let third = second.next_in_cube(case);
            used_edges |= 1 << second.edge() | 1 << third.edge();
            if third == apex { break; }
            found.pieces[found.count] = IVec3::new(apex.edge(), second.edge(), third.edge());
            found.count += 1;
            second = third;
        }
    }
    found
}
