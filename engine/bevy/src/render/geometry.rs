//! The meshes that Bevy draws for a drawing. They hold all that does not change from frame to frame.

use bevy_asset::RenderAssetUsages;
use bevy_ecs::error::{BevyError, Result};
use bevy_mesh::{Indices, Mesh, MeshVertexAttribute, PrimitiveTopology};
use weft::glam::{IVec3, UVec3};
use weft::{AnyArray, ElementType};

/// About this many vertices make a batch of instances, so that a million particles are some hundreds of entities.
const BATCH_VERTICES: usize = 1 << 14;

/// What the shader uses of a mesh.
const ATTRIBUTES: [MeshVertexAttribute; 6] = [
    Mesh::ATTRIBUTE_POSITION,
    Mesh::ATTRIBUTE_NORMAL,
    Mesh::ATTRIBUTE_TANGENT,
    Mesh::ATTRIBUTE_UV_0,
    Mesh::ATTRIBUTE_UV_1,
    Mesh::ATTRIBUTE_COLOR,
];

pub struct Geometry {
    pub mesh: Mesh,
    /// The elements that one entity with that mesh draws, and the vertices of each.
    pub batch_len: usize,
    pub vertices_per_element: usize,
}

impl Geometry {
    /// Copies of a mesh, as many as a batch holds or `capacity` needs.
    pub fn of_instances(source: &Mesh, capacity: usize) -> Result<Geometry> {
        let single = usable_part(source)?;
        if single.primitive_topology().is_strip() {
            return Err(BevyError::error("the mesh of an instance cannot be a strip; make it a list of triangles"));
        }
        let vertices_per_element = single.count_vertices();
        let batch_len = (BATCH_VERTICES / vertices_per_element).min(capacity).max(1);
        let mut mesh = single.clone();
        (1..batch_len).try_for_each(|_| mesh.merge(&single)).map_err(BevyError::error)?;
        Ok(Geometry { mesh, batch_len, vertices_per_element })
    }

    pub fn of_vertices(source: &Mesh, count: usize) -> Result<Geometry> {
        let mut mesh = usable_part(source)?;
        if mesh.count_vertices() != count {
            let vertices = mesh.count_vertices();
            return Err(BevyError::error(format!("the mesh has {vertices} vertices, for {count} positions")));
        }
        // They would not turn with the surface.
        mesh.remove_attribute(Mesh::ATTRIBUTE_TANGENT);
        Ok(Geometry::of_surface(mesh, count))
    }

    pub fn of_grid(shape: &[usize]) -> Result<Geometry> {
        let &[rows @ (2..), columns @ (2..)] = shape else {
            let message = format!("a grid needs positions with two axes of 2 or more, not the shape {shape:?}");
            return Err(BevyError::error(message));
        };
        let corners = (0..rows - 1).flat_map(|row| (0..columns - 1).map(move |column| row * columns + column));
        let square = [0, 1, columns, columns, 1, columns + 1];
        let indices = corners.flat_map(|corner| square.map(|offset| (corner + offset) as u32));
        let uv =
            |index| [(index % columns) as f32 / (columns - 1) as f32, (index / columns) as f32 / (rows - 1) as f32];
        let mesh = triangle_list(indices.collect())
            .with_inserted_attribute(Mesh::ATTRIBUTE_UV_0, (0..rows * columns).map(uv).collect::<Vec<_>>());
        Ok(Geometry::of_surface(mesh, rows * columns))
    }

    pub fn of_triangles(triangles: &AnyArray, name: &str, count: usize) -> Result<Geometry> {
        let element = triangles.element_type();
        let is_signed = element == ElementType::of::<IVec3>()?;
        if !is_signed && element != ElementType::of::<UVec3>()? {
            return Err(BevyError::error(format!("`{name}` holds `{element}`, but triangles are `IVec3` or `UVec3`")));
        }
        let indices: Vec<u32> = bytemuck::cast_slice(triangles.as_bytes().map_err(BevyError::error)?).to_vec();
        if let Some(at) = indices.iter().position(|&index| index as usize >= count) {
            let index = if is_signed { i64::from(indices[at].cast_signed()) } else { indices[at].into() };
            let message = format!("triangle {} of `{name}` has the vertex {index}, of {count} positions", at / 3);
            return Err(BevyError::error(message));
        }
        Ok(Geometry::of_surface(triangle_list(indices), count))
    }

