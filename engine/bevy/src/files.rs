//! Reads the files that a scene or a kernel file names through Bevy's asset reader, so that each is a dependency.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::channel;

use bevy_asset::io::{Reader, VecReader};
use bevy_asset::{Asset, AssetLoader, AssetPath, LoadContext};
use bevy_reflect::TypePath;

/// A file's bytes, or why they could not be read.
type Contents = Result<Arc<[u8]>, String>;

/// Files by their paths in one asset source. Cloning is cheap.
#[derive(Clone, Default)]
pub struct Files(Arc<HashMap<PathBuf, Contents>>);

impl Files {
    /// Runs `load`, which sees these files in place of the disk.
    pub fn enter<T>(&self, load: impl FnOnce() -> T) -> T {
        let files = self.clone();
        weft::load_through(move |path| files.read(path), load)
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.keys().map(PathBuf::as_path)
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let contents = self.0.get(path).ok_or(io::ErrorKind::NotFound)?;
        contents.as_deref().map(<[u8]>::to_vec).map_err(|cause| io::Error::other(cause.clone()))
    }

    /// Gives what `parse` makes of the asset's text, and fetches the files that it reads.
    ///
    /// The engine reads synchronously and Bevy does not, so `parse` runs again whenever it has asked for a new file.
    ///
    /// Bevy forgets the dependencies of a load that fails, and would then miss the edit that mends one. So a mistake is the
    /// inner error, and is kept in the asset. The outer one is for a file that names itself, since a cycle of
    /// dependencies would overflow Bevy's stack.
    pub async fn parse<T>(
        &mut self,
        reader: &mut dyn Reader,
        context: &mut LoadContext<'_>,
        parse: impl Fn(&Path, &str) -> weft::Result<T>,
    ) -> bevy_ecs::error::Result<weft::Result<T>> {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).await?;
        let text = String::from_utf8(bytes)?;
        let own_path = context.path().path().to_path_buf();
        loop {
            let (sender, receiver) = channel();
            let files = self.clone();
            let read = move |path: &Path| {
                if !files.0.contains_key(path) {
                    _ = sender.send(path.to_path_buf());
                }
                files.read(path)
            };
            let outcome = weft::load_through(read, || parse(&own_path, &text));
            // Only the first: the engine looks for `name/mod.rs` only because `name.rs` seemed to be absent.
            let Ok(wanted) = receiver.try_recv() else {
                return if self.0.contains_key(&own_path) { Ok(Ok(outcome?)) } else { Ok(outcome) };
            };
            if wanted == own_path {
                Arc::make_mut(&mut self.0).insert(wanted, Ok(text.as_bytes().into()));
            } else {
                self.fetch(&wanted, context).await;
            }
        }
    }

    /// Reads a file of the asset's own source, unless it is here already.
    pub async fn fetch(&mut self, path: &Path, context: &mut LoadContext<'_>) {
        if !self.0.contains_key(path) && path != context.path().path() {
            let contents = read_dependency(path, context).await;
            Arc::make_mut(&mut self.0).insert(path.into(), contents);
        }
    }
}

async fn read_dependency(path: &Path, context: &mut LoadContext<'_>) -> Contents {
    let path = AssetPath::from_path_buf(path.into()).with_source(context.path().source().clone_owned());
    if path.is_unapproved() && !context.path().is_unapproved() {
        return Err("it lies outside the asset folder; move it there".into());
    }
    let cause = match context.read_asset_bytes(&path).await {
        Ok(bytes) => return Ok(bytes.into()),
        Err(cause) => cause.to_string(),
    };
    let mut nothing = VecReader::new(Vec::new());
    _ = context.load_builder().load_value_from_reader::<AbsentFile>(path, &mut nothing).await;
    Err(cause)
}

/// Bevy records no dependency on a file that it cannot read. Loading this in its place does, so that creating the file
/// reloads the asset.
#[derive(Asset, TypePath)]
pub struct AbsentFile;

#[derive(TypePath)]
pub struct AbsentFileLoader;

impl AssetLoader for AbsentFileLoader {
    type Asset = AbsentFile;
    type Settings = ();
    type Error = std::convert::Infallible;

    async fn load(&self, _: &mut dyn Reader, _: &(), _: &mut LoadContext<'_>) -> Result<AbsentFile, Self::Error> {
        Ok(AbsentFile)
    }
}
