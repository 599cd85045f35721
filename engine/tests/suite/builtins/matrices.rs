//! Matrices and quaternions, against glam's.

use weft::glam::*;

#[test]
fn matrix_algebra_matches_glam() {
    macro_rules! check {
        ($($t:ident $v:ident $m:ident),*) => {$(
            compare!(Exact, [T = $t, V = $v, M = $m], |a: M, b: M, v: V, s: T| {
                [M::ZERO, M::IDENTITY, M::NAN, M::from_diagonal(v), a.transpose()];
                (a.to_cols_array(), a.to_cols_array_2d(), a.to_rows_array());
                [M::from_cols_array(&a.to_rows_array()), M::from_rows_array(&a.to_cols_array())];
                M::from_cols_array_2d(&a.to_cols_array_2d());
                (a.col(1), a.row(1), a.diagonal());
                { let mut m = a; m.set_row(1, v); m };
                [a + b, a - b, a * b, -a, a * s, s * a, a / s, s / a];
                [a.mul_scalar(s), a.div_scalar(s), a.mul_diagonal_scale(v), a.abs(), a.recip()];
                (a * v, a.is_nan(), a.is_finite(), a.abs_diff_eq(b, s));
            });
            compare!(Ordinary, [M = $m], |a: M| {
                (a.determinant(), a.inverse(), a.inverse_or_zero(), M::ZERO.inverse_or_zero());
            });
        )*};
    }
    check!(f32 Vec2 Mat2, f32 Vec3 Mat3, f32 Vec4 Mat4, f64 DVec4 DMat4);
}

#[test]
fn matrices_of_each_size_match_glam() {
    compare!(Exact, [], |a: Mat2, b: Mat3, c: Mat4, v: Vec4, d: DMat4| {
        (a.mul_vec2(v.xy()), a.mul_transpose_vec2(v.xy()), b.mul_vec3(v.xyz()), b.mul_transpose_vec3(v.xyz()));
        (c.mul_vec4(v), c.mul_transpose_vec4(v));
        [a.mul_mat2(&a.transpose()), a.add_mat2(&a.transpose()), a.sub_mat2(&a.transpose())];
        [b.mul_mat3(&b.transpose()), b.add_mat3(&b.transpose()), b.sub_mat3(&b.transpose())];
        [c.mul_mat4(&c.transpose()), c.add_mat4(&c.transpose()), c.sub_mat4(&c.transpose())];
        [Mat2::from_cols(v.xy(), v.zw()), Mat2::from_rows(v.xy(), v.zw()), mat2(v.zw(), v.xy())];
        [Mat3::from_cols(b.y_axis, v.xyz(), b.x_axis), Mat3::from_rows(b.y_axis, v.xyz(), b.x_axis)];
        [Mat4::from_cols(v, c.x_axis, c.w_axis, c.y_axis), Mat4::from_rows(v, c.x_axis, c.w_axis, c.y_axis)];
        (mat3(b.z_axis, v.xyz(), b.x_axis), mat4(c.z_axis, v, c.x_axis, c.y_axis));
        (dmat2(d.x_axis.xy(), d.y_axis.zw()), dmat3(d.x_axis.xyz(), d.w_axis.xyz(), d.y_axis.yzw()));
        dmat4(d.w_axis, d.z_axis, d.y_axis, d.x_axis);
        (Mat2::from_mat3(b), Mat3::from_mat2(a), Mat3::from_mat4(c), Mat4::from_mat3(b));
        (Mat2::from_mat3_minor(b, 0, 1), Mat3::from_mat4_minor(c, 2, 0));
        (a.as_dmat2().as_mat2(), b.as_dmat3().as_mat3(), c.as_dmat4(), d.as_mat4());
    });
}

#[test]
fn fixed_arrays_stand_in_for_slices() {
    compare!(Exact, [], |a: [f32; 6], v: Vec3, q: Quat, m: Mat2| {
        (Vec3::from_slice(&a), Quat::from_slice(&a), Mat2::from_cols_slice(&a), Mat2::from_rows_slice(&a));
        {
            let (mut b, mut c, mut d) = (a, a, a);
            v.write_to_slice(&mut b);
            q.write_to_slice(&mut c);
            m.write_cols_to_slice(&mut d);
            [b, c, d]
        };
    });
}

