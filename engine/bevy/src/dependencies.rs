//! Keeps cycles out of Bevy's record of which files each asset has read.
//!
//! After an edit, Bevy follows that record recursively, so a cycle overflows its stack. And a reload only adds to the record.
//! So two scenes would form a cycle if the first had ever extended the second, and the second now extends the first.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use bevy_asset::AssetPath;
use bevy_ecs::error::Result;

type Graph = HashMap<AssetPath<'static>, HashSet<AssetPath<'static>>>;

/// For each asset, the files that any of its versions has read.
#[derive(Default)]
pub struct Dependencies(Mutex<Graph>);

impl Dependencies {
    /// Adds the files of a load, unless they would close a cycle. The load must then fail, so that Bevy records none of them.
    pub fn add<'a>(&self, asset: &AssetPath<'static>, files: impl Iterator<Item = &'a Path>) -> Result {
        let in_source = |path: &Path| AssetPath::from_path_buf(path.into()).with_source(asset.source().clone_owned());
        let files: Vec<_> = files.map(in_source).filter(|file| file != asset).collect();
        let mut graph = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(file) = files.iter().find(|file| leads_to(&graph, file, asset)) {
            let cause =
                format!("`{asset}` now reads `{file}`, which has depended on it, and Bevy cannot reload both ways");
            return Err(format!("{cause}: restart the application to take up this edit").into());
        }
        graph.entry(asset.clone()).or_default().extend(files);
        Ok(())
    }
}

fn leads_to(graph: &Graph, start: &AssetPath<'static>, goal: &AssetPath<'static>) -> bool {
    let mut seen = HashSet::from([start]);
    let mut pending = vec![start];
    while let Some(file) = pending.pop() {
        pending.extend(graph.get(file).into_iter().flatten().filter(|&next| seen.insert(next)));
    }
    seen.contains(goal)
}