    /// The shader adds each element's position to its vertices', which are zero here. It replaces the normals, which Bevy
    /// lights only if the mesh has some.
    fn of_surface(mut mesh: Mesh, count: usize) -> Geometry {
        mesh.insert_attribute(Mesh::ATTRIBUTE_POSITION, vec![[0.0_f32; 3]; count]);
        if !mesh.contains_attribute(Mesh::ATTRIBUTE_NORMAL) {
            mesh.insert_attribute(Mesh::ATTRIBUTE_NORMAL, vec![[0.0_f32, 1.0, 0.0]; count]);
        }
        Geometry { mesh, batch_len: count, vertices_per_element: 1 }
    }

    /// Bevy's fragment shader takes a colour only if the mesh has some.
    pub fn allow_colors(&mut self) {
        if !self.mesh.contains_attribute(Mesh::ATTRIBUTE_COLOR) {
            self.mesh.insert_attribute(Mesh::ATTRIBUTE_COLOR, vec![[1.0_f32; 4]; self.mesh.count_vertices()]);
        }
    }

    /// The triangles around each vertex of a surface, in compressed rows: where each vertex's entries start and the last
    /// ends, and then the entries. An entry is the triangle's other two vertices. Points, lines and strips have none.
    pub fn triangles_by_vertex(&self) -> Vec<u32> {
        if self.mesh.primitive_topology() != PrimitiveTopology::TriangleList {
            return Vec::new();
        }
        let count = self.batch_len;
        let indices: Vec<usize> = self.mesh.indices().map_or_else(|| (0..count).collect(), |it| it.iter().collect());
        let corners = indices.as_chunks().0.iter().flat_map(|&[a, b, c]| [[a, b, c], [b, c, a], [c, a, b]]);
        let mut corners: Vec<[usize; 3]> = corners.collect();
        corners.sort_by_key(|&[vertex, ..]| vertex);
        let starts = (0..=count).map(|vertex| count + 1 + 2 * corners.partition_point(|corner| corner[0] < vertex));
        starts.chain(corners.iter().flat_map(|&[_, b, c]| [b, c])).map(|word| word as u32).collect()
    }
}

fn triangle_list(indices: Vec<u32>) -> Mesh {
    Mesh::new(PrimitiveTopology::TriangleList, RenderAssetUsages::RENDER_WORLD)
        .with_inserted_indices(Indices::U32(indices))
}

/// A copy without joints, morph targets or custom attributes.
fn usable_part(source: &Mesh) -> Result<Mesh> {
    let is_gone = |_| BevyError::error("the mesh has left the main world; give it `RenderAssetUsages::MAIN_WORLD` too");
    let mut mesh = Mesh::new(source.primitive_topology(), RenderAssetUsages::RENDER_WORLD);
    for (attribute, values) in source.try_attributes().map_err(is_gone)? {
        let Some(usual) = ATTRIBUTES.into_iter().find(|usual| usual.id == attribute.id) else { continue };
        if usual.format != attribute.format {
            return Err(BevyError::error(format!("the mesh's `{}` is compressed; use a mesh that is not", usual.name)));
        }
        mesh.insert_attribute(usual, values.clone());
    }
    let count = mesh.count_vertices();
    if count == 0 || !mesh.contains_attribute(Mesh::ATTRIBUTE_POSITION) {
        return Err(BevyError::error("the mesh has no vertices"));
    } else if mesh.attributes().any(|(_, values)| values.len() != count) {
        return Err(BevyError::error("the mesh's attributes differ in length"));
    }
    if let Some(indices) = source.try_indices_option().map_err(is_gone)? {
        if let Some(index) = indices.iter().find(|&index| index >= count) {
            return Err(BevyError::error(format!("the mesh has the index {index}, of {count} vertices")));
        }
        mesh.insert_indices(indices.clone());
    }
    Ok(mesh)
}
