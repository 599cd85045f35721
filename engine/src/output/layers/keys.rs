//! Reading one layer's keys.

use super::kind::Layer;
use crate::error::Result;
use crate::expr::Value;
use crate::output::settings::{Settings, prepare_numbers};
use crate::sim::{Expression, Simulation};

pub(super) struct Keys<'a> {
    pub layer: &'a Layer,
    pub settings: Settings<'a>,
    /// The entity that is drawn. A bare name, as in `color = "velocity"`, is looked up among its arrays first.
    pub entity: Option<String>,
}

impl<'a> Keys<'a> {
    pub fn new(layer: &'a Layer, settings: Settings<'a>, simulation: &Simulation) -> Keys<'a> {
        let first = layer.subject.as_str().split('.').next().unwrap_or("").trim();
        let names = Value::from(&layer.subject).names_read().unwrap_or_default();
        let owner = |name: &String| {
            let is_named = |entity: &str, array: &str| name == array || name.split_once('.') == Some((entity, array));
            simulation.arrays().find(|(entity, array, _)| is_named(entity, array)).map(|(entity, ..)| entity)
        };
        let entity = simulation.array_names(first).is_ok().then_some(first).or_else(|| names.iter().find_map(owner));
        Keys { layer, settings, entity: entity.map(str::to_string) }
    }

    pub fn value(&self, key: &str) -> Option<Value> {
        let value = self.settings.get(key)?.clone();
        Some(self.entity.iter().fold(value, |value, entity| value.in_entity(entity)))
    }

    /// Compiles a numeric expression, to be evaluated for each frame.
    pub fn expression(&self, key: &str, simulation: &mut Simulation) -> Result<Option<Expression>> {
        self.value(key).map(|value| prepare_numbers(&value, simulation)).transpose()
    }

    /// A whole number that is at least `least`.
    pub fn count(&self, key: &str, least: usize, simulation: &mut Simulation) -> Result<Option<usize>> {
        let is_valid = |found: &[f64]| matches!(found, [only] if *only >= least as f64 && only.fract() == 0.0);
        let found = self.settings.numbers(key, &format!("a whole number, {least} or more"), is_valid, simulation)?;
        Ok(found.map(|found| found[0].min(f64::from(u32::MAX)) as usize))
    }

    pub fn is_set(&self, key: &str, simulation: &mut Simulation) -> Result<bool> {
        Ok(self.settings.flag(key, simulation)? == Some(true))
    }
}

/// The number of its elements, unless that changes during the run.
pub(super) fn known_len(expression: &Expression) -> Option<usize> {
    expression.shape().map(|shape| shape.iter().product())
}
