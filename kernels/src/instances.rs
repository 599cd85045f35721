//! A program's items, and the instances of its functions that have been checked so far.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::check::tree::{Body, InstanceKey};
use crate::check::{Checker, StructCache};
use crate::diagnostic::Result;
use crate::resolve::Items;
use crate::types::comma_separated;

#[derive(Default)]
pub(crate) struct Instances {
    pub items: Items,
    structs: StructCache,
    bodies: FxHashMap<InstanceKey, Arc<Body>>,
}

impl Instances {
    pub fn checker(&mut self) -> Checker<'_> {
        Checker::new(&mut self.items, &mut self.structs)
    }

    pub fn body(&mut self, key: &InstanceKey) -> Result<Arc<Body>> {
        if let Some(body) = self.bodies.get(key) {
            return Ok(body.clone());
        }
        let body = Arc::new(self.checker().check_function(key)?);
        self.bodies.insert(key.clone(), body.clone());
        Ok(body)
    }

    /// Such as `fill::<Vec3>`.
    pub fn name(&self, key: &InstanceKey) -> String {
        let path = self.items.path_of(&self.items.function(key.function));
        if key.generics.is_empty() { path } else { format!("{path}::<{}>", comma_separated(&key.generics)) }
    }
}
