//! Bevy's `Transform` as an element. Rust chooses the order of its fields, so kernels declare them in the order found.
#![expect(unsafe_code, reason = "`Element` is an unsafe trait")]

use std::mem::offset_of;

use bevy_transform::components::Transform;
use glam::{Quat, Vec3};

use super::element::{Description, Element};

struct Field {
    name: &'static str,
    type_name: &'static str,
    offset: usize,
    describe: fn() -> Description,
}

/// The fields, in memory order.
fn fields() -> [Field; 3] {
    // This stops compiling if Bevy adds a field, changes a type, or uses another version of glam.
    let Transform { translation, rotation, scale } = Transform::IDENTITY;
    let _: (Vec3, Quat, Vec3) = (translation, rotation, scale);

    let field = |name, type_name, offset, describe| Field { name, type_name, offset, describe };
    let mut fields = [
        field("translation", "Vec3", offset_of!(Transform, translation), Vec3::describe as fn() -> Description),
        field("rotation", "Quat", offset_of!(Transform, rotation), Quat::describe),
        field("scale", "Vec3", offset_of!(Transform, scale), Vec3::describe),
    ];
    fields.sort_by_key(|field| field.offset);
    fields
}

// SAFETY: it is `Copy`, its three public fields are all there is to it, and any values of them are valid. `of_struct`
// refuses it unless each offset, and the size, are those that kernels give these fields in this order.
unsafe impl Element for Transform {
    fn describe() -> Description {
        let fields = fields().map(|field| (field.name, field.offset, (field.describe)()));
        Description::of_struct::<Transform>("Transform", Vec::new(), fields.into())
    }
}

/// `Transform` in the kernel language.
pub fn transform_declaration() -> String {
    let fields = fields().map(|field| format!("{}: {}", field.name, field.type_name));
    format!("struct Transform {{ {} }}\n", fields.join(", "))
}

/// Declares Bevy's `Transform` in [`kernels!`](crate::kernels), as `extern struct weft::Transform;`.
#[macro_export]
macro_rules! Transform {
    ($($rest:tt)*) => {
        $crate::kernels! {
            @ "struct Transform { translation: Vec3, rotation: Quat, scale: Vec3 }" { $crate::__transform_declaration() }
            $($rest)*
        }
    };
}
