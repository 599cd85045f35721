//! Conversions

impl<T> T {
    /// Calls `U::from`.
    pub fn into<U>(self) -> U { U::from(self) }
}

impl<T: Number> T {
    pub fn from(x: bool) -> T { x as u32 as T }

    /// Only where no value is lost, as in Rust.
    pub fn from<U: Number>(x: U) -> T {
        let (from, to) = (intrinsic::bits::<U>(), intrinsic::bits::<T>());
        let lossless = if intrinsic::is_float::<U>() {
            intrinsic::is_float::<T>() && from <= to
        } else if intrinsic::is_float::<T>() {
            from < to
        } else if intrinsic::is_signed::<U>() == intrinsic::is_signed::<T>() {
            from <= to
        } else {
            intrinsic::is_signed::<T>() && from < to
        };
        if !lossless {
            compile_error!("`from` and `into` convert only where no value can be lost: use `as`");
        }
        x as T
    }
}

// These make an unsuffixed literal a `T`, and not an `f32` or an `i32` that is then converted.
impl<T: Float> T {
    pub fn from(x: T) -> T { x }
}

impl<T: Integer> T {
    pub fn from(x: T) -> T { x }
}

impl<T: Float> T {
    pub fn to_le_bytes(self) -> T::Bits::Bytes { self.to_bits().to_le_bytes() }
    pub fn to_be_bytes(self) -> T::Bits::Bytes { self.to_bits().to_be_bytes() }
    pub fn from_le_bytes(bytes: T::Bits::Bytes) -> T { T::from_bits(T::Bits::from_le_bytes(bytes)) }
    pub fn from_be_bytes(bytes: T::Bits::Bytes) -> T { T::from_bits(T::Bits::from_be_bytes(bytes)) }
}

impl f16 {
    /// As in the crate `half`. `as` does the same.
    pub fn from_f32(x: f32) -> f16 { x as f16 }
    pub fn from_f64(x: f64) -> f16 { x as f16 }
    pub fn to_f32(self) -> f32 { self as f32 }
    pub fn to_f64(self) -> f64 { self as f64 }
}

impl<T, const N: usize> Vector<T, N> {
    pub fn from(elements: [T; N]) -> Self { Self::from_array(elements) }

    pub fn from<U>(v: Vector<U, N>) -> Self {
        let mut converted = Self::ZERO;
        for k in 0..N {
            converted[k] = T::from(v[k]);
        }
        converted
    }
}

impl<T> Vector<T, 2> {
    pub fn from(v: (T, T)) -> Self { Self::new(v.0, v.1) }
}

impl<T> Vector<T, 3> {
    pub fn from(v: (T, T, T)) -> Self { Self::new(v.0, v.1, v.2) }
    pub fn from(v: (Vector<T, 2>, T)) -> Self { v.0.extend(v.1) }
}

impl<T> Vector<T, 4> {
    pub fn from(v: (T, T, T, T)) -> Self { Self::new(v.0, v.1, v.2, v.3) }
    pub fn from(v: (Vector<T, 3>, T)) -> Self { v.0.extend(v.1) }
    pub fn from(v: (T, Vector<T, 3>)) -> Self { Self::new(v.0, v.1.x, v.1.y, v.1.z) }
    pub fn from(v: (Vector<T, 2>, T, T)) -> Self { Self::new(v.0.x, v.0.y, v.1, v.2) }
    pub fn from(v: (Vector<T, 2>, Vector<T, 2>)) -> Self { Self::new(v.0.x, v.0.y, v.1.x, v.1.y) }
    pub fn from(q: Quaternion<T>) -> Self { q.vector() }
}

impl<T, const N: usize> [T; N] {
    pub fn from(v: Vector<T, N>) -> Self { v.to_array() }
}

impl<T> [T; 4] {
    pub fn from(q: Quaternion<T>) -> Self { q.to_array() }
}

impl<T> (T, T) {
    pub fn from(v: Vector<T, 2>) -> Self { (v.x, v.y) }
}