#[test]
fn transforms_match_glam() {
    macro_rules! check {
        ($($t:ident $v:ident $q:ident $m2:ident $m3:ident $m4:ident),*) => {$(
            compare!(Exact, [V = $v, Q = $q, M3 = $m3, M4 = $m4], |u: V, v: V, q: Q, a: M3, b: M4| {
                (M3::from_quat(q), M4::from_quat(q), M4::from_mat3_translation(a, v));
                (M3::from_scale(v.xy()), M3::from_translation(v.xy()), M4::from_scale(v), M4::from_translation(v));
                (M4::from_rotation_translation(q, v), M4::from_scale_rotation_translation(u, q, v));
                (a.transform_point2(v.xy()), a.transform_vector2(v.xy()));
                (b.transform_point3(v), b.transform_vector3(v), b.project_point3(v));
                b.to_scale_rotation_translation();
            });
            compare!(Near, [T = $t, V = $v, M2 = $m2, M3 = $m3, M4 = $m4], |u: V, v: V, s: T| {
                (M2::from_angle(s), M2::from_scale_angle(v.xy(), s));
                (M3::from_angle(s), M3::from_scale_angle_translation(u.xy(), s, v.xy()));
                [M3::from_rotation_x(s), M3::from_rotation_y(s), M3::from_rotation_z(s)];
                [M4::from_rotation_x(s), M4::from_rotation_y(s), M4::from_rotation_z(s)];
                (M3::from_axis_angle(v.normalize(), s), M4::from_axis_angle(v.normalize(), s));
            });
        )*};
    }
    check!(f32 Vec3 Quat Mat2 Mat3 Mat4, f64 DVec3 DQuat DMat2 DMat3 DMat4);
}

#[test]
fn quaternions_match_glam() {
    macro_rules! check {
        ($($t:ident $v:ident $v4:ident $q:ident $m3:ident $m4:ident),*) => {$(
            compare!(Exact, [T = $t, V = $v, V4 = $v4, Q = $q, M3 = $m3, M4 = $m4], |p: Q, q: Q, v: V, m: M4, s: T| {
                [Q::IDENTITY, Q::NAN, Q::from_xyzw(s, v.x, v.y, v.z), Q::from_array(p.to_array())];
                (Q::from_vec4(v.extend(s)), V4::from(p), p.xyz());
                { let parts: ((T, T, T, T), [T; 4]) = (p.into(), q.into()); parts };
                [p + q, p - q, p * q, p * s, p / s, -p, p.mul_quat(q), p.conjugate(), p.inverse(), p.normalize()];
                [p * v, p.mul_vec3(v)];
                [p.dot(q), p.length(), p.length_squared(), p.length_recip()];
                [p.is_nan(), p.is_finite(), p.is_normalized(), p.is_near_identity(), p.abs_diff_eq(q, s)];
                [Q::from_mat4(&m), Q::from_mat3(&M3::from_mat4(m)), Q::from_rotation_axes(v, p.xyz(), q.xyz())];
            });
            compare!(Near, [T = $t, V = $v, Q = $q], |p: Q, q: Q, u: V, v: V, s: T| {
                [Q::from_axis_angle(v.normalize(), s), Q::from_scaled_axis(v), Q::from_scaled_axis(V::ZERO)];
                [Q::from_rotation_x(s), Q::from_rotation_y(s), Q::from_rotation_z(s)];
                [Q::from_rotation_arc(u.normalize(), v.normalize()), Q::from_rotation_arc(V::X, V::X * s.signum())];
                Q::from_rotation_arc_colinear(u.normalize(), v.normalize());
                Q::from_rotation_arc_2d(u.xy().normalize(), v.xy().normalize());
                Q::from_rotation_arc_2d(V::X.xy(), V::X.xy() * s.signum());
                (p.normalize().to_axis_angle(), p.normalize().to_scaled_axis(), Q::IDENTITY.to_axis_angle());
                {
                    let (p, q) = (p.normalize(), q.normalize());
                    (p.angle_between(q), [p.lerp(q, s), p.slerp(q, s), p.slerp_long(q, s), p.rotate_towards(q, s)])
                };
                Q::IDENTITY.slerp(-Q::IDENTITY, s);
            });
        )*};
    }
    check!(f32 Vec3 Vec4 Quat Mat3 Mat4, f64 DVec3 DVec4 DQuat DMat3 DMat4);
    compare!(Exact, [], |p: Quat, q: DQuat| {
        (p.as_dquat(), q.as_quat(), quat(p.w, p.z, p.y, p.x), dquat(q.w, q.z, q.y, q.x));
    });
}

#[test]
fn euler_angles_match_glam_in_every_order() {
    compare!(Near, [R = EulerRot], |v: Vec3, q: Quat| {
        {
            let orders = [
                R::ZYX,
                R::ZXY,
                R::YXZ,
                R::YZX,
                R::XYZ,
                R::XZY,
                R::ZYZ,
                R::ZXZ,
                R::YXY,
                R::YZY,
                R::XYX,
                R::XZX,
                R::ZYXEx,
                R::ZXYEx,
                R::YXZEx,
                R::YZXEx,
                R::XYZEx,
                R::XZYEx,
                R::ZYZEx,
                R::ZXZEx,
                R::YXYEx,
                R::YZYEx,
                R::XYXEx,
                R::XZXEx,
            ];
            let mut results = [(q, Mat3::ZERO, (v.x, v.y, v.z)); 24];
            let mut k = 0;
            while k < 24 {
                let (order, angles) = (orders[k], q.normalize().to_euler(orders[k]));
                results[k] = (Quat::from_euler(order, v.x, v.y, v.z), Mat3::from_euler(order, v.x, v.y, v.z), angles);
                k += 1;
            }
            results
        };
        Mat4::from_euler(R::default(), v.x, v.y, v.z);
        // Gimbal lock.
        Mat4::from_rotation_z(v.x).to_euler(R::ZYZ);
    });
}
