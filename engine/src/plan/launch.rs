//! Lowers a `kernel` entry, which launches a kernel.

use weft_kernels::{Argument, Template};

use super::binding::{Overloads, bind};
use super::op::Op;
use super::planner::{Planner, Task};
use crate::error::{Error, Result};
use crate::expr::{EntityId, Term, Text};

impl Planner<'_, '_> {
    pub(super) fn kernel(&mut self, op: &Op, name: &Text, on: Option<Vec<EntityId>>) -> Result<Vec<Task>> {
        let location = name.location();
        let templates = self.builder.scope.compiler.program.kernels(&name.0).map_err(Error::invalid)?;
        let overloads =
            Overloads { op, name, noun: "kernel", parameters: templates.iter().map(Template::parameters).collect() };
        self.on_each_entity(&overloads, on, |builder, fitting| {
            let bind = |index: usize, position: usize| {
                bind(builder, op, &overloads.parameters[index][position], "kernel", &location)
            };
            let mut candidates = overloads.bind_each(fitting, bind)?;
            let arguments = candidates.iter().map(|(index, bound)| {
                overloads.parameters[*index]
                    .iter()
                    .zip(bound)
                    .map(|(parameter, bound)| bound.argument(parameter))
                    .collect()
            });
            let arguments: Vec<Vec<Argument>> = arguments.collect();
            let choices: Vec<_> = candidates
                .iter()
                .zip(&arguments)
                .map(|(found, arguments)| (&templates[found.0], &arguments[..]))
                .collect();
            let (choice, instance) = Template::instantiate(&choices).map_err(Error::invalid)?;
            let (index, bound) = candidates.swap_remove(choice);
            let over = op.over.as_ref().map(|over| {
                builder.capture_code(|builder| Ok(Term { location: over.location(), ..builder.lower(over)? }))
            });
            builder.launch_instance(&templates[index], &instance, bound, over.transpose()?, &location)?;
            Ok(instance.name().to_owned())
        })
    }
}