impl<T> (T, T, T) {
    pub fn from(v: Vector<T, 3>) -> Self { (v.x, v.y, v.z) }
}

impl<T> (T, T, T, T) {
    pub fn from(v: Vector<T, 4>) -> Self { (v.x, v.y, v.z, v.w) }
    pub fn from(q: Quaternion<T>) -> Self { (q.x, q.y, q.z, q.w) }
}

impl<T: Number> Vector<T, 2> {
    pub fn as_vec2(self) -> Vec2 { self as Vec2 }
    pub fn as_dvec2(self) -> DVec2 { self as DVec2 }
    pub fn as_ivec2(self) -> IVec2 { self as IVec2 }
    pub fn as_uvec2(self) -> UVec2 { self as UVec2 }
    pub fn as_i8vec2(self) -> I8Vec2 { self as I8Vec2 }
    pub fn as_u8vec2(self) -> U8Vec2 { self as U8Vec2 }
    pub fn as_i16vec2(self) -> I16Vec2 { self as I16Vec2 }
    pub fn as_u16vec2(self) -> U16Vec2 { self as U16Vec2 }
    pub fn as_i64vec2(self) -> I64Vec2 { self as I64Vec2 }
    pub fn as_u64vec2(self) -> U64Vec2 { self as U64Vec2 }
}

impl<T: Number> Vector<T, 3> {
    pub fn as_vec3(self) -> Vec3 { self as Vec3 }
    pub fn as_dvec3(self) -> DVec3 { self as DVec3 }
    pub fn as_ivec3(self) -> IVec3 { self as IVec3 }
    pub fn as_uvec3(self) -> UVec3 { self as UVec3 }
    pub fn as_i8vec3(self) -> I8Vec3 { self as I8Vec3 }
    pub fn as_u8vec3(self) -> U8Vec3 { self as U8Vec3 }
    pub fn as_i16vec3(self) -> I16Vec3 { self as I16Vec3 }
    pub fn as_u16vec3(self) -> U16Vec3 { self as U16Vec3 }
    pub fn as_i64vec3(self) -> I64Vec3 { self as I64Vec3 }
    pub fn as_u64vec3(self) -> U64Vec3 { self as U64Vec3 }
}

impl<T: Number> Vector<T, 4> {
    pub fn as_vec4(self) -> Vec4 { self as Vec4 }
    pub fn as_dvec4(self) -> DVec4 { self as DVec4 }
    pub fn as_ivec4(self) -> IVec4 { self as IVec4 }
    pub fn as_uvec4(self) -> UVec4 { self as UVec4 }
    pub fn as_i8vec4(self) -> I8Vec4 { self as I8Vec4 }
    pub fn as_u8vec4(self) -> U8Vec4 { self as U8Vec4 }
    pub fn as_i16vec4(self) -> I16Vec4 { self as I16Vec4 }
    pub fn as_u16vec4(self) -> U16Vec4 { self as U16Vec4 }
    pub fn as_i64vec4(self) -> I64Vec4 { self as I64Vec4 }
    pub fn as_u64vec4(self) -> U64Vec4 { self as U64Vec4 }
}

impl<T: Number> Matrix<T, 2, 2> {
    pub fn as_mat2(self) -> Mat2 { self as Mat2 }
    pub fn as_dmat2(self) -> DMat2 { self as DMat2 }
}

impl<T: Number> Matrix<T, 3, 3> {
    pub fn as_mat3(self) -> Mat3 { self as Mat3 }
    pub fn as_dmat3(self) -> DMat3 { self as DMat3 }
}

impl<T: Number> Matrix<T, 4, 4> {
    pub fn as_mat4(self) -> Mat4 { self as Mat4 }
    pub fn as_dmat4(self) -> DMat4 { self as DMat4 }
}

impl<T: Float> Quaternion<T> {
    pub fn as_quat(self) -> Quat { Quat::from_vec4(self.vector() as Vec4) }
    pub fn as_dquat(self) -> DQuat { DQuat::from_vec4(self.vector() as DVec4) }
}
