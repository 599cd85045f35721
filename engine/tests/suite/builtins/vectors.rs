//! Vectors, against glam's.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Shl, Shr, Sub};

use weft::glam::*;

#[test]
fn float_vectors_match_glam() {
    macro_rules! check {
        ($($t:ident $v:ident),*) => {$(
            compare!(Exact, [T = $t, V = $v], |a: V, b: V, c: V, s: T, t: T| {
                [V::ZERO, V::ONE, V::NEG_ONE, V::MIN, V::MAX, V::NAN, V::INFINITY, V::NEG_INFINITY];
                (V::AXES, [V::X, V::Y, V::NEG_X, V::NEG_Y]);
                (V::splat(s), V::from_array(a.to_array()), a.with_x(s).with_y(t));
                [a + b, a - b, a * b, a / b, -a];
                [a + s, a - s, a * s, a / s, s + a, s - a, s * a, s / a];
                [a.cmpeq(b), a.cmpne(b), a.cmplt(b), a.cmple(b), a.cmpgt(b), a.cmpge(b)];
                V::select(a.cmplt(c), a, b);
                [a.min(b), a.max(b), a.clamp(b, c), a.saturate()];
                [a.element_sum(), a.element_product()];
                [a.abs(), a.copysign(b), a.signum()];
                (a.is_nan(), a.is_nan_mask(), a.is_finite(), a.is_finite_mask());
                (a.is_negative_bitmask(), a.is_negative_mask(), a.abs_diff_eq(b, s));
                [a.recip(), a.sqrt(), a.mul_add(b, c), a.step(b), a.smoothstep(b, c)];
                [a.lerp(b, s), a.lerp_monotonic(b, s), a.midpoint(b)];
                [a.dot(b), a.length(), a.length_squared(), a.length_recip(), a.distance(b), a.distance_squared(b)];
                [a.dot_into_vec(b), a.normalize(), a.normalize_or(b), a.normalize_or_zero()];
                (a.normalize_and_length(), a.is_normalized(), a.normalize().is_normalized());
                [a.project_onto(b), a.project_onto_normalized(b), a.reject_from(b), a.reject_from_normalized(b)];
                a.reflect(b);
                [a.clamp_length(s, t), a.clamp_length_min(s), a.clamp_length_max(s)];
                // glam's SIMD rounding does not keep the sign of zero.
                [a.floor() + 0.0, a.ceil() + 0.0, a.trunc() + 0.0, a.round() + 0.0, a.fract() + 0.0, a.fract_gl() + 0.0];
            });
            compare!(Near, [T = $t, V = $v], |a: V, b: V, s: T| {
                (a.min_element(), a.max_element(), a.min_position(), a.max_position());
                [a.div_euclid(b), a.rem_euclid(b), a.move_towards(b, s), a.normalize().refract(b.normalize(), s)];
                // glam's `Vec4` has another `%` than its other vectors.
                [V::from_array(std::array::from_fn(|k| a[k] % b[k])), a.map(|x| x % s), a.map(|x| s % x)]
                    => [a % b, a % s, s % a];
                [a.exp(), a.exp2(), a.abs().ln(), a.abs().log2(), a.abs().powf(s)];
                (a.sin(), a.cos(), a.sin_cos());
            });
        )*};
    }
    check!(f32 Vec2, f32 Vec3, f32 Vec4, f64 DVec4);
}

