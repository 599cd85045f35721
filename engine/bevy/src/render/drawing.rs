//! The component that says what to draw.

use bevy_asset::Handle;
use bevy_camera::visibility::Visibility;
use bevy_ecs::prelude::*;
use bevy_mesh::Mesh;
use bevy_pbr::StandardMaterial;
use bevy_transform::components::Transform;

use super::columns::{ColumnNames, Role};

/// Draws arrays of the [`WeftSimulation`](crate::WeftSimulation) of some entity, which may be this one.
///
/// Positions are `Vec3`s or `Vec2`s, relative to this entity's `Transform`. Each other array has an element for each
/// position. A mistake goes to Bevy's error handler, once, and nothing is drawn until it is put right.
///
/// ```no_run
/// use bevy::prelude::*;
/// use bevy_weft::{WeftDrawing, WeftSimulation};
///
/// fn add_sand(mut commands: Commands, assets: Res<AssetServer>) {
///     let sand = commands.spawn(WeftSimulation::new(assets.load("sand.toml"))).id();
///     let grain = assets.add(Mesh::from(Sphere::new(1.0)));
///     let material = assets.add(StandardMaterial::default());
///     commands.spawn(WeftDrawing::instances(sand, "position", grain, material).with_sizes("radius"));
/// }
/// ```
#[derive(Component, Clone, Debug)]
#[require(Transform, Visibility)]
pub struct WeftDrawing {
    pub(super) simulation: Entity,
    pub(super) form: Form,
    pub(super) material: Handle<StandardMaterial>,
    pub(super) arrays: ColumnNames,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Form {
    Instances(Handle<Mesh>),
    Vertices(Handle<Mesh>),
    Grid,
    /// With the name of the array of triangles.
    Triangles(String),
}

impl WeftDrawing {
    /// An instance of `mesh` at each position. Their number follows the array's length.
    pub fn instances(
        simulation: Entity,
        positions: impl Into<String>,
        mesh: Handle<Mesh>,
        material: Handle<StandardMaterial>,
    ) -> WeftDrawing {
        WeftDrawing::new(simulation, positions.into(), Form::Instances(mesh), material)
    }

    /// `mesh`, with each vertex moved to the position of the same index. The asset is not changed.
    pub fn vertices(
        simulation: Entity,
        positions: impl Into<String>,
        mesh: Handle<Mesh>,
        material: Handle<StandardMaterial>,
    ) -> WeftDrawing {
        WeftDrawing::new(simulation, positions.into(), Form::Vertices(mesh), material)
    }

    /// A sheet through an array of positions that has two axes. Its front faces +y if the axes run along +x and +z. A
    /// texture's rows follow the first axis.
    pub fn grid(simulation: Entity, positions: impl Into<String>, material: Handle<StandardMaterial>) -> WeftDrawing {
        WeftDrawing::new(simulation, positions.into(), Form::Grid, material)
    }

    /// A surface whose triangles are an array of `IVec3` or `UVec3`. That is read on the host, after each build of the
    /// simulation and whenever its length or the number of positions changes.
    pub fn triangles(
        simulation: Entity,
        positions: impl Into<String>,
        triangles: impl Into<String>,
        material: Handle<StandardMaterial>,
    ) -> WeftDrawing {
        WeftDrawing::new(simulation, positions.into(), Form::Triangles(triangles.into()), material)
    }

    /// Multiplies the material's base colour by an array of linear RGB (`Vec3`) or RGBA (`Vec4`).
    pub fn with_colors(self, array: impl Into<String>) -> WeftDrawing {
        self.with(Role::Colors, array.into())
    }

    /// Scales each instance by an `f32`, or along its own axes by a `Vec3`.
    pub fn with_sizes(self, array: impl Into<String>) -> WeftDrawing {
        self.with(Role::Sizes, array.into())
    }

    /// Turns each instance by a `Quat` of length 1.
    pub fn with_rotations(self, array: impl Into<String>) -> WeftDrawing {
        self.with(Role::Rotations, array.into())
    }

    /// Takes a surface's normals from an array of `Vec3`. Without it, they are derived from the triangles in each frame.
    pub fn with_normals(self, array: impl Into<String>) -> WeftDrawing {
        self.with(Role::Normals, array.into())
    }

    fn new(simulation: Entity, positions: String, form: Form, material: Handle<StandardMaterial>) -> WeftDrawing {
        WeftDrawing { simulation, form, material, arrays: ColumnNames::default() }.with(Role::Positions, positions)
    }

    fn with(mut self, role: Role, array: String) -> WeftDrawing {
        self.arrays[role as usize] = Some(array);
        self
    }

    pub(super) fn has(&self, role: Role) -> bool {
        self.arrays[role as usize].is_some()
    }

    pub(super) fn is_instanced(&self) -> bool {
        matches!(self.form, Form::Instances(_))
    }

    pub(super) fn mesh(&self) -> Option<&Handle<Mesh>> {
        match &self.form {
            Form::Instances(mesh) | Form::Vertices(mesh) => Some(mesh),
            Form::Grid | Form::Triangles(_) => None,
        }
    }
}
