//! Where a picture is taken from.

use glam::{DMat3, DVec3, Vec2, Vec3};

use crate::io::interval::Interval;

/// From the front, a little to the right and above, where y is up.
const DIRECTION: DVec3 = DVec3::new(-0.45, -0.48, -1.0);
const FIELD_OF_VIEW: f64 = 30.0;

/// What the user has chosen. The rest is chosen to frame the scene.
#[derive(Default)]
pub(crate) struct Camera {
    pub eye: Option<DVec3>,
    pub target: Option<DVec3>,
    pub direction: Option<DVec3>,
    pub up: Option<DVec3>,
    /// From the bottom of the picture to its top, in degrees.
    pub field_of_view: Option<f64>,
}

/// From the world to view space, where x is right, y up, and z the depth in front of the eye. Its unit is the distance
/// to the target, so scenes of any size and place keep their precision in `f32`.
pub(super) struct Lens {
    rotation: DMat3,
    eye: DVec3,
    pub unit: f64,
    /// The height of the view at depth 1.
    pub height: f32,
    /// Whether the projection is parallel, as it is for 2-D scenes.
    pub is_flat: bool,
}

impl Camera {
    /// The rows are the directions in which `lens` needs the scene's bounds.
    pub(super) fn bound_axes(&self, is_flat: bool) -> DMat3 {
        match self.eye {
            Some(_) => DMat3::IDENTITY,
            None => self.rotation(self.direction.unwrap_or_else(|| self.usual_direction(is_flat))),
        }
    }

    pub(super) fn lens(&self, bounds: &[Interval; 3], aspect: f64, is_flat: bool) -> Lens {
        let height = 2.0 * (self.field_of_view.unwrap_or(FIELD_OF_VIEW).to_radians() / 2.0).tan();
        let (axes, middle) = (self.bound_axes(is_flat), DVec3::from_array(bounds.map(Interval::middle)));
        let target = self.target.unwrap_or(axes.transpose() * middle);
        let usable = |length: f64| if length.is_normal() { length } else { 1.0 };
        let (rotation, eye, unit) = match self.eye {
            Some(eye) => (self.rotation(self.direction.unwrap_or(target - eye)), eye, usable(eye.distance(target))),
            None => {
                let reach = DVec3::from_array(bounds.map(Interval::radius)) + (middle - axes * target).abs();
                // A scene that is one point has no size but that of its rounding errors.
                let reach = if reach.max_element() > 1e-14 * middle.abs().max_element() { reach } else { DVec3::ZERO };
                let fit = 2.0 * reach.y.max(reach.x / aspect) / height;
                // The nearest parts look larger. Few scenes have them at the very edge too.
                let distance = usable(if is_flat {
                    1.08 * fit
                } else {
                    (1.06 * fit + 0.6 * reach.z).max(fit + 0.9 * reach.z).max(1.2 * reach.z)
                });
                (axes, target - axes.row(2) * distance, distance)
            }
        };
        Lens { rotation, eye, unit, height: height as f32, is_flat }
    }

    fn usual_direction(&self, is_flat: bool) -> DVec3 {
        let up = self.up.and_then(DVec3::try_normalize).unwrap_or(DVec3::Y);
        if is_flat { DVec3::NEG_Z } else { glam::DQuat::from_rotation_arc(DVec3::Y, up) * DIRECTION }
    }

    fn rotation(&self, direction: DVec3) -> DMat3 {
        let forward = direction.normalize_or(DVec3::NEG_Z);
        let ups = self.up.into_iter().chain([DVec3::Y, DVec3::NEG_Z]);
        let right = ups.filter_map(|up| forward.cross(up).try_normalize()).next().unwrap_or(DVec3::X);
        DMat3::from_cols(right, right.cross(forward), forward).transpose()
    }
}

impl Lens {
    pub fn view(&self, point: DVec3) -> Vec3 {
        (self.rotation * (point - self.eye) / self.unit).as_vec3()
    }

    /// What divides lengths at that depth.
    pub fn shrink(&self, depth: f32) -> f32 {
        if self.is_flat { 1.0 } else { depth }
    }

    /// The place in a picture of that size, from its top left corner.
    pub fn project(&self, point: Vec3, size: Vec2) -> Vec2 {
        size / 2.0 + Vec2::new(point.x, -point.y) * (size.y / (self.height * self.shrink(point.z)))
    }
}
