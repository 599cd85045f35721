//! Hash grids, meshes, BVHs and sparse matrices as arguments of a direct launch.

use std::collections::HashMap;

use weft_kernels::{Location, Program, Scalar, Type, ir};

use super::arguments::{Argument, Given, Passed, Supplied};
use crate::array::{Buffer, invalid};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::expr::{is_block, with_help};
use crate::spatial::{Field, Structure, Structured};

impl<'a> Argument<'a> {
    /// A grid over 2-D or 3-D points, for a kernel's `&HashGrid`. Queries are fastest when `cell` is about their
    /// radius.
    ///
    /// The [`Kernel`](crate::Kernel) builds it, and reuses it for as long as later launches pass the same points. The
    /// same goes for a mesh and a `Bvh`.
    pub fn hash_grid(points: impl Into<Argument<'a>>, cell: f64) -> Argument<'a> {
        Argument::periodic_hash_grid(points, cell, [f64::INFINITY])
    }

    /// A grid whose space wraps. `period` has a length for each axis, or one for all. An infinite one does not wrap.
    pub fn periodic_hash_grid(points: impl Into<Argument<'a>>, cell: f64, period: impl AsRef<[f64]>) -> Argument<'a> {
        let period = period.as_ref();
        let inputs = array(points, "a grid's points").and_then(|points| {
            if matches!(points.buffer().ty(), Type::Vector(_, axes) if ![1, *axes as usize].contains(&period.len())) {
                return Err(invalid("`period` has a length for each axis of the points, or one for all"));
            }
            let mut lengths = Buffer::zeros(Type::Scalar(Scalar::F64), &[period.len()])?;
            lengths.as_mut_slice()?.copy_from_slice(period);
            Ok(vec![points, Given::Value(Buffer::of_value(cell)?), Given::Value(lengths)])
        });
        spatial(Structured::HashGrid, inputs)
    }

    /// A mesh over an array of 3-D points and one of `IVec3`, for a kernel's `&Mesh`.
    pub fn mesh(points: impl Into<Argument<'a>>, triangles: impl Into<Argument<'a>>) -> Argument<'a> {
        let inputs = [array(points, "a mesh's points"), array(triangles, "a mesh's triangles")];
        spatial(Structured::Mesh, inputs.into_iter().collect())
    }

    /// A BVH over 2-D or 3-D boxes, given by their lower and upper corners, for a kernel's `&Bvh`.
    pub fn bvh(lower: impl Into<Argument<'a>>, upper: impl Into<Argument<'a>>) -> Argument<'a> {
        let inputs = [array(lower, "the lower corners"), array(upper, "the upper corners")];
        spatial(Structured::Bvh, inputs.into_iter().collect())
    }

    /// A matrix in compressed sparse rows, with `width` columns, for a kernel's `&Sparse<T>` or `&mut Sparse<T>`.
    ///
    /// `starts` says where each row begins in `columns` and `values`, followed by where the last row ends. `starts` and
    /// `columns` are arrays of `i32`, and the columns must be ascending within a row. A kernel that writes the matrix
    /// needs `values` as a `&mut`.
    pub fn sparse(
        starts: impl Into<Argument<'a>>,
        columns: impl Into<Argument<'a>>,
        values: impl Into<Argument<'a>>,
        width: usize,
    ) -> Argument<'a> {
        let matrix = || {
            let starts = array(starts, "a matrix's starts")?;
            let columns = array(columns, "a matrix's columns")?;
            let values = array(values, "a matrix's values")?;
            let width = i32::try_from(width).map_err(|_| invalid(format!("a matrix cannot have {width} columns")))?;
            check_rows(starts.buffer().as_slice()?, columns.buffer().as_slice()?, values.buffer(), width)?;
            let height = Given::Value(Buffer::of_value(starts.buffer().len() as i32 - 1)?);
            Ok(Supplied::Sparse(Box::new([starts, columns, values, height, Given::Value(Buffer::of_value(width)?)])))
        };
        Argument(Passed::Supplied(matrix()))
    }
}

fn array<'a>(argument: impl Into<Argument<'a>>, what: &str) -> Result<Given<'a>> {
    match argument.into().into_given()? {
        Given::Value(_) => Err(invalid(format!("{what} must be an array, and not a single value"))),
        array => Ok(array),
    }
}

