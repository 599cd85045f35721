//! Tests that ordinary kernels take the fast paths, by counting the work that is done lane by lane.

use std::cell::Cell;

use glam::Vec3;

use crate::{Array, Device, Element, Kernels};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Counts {
    /// Lanes that were computed from runs.
    expanded: usize,
    /// Accesses to an array for one lane, or for one cell.
    single: usize,
    /// Rows of consecutive elements that were copied into a register.
    copied: usize,
}

thread_local! {
    static COUNTS: Cell<Counts> = Cell::default();
}

pub(super) fn count_expanded(lanes: usize) {
    COUNTS.set(Counts { expanded: COUNTS.get().expanded + lanes, ..COUNTS.get() });
}

pub(super) fn count_single() {
    COUNTS.set(Counts { single: COUNTS.get().single + 1, ..COUNTS.get() });
}

pub(super) fn count_copied_row() {
    COUNTS.set(Counts { copied: COUNTS.get().copied + 1, ..COUNTS.get() });
}

/// Runs a body that has `u` and `v`, of one shape, and the thread's indices `i` and `j`.
fn counts<T: Element>(shape: [usize; 2], body: &str) -> Counts {
    let text = format!(
        "#[kernel] fn k<T>(v: &mut Array2<T>, u: &Array2<T>) {{ let (i, j) = tid2(); let n = u.dim(1); {body} }}"
    );
    let (mut v, u) = (Array::<T>::zeros(shape).unwrap(), Array::<T>::zeros(shape).unwrap());
    let device = Device::portable().with_threads(1).unwrap();
    COUNTS.take();
    Kernels::parse("k.rs", &text).unwrap().kernel("k", &device).unwrap().launch((&mut v, &u)).unwrap();
    COUNTS.take()
}

#[test]
fn only_the_ends_of_a_line_are_loaded_one_by_one() {
    for [left, right] in [
        ["(j - 1).max(0)", "(j + 1).min(n - 1)"],
        ["(j - 1).rem_euclid(n)", "(j + 1) % n"],
        ["(j - 1) & (n - 1)", "if j == n - 1 { 0 } else { j + 1 }"],
        ["(j - 1).abs()", "n - 1 - (n - 2 - j).abs()"],
    ] {
        let body = format!("v[[i, j]] = u[[i, {left}]] + u[[i, {right}]];");
        for found in [counts::<f32>([3, 1024], &body), counts::<Vec3>([3, 128], &body)] {
            assert_eq!((found.expanded, found.single), (0, 3 * 2), "{body}");
        }
    }
}

#[test]
fn a_guard_on_the_index_needs_no_lanes() {
    let body = "if i > 0 && j > 0 && j < n - 1 { v[[i, j]] = u[[i - 1, j - 1]] + u[[i, j + 1]]; }";
    assert_eq!(counts::<f64>([3, 100], body), Counts { copied: 2 * 2 * 7, ..Counts::default() });
}

#[test]
fn arithmetic_reads_consecutive_elements_where_they_lie() {
    assert_eq!(counts::<f32>([3, 1024], "v[[i, j]] = v[[i, j]] * u[[i, j]];"), Counts::default());
}

#[test]
fn a_value_that_outlives_a_store_to_its_element_is_copied() {
    let body = "let old = v[[i, j]]; for _ in 0..n { v[[i, j]] = old + 1.0; }";
    assert_eq!(counts::<f32>([1, 64], body), Counts { copied: 4, ..Counts::default() });
}

#[test]
fn short_lines_move_as_one_long_one() {
    assert_eq!(counts::<f32>([512, 3], "v[[i, j]] = 2.0 * u[[i, j]];"), Counts::default());
}

#[test]
fn a_block_updates_one_cell_once() {
    assert_eq!(
        counts::<f32>([3, 256], "v.atomic_max([0, 0], u[[i, j]]);"),
        Counts { expanded: 0, single: 3, copied: 3 * 16 }
    );
}

#[test]
fn an_irregular_index_is_taken_lane_by_lane() {
    assert_eq!(
        counts::<f32>([1, 256], "v[[i, j]] = u[[i, j * j % n]];"),
        Counts { expanded: 256, single: 256, copied: 0 }
    );
}
