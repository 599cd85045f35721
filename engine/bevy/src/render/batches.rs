//! The entities that Bevy draws for a drawing, and the systems that keep them up to date.
//!
//! Bevy gives each instance of a mesh an entity. So a batch is one mesh with many copies, and its `MeshTag` says which
//! elements they stand for. Batches share their mesh and material, and Bevy instances those.

use bevy_asset::{AssetEvent, AssetId, Assets, Handle};
use bevy_camera::visibility::{NoFrustumCulling, RenderLayers};
use bevy_ecs::error::ContextExt;
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParam;
use bevy_ecs::world::WorldId;
use bevy_light::{NotShadowCaster, NotShadowReceiver};
use bevy_mesh::{Mesh, Mesh3d, MeshTag};
use bevy_pbr::{MeshMaterial3d, StandardMaterial};
use bevy_render::Extract;
use bevy_render::renderer::{RenderDevice, RenderQueue};
use weft::Simulation;

use super::columns::{Columns, Role};
use super::drawing::{Form, WeftDrawing};
use super::geometry::Geometry;
use super::gpu::SharedGpu;
use super::material::{DrawingMaterial, FromArrays};
use super::storage::Storage;
use crate::report::report;
use crate::simulation::WeftSimulation;

/// What has been made for a drawing. Its batches go when this is replaced or removed.
#[derive(Component)]
#[component(clone_behavior = Ignore)]
pub struct Batches {
    entities: Vec<Entity>,
    storage: Storage,
    material: Handle<DrawingMaterial>,
    basis: Basis,
}

/// The drawing's mistake has been reported.
#[derive(Component)]
pub struct Mistaken;

/// What batches are made from, besides the drawing and its assets.
#[derive(Clone, PartialEq)]
struct Basis {
    /// The positions' shape, for a surface.
    shape: Option<Vec<usize>>,
    /// Which build of the simulation an array of triangles belongs to, and its length.
    triangles: Option<(WorldId, usize)>,
    appearance: Appearance,
}

/// The components that batches take from their drawing.
#[derive(Clone, PartialEq)]
struct Appearance {
    layers: RenderLayers,
    casts_shadows: bool,
    receives_shadows: bool,
}

