// What the engine writes into formulas for the algebra of sparse matrices. Each function that takes `at` gives the
// element of a result at that position. The host has made the result's pattern by then.

use super::sparse_matrix::Sparse;

fn matrix<T>(starts: &Array<i32>, columns: &Array<i32>, values: &Array<T>, height: i32, width: i32) -> Sparse<T> {
    Sparse::<T> { starts, columns, values, height, width }
}

/// The position among the values of an entry that is about to be written.
fn written_position<T, A>(a: &Sparse<T>, index: A) -> i32 {
    let entry = a.locate_entry(index);
    assert!(entry.position >= 0, "[{}, {}] is outside the pattern of this matrix", entry.row, entry.column);
    entry.position
}

fn product_with_array<T, X>(a: &Sparse<T>, x: &Array<X>, at: i32) -> X {
    let mut total = X::ZERO;
    for position in a.starts[at]..a.starts[at + 1] {
        total += a.values[position] * x[a.columns[position]];
    }
    total
}

fn product_of_matrices<T>(a: &Sparse<T>, b: &Sparse<T>, rows: &Array<i32>, columns: &Array<i32>, at: i32) -> T {
    let mut total = T::ZERO;
    for (inner, value) in a.row(rows[at]) {
        let position = b.entry_position(inner, columns[at]);
        if position >= 0 { total += value * b.values[position]; }
    }
    total
}

fn diagonal_block<T>(a: &Sparse<T>, at: i32) -> T { a[[at, at]] }

/// A source is -1 where there is none.
fn moved<T>(values: &Array<T>, sources: &Array<i32>, at: i32) -> T {
    let source = sources[at];
    if source >= 0 { values[source] } else { T::ZERO }
}

/// `order` lists the triplets place by place, and `runs` says where each place's begin in it.
fn sum_of_repeats<T>(values: &Array<T>, order: &Array<i32>, runs: &Array<i32>, at: i32) -> T {
    let mut total = T::ZERO;
    for position in runs[at]..runs[at + 1] {
        total += values[order[position]];
    }
    total
}
