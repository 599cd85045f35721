//! Re-evaluating, for each copy of a sweep, only the declarations that depend on the batched parameters.

use super::{Contents, Declarations};
use crate::error::Result;
use crate::sim::Simulation;

pub(in crate::scene) struct Variation<'a> {
    /// The full names of the batched parameters, and of the parameters and arrays that depend on them.
    pub names: Vec<String>,
    /// Whether an array's `shape` reads one of them.
    pub may_reshape: bool,
    original: &'a Declarations,
    present: Declarations,
    needs: Vec<Vec<usize>>,
    depends: Vec<bool>,
}

impl<'a> Variation<'a> {
    /// `first` is `original` with one copy's parameter values set.
    pub fn new(original: &'a Declarations, first: Declarations, batched: &[String]) -> Result<Variation<'a>> {
        let needs = first.all_needs()?;
        let mut depends = vec![false; needs.len()];
        for index in first.order(&needs)? {
            depends[index] =
                batched.contains(&first.name_of(index).0) || needs[index].iter().any(|&need| depends[need]);
        }
        let mut may_reshape = false;
        for array in &first.arrays {
            if let Contents::Shape(shape, _) | Contents::Values { shape: Some(shape), .. } = &array.contents {
                let read = |name: &String| first.resolve(name, Some(array.entity.as_str()));
                may_reshape |= shape.value().names_read()?.iter().flat_map(read).any(|&need| depends[need]);
            }
        }
        // A matrix tracks changes to its size and pattern by itself.
        let varied = (0..needs.len()).filter(|&index| depends[index] && first.matrix(index).is_none());
        let names = varied.map(|index| first.name_of(index).0).collect();
        Ok(Variation { names, may_reshape, original, present: first, needs, depends })
    }

    /// Updates a simulation that holds one copy's parameters and arrays to those of the copy with these settings.
    pub fn evaluate(&mut self, settings: &[(&str, &str)], simulation: &mut Simulation) -> Result<()> {
        for (name, text) in settings {
            let index = self.original.parameter_index(name).expect("only parameters are batched");
            self.present.parameters[index] = self.original.parameters[index].clone();
            self.present.set(name, text, simulation.kernels())?;
            self.needs[index] = self.present.needs(index)?;
        }
        let mut order = self.present.order(&self.needs)?.into_iter().filter(|&index| self.depends[index]);
        order.try_for_each(|index| self.present.evaluate_one(index, simulation))
    }
}
