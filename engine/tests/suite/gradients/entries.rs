//! Entries that depend on values, or that remove, add and move elements.

use super::{expect, expect_differences};
use crate::support::devices;

#[test]
fn an_entry_counts_only_where_its_condition_held() {
    // 1.5 is multiplied by `gain` until it passes 4, which takes two steps, and is then squared once.
    let text = "steps = 3
        params.gain = 2.0
        entities.e.a = { type = 'f64', values = [1.5] }
        step = [{ set = 'a', to = 'a * a', if = 'a[0] > 4.0' }, { set = 'a', to = 'a * gain', if = 'a[0] < 4.0' }]";
    expect(text, "a[0]", &[("a", &[2.0 * 1.5 * 16.0]), ("gain", &[1.5 * 1.5 * 4.0 * 8.0])]);
}

#[test]
fn a_slot_that_is_set_again_forgets_its_past() {
    let text = "steps = 2
        params.gain = 3.0
        entities.e = { a = { type = 'f64', values = [1.0, 2.0] }, b = { type = 'f64', values = [5.0, 7.0] } }
        step = [{ set = 'b', to = 'b + a * gain' }, { set = 'a', to = 'zeros_like(a)', if = 'step == 0' }]
        finish = [{ set = 'a', to = 'full([2], gain * gain)' }]";
    expect(text, "sum(a + b)", &[("a", &[3.0, 3.0]), ("gain", &[3.0 + 12.0])]);
}

#[test]
fn select_takes_the_slope_of_the_chosen_side() {
    let text = "entities.e.a = { type = 'f64', values = [-2.0, 4.0] }";
    expect(text, "sum(select(a > 0.0, a.sqrt(), a * a))", &[("a", &[-4.0, 0.25])]);
}

#[test]
fn adjoints_follow_elements_that_are_kept_appended_and_reordered() {
    let text = "steps = 4
        params.x = [0.9, 0.35, 0.6, 0.8]
        entities.nozzle.height = { type = 'f64', shape = [4], fill = 'x' }
        [entities.drops]
        height = { type = 'f64', shape = [0] }
        mass = { type = 'f64', like = 'height', fill = 'x[1] * 2.0' }
        [[step]]
        append = 'nozzle'
        to = 'drops'
        [[step]]
        set = 'drops.height'
        to = 'drops.height * x[0] - 0.2 * mass'
        [[step]]
        keep = 'height > 0.25'
        on = 'drops'
        [[step]]
        reorder = 'argsort(height)'
        on = 'drops'
        [[step]]
        set = 'mass'
        to = 'mass + 0.01 * scan(drops.height)'";
    expect_differences(text, "sum(scan(drops.height) * mass)", &[0.9, 0.35, 0.6, 0.8], &devices(), 1e-7);
}