type AppearanceData = (Option<&'static RenderLayers>, Has<NotShadowCaster>, Has<NotShadowReceiver>);
type DrawingData = (Entity, Ref<'static, WeftDrawing>, Option<&'static Batches>, Has<Mistaken>, AppearanceData);

#[derive(SystemParam)]
pub struct Builder<'w, 's> {
    simulations: Query<'w, 's, &'static WeftSimulation>,
    meshes: ResMut<'w, Assets<Mesh>>,
    standard_materials: Res<'w, Assets<StandardMaterial>>,
    materials: ResMut<'w, Assets<DrawingMaterial>>,
    shared: Option<Res<'w, SharedGpu>>,
    device: Res<'w, RenderDevice>,
    queue: Res<'w, RenderQueue>,
    commands: Commands<'w, 's>,
}

pub fn update_drawings(
    drawings: Query<DrawingData>,
    mut mesh_events: MessageReader<AssetEvent<Mesh>>,
    mut builder: Builder,
) {
    let edited_meshes = modified(&mut mesh_events);
    for (entity, drawing, batches, is_mistaken, (layers, casts_none, receives_none)) in &drawings {
        let is_edited = drawing.is_changed() || drawing.mesh().is_some_and(|mesh| edited_meshes.contains(&mesh.id()));
        if is_edited {
            builder.commands.entity(entity).remove::<Batches>();
        }
        let layers = layers.cloned().unwrap_or_default();
        let appearance = Appearance { layers, casts_shadows: !casts_none, receives_shadows: !receives_none };
        let outcome = builder.update(entity, &drawing, batches.filter(|_| !is_edited), appearance);
        match outcome.with_context(|| format!("in the drawing of entity {entity}")) {
            Ok(()) if is_mistaken => _ = builder.commands.entity(entity).remove::<Mistaken>(),
            Err(error) if is_edited || !is_mistaken => {
                builder.commands.entity(entity).remove::<Batches>().insert(Mistaken);
                report(&mut builder.commands, error);
            }
            _ => {}
        }
    }
}

impl Builder<'_, '_> {
    /// Makes new batches, unless the present ones will do or something is still loading.
    fn update(
        &mut self,
        entity: Entity,
        drawing: &WeftDrawing,
        present: Option<&Batches>,
        appearance: Appearance,
    ) -> Result {
        check_roles(drawing)?;
        let Ok(simulation) = self.simulations.get(drawing.simulation) else {
            return Err(BevyError::error(format!("entity {} has no `WeftSimulation`", drawing.simulation)));
        };
        let Some(simulation) = simulation.get() else { return Ok(()) };
        let columns = match Columns::find(simulation, &drawing.arrays, self.shared.as_ref().map(|shared| &shared.0)) {
            // The simulation reports its own fault.
            Err(_) if simulation.poll().is_err() => return Ok(()),
            columns => columns?,
        };
        let basis = Basis::of(drawing, simulation, &columns, appearance)?;
        let count = columns.count();
        // Spare instances still cost their vertices' shaders, so batches shrink too.
        let is_fitting = |storage: &Storage| storage.holds(&columns) && (count == 0 || count >= storage.capacity / 4);
        if present.is_some_and(|present| present.basis == basis && is_fitting(&present.storage)) {
            return Ok(());
        } else if count == 0 {
            self.commands.entity(entity).remove::<Batches>();
            return Ok(());
        }

        // A length that has changed is likely to change again.
        let room = if drawing.is_instanced() && present.is_some() { count / 2 } else { 0 };
        let capacity = (count + room).min(Storage::most_elements(&self.device, columns.widths, 0)).max(count);
        let Some(base) = self.standard_materials.get(&drawing.material) else { return Ok(()) };
        let Some(geometry) = self.geometry(drawing, simulation, columns.shape, capacity)? else { return Ok(()) };
        let derives_normals = !drawing.is_instanced() && !drawing.has(Role::Normals);
        let table = if derives_normals { geometry.triangles_by_vertex() } else { Vec::new() };
        let storage = Storage::new(&self.device, &self.queue, columns.widths, capacity, &geometry, &table)?;
        let extension = FromArrays { storage: storage.buffer.clone() };
        let material = self.materials.add(DrawingMaterial { base: base.clone(), extension });
        let batch_count = capacity.div_ceil(geometry.batch_len) as u32;
        let mesh = self.meshes.add(geometry.mesh);
        let spawn = |tag| {
            // The host does not know where the elements are, so it cannot cull them.
            let drawn = (Mesh3d(mesh.clone()), MeshMaterial3d(material.clone()), NoFrustumCulling);
            let Appearance { layers, casts_shadows, receives_shadows } = basis.appearance.clone();
            let mut batch = self.commands.spawn((drawn, MeshTag::new(tag), layers, ChildOf(entity)));
            batch.insert_if(NotShadowCaster, || !casts_shadows).insert_if(NotShadowReceiver, || !receives_shadows).id()
        };
        let entities = (0..batch_count).map(spawn).collect();
        self.commands.entity(entity).insert(Batches { entities, storage, material, basis });
        Ok(())
    }

    /// There is none while its mesh is loading.
    fn geometry(
        &self,
        drawing: &WeftDrawing,
        simulation: &Simulation,
        shape: &[usize],
        capacity: usize,
    ) -> Result<Option<Geometry>> {
        let geometry = match &drawing.form {
            Form::Instances(mesh) => self.meshes.get(mesh).map(|mesh| Geometry::of_instances(mesh, capacity)),
            Form::Vertices(mesh) => self.meshes.get(mesh).map(|mesh| Geometry::of_vertices(mesh, capacity)),
            Form::Grid => Some(Geometry::of_grid(shape)),
            Form::Triangles(name) => {
                let triangles = simulation.array(name.as_str()).map_err(BevyError::error)?;
                Some(Geometry::of_triangles(triangles, name, capacity))
            }
        };
        let mut geometry = geometry.transpose()?;
        if drawing.has(Role::Colors) {
            geometry.iter_mut().for_each(Geometry::allow_colors);
        }
        Ok(geometry)
    }
}

impl Basis {
    fn of(drawing: &WeftDrawing, simulation: &Simulation, columns: &Columns, appearance: Appearance) -> Result<Basis> {
        let triangles = match &drawing.form {
            Form::Triangles(name) => Some(simulation.array(name.as_str()).map_err(BevyError::error)?),
            _ => None,
        };
        Ok(Basis {
            shape: (!drawing.is_instanced()).then(|| columns.shape.to_vec()),
            triangles: triangles.map(|triangles| (simulation.world().id(), triangles.len())),
            appearance,
        })
    }
}

fn check_roles(drawing: &WeftDrawing) -> Result {
    if drawing.is_instanced() && drawing.has(Role::Normals) {
        Err(BevyError::error("`with_normals` is for surfaces; instances have their mesh's normals"))
    } else if !drawing.is_instanced() && (drawing.has(Role::Sizes) || drawing.has(Role::Rotations)) {
        Err(BevyError::error("`with_sizes` and `with_rotations` are for instances, and this is a surface"))
    } else {
        Ok(())
    }
}

fn modified<A: bevy_asset::Asset>(events: &mut MessageReader<AssetEvent<A>>) -> Vec<AssetId<A>> {
    events.read().filter_map(|event| if let AssetEvent::Modified { id } = event { Some(*id) } else { None }).collect()
}

/// Gives a drawing's own material the edits of the one that it was made from.
pub fn follow_materials(
    drawings: Query<(&WeftDrawing, &Batches)>,
    mut events: MessageReader<AssetEvent<StandardMaterial>>,
    standard_materials: Res<Assets<StandardMaterial>>,
    mut materials: ResMut<Assets<DrawingMaterial>>,
) {
    let edited = modified(&mut events);
    for (drawing, batches) in drawings.iter().filter(|(drawing, _)| edited.contains(&drawing.material.id())) {
        if let Some(base) = standard_materials.get(&drawing.material)
            && let Some(mut material) = materials.get_mut(&batches.material)
        {
            material.base = base.clone();
        }
    }
}

pub fn despawn_batches(discarded: On<Discard<Batches>>, batches: Query<&Batches>, mut commands: Commands) {
    let entities = batches.get(discarded.entity).into_iter().flat_map(|batches| &batches.entities);
    entities.for_each(|&batch| commands.entity(batch).try_despawn());
}

pub fn forget_drawing(removed: On<Remove<WeftDrawing>>, mut commands: Commands) {
    commands.entity(removed.entity).try_remove::<(Batches, Mistaken)>();
}

/// Runs as a frame is extracted: after its steps have been submitted, and the previous frame's passes.
pub fn fill_buffers(
    drawings: Extract<Query<(&WeftDrawing, Ref<Batches>)>>,
    simulations: Extract<Query<Ref<WeftSimulation>>>,
    shared: Extract<Option<Res<SharedGpu>>>,
    device: Res<RenderDevice>,
    queue: Res<RenderQueue>,
) {
    let mut encoder = None;
    for (drawing, batches) in &drawings {
        let Ok(component) = simulations.get(drawing.simulation) else { continue };
        let Some(simulation) = component.get().filter(|_| component.is_changed() || batches.is_changed()) else {
            continue;
        };
        // If the arrays have changed since `PostUpdate`, the next frame reports their mistake or makes room for them.
        let columns = Columns::find(simulation, &drawing.arrays, shared.as_ref().map(|shared| &shared.0));
        if let Some(columns) = columns.ok().filter(|columns| batches.storage.holds(columns)) {
            let encoder = encoder.get_or_insert_with(|| device.create_command_encoder(&Default::default()));
            batches.storage.fill(&columns, &queue, encoder);
        }
    }
    if let Some(encoder) = encoder {
        queue.submit([encoder.finish()]);
    }
}
