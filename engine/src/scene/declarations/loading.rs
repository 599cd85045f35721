//! Arrays whose contents come from a file, which `--load` can replace.

use std::path::Path;

use weft_kernels::Diagnostic;

use super::{Contents, Declarations};
use crate::error::{Error, Result};
use crate::expr::Source;
use crate::io::extension;

impl Declarations {
    /// Makes an array or a matrix take its contents and shape from a file, and returns its full name.
    pub fn load(&mut self, name: &str, path: &Path) -> Result<String> {
        if self.parameter_index(name).is_some() {
            let error = Diagnostic::error(format!("`{name}` is a parameter, and only an array can be loaded"));
            return Err(Error::invalid(error.help(format!("give it a value with `--set {name}=VALUE`"))));
        }
        let flag = Source::new("--load", format!("{name}={}", path.display()));
        let location = flag.text(flag.as_str(), 0..flag.as_str().len());
        if let &[index] = self.resolve(name, None)
            && let Some(position) = index.checked_sub(self.parameters.len() + self.arrays.len())
        {
            self.matrices[position].load(path, location);
            return Ok(self.matrices[position].full_name());
        }
        let index = self.find_array(&flag.text(name, 0..name.len()), None)?;
        let array = &mut self.arrays[index];
        let select = match &array.contents {
            Contents::File(declared, _, select) if selectable(declared) == selectable(path) => select.clone(),
            _ => Vec::new(),
        };
        array.contents = Contents::File(path.into(), location, select);
        array.is_loaded = true;
        Ok(array.full_name())
    }

    /// The files that arrays, matrices and meshes take their contents from.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let of_arrays = self.arrays.iter().filter_map(|array| match &array.contents {
            Contents::File(path, ..) => Some(path.as_path()),
            _ => None,
        });
        let of_matrices = self.matrices.iter().filter_map(|matrix| matrix.file());
        of_arrays.chain(of_matrices).chain(self.spatial.iter().filter_map(|spatial| spatial.file()))
    }

    /// Whether an array has this full or bare name.
    pub fn has_array(&self, name: &str) -> bool {
        self.contains(name) && self.parameter_index(name).is_none()
    }
}

/// What the names in `select` pick from a file.
#[derive(PartialEq)]
enum Selectable {
    Nothing,
    Entries,
    Columns,
    MeshParts,
}

fn selectable(path: &Path) -> Selectable {
    match extension(path).as_str() {
        "npy" | "mtx" => Selectable::Nothing,
        "msh" | "vtk" | "vtu" | "vti" => Selectable::MeshParts,
        "npz" => Selectable::Entries,
        _ => Selectable::Columns,
    }
}
