//! The public interface to sparse matrices.

use std::path::Path;
use std::sync::Arc;

use weft_kernels::{Location, Scalar, Type};

use super::Simulation;
use super::state::Assumptions;
use crate::array::{Buffer, ElementType};
use crate::error::Result;
use crate::expr::{Following, Role, SparseComponent, Text, Value, at, invalid, is_block, with_help};
use crate::io::load_triplets;
use crate::io::write::save_matrix_in;
use crate::ops::sparse::integers;
use crate::program::VariableId;

/// A sparse matrix, for [`Simulation::insert_sparse`]. Kernels take it as `&Sparse<T>` or `&mut Sparse<T>`.
///
/// `block` is that `T`: `f32`, `f64`, or a square matrix of either. A `size` is one integer or `[rows, columns]`, in
/// blocks, and may be an expression that changes during the run.
///
/// ```
/// use weft::glam::IVec2;
/// use weft::{Array, Device, ElementType, Op, Simulation, Sparse, kernels};
///
/// let kernels = kernels! {
///     #[kernel]
///     fn assemble(bar: &Array<IVec2>, k: &mut Sparse<f64>) {
///         let (i, j) = (bar[tid()].x, bar[tid()].y);
///         k[[i, i]] += 1.0;
///         k[[i, j]] -= 1.0;
///     }
/// };
/// let mut simulation = Simulation::new(&Device::cpu(), &kernels);
/// simulation.insert("truss", "bar", Array::from_vec([1], vec![IVec2::new(0, 2)])?)?;
/// simulation.insert_sparse("truss", "k", Sparse::with_pattern(&ElementType::of::<f64>()?, "bar", 3))?;
/// simulation.run(Op::kernel("assemble"))?;
/// assert_eq!(simulation.eval("k * [1, 2, 4]")?.as_slice::<f64>()?, [-3.0, 0.0, 0.0]);
/// assert_eq!(simulation.eval("k.columns()")?.as_slice::<i32>()?, [0, 2, 1, 0, 2]);
/// # Ok::<(), weft::Error>(())
/// ```
#[derive(Debug)]
pub struct Sparse {
    size: Value,
    recipe: Recipe,
}

#[derive(Debug)]
enum Recipe {
    Following {
        block: Type,
        elements: Option<Text>,
    },
    /// The starts, the columns and the values.
    Loaded(Box<[Buffer; 3]>),
}

impl Sparse {
    /// A matrix of zeros, with entries on the diagonal and for each pair of indices within one element of the array
    /// `pattern`. The matrix follows changes to that array. An array of the same entity is given by its bare name, and
    /// any other as `entity.array`.
    pub fn with_pattern(block: &ElementType, pattern: impl Into<Text>, size: impl Into<Value>) -> Sparse {
        Sparse {
            size: size.into(),
            recipe: Recipe::Following { block: block.0.clone(), elements: Some(pattern.into()) },
        }
    }

    /// A matrix of zeros with entries only on the diagonal. [`Op::set`](crate::Op::set) can assign it any matrix of its
    /// size.
    pub fn zeros(block: &ElementType, size: impl Into<Value>) -> Sparse {
        Sparse { size: size.into(), recipe: Recipe::Following { block: block.0.clone(), elements: None } }
    }

    /// The matrix in a Matrix Market file.
    pub fn load(block: &ElementType, path: impl AsRef<Path>) -> Result<Sparse> {
        check_block(&block.0)?;
        let triplets = load_triplets(&block.0, path.as_ref())?;
        let mut starts = Buffer::zeros(Type::I32, &[triplets.size[0] + 1])?;
        for (row, start) in (0..).zip(starts.as_mut_slice::<i32>()?) {
            *start = triplets.rows.partition_point(|&other| other < row) as i32;
        }
        let fields = [starts, integers(&triplets.columns)?, triplets.values];
        Ok(Sparse { size: triplets.size.into(), recipe: Recipe::Loaded(Box::new(fields)) })
    }
}

fn check_block(block: &Type) -> Result<()> {
    if is_block(block) {
        return Ok(());
    }
    let error = crate::array::invalid(format!("a `Sparse` cannot hold `{block}`"));
    Err(with_help(error, "it holds `f32`, `f64`, or square matrices of those, such as `Mat3`"))
}

