//! The arrays that a drawing reads: whether they suit it, and where their bytes are.

use bevy_ecs::error::{BevyError, Result};
use weft::{AnyArray, Device, ElementType, Simulation, wgpu};

/// What an array is drawn as. The shader numbers them alike.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Positions,
    Colors,
    Sizes,
    Rotations,
    Normals,
}

pub const ROLES: [Role; 5] = [Role::Positions, Role::Colors, Role::Sizes, Role::Rotations, Role::Normals];

pub type ColumnNames = [Option<String>; ROLES.len()];

/// The `f32`s in an element of each array, or 0 for one that is not given.
pub type Widths = [u32; ROLES.len()];

pub enum Source<'a> {
    Gpu(wgpu::Buffer),
    Host(&'a [u8]),
}

pub struct Columns<'a> {
    /// Of the positions.
    pub shape: &'a [usize],
    pub widths: Widths,
    pub sources: [Option<Source<'a>>; ROLES.len()],
}

impl<'a> Columns<'a> {
    /// `shared` is the device whose buffers the renderer can read. The arrays of any other go through the host.
    pub fn find(simulation: &'a Simulation, names: &ColumnNames, shared: Option<&Device>) -> Result<Columns<'a>> {
        let is_shared = shared.is_some_and(|shared| shared.shares_gpu_with(simulation.device()));
        let mut columns = Columns { shape: &[], widths: Default::default(), sources: Default::default() };
        for (role, name) in ROLES.into_iter().zip(names) {
            let Some(name) = name else { continue };
            let array = simulation.array(name.as_str()).map_err(BevyError::error)?;
            if role == Role::Positions {
                columns.shape = array.shape();
            } else if array.len() != columns.count() {
                let message = format!("`{name}` has {} elements, for {} positions", array.len(), columns.count());
                return Err(BevyError::error(message));
            }
            columns.widths[role as usize] = width_of(array, name, role)?;
            let source = if is_shared {
                simulation.wgpu_buffer(name).map(Source::Gpu)
            } else {
                array.as_bytes().map(Source::Host)
            };
            columns.sources[role as usize] = Some(source.map_err(BevyError::error)?);
        }
        Ok(columns)
    }

    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }
}

fn width_of(array: &AnyArray, name: &str, role: Role) -> Result<u32> {
    let (allowed, expected): (&[usize], _) = match role {
        Role::Positions => (&[2, 3], "positions are `Vec3` or `Vec2`"),
        Role::Colors => (&[3, 4], "colours are `Vec3` or `Vec4`"),
        Role::Sizes => (&[1, 3], "sizes are `f32` or `Vec3`"),
        Role::Rotations => (&[4], "rotations are `Quat`"),
        Role::Normals => (&[3], "normals are `Vec3`"),
    };
    let element = array.element_type();
    let width = element.size() / size_of::<f32>();
    if element.item() != ElementType::of::<f32>()? || element.shape().len() > 1 || !allowed.contains(&width) {
        let help = "to draw it, set an array of that type from it in the step";
        return Err(BevyError::error(format!("`{name}` holds `{element}`, but {expected}; {help}")));
    }
    Ok(width as u32)
}
