//! Sparse matrices
//!
//! A kernel takes one as `k: &Sparse<T>` or `k: &mut Sparse<T>`, and indexes it as `k[[i, j]]`.

// Compressed rows. The compiler knows the order of the fields of these three structs: see src/lower/sparse.rs.
pub struct Sparse<T> {
    /// Where each row begins in `columns` and `values`, and then where the last one ends.
    starts: &Array<i32>,
    /// They rise within a row.
    columns: &Array<i32>,
    values: &Array<T>,
    height: i32,
    width: i32,
}

/// What `k[[row, column]]` stands for.
struct SparseEntry<T> {
    values: &Array<T>,
    /// It is -1 outside the pattern.
    position: i32,
    row: i32,
    column: i32,
}

struct SparseRow<T> {
    columns: &Array<i32>,
    values: &Array<T>,
    start: i32,
    end: i32,
}

impl<T> Sparse<T> {
    /// The number of rows (axis 0) or of columns (axis 1), in blocks.
    pub fn dim<I: Integer>(&self, axis: I) -> i32 {
        assert!(axis == 0 || axis == 1, "a sparse matrix has rank 2, and so no axis {}", axis);
        if axis == 0 { self.height } else { self.width }
    }

    /// For `for (j, value) in k.row(i)`: the stored entries of a row, by rising column.
    pub fn row<I: Integer>(&self, i: I) -> SparseRow<T> {
        assert!(is_below(i, self.height), "row {} is out of bounds for a sparse matrix of {} rows", i, self.height);
        let row = i as i32;
        SparseRow::<T> { columns: self.columns, values: self.values, start: self.starts[row], end: self.starts[row + 1] }
    }

    fn locate_entry<A>(&self, at: A) -> SparseEntry<T> { self.locate_entry(at[0], at[1]) }

    fn locate_entry<I: Integer, J: Integer>(&self, i: I, j: J) -> SparseEntry<T> {
        assert!(
            is_below(i, self.height) & is_below(j, self.width),
            "index [{}, {}] is out of bounds for a sparse matrix whose size is [{}, {}]",
            i, j, self.height, self.width,
        );
        let (row, column) = (i as i32, j as i32);
        SparseEntry::<T> { values: self.values, position: self.entry_position(row, column), row, column }
    }

    /// A binary search, with no branch that depends on the columns. It gives -1 outside the pattern.
    fn entry_position(&self, row: i32, column: i32) -> i32 {
        let mut low = self.starts[row];
        let mut count = self.starts[row + 1] - low;
        while count > 1 {
            let half = count >> 1;
            low += half * (self.columns[low + half] <= column) as i32;
            count -= half;
        }
        if count > 0 && self.columns[low] == column { low } else { -1 }
    }
}

fn is_below<I: Integer>(index: I, end: i32) -> bool { ((index as i32 as u32) < end as u32) & (index as i32 as I == index) }
