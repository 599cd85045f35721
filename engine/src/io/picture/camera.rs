//! The camera: the user's settings, and the projection that follows from them.

use std::f64::consts::FRAC_PI_2;

use glam::{DMat3, DVec2, DVec3, Vec2, Vec3};

use crate::io::interval::Interval;

/// From the front, a little to the right and above, where y is up.
const DIRECTION: DVec3 = DVec3::new(-0.45, -0.48, -1.0);
const FIELD_OF_VIEW: f64 = 30.0;

/// The user's camera settings. Any that are missing are chosen to frame the scene.
#[derive(Default)]
pub(crate) struct Camera {
    pub eye: Option<DVec3>,
    pub target: Option<DVec3>,
    pub direction: Option<DVec3>,
    pub up: Option<DVec3>,
    /// From the bottom of the picture to its top, in degrees.
    pub field_of_view: Option<f64>,
    /// For a 2-D picture: the coordinates at its left and right edges, and at its bottom and top.
    pub ranges: [Option<[f64; 2]>; 2],
    /// For a 2-D picture: its width over its height, if x and y are not to have the same scale.
    pub aspect: Option<f64>,
    pub orbit: Orbit,
}

/// How an interactive viewer has moved the camera from the position that frames the scene.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Orbit {
    /// The angle in radians by which the eye orbits the target to the right. A 2-D picture does not rotate.
    pub azimuth: f64,
    /// The angle in radians by which it orbits upwards, as far as the poles.
    pub elevation: f64,
    /// The magnification.
    pub zoom: f64,
    /// How far the scene moves to the right and up, in units of the picture's height.
    pub pan: [f64; 2],
}

impl Default for Orbit {
    fn default() -> Orbit {
        Orbit { azimuth: 0.0, elevation: 0.0, zoom: 1.0, pan: [0.0; 2] }
    }
}

/// The coordinates at a 2-D picture's left and right edges, and at its bottom and top.
pub(super) type Window = [[f64; 2]; 2];

/// The transform from world space to view space, where x is right, y is up, and z is the depth in front of the eye. Its
/// unit is the distance to the target, so scenes of any size and position keep their precision in `f32`.
pub(super) struct Lens {
    /// In a 2-D picture it may also stretch y.
    rotation: DMat3,
    eye: DVec3,
    pub unit: f64,
    /// The height of the view at depth 1.
    pub height: f64,
    /// Whether the projection is parallel, as it is for 2-D scenes.
    pub is_flat: bool,
}

impl Camera {
    /// Whether the user has set its position, its orientation or its field of view.
    pub(super) fn is_posed(&self) -> bool {
        [self.eye, self.target, self.direction, self.up].iter().any(Option::is_some) || self.field_of_view.is_some()
    }

    /// The rows are the directions in which `lens` needs the scene's bounds.
    pub(super) fn bound_axes(&self, is_flat: bool) -> DMat3 {
        match self.eye {
            Some(_) => DMat3::IDENTITY,
            None => self.rotation(self.direction.unwrap_or_else(|| self.usual_direction(is_flat))),
        }
    }

    pub(super) fn lens(&self, bounds: &[Interval; 3], aspect: f64, is_flat: bool) -> Lens {
        let height = 2.0 * (self.field_of_view.unwrap_or(FIELD_OF_VIEW).to_radians() / 2.0).tan();
        let axes = self.bound_axes(is_flat);
        let middle = DVec3::from_array(bounds.map(Interval::middle));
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
        Lens { rotation, eye, unit, height, is_flat }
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
    /// Shows a window in a box of `pixels`, which lies in the middle of the area, on whole pixels.
    pub fn of_window(window: Window, pixels: [usize; 2], area: [usize; 2]) -> Lens {
        let [across, up] =
            [0, 1].map(|axis| (window[axis][1] / 2.0 - window[axis][0] / 2.0) / pixels[axis] as f64 * 2.0);
        let [from_left, from_top] =
            [0, 1].map(|axis| area[axis] as f64 / 2.0 - ((area[axis] - pixels[axis]) / 2) as f64);
        let unit = across.abs() * area[1] as f64;
        Lens {
            rotation: DMat3::from_diagonal(DVec3::new(across.signum(), across.abs() / up, -1.0)),
            eye: DVec3::new(window[0][0] + from_left * across, window[1][1] - from_top * up, unit),
            unit,
            height: 1.0,
            is_flat: true,
        }
    }

    pub fn moved(mut self, camera: &Camera) -> Lens {
        let Orbit { azimuth: sideways, elevation: upwards, zoom, pan } = camera.orbit;
        if !self.is_flat && [sideways, upwards] != [0.0; 2] {
            let target = self.eye + self.rotation.row(2) * self.unit;
            let up = camera.up.and_then(DVec3::try_normalize).unwrap_or(DVec3::Y);
            let elevation = -self.rotation.row(2).dot(up).clamp(-1.0, 1.0).asin();
            let upwards = upwards.clamp(-FRAC_PI_2 - elevation, FRAC_PI_2 - elevation);
            let turn = DMat3::from_axis_angle(up, sideways) * DMat3::from_axis_angle(self.rotation.row(0), -upwards);
            self.rotation *= turn.transpose();
            self.eye = target - self.rotation.row(2) * self.unit;
        }
        // With more zoom than this, `f32` could not tell samples apart.
        self.height /= zoom.clamp(1e-3, 1e3);
        if pan != [0.0; 2] {
            self.eye -= self.rotation.inverse() * DVec2::from(pan).extend(0.0) * self.height * self.unit;
        }
        self
    }

    /// The window that a 2-D picture with this aspect ratio shows, or `None` if it is rotated.
    pub fn window(&self, aspect: f64) -> Option<Window> {
        let scales = self.rotation.diagonal();
        let is_upright = self.is_flat && self.rotation.abs_diff_eq(DMat3::from_diagonal(scales), 1e-12);
        let reach = DVec2::new(aspect, 1.0) * (self.height / 2.0 * self.unit) / scales.truncate();
        is_upright.then(|| [0, 1].map(|axis| [self.eye[axis] - reach[axis], self.eye[axis] + reach[axis]]))
    }

    pub fn view(&self, point: DVec3) -> DVec3 {
        self.rotation * (point - self.eye) / self.unit
    }

    /// The perspective divisor at that depth.
    pub fn shrink(&self, depth: f32) -> f32 {
        if self.is_flat { 1.0 } else { depth }
    }

    /// The position in a picture of that size, from its top left corner.
    pub fn project(&self, point: Vec3, size: Vec2) -> Vec2 {
        size / 2.0 + Vec2::new(point.x, -point.y) * (size.y / (self.height as f32 * self.shrink(point.z)))
    }

    /// Like `project`, but with the depth, and precise enough for points far outside the picture.
    pub fn project_precisely(&self, point: DVec3, size: [usize; 2]) -> DVec3 {
        let size = DVec2::from(size.map(|side| side as f64));
        let scale = size.y / (self.height * if self.is_flat { 1.0 } else { point.z });
        (size / 2.0 + DVec2::new(point.x, -point.y) * scale).extend(point.z)
    }
}
