//! Moving least squares MPM (Hu and others, 2018), with quadratic B-splines.

struct Snow {
    /// Lame's constants, over the density.
    shear: f32,
    bulk: f32,
    /// The strains at which it gives way.
    squeeze: f32,
    stretch: f32,
    hardening: f32,
}

/// Fills each ball evenly, along a sunflower's spiral. Hard and soft lumps decide where it cracks.
#[kernel]
fn pack(
    position: &mut Array<Vec2>,
    velocity: &mut Array<Vec2>,
    elastic: &mut Array<Mat2>,
    volume: &mut Array<f32>,
    ball_count: i32,
    ball_radius: f32,
    speed: f32,
) {
    let i = tid();
    let mut rng = Rng::new(1, i);
    let (side, k) = (if i < ball_count { -1.0 } else { 1.0 }, (i % ball_count) as f32);
    let within = Vec2::from_angle(2.399963 * k) * ((k + 0.5) / ball_count as f32).sqrt();
    position[i] = Vec2::new(96.0, 80.0) + (Vec2::new(1.05, 0.4) * side + within) * ball_radius;
    position[i] += Vec2::new(rng.normal(), rng.normal()) * 0.12;
    let lump = (position[i] / 2.5).as_ivec2();
    velocity[i] = Vec2::NEG_X * (side * speed);
    elastic[i] = Mat2::IDENTITY;
    volume[i] = 0.92 + 0.2 * Rng::new(2, lump.x, lump.y).f32();
}

/// The first of the 3 by 3 nodes that a particle touches, and their weights along each axis.
fn stencil(position: Vec2) -> (IVec2, [Vec2; 3]) {
    let first = (position - 0.5).floor();
    let d = position - first - 1.0;
    (first.as_ivec2(), [(0.5 - d) * (0.5 - d) / 2.0, 0.75 - d * d, (0.5 + d) * (0.5 + d) / 2.0])
}

#[kernel]
fn to_grid(
    position: &Array<Vec2>,
    velocity: &Array<Vec2>,
    affine: &Array<Mat2>,
    elastic: &mut Array<Mat2>,
    volume: &mut Array<f32>,
    node: &mut Array2<Vec3>,
    snow: Snow,
) {
    let i = tid();
    // Strain beyond the limits becomes permanent.
    let (u, tried, v) = ((Mat2::IDENTITY + affine[i]) * elastic[i]).svd();
    let kept = tried.clamp(Vec2::splat(1.0 - snow.squeeze), Vec2::splat(1.0 + snow.stretch));
    let area = kept.element_product();
    elastic[i] = u * Mat2::from_diagonal(kept) * v.transpose();
    volume[i] = (volume[i] * tried.element_product() / area).clamp(0.6, 20.0);

    // Fixed corotated elasticity. The cap on hardening keeps sound slower than a cell a step.
    let hardness = (snow.hardening * (1.0 - volume[i])).exp().min(4.0);
    let principal = (kept - 1.0) * kept * (2.0 * snow.shear) + snow.bulk * (area - 1.0) * area;
    let stress = u * Mat2::from_diagonal(principal * hardness) * u.transpose();

    let spread = affine[i] - stress * 4.0;
    let (first, weights) = stencil(position[i]);
    for a in 0..3 {
        for b in 0..3 {
            let at = first + IVec2::new(a, b);
            let momentum = velocity[i] + spread * (at.as_vec2() - position[i]);
            node[[at.x, at.y]] += momentum.extend(1.0) * (weights[a].x * weights[b].y);
        }
    }
}

#[kernel]
fn from_grid(position: &mut Array<Vec2>, velocity: &mut Array<Vec2>, affine: &mut Array<Mat2>, node: &Array2<Vec3>) {
    let i = tid();
    let (first, weights) = stencil(position[i]);
    let (mut mean, mut gradient) = (Vec2::ZERO, Mat2::ZERO);
    for a in 0..3 {
        for b in 0..3 {
            let at = first + IVec2::new(a, b);
            let here = node[[at.x, at.y]];
            let share = here.xy() * (weights[a].x * weights[b].y / here.z.max(1e-20));
            mean += share;
            gradient += share.outer(at.as_vec2() - position[i]) * 4.0;
        }
    }
    velocity[i] = mean;
    affine[i] = gradient;
    // Snow that reaches the edge of the grid stays there.
    let last = IVec2::new(node.dim(0), node.dim(1)).as_vec2() - 2.0;
    position[i] = (position[i] + mean).clamp(Vec2::ONE, last);
}

/// A particle also turns about itself.
#[kernel]
fn measure(spin: &mut Array<f32>, position: &Array<Vec2>, velocity: &Array<Vec2>, affine: &Array<Mat2>) {
    let i = tid();
    spin[i] = position[i].perp_dot(velocity[i]) + (affine[i].x_axis.y - affine[i].y_axis.x) / 4.0;
}
