//! Sparse matrices as Matrix Market files.

use std::path::Path;

use weft_kernels::Scalar;

use crate::array::Buffer;
use crate::error::Result;
use crate::io::atomic::replace_file;
use crate::io::names::file_name;

/// Writes `NAME.mtx` from compressed rows of blocks. Each scalar of a block is listed, even a zero, so the pattern survives.
pub(crate) fn save_matrix_in(
    folder: &Path,
    name: &str,
    [starts, columns, values]: [&Buffer; 3],
    width: usize,
) -> Result<()> {
    let starts: &[i32] = starts.as_slice()?;
    let columns: &[i32] = columns.as_slice()?;
    let leaves = values.ty().leaves();
    let block = leaves.len().isqrt();
    let rows = starts.windows(2).enumerate().flat_map(|(row, ends)| (ends[0]..ends[1]).map(move |_| row));
    let entries = rows.zip(columns).zip(values.bytes().chunks(values.element_size()));
    replace_file(&folder.join(file_name(name) + ".mtx"), |out| {
        writeln!(out, "%%MatrixMarket matrix coordinate real general")?;
        writeln!(out, "{} {} {}", starts.len().saturating_sub(1) * block, width * block, columns.len() * leaves.len())?;
        for ((row, &column), bytes) in entries {
            for (position, leaf) in leaves.iter().enumerate() {
                let i = row * block + position % block + 1;
                let j = column as usize * block + position / block + 1;
                let value = leaf.scalar.to_f64(leaf.scalar.read(&bytes[leaf.offset as usize..]));
                match leaf.scalar {
                    Scalar::F32 => writeln!(out, "{i} {j} {:?}", value as f32)?,
                    _ => writeln!(out, "{i} {j} {value:?}")?,
                }
            }
        }
        Ok(())
    })
}
