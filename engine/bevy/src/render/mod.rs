//! What needs Bevy's renderer: simulating on its GPU, and drawing arrays.
//!
//! A drawing has one storage buffer, which is filled from its arrays as each frame is extracted. Its children are ordinary
//! meshes, whose material's vertex shader reads that buffer.

mod batches;
mod columns;
mod drawing;
mod geometry;
mod gpu;
mod material;
mod storage;

use bevy_app::{App, Plugin, PostUpdate};
use bevy_asset::AssetEventSystems;
use bevy_camera::visibility::VisibilitySystems;
use bevy_ecs::schedule::IntoScheduleConfigs;
use bevy_render::{ExtractSchedule, RenderApp};
use bevy_transform::TransformSystems;

pub use drawing::WeftDrawing;
pub use gpu::WeftGpuPlugin;

/// Draws each [`WeftDrawing`]. Add it after `DefaultPlugins`.
#[derive(Clone, Debug, Default)]
pub struct WeftDrawingPlugin;

impl Plugin for WeftDrawingPlugin {
    fn build(&self, app: &mut App) {
        let Some(render_app) = app.get_sub_app_mut(RenderApp) else {
            return bevy_log::warn!("`WeftDrawingPlugin` draws nothing, since no renderer was added before it");
        };
        render_app.add_systems(ExtractSchedule, batches::fill_buffers);
        material::register(app);
        // New meshes and children are then drawn in the same frame, so a drawing that grows does not flicker.
        let systems = (batches::update_drawings, batches::follow_materials)
            .before(AssetEventSystems)
            .before(TransformSystems::Propagate)
            .before(VisibilitySystems::CalculateBounds);
        app.add_systems(PostUpdate, systems)
            .add_observer(batches::despawn_batches)
            .add_observer(batches::forget_drawing);
    }
}
