//! `weft view`, and the previews that it shows.

mod previews;
#[cfg(feature = "cli")]
mod sessions;
#[cfg(all(feature = "view", target_os = "linux"))]
mod window;

/// The command's logic, which needs no window.
#[cfg(feature = "cli")]
#[path = "../../../src/bin/weft/view/session/mod.rs"]
#[allow(dead_code, unused_imports, reason = "only the window uses some of it")]
mod session;

#[test]
#[cfg(all(feature = "cli", target_os = "linux"))]
fn without_a_window_it_says_what_to_use_instead() {
    use crate::folder::{Folder, Outcome};

    let cause = if cfg!(feature = "view") { "no display" } else { "the cargo feature `view`" };
    let folder = Folder::with(&[("a.toml", "")]);
    Outcome::of(folder.command("view a.toml").env_remove("DISPLAY")).says(3, &[cause, "`weft run a.toml` writes"]);
    folder.weft("view a.toml --speed 0").says(2, &["above 0, or `full`"]);
}