#[test]
fn plane_and_space_geometry_match_glam() {
    macro_rules! check {
        ($($t:ident $v2:ident $v3:ident $v4:ident),*) => {$(
            compare!(Exact, [T = $t, V2 = $v2, V3 = $v3, V4 = $v4], |p: V2, q: V2, a: V3, b: V3, h: V4, s: T| {
                (p.perp(), p.perp_dot(q), p.rotate(q));
                (a.cross(b), a.any_orthogonal_vector(), a.any_orthonormal_vector(), a.any_orthonormal_pair());
                (a.min_element(), a.max_element(), a.min_position(), a.max_position());
                (p.extend(s), a.extend(s), a.truncate(), h.truncate());
                (V3::from_homogeneous(h), a.to_homogeneous(), h.project());
                (a.with_z(s), h.with_w(s), [V4::Z, V4::W, V4::NEG_Z, V4::NEG_W]);
                (V2::new(s, p.x), V3::new(s, p.x, p.y), V4::new(s, a.x, a.y, a.z));
                (V2::from((s, p.y)), V2::from([s, p.y]), V3::from((s, p.x, p.y)), V3::from((p, s)));
                [V4::from((a, s)), V4::from((s, a)), V4::from((p, q)), V4::from((p, s, a.x)), V4::from((s, s, a.x, a.y))];
                { let parts: ((T, T), (T, T, T), (T, T, T, T), [T; 3]) = (p.into(), a.into(), h.into(), a.into()); parts };
            });
            compare!(Near, [T = $t, V2 = $v2, V3 = $v3], |p: V2, q: V2, a: V3, b: V3, s: T| {
                (V2::from_angle(s), p.to_angle(), p.rotate_angle(s));
                // In `f32`, glam loses the angle between nearly opposite vectors.
                DVec2::from(p).angle_to(q.into()) as T => p.angle_to(q);
                DVec2::from(p).rotate_towards(q.into(), s.into()).to_array().map(|x| x as T) => p.rotate_towards(q, s);
                (a.angle_between(b), a.angle_to(b, a.cross(b).normalize()));
                [a.rotate_x(s), a.rotate_y(s), a.rotate_z(s), a.rotate_axis(b.normalize(), s)];
                a.rotate_towards(b, s);
                [a.slerp(b, s), (V3::X * 2.0).slerp(V3::X * s, 0.25)];
            });
        )*};
    }
    check!(f32 Vec2 Vec3 Vec4, f64 DVec2 DVec3 DVec4);
}

#[test]
fn integer_vectors_match_glam() {
    macro_rules! check {
        ($($t:ident $v:ident $u:ident),*) => {$(
            compare!(Exact, [T = $t, V = $v, U = $u], |a: V, b: V, u: U, s: T| {
                [V::ONE, V::NEG_ONE, V::MIN, V::MAX, V::X, V::NEG_Y];
                [!a, a & b, a | b, a ^ b, a & s, a | s, a ^ s];
                [a << 3, a >> 5u32, a.signum(), a.min(b), a.max(b), a.clamp(V::NEG_ONE, V::splat(9))];
                (a.min_element(), a.max_element(), a.min_position(), a.max_position());
                (a.is_negative_bitmask(), a.is_negative_mask(), a.cmplt(b), a.chebyshev_distance(b));
                [a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b), a.wrapping_div(b | 1)];
                [a.saturating_add(b), a.saturating_sub(b), a.saturating_mul(b), a.saturating_div(b | 1)];
                [a.wrapping_add_unsigned(u), a.wrapping_sub_unsigned(u)];
                [a.saturating_add_unsigned(u), a.saturating_sub_unsigned(u)];
                [u.wrapping_add_signed(a), u.saturating_add_signed(a)];
            });
        )*};
    }
    check!(i32 IVec3 UVec3, i8 I8Vec4 U8Vec4, i64 I64Vec2 U64Vec2);
    compare!(Ordinary, [], |a: IVec3, b: IVec3, u: UVec3, s: i32| {
        [a + b, a - b, a * b, a / b, a % b, -a, s - a, a % s, a << u, a >> u];
        [a.abs(), a.cross(b), a.div_euclid(b), a.rem_euclid(b)];
        (a.dot(b), a.length_squared(), a.distance_squared(b), a.manhattan_distance(b));
        (a.element_sum(), a.element_product(), u.dot(u));
        (a.xy().perp(), a.xy().perp_dot(b.xy()), a.xy().rotate(b.xy()));
        [a.add(b), a.sub(b), a.mul(b), a.div(b), a.neg(), a.not(), a.shl(u), a.shr(u)];
        [a.bitand(b), a.bitor(b), a.bitxor(b)];
    });
}

