//! What a gradient needs of the declarations: those that depend on its inputs, with their values.

use super::{Contents, Declarations};
use crate::array::AnyArray;
use crate::error::Result;
use crate::expr::Value;
use crate::scene::given::Given;

impl Declarations {
    /// The full name of each parameter and array whose value depends on these parameters, and the expression of that
    /// value, in an order that works.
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

    /// Gives a parameter that value, of its own type, and says whether there is one of that name.
    pub fn replace(&mut self, name: &str, value: &AnyArray) -> bool {
        let Some(index) = self.parameter_index(name) else { return false };
        let parameter = &mut self.parameters[index];
        let place = parameter.value.place().clone();
        // An expression may have had a type that a literal lacks.
        if value.element_type().0.leaves().iter().any(|leaf| leaf.scalar != weft_kernels::Scalar::F64) {
            parameter.element = Some(value.element_type());
        }
        parameter.value = Given::Literal(value.to_literal(), place);
        true
    }
}
