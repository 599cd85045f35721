// The vertex shader of every pass. Each vertex belongs to one element of the arrays, which moves, turns, scales and
// colours it. An instance has many vertices for an element, and a surface has one, at the origin.

import bevy_pbr::render::{mesh_bindings::mesh, mesh_functions, view_transformations::position_world_to_clip};

@if(PREPASS_PIPELINE)
import bevy_pbr::prepass::io::{Vertex, VertexOutput};
@else
import bevy_pbr::render::forward_io::{Vertex, VertexOutput};

const POSITIONS = 0u;
const COLORS = 1u;
const SIZES = 2u;
const ROTATIONS = 3u;
const NORMALS = 4u;

// An array that was not given has a width of 0.
struct Column {
    start: u32,
    width: u32,
}

struct Drawing {
    count: u32,
    batch_len: u32,
    vertices_per_element: u32,
    derives_normals: u32,
    columns: array<Column, 5>,
    words: array<u32>,
}

@group(constants::MATERIAL_BIND_GROUP) @binding(100) var<storage, read> drawing: Drawing;

// The components that the array lacks come from `rest`.
fn load(role: u32, element: u32, rest: vec4<f32>) -> vec4<f32> {
    let column = drawing.columns[role];
    let at = column.start + element * column.width;
    var value = rest;
    if column.width > 0u { value.x = bitcast<f32>(drawing.words[at]); }
    if column.width > 1u { value.y = bitcast<f32>(drawing.words[at + 1u]); }
    if column.width > 2u { value.z = bitcast<f32>(drawing.words[at + 2u]); }
    if column.width > 3u { value.w = bitcast<f32>(drawing.words[at + 3u]); }
    return value;
}

fn position_of(element: u32) -> vec3<f32> {
    return load(POSITIONS, element, vec4(0.0)).xyz;
}

fn size_of(element: u32) -> vec3<f32> {
    let size = load(SIZES, element, vec4(1.0));
    return select(size.xyz, size.xxx, drawing.columns[SIZES].width == 1u);
}

fn rotate(quaternion: vec4<f32>, vector: vec3<f32>) -> vec3<f32> {
    return vector + 2.0 * cross(quaternion.xyz, cross(quaternion.xyz, vector) + quaternion.w * vector);
}

// The sum of the normals of the triangles around a surface's vertex, each weighted by its area.
fn derived_normal(element: u32) -> vec3<f32> {
    let here = position_of(element);
    var sum = vec3(0.0);
    for (var entry = drawing.words[element]; entry < drawing.words[element + 1u]; entry += 2u) {
        sum += cross(position_of(drawing.words[entry]) - here, position_of(drawing.words[entry + 1u]) - here);
    }
    return sum;
}

// Of any length. Under a scale, a normal goes by the inverse, which is in proportion to these products.
fn normal_of(element: u32, own: vec3<f32>, size: vec3<f32>, rotation: vec4<f32>) -> vec3<f32> {
    if drawing.derives_normals != 0u {
        return derived_normal(element);
    }
    return rotate(rotation, load(NORMALS, element, vec4(own, 0.0)).xyz * size.yzx * size.zxy);
}

@vertex
fn vertex(in: Vertex, @builtin(vertex_index) vertex_index: u32) -> VertexOutput {
    var out: VertexOutput;
    let instance = in.instance_index;
    let in_batch = (vertex_index - mesh[instance].first_vertex_index) / drawing.vertices_per_element;
    let element = mesh_functions::get_tag(instance) * drawing.batch_len + in_batch;
    if element >= drawing.count {
        // Outside the view, so that the batch's spare copies are clipped.
        out.position = vec4(2.0, 2.0, 0.0, 1.0);
        return out;
    }

    let size = size_of(element);
    let rotation = load(ROTATIONS, element, vec4(0.0, 0.0, 0.0, 1.0));
    let local = vec4(position_of(element) + rotate(rotation, size * in.position), 1.0);
    let world_from_local = mesh_functions::get_world_from_local(instance);
    out.world_position = world_from_local * local;
    out.position = position_world_to_clip(out.world_position.xyz);

    @if(VERTEX_NORMALS)
    out.world_normal = mesh_functions::mesh_normal_local_to_world(normal_of(element, in.normal, size, rotation), instance);
    @if(VERTEX_TANGENTS) {
        let tangent = vec4(rotate(rotation, size * in.tangent.xyz), in.tangent.w);
        out.world_tangent = mesh_functions::mesh_tangent_local_to_world(world_from_local, tangent, instance);
    }
    @if(VERTEX_COLORS)
    out.color = in.color * load(COLORS, element, vec4(1.0));
    @if(VERTEX_UVS_A)
    out.uv = in.uv;
    @if(VERTEX_UVS_B)
    out.uv_b = in.uv_b;
    @if(VERTEX_OUTPUT_INSTANCE_INDEX)
    out.instance_index = instance;

    @if(PREPASS_PIPELINE && MOTION_VECTOR_PREPASS)
    out.previous_world_position = mesh_functions::get_previous_world_from_local(instance) * local;
    // A GPU that cannot turn off depth clipping would lose shadow casters in front of a light's near plane.
    @if(UNCLIPPED_DEPTH_ORTHO_EMULATION) {
        out.unclipped_depth = out.position.z;
        out.position.z = min(out.position.z, 1.0);
    }
    return out;
}
