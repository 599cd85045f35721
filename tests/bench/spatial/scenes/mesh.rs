#[kernel]
fn measure(at: &Array<Vec3>, gap: &mut Array<f32>, surface: &Mesh, reach: f32) {
    let i = tid();
    let hit = surface.closest_point(at[i], reach);
    gap[i] = if hit.found { hit.point.distance(at[i]) } else { reach };
}

#[kernel]
fn shoot(at: &Array<Vec3>, toward: &Array<Vec3>, free_path: &mut Array<f32>, surface: &Mesh, reach: f32) {
    let i = tid();
    let hit = surface.ray(at[i], toward[i], reach);
    free_path[i] = if hit.found { hit.distance } else { reach };
}
