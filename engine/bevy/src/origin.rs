//! What a simulation is built from, and the work of building it.

use std::collections::HashMap;
use std::sync::Arc;

use weft::{Device, Result, Simulation};

use crate::assets::WeftScene;

pub type BuildFn = dyn Fn(&Device) -> Result<Simulation> + Send + Sync;

/// Cloning is cheap.
#[derive(Clone)]
pub enum Origin {
    Scene(WeftScene),
    Function(Arc<BuildFn>),
}

impl PartialEq for Origin {
    fn eq(&self, other: &Origin) -> bool {
        match (self, other) {
            (Origin::Scene(own), Origin::Scene(other)) => own.is_same_version(other),
            (Origin::Function(own), Origin::Function(other)) => Arc::ptr_eq(own, other),
            _ => false,
        }
    }
}

/// A simulation that has been compiled and set up.
pub struct Built {
    pub simulation: Simulation,
    /// There is none if the program has built it.
    pub origin: Option<Origin>,
    /// The type and value with which each parameter started, as text.
    pub starts: HashMap<String, String>,
}

impl Origin {
    /// This compiles, so it belongs in a task. `settings` replace parameters.
    pub fn build(self, device: &Device, settings: &[(String, String)]) -> Result<Built> {
        let mut simulation = match &self {
            Origin::Scene(scene) => scene.build(device, settings)?,
            Origin::Function(build) => {
                let mut simulation = build(device)?;
                settings.iter().try_for_each(|(name, value)| simulation.set(name, value))?;
                simulation
            }
        };
        let parameters = simulation.parameters();
        let starts =
            parameters.map(|(name, value)| (name.into(), format!("{}: {value}", value.element_type()))).collect();
        simulation.setup()?;
        Ok(Built { simulation, origin: Some(self), starts })
    }
}

impl Built {
    /// Goes on from where `earlier` stands. A parameter that now starts at another value has been edited, and keeps that.
    pub fn carry_over(&mut self, earlier: &Built) -> Result<()> {
        let is_edited = |name: &&String| earlier.starts.get(*name) != self.starts.get(*name);
        let edited: Vec<&str> = self.starts.keys().filter(is_edited).map(String::as_str).collect();
        self.simulation.carry_over(&earlier.simulation, &edited)
    }
}
