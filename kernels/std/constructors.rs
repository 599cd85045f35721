//! Short constructors

pub fn vec2(x: f32, y: f32) -> Vec2 { Vec2::new(x, y) }
pub fn dvec2(x: f64, y: f64) -> DVec2 { DVec2::new(x, y) }
pub fn ivec2(x: i32, y: i32) -> IVec2 { IVec2::new(x, y) }
pub fn uvec2(x: u32, y: u32) -> UVec2 { UVec2::new(x, y) }
pub fn i8vec2(x: i8, y: i8) -> I8Vec2 { I8Vec2::new(x, y) }
pub fn u8vec2(x: u8, y: u8) -> U8Vec2 { U8Vec2::new(x, y) }
pub fn i16vec2(x: i16, y: i16) -> I16Vec2 { I16Vec2::new(x, y) }
pub fn u16vec2(x: u16, y: u16) -> U16Vec2 { U16Vec2::new(x, y) }
pub fn i64vec2(x: i64, y: i64) -> I64Vec2 { I64Vec2::new(x, y) }
pub fn u64vec2(x: u64, y: u64) -> U64Vec2 { U64Vec2::new(x, y) }
pub fn bvec2(x: bool, y: bool) -> BVec2 { BVec2::new(x, y) }

pub fn vec3(x: f32, y: f32, z: f32) -> Vec3 { Vec3::new(x, y, z) }
pub fn dvec3(x: f64, y: f64, z: f64) -> DVec3 { DVec3::new(x, y, z) }
pub fn ivec3(x: i32, y: i32, z: i32) -> IVec3 { IVec3::new(x, y, z) }
pub fn uvec3(x: u32, y: u32, z: u32) -> UVec3 { UVec3::new(x, y, z) }
pub fn i8vec3(x: i8, y: i8, z: i8) -> I8Vec3 { I8Vec3::new(x, y, z) }
pub fn u8vec3(x: u8, y: u8, z: u8) -> U8Vec3 { U8Vec3::new(x, y, z) }
pub fn i16vec3(x: i16, y: i16, z: i16) -> I16Vec3 { I16Vec3::new(x, y, z) }
pub fn u16vec3(x: u16, y: u16, z: u16) -> U16Vec3 { U16Vec3::new(x, y, z) }
pub fn i64vec3(x: i64, y: i64, z: i64) -> I64Vec3 { I64Vec3::new(x, y, z) }
pub fn u64vec3(x: u64, y: u64, z: u64) -> U64Vec3 { U64Vec3::new(x, y, z) }
pub fn bvec3(x: bool, y: bool, z: bool) -> BVec3 { BVec3::new(x, y, z) }

pub fn vec4(x: f32, y: f32, z: f32, w: f32) -> Vec4 { Vec4::new(x, y, z, w) }
pub fn dvec4(x: f64, y: f64, z: f64, w: f64) -> DVec4 { DVec4::new(x, y, z, w) }
pub fn ivec4(x: i32, y: i32, z: i32, w: i32) -> IVec4 { IVec4::new(x, y, z, w) }
pub fn uvec4(x: u32, y: u32, z: u32, w: u32) -> UVec4 { UVec4::new(x, y, z, w) }
pub fn i8vec4(x: i8, y: i8, z: i8, w: i8) -> I8Vec4 { I8Vec4::new(x, y, z, w) }
pub fn u8vec4(x: u8, y: u8, z: u8, w: u8) -> U8Vec4 { U8Vec4::new(x, y, z, w) }
pub fn i16vec4(x: i16, y: i16, z: i16, w: i16) -> I16Vec4 { I16Vec4::new(x, y, z, w) }
pub fn u16vec4(x: u16, y: u16, z: u16, w: u16) -> U16Vec4 { U16Vec4::new(x, y, z, w) }
pub fn i64vec4(x: i64, y: i64, z: i64, w: i64) -> I64Vec4 { I64Vec4::new(x, y, z, w) }
pub fn u64vec4(x: u64, y: u64, z: u64, w: u64) -> U64Vec4 { U64Vec4::new(x, y, z, w) }
pub fn bvec4(x: bool, y: bool, z: bool, w: bool) -> BVec4 { BVec4::new(x, y, z, w) }

pub fn mat2(x: Vec2, y: Vec2) -> Mat2 { Mat2::from_cols(x, y) }
pub fn dmat2(x: DVec2, y: DVec2) -> DMat2 { DMat2::from_cols(x, y) }
pub fn mat3(x: Vec3, y: Vec3, z: Vec3) -> Mat3 { Mat3::from_cols(x, y, z) }
pub fn dmat3(x: DVec3, y: DVec3, z: DVec3) -> DMat3 { DMat3::from_cols(x, y, z) }
pub fn mat4(x: Vec4, y: Vec4, z: Vec4, w: Vec4) -> Mat4 { Mat4::from_cols(x, y, z, w) }
pub fn dmat4(x: DVec4, y: DVec4, z: DVec4, w: DVec4) -> DMat4 { DMat4::from_cols(x, y, z, w) }

pub fn quat(x: f32, y: f32, z: f32, w: f32) -> Quat { Quat::from_xyzw(x, y, z, w) }
pub fn dquat(x: f64, y: f64, z: f64, w: f64) -> DQuat { DQuat::from_xyzw(x, y, z, w) }
