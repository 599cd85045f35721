struct Fabric {
    /// The stiffness of each kind of spring.
    stretch: f32,
    shear: f32,
    bend: f32,
    /// Of the springs.
    damping: f32,
    /// Of the air.
    drag: f32,
    friction: f32,
}

#[kernel]
fn shape_ring(corner: &mut Array2<Vec3>, major: f32, minor: f32) {
    let (ring, place) = tid2();
    let outline = Vec2::from_angle(std::f32::consts::TAU * ring as f32 / corner.dim(0) as f32) * minor;
    corner[[ring, place]] = lathe(outline + Vec2::X * major, place, corner.dim(1));
}

/// A level sheet of gingham, a little off centre.
#[kernel]
fn weave(position: &mut Array2<Vec3>, color: &mut Array2<Vec3>, nodes: i32, spacing: f32, height: f32) {
    let (i, j) = tid2();
    let place = Vec2::from_angle(0.5).rotate((IVec2::new(i, j) - nodes / 2).as_vec2() * spacing);
    position[[i, j]] = Vec3::new(place.x - 0.25, height, place.y - 0.05);
    let stripes = (i + 2) / 4 % 2 + (j + 2) / 4 % 2;
    color[[i, j]] = Vec3::new(0.98, 0.95, 0.9).lerp(Vec3::new(0.8, 0.1, 0.15), stripes as f32 / 2.0);
}

/// A plane is its normal and its offset, so its dot product with `(p, 1)` is the height of `p` above it.
#[kernel]
fn find_planes(plane: &mut Array2<Vec4>, position: &Array2<Vec3>, surface: &Mesh, thickness: f32) {
    let (i, j) = tid2();
    let hit = surface.closest_point(position[[i, j]], 3.0 * thickness);
    let normal = (position[[i, j]] - hit.point).normalize_or_zero();
    plane[[i, j]] = if hit.found { normal.extend(-normal.dot(hit.point) - thickness) } else { Vec4::W };
}

#[kernel]
fn pull(
    next: &mut Array2<Vec3>,
    impulse: &mut Array2<Vec3>,
    position: &Array2<Vec3>,
    velocity: &Array2<Vec3>,
    plane: &Array2<Vec4>,
    fabric: Fabric,
    nodes: i32,
    spacing: f32,
    gravity: f32,
    dt: f32,
) {
    let (i, j) = tid2();
    let (here, moving) = (position[[i, j]], velocity[[i, j]]);
    let mut force = Vec3::NEG_Y * gravity;
    let springs = [(ivec2(1, 0), fabric.stretch), (ivec2(1, 1), fabric.shear), (ivec2(2, 0), fabric.bend)];
    for kind in 0..3 {
        let (mut offset, stiffness) = springs[kind];
        let rest = offset.as_vec2().length() * spacing;
        for _ in 0..4 {
            offset = offset.perp();
            let (a, b) = (i + offset.x, j + offset.y);
            if a >= 0 && a < nodes && b >= 0 && b < nodes {
                let (along, length) = (position[[a, b]] - here).normalize_and_length();
                let parting = (velocity[[a, b]] - moving).dot(along);
                force += along * (stiffness * (length - rest) + fabric.damping * parting);
            }
        }
    }
    let free = moving + force * dt;
    let mut held = free * (1.0 - fabric.drag * dt);
    // The ring takes the speed that would carry the node into it, and friction takes a share of that from the rest.
    let normal = plane[[i, j]].xyz();
    let stopped = -held.dot(normal) - plane[[i, j]].dot(here.extend(1.0)).max(0.0) / dt;
    if stopped > 0.0 {
        held += normal * stopped - held.reject_from_normalized(normal).clamp_length_max(fabric.friction * stopped);
    }
    impulse[[i, j]] += held - free;
    next[[i, j]] = held;
}
