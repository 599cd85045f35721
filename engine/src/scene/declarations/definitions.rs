//! The declarations that depend on a gradient's inputs, which the gradient must evaluate again.

use super::{Contents, Declarations};
use crate::array::AnyArray;
use crate::error::Result;
use crate::expr::Value;
use crate::scene::value::SceneValue;

impl Declarations {
    /// The full name and defining expression of each parameter and array that depends on these parameters, in
    /// dependency order.
    pub fn definitions(&self, parameters: &[&str]) -> Result<Vec<(String, Value)>> {
        let needs = self.all_needs()?;
        let mut definitions = Vec::new();
        let mut depends = vec![false; needs.len()];
        parameters.iter().filter_map(|name| self.parameter_index(name)).for_each(|index| depends[index] = true);
        for index in self.order(&needs)? {
            let value = match self.array_position(index).map(|index| &self.arrays[index]) {
                _ if !needs[index].iter().any(|&need| depends[need]) || self.matrix(index).is_some() => continue,
                None => self.parameters[index].value.value(),
                Some(array) => {
                    let (Contents::Shape(_, Some(fill)) | Contents::Like(_, Some(fill))) = &array.contents else {
                        continue;
                    };
                    self.value_for(fill, &array.element)?.in_entity(array.entity.as_str())
                }
            };
            depends[index] = true;
            definitions.push((self.name_of(index).0, value));
        }
        Ok(definitions)
    }

    /// Replaces a parameter's value, keeping the value's type. Returns false if there is no parameter of that name.
    pub fn replace(&mut self, name: &str, value: &AnyArray) -> bool {
        let Some(index) = self.parameter_index(name) else { return false };
        let parameter = &mut self.parameters[index];
        let location = parameter.value.location().clone();
        // The expression that is replaced may have had a type that a literal would lose.
        if value.element_type().0.leaves().iter().any(|leaf| leaf.scalar != weft_kernels::Scalar::F64) {
            parameter.element = Some(value.element_type());
        }
        parameter.value = SceneValue::Literal(value.to_literal(), location);
        true
    }
}