#[test]
fn replacing_components_matches_glam() {
    compare!(Exact, [], |p: IVec2, a: IVec3, h: IVec4| {
        [a.with_xy(p), a.with_xz(p), a.with_yx(p), a.with_yz(p), a.with_zx(p), a.with_zy(p)];
        [h.with_xw(p), h.with_yw(p), h.with_zw(p), h.with_wx(p), h.with_wy(p), h.with_wz(p)];
        [h.with_xyz(a), h.with_xyw(a), h.with_xzy(a), h.with_xzw(a), h.with_xwy(a), h.with_xwz(a)];
        [h.with_yxz(a), h.with_yxw(a), h.with_yzx(a), h.with_yzw(a), h.with_ywx(a), h.with_ywz(a)];
        [h.with_zxy(a), h.with_zxw(a), h.with_zyx(a), h.with_zyw(a), h.with_zwx(a), h.with_zwy(a)];
        [h.with_wxy(a), h.with_wxz(a), h.with_wyx(a), h.with_wyz(a), h.with_wzx(a), h.with_wzy(a)];
    });
}

#[test]
fn masks_match_glam() {
    compare!(Exact, [], |a: BVec3, b: BVec3, flag: bool| {
        [BVec3::TRUE, BVec3::FALSE, BVec3::splat(flag), !a, a & b, a | b, a ^ b];
        (a.any(), a.all(), a.bitmask(), a.test(1));
        {
            let mut m = a;
            m.set(2, flag);
            m
        };
        (Vec3::from(a), IVec3::from(a));
    });
}

#[test]
fn conversions_and_constructors_match_glam() {
    compare!(Exact, [], |p: Vec2, a: IVec3, h: DVec4| {
        ((p.as_dvec2(), p.as_ivec2(), p.as_uvec2()), (p.as_i8vec2(), p.as_u8vec2(), a.xy().as_vec2()));
        (p.as_i16vec2(), p.as_u16vec2(), p.as_i64vec2(), p.as_u64vec2());
        ((a.as_vec3(), a.as_dvec3(), a.as_uvec3()), (a.as_i8vec3(), a.as_u8vec3(), h.xyz().as_ivec3()));
        (a.as_i16vec3(), a.as_u16vec3(), a.as_i64vec3(), a.as_u64vec3());
        ((h.as_vec4(), h.as_ivec4(), h.as_uvec4()), (h.as_i8vec4(), h.as_u8vec4(), p.xyxy().as_dvec4()));
        (h.as_i16vec4(), h.as_u16vec4(), h.as_i64vec4(), h.as_u64vec4());
        (DVec2::from(p), DVec3::from(a), I64Vec3::from(a));
        {
            // A literal keeps all its digits on the way.
            let wide: (f64, DVec2, DVec3, f64) = (0.1.into(), (0.1, 0.2).into(), [0.1; 3].into(), 0.1_f32.into());
            wide
        };
        (vec2(1.0, 2.0), vec3(1.0, 2.0, 3.0), vec4(1.0, 2.0, 3.0, 4.0));
        (dvec2(0.1, 2.0), dvec3(0.1, 2.0, 3.0), dvec4(0.1, 2.0, 3.0, 4.0));
        (bvec2(true, false), bvec3(true, false, false), bvec4(true, true, false, true));
        ((ivec2(-1, 2), ivec3(-1, 2, 3), ivec4(-1, 2, 3, 4)), (uvec2(1, 2), uvec3(1, 2, 3), uvec4(1, 2, 3, 4)));
        ((i8vec2(-1, 2), i8vec3(-1, 2, 3), i8vec4(-1, 2, 3, 4)), (u8vec2(1, 2), u8vec3(1, 2, 3), u8vec4(1, 2, 3, 4)));
        (i16vec2(-1, 2), i16vec3(-1, 2, 3), i16vec4(-1, 2, 3, 4));
        (u16vec2(1, 2), u16vec3(1, 2, 3), u16vec4(1, 2, 3, 4));
        (i64vec2(-1, 2), i64vec3(-1, 2, 3), i64vec4(-1, 2, 3, 4));
        (u64vec2(1, 2), u64vec3(1, 2, 3), u64vec4(1, 2, 3, 4));
    });
}