impl Simulation {
    /// Adds a sparse matrix to an entity, replacing any component of that name. The arrays and parameters that it reads
    /// must exist. To read it, [evaluate](Simulation::eval) `k.rows()`, `k.columns()` and `k.values()`.
    pub fn insert_sparse(&mut self, entity: impl Into<Text>, name: impl Into<Text>, matrix: Sparse) -> Result<()> {
        let entity_name = entity.into();
        let name = name.into();
        let location = name.location();
        let entity = self.owner(&entity_name, &name)?;
        let replaced = self.state.names.array(entity, name.as_str());
        let size = matrix.size.in_entity(entity_name.as_str());
        let ([starts, columns, values], following) = match matrix.recipe {
            Recipe::Loaded(fields) => (*fields, None),
            Recipe::Following { block, elements } => {
                check_block(&block).map_err(|error| at(error, &location))?;
                let find = |array: Text| match self.state.names.find(array.as_str(), Some(entity), &array.location())? {
                    id if self.state.names.variables[id].entity.is_some() && replaced != Some(id) => Ok(id),
                    _ => Err(invalid(format!("`{}` must name another array", array.as_str()), &array.location())),
                };
                ([integers(&[0])?, integers(&[])?, Buffer::zeros(block, &[0])?], Some(elements.map(find).transpose()?))
            }
        };
        if replaced.map(|id| self.size_reads(&size, id)).transpose()? == Some(true) {
            return Err(invalid(format!("the size of `{}` depends on itself", name.as_str()), &size.location()));
        }
        self.check_sparse(&size, following.flatten(), &location)?;

        let mut part = |part: &str, buffer| self.part(entity, &format!("{}.{part}", name.as_str()), buffer);
        let no_digest = Buffer::zeros(Type::Scalar(Scalar::U8), &[0])?;
        let following = following.map(|elements| Following { elements, digest: part("digest", no_digest) });
        let starts = part("starts", starts);
        let columns = part("columns", columns);
        let values = self.part(entity, name.as_str(), values);
        let component = SparseComponent { starts, columns, values, size, following, location };
        self.state.names.variables[values].role = Role::Sparse(Arc::new(component));
        Ok(())
    }

    /// Writes each sparse matrix to `ENTITY.NAME.mtx` in a folder, as `--dump` does. Blocks are written out as scalars.
    /// With several shards, each must call this, and the first writes.
    pub fn save_matrices(&mut self, folder: impl AsRef<Path>) -> Result<()> {
        for matrix in self.sparse_components().cloned().collect::<Vec<_>>() {
            // This also brings it up to date.
            let (width, ()) = self.state.evaluate(|builder| {
                let width = builder.sparse_component(&matrix, &matrix.location)?.width;
                Ok((builder.store(&width)?, ()))
            })?;
            if self.device().is_silent() {
                continue;
            }
            let fields = [matrix.starts, matrix.columns, matrix.values].map(|id| &self.state.storage.get(id).0);
            self.state.devices.settle(fields.iter().try_for_each(|field| field.fetch()))?;
            let name = self.state.names.full_name(matrix.values);
            save_matrix_in(folder.as_ref(), &name, fields, width.as_slice::<i32>()?[0] as usize)?;
        }
        Ok(())
    }

    /// Reports the mistakes that can be detected now.
    fn check_sparse(&self, size: &Value, elements: Option<VariableId>, location: &Location) -> Result<()> {
        let assumptions = Assumptions { varying: &Default::default(), after_setup: false, is_profiled: false };
        self.state.with_builder(assumptions, |mut builder| {
            builder.declared_size(size)?;
            elements.map(|id| builder.elements_of_pattern(id, location)).transpose().map(drop)
        })
    }

    /// Whether a size reads that variable, directly or through the sizes of other matrices.
    fn size_reads(&self, size: &Value, wanted: VariableId) -> Result<bool> {
        let names = &self.state.names;
        let default_entity = size.entity.as_deref().and_then(|entity| names.entity(entity));
        for name in size.names_read()? {
            let Ok(id) = names.find_component(&name, default_entity, &size.location()) else { continue };
            if id == wanted
                || names.sparse(id).map(|other| self.size_reads(&other.size, wanted)).transpose()? == Some(true)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn sparse_components(&self) -> impl Iterator<Item = &Arc<SparseComponent>> {
        (0..self.state.names.variables.len()).filter_map(|id| self.state.names.sparse(id))
    }

    /// Whether a variable is a part of a matrix whose length a run may change. One from a file keeps its rows.
    pub(super) fn is_resizable_part(&self, id: VariableId) -> bool {
        self.sparse_components().any(|matrix| {
            matrix.variables().any(|part| part == id) && (matrix.following.is_some() || id != matrix.starts)
        })
    }
}
