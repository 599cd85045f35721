//! Lets a program supply the input files itself.

use std::io;
use std::path::Path;
use std::sync::Arc;

use super::files::Files;
use super::read::with_new_cache;

/// Runs `load`, and has `read` supply the scenes, kernels and data files that it asks for on this thread, in place of the
/// disk. Fonts and checkpoints still come from the disk.
///
/// A scene reads its [data files](crate::Scene::data_files) whenever it is built, so build it within `load` too.
///
/// Each Gmsh or VTK file is read and parsed only once within `load`, however many arrays come from it. To have that
/// for files on the disk, pass `|path| std::fs::read(path)`.
///
/// ```
/// use std::io::ErrorKind;
/// use weft::{Device, Scene};
///
/// let read = |path: &std::path::Path| match path.to_str() {
///     Some("tank.toml") => Ok(br#"entities.tank.level = { type = "f32", file = "level.csv" }"#.to_vec()),
///     Some("level.csv") => Ok(b"1.5\n2.5\n".to_vec()),
///     _ => Err(ErrorKind::NotFound.into()),
/// };
/// let tank = weft::load_through(read, || Scene::load("tank.toml")?.build(&Device::cpu()))?;
/// assert_eq!(tank.read::<f32>("level")?, [1.5, 2.5]);
/// # Ok::<(), weft::Error>(())
/// ```
pub fn load_through<T>(
    read: impl Fn(&Path) -> io::Result<Vec<u8>> + Send + Sync + 'static,
    load: impl FnOnce() -> T,
) -> T {
    Files::of_reader(Arc::new(read)).enter(|| with_new_cache(load))
}
