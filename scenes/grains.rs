struct Contact {
    stiffness: f32,
    damping: f32,
    friction: f32,
}

impl Contact {
    /// The force on a bead that overlaps something, and moves at `velocity` past it. `normal` points at the bead.
    fn force(self, overlap: f32, normal: Vec3, velocity: Vec3) -> Vec3 {
        let parting = velocity.dot(normal);
        let push = (self.stiffness * overlap - self.damping * parting).max(0.0);
        let sliding = velocity - normal * parting;
        normal * push - (sliding * self.damping).clamp_length_max(self.friction * push)
    }
}

/// The lower half of the unit sphere.
#[kernel]
fn shape_bowl(corner: &mut Array2<Vec3>) {
    let (ring, place) = tid2();
    let angle = std::f32::consts::FRAC_PI_2 * ring as f32 / (corner.dim(0) - 1) as f32;
    corner[[ring, place]] = lathe(Vec2::new(angle.sin(), -angle.cos()), place, corner.dim(1));
}

/// A loose block, in coloured layers.
#[kernel]
fn stack(position: &mut Array<Vec3>, color: &mut Array<Vec3>, side: i32, radius: f32) {
    let i = tid();
    let mut rng = Rng::new(1, i);
    let place = IVec3::new(i % side, i / (side * side), i / side % side);
    let jitter = Vec3::new(rng.f32(), rng.f32(), rng.f32()) * 0.3;
    position[i] = ((place.as_vec3() - side as f32 / 2.0 + 0.5) * 2.3 + jitter) * radius;
    let palette = [Vec3::new(0.95, 0.35, 0.25), Vec3::new(1.0, 0.8, 0.3), Vec3::new(0.2, 0.65, 0.75)];
    color[i] = palette[3 * place.x / side] * (0.85 + 0.15 * rng.f32());
}

#[kernel]
fn collide(
    next: &mut Array<Vec3>,
    support: &mut Array<Vec3>,
    impulse: &mut Array<Vec3>,
    position: &Array<Vec3>,
    velocity: &Array<Vec3>,
    near: &HashGrid,
    surface: &Mesh,
    contact: Contact,
    radius: f32,
    dt: f32,
) {
    let i = tid();
    let mut force = Vec3::NEG_Y;
    for j in near.query(position[i], 2.0 * radius) {
        if j != i {
            let apart = position[i] - position[j];
            force += contact.force(2.0 * radius - apart.length(), apart.normalize(), velocity[i] - velocity[j]);
        }
    }
    let hit = surface.closest_point(position[i], radius);
    support[i] = if hit.found {
        contact.force(radius - hit.distance, (position[i] - hit.point).normalize(), velocity[i])
    } else {
        Vec3::ZERO
    };
    impulse[i] += support[i] * dt;
    next[i] = velocity[i] + (force + support[i]) * dt;
}
