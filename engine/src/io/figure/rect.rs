//! Rectangles on a page, and clipping lines to them.

use glam::DVec2;

/// In pixels, with y downwards.
#[derive(Clone, Copy)]
pub(super) struct Rect {
    pub min: DVec2,
    pub max: DVec2,
}

impl Rect {
    pub fn new(corner: DVec2, size: DVec2) -> Rect {
        Rect { min: corner, max: corner + size }
    }

    pub fn size(self) -> DVec2 {
        self.max - self.min
    }

    pub fn centre(self) -> DVec2 {
        self.min.midpoint(self.max)
    }

    pub fn grown(self, margin: f64) -> Rect {
        Rect { min: self.min - margin, max: self.max + margin }
    }

    pub fn contains(self, point: DVec2) -> bool {
        point.cmpge(self.min).all() && point.cmple(self.max).all()
    }

    /// Clockwise from the top left.
    pub fn corners(self) -> [DVec2; 4] {
        [self.min, DVec2::new(self.max.x, self.min.y), self.max, DVec2::new(self.min.x, self.max.y)]
    }

    /// The part of a segment that is inside. `None` if there is none, or if an end is not finite.
    pub fn clip(self, mut ends: [DVec2; 2]) -> Option<[DVec2; 2]> {
        if !ends[0].is_finite() || !ends[1].is_finite() {
            return None;
        }
        for (axis, edge, outward) in
            [(0, self.min.x, -1.0), (0, self.max.x, 1.0), (1, self.min.y, -1.0), (1, self.max.y, 1.0)]
        {
            let outside = match ends.map(|end| (end[axis] - edge) * outward > 0.0) {
                [true, true] => return None,
                [false, false] => continue,
                [is_first, _] => usize::from(!is_first),
            };
            // Measuring from the nearer end keeps the precision when the other is very far away.
            let nearer = usize::from((ends[1][axis] - edge).abs() < (ends[0][axis] - edge).abs());
            let half_way = ends[1 - nearer] / 2.0 - ends[nearer] / 2.0;
            ends[outside] = ends[nearer] + half_way * ((edge - ends[nearer][axis]) / half_way[axis]);
            ends[outside][axis] = edge;
        }
        Some(ends).filter(|ends| ends.iter().all(|&end| self.grown(1.0).contains(end)))
    }

    /// The unbroken parts of a polyline that are inside.
    pub fn clip_polyline(self, points: &[DVec2]) -> Vec<Vec<DVec2>> {
        let mut parts: Vec<Vec<DVec2>> = Vec::new();
        let mut goes_on = false;
        for &ends in points.array_windows() {
            let clipped = self.clip(ends);
            match (clipped, parts.last_mut()) {
                (Some([_, end]), Some(part)) if goes_on => part.push(end),
                (Some(clipped), _) => parts.push(clipped.to_vec()),
                (None, _) => {}
            }
            goes_on = clipped.is_some_and(|[_, end]| end == ends[1]);
        }
        parts
    }
}
