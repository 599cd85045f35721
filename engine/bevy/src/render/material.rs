//! Bevy's standard material, with a vertex shader that reads a drawing's buffer.

use bevy_app::App;
use bevy_asset::{Asset, embedded_asset};
use bevy_pbr::{ExtendedMaterial, MaterialExtension, MaterialPlugin, StandardMaterial};
use bevy_reflect::TypePath;
use bevy_render::render_resource::{AsBindGroup, Buffer};
use bevy_shader::ShaderRef;

const SHADER: &str = "embedded://bevy_weft/render/drawing.wesl";

pub type DrawingMaterial = ExtendedMaterial<StandardMaterial, FromArrays>;

#[derive(Asset, AsBindGroup, Clone, TypePath)]
pub struct FromArrays {
    // The standard material has the bindings below 100.
    #[storage(100, read_only, buffer, visibility(vertex))]
    pub storage: Buffer,
}

/// Shadows are drawn by the prepass's shader.
impl MaterialExtension for FromArrays {
    fn vertex_shader() -> ShaderRef {
        SHADER.into()
    }

    fn prepass_vertex_shader() -> ShaderRef {
        SHADER.into()
    }

    fn deferred_vertex_shader() -> ShaderRef {
        SHADER.into()
    }
}

pub fn register(app: &mut App) {
    embedded_asset!(app, "drawing.wesl");
    app.add_plugins(MaterialPlugin::<DrawingMaterial>::default());
}
