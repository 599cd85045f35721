//! The plugin in applications with no window. They are one program, since Bevy is slow to link.

#[path = "../../../tests/suite/allocations.rs"]
mod allocations;
#[cfg(feature = "render")]
mod drawing;
mod kernels;
mod readback;
mod reloading;
#[cfg(feature = "render")]
#[expect(dead_code, reason = "it opens a window, so it is only compiled")]
mod ripples;
mod simulations;
mod support;

#[test]
fn the_program_on_the_page_on_embedding_is_the_one_that_is_compiled() {
    let listing = format!("```rs\n{}```", include_str!("ripples.rs"));
    assert!(include_str!("../../../../docs/embedding.md").replace('\r', "").contains(&listing.replace('\r', "")));
}
