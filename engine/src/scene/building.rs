//! Building or extending a scene in code, without a file.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use super::Scene;
use super::check::Check;
use crate::array::{AnyArray, ElementType};
use crate::error::Result;
use crate::expr::{Text, Value};
use crate::output::Output;
use crate::plan::{Op, Stage};
use crate::sim::{Kernels, Spatial, Split};

impl Scene {
    /// An empty scene that runs for one step.
    ///
    /// Unlike a [`Simulation`](crate::Simulation), a scene keeps the expressions that define its parameters and arrays,
    /// and evaluates them in dependency order when it is built. So [`Scene::set`], a [`Sweep`](crate::Sweep) and a
    /// [gradient](Scene::objective) all affect the values that are derived from a parameter.
    pub fn new(kernels: &Kernels) -> Scene {
        Scene {
            kernels: kernels.clone(),
            parse_time: Duration::ZERO,
            steps: 1,
            until: None,
            time: None,
            fast_math: false,
            declarations: Default::default(),
            splits: Default::default(),
            ops: Vec::new(),
            checks: Vec::new(),
            outputs: Vec::new(),
            written: HashMap::new(),
            settings: HashMap::new(),
            loaded: BTreeMap::new(),
            warnings: None,
        }
    }

    /// Declares a parameter, replacing any of that name. To give it a fixed type, pass an array of rank 0.
    pub fn define(&mut self, name: impl Into<Text>, value: impl Into<Value>) -> Result<()> {
        let name: Text = name.into();
        let value: Value = value.into();
        let key = name.as_str().to_string();
        let written = value.as_array().map_or_else(|| value.location().text().to_string(), AnyArray::to_string);
        self.declarations.add_parameter(name, value)?;
        self.settings.remove(&key);
        self.written.insert(key, written);
        Ok(())
    }

    /// Adds an array to an entity, replacing any of that name. Each run starts from a copy of it.
    pub fn insert(&mut self, entity: impl Into<Text>, name: impl Into<Text>, array: impl Into<AnyArray>) -> Result<()> {
        let entity = entity.into();
        let name = name.into();
        self.forget_loaded(&entity, &name);
        self.declarations.add_array(entity, name, array.into())
    }

    /// Like `insert`, but for an array filled with `fill`, or with zeros. The fill and the shape may read parameters
    /// and other arrays.
    pub fn insert_filled(
        &mut self,
        entity: impl Into<Text>,
        name: impl Into<Text>,
        element: &ElementType,
        shape: impl Into<Value>,
        fill: Option<Value>,
    ) -> Result<()> {
        let entity = entity.into();
        let name = name.into();
        self.forget_loaded(&entity, &name);
        self.declarations.add_filled(entity, name, element, shape.into(), fill)
    }

    /// Adds a sparse matrix to an entity, made as by [`Sparse::with_pattern`](crate::Sparse::with_pattern), or as by
    /// [`Sparse::zeros`](crate::Sparse::zeros) if there is no pattern. [`Scene::load_array`] can then load it from a
    /// file.
    pub fn insert_sparse(
        &mut self,
        entity: impl Into<Text>,
        name: impl Into<Text>,
        block: &ElementType,
        size: impl Into<Value>,
        pattern: Option<Text>,
    ) -> Result<()> {
        self.declarations.add_matrix(entity.into(), name.into(), block, size.into(), pattern)
    }

    /// Attaches a hash grid, a mesh or a BVH to an entity.
    pub fn attach(&mut self, entity: impl Into<Text>, name: impl Into<Text>, spatial: Spatial) -> Result<()> {
        self.declarations.add_spatial(entity.into(), name.into(), spatial)
    }

    /// Splits an entity's arrays between shards, as `[shard]` does.
    pub fn shard(&mut self, entity: impl Into<Text>, split: Split) {
        self.splits.set(entity.into(), split);
    }

    /// Appends an operation to a stage.
    pub fn add(&mut self, stage: Stage, op: Op) {
        self.ops.push((stage, op));
    }

    /// Appends a check. One that has an interval needs [`Scene::set_time`] first.
    pub fn add_check(&mut self, check: Check) -> Result<()> {
        check.validate(self.time.is_some())?;
        self.checks.push(check);
        Ok(())
    }

    /// Appends an output. Unless it has an [`Output::time`] of its own, it takes the scene's, so call [`Scene::set_time`]
    /// first.
    pub fn add_output(&mut self, output: Output) {
        self.outputs.push(output.with_default_time(self.time.as_ref()));
    }

    /// Ends the steps early once `condition` is true, as the key `until` does.
    pub fn stop_when(&mut self, condition: impl Into<Value>) {
        self.until = Some(condition.into());
    }

    /// Sets the expression for the simulated time, which outputs, [`Check::interval`] and
    /// [`Run::time`](crate::Run::time) use.
    pub fn set_time(&mut self, time: impl Into<Text>) {
        self.time = Some(time.into());
    }

    /// Does what [`Simulation::set_fast_math`](crate::Simulation::set_fast_math) does, for every run.
    pub fn set_fast_math(&mut self, fast_math: bool) {
        self.fast_math = fast_math;
    }

    fn forget_loaded(&mut self, entity: &Text, name: &Text) {
        self.loaded.remove(&format!("{}.{}", entity.as_str(), name.as_str()));
    }
}