fn spatial(kind: Structured, inputs: Result<Vec<Given<'_>>>) -> Argument<'_> {
    Argument(Passed::Supplied(inputs.map(|inputs| Supplied::Spatial(kind, inputs))))
}

/// Validates a matrix's structure, which the built-in functions assume without checking.
fn check_rows(starts: &[i32], columns: &[i32], values: &Buffer, width: i32) -> Result<()> {
    let entries = columns.len();
    if !is_block(values.ty()) {
        let error = invalid(format!("a `Sparse` cannot hold `{}`", values.ty()));
        return Err(with_help(error, "it holds `f32`, `f64`, or square matrices of those, such as `Mat3`"));
    }
    if values.len() != entries {
        return Err(invalid(format!("a matrix has {} values for the columns of {entries} entries", values.len())));
    }
    if starts.first() != Some(&0) || starts.last() != Some(&(entries as i32)) || !starts.is_sorted() {
        return Err(invalid(format!("a matrix's starts must run from 0 to its {entries} entries, and never fall")));
    }
    for (row, ends) in starts.windows(2).enumerate() {
        let columns = &columns[ends[0] as usize..ends[1] as usize];
        if !columns.is_sorted_by(|a, b| a < b) {
            let error = invalid(format!("the columns of row {row} of a matrix do not rise"));
            return Err(with_help(error, "sort each row, and add up the entries that share a column"));
        }
        if let Some(column) = columns.iter().find(|column| !(0..width).contains(*column)) {
            return Err(invalid(format!("row {row} of a matrix has the column {column}, and there are only {width}")));
        }
    }
    Ok(())
}

/// A cache of the struct types that kernels see, by name and type arguments. Asking the compiler for one starts a
/// thread.
#[derive(Default)]
pub(super) struct SpatialTypes(HashMap<(&'static str, Vec<Type>), Type>);

impl SpatialTypes {
    pub fn get(&mut self, program: &Program, kind: Structured, inputs: &[Given]) -> Result<Type> {
        let types = [0, 1].map(|input| inputs[input].buffer().ty());
        let arguments = kind.type_arguments(types[0], types[1]).map_err(|(input, wanted)| {
            let error = invalid(format!("a `{}` cannot be made from `{}`", kind.name(), types[input]));
            with_help(error, format!("its {wanted}"))
        })?;
        let key = (kind.name(), arguments);
        if let Some(ty) = self.0.get(&key) {
            return Ok(ty.clone());
        }
        let ty = program.builtin_struct(kind.name(), key.1.clone()).map_err(Error::invalid)?;
        Ok(self.0.entry(key).or_insert(ty).clone())
    }
}

/// A grid, a mesh or a `Bvh` that is kept from launch to launch.
pub(super) struct Built {
    structure: Structure,
    /// The element type of each field of the kernels' struct.
    elements: Vec<Type>,
    /// The struct's fields, which are the kernel's operands.
    pub fields: Vec<Buffer>,
}

impl Built {
    /// For a kernel that takes the fields of this type as its parameters from `first_param` on.
    pub fn new(kind: Structured, ty: &Type, kernel: &ir::Kernel, first_param: usize) -> Result<Built> {
        let element = |ty: &Type| if let Type::Array(element, _) = ty { Type::clone(element) } else { ty.clone() };
        let elements: Vec<Type> = ty.field_types().map(element).collect();
        let fields = elements.iter().map(|_| Buffer::zeros(Type::BOOL, &[0])).collect::<Result<_>>()?;
        let mut structure = Structure::default();
        if let Structured::Mesh = kind {
            structure.note_mesh_reader(kernel, first_param);
        }
        Ok(Built { structure, elements, fields })
    }

    /// Builds it on the host, since that is where the inputs are.
    pub fn update(&mut self, kind: Structured, inputs: &[Given], device: &Device, location: &Location) -> Result<()> {
        let inputs: Vec<&Buffer> = inputs.iter().map(Given::buffer).collect();
        let fields = self.fields.iter_mut().zip(&self.elements).map(|(buffer, element)| Field { buffer, element });
        self.structure.update(kind, &inputs, &mut fields.collect::<Vec<_>>(), device, false, location)
    }
}
