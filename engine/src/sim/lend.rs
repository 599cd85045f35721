//! Stepping a simulation on the caller's own memory.
//!
//! The caller's buffer replaces the simulation's for one call, and a private guard swaps it back, even after a panic.
//! Only a swap, or an operation that replaces its output, could move the buffer elsewhere. If the compiled step has
//! either, a copy is used instead.

use std::collections::HashSet;

use super::Simulation;
use super::arguments::{Argument, Given};
use crate::array::Borrowed;
use crate::error::Result;
use crate::expr::{Role, Text, at, invalid, with_help};
use crate::passes::protect_borrowed::moved_slots;
use crate::plan::{Stage, find_varying};
use crate::program::{VariableId, walk};

/// What the compiled step does with the arrays.
#[derive(Default)]
struct Uses {
    written: HashSet<VariableId>,
    /// The arrays whose memory it may move or free.
    moved: HashSet<VariableId>,
    resized: HashSet<VariableId>,
}

/// While it lives, each loan holds the simulation's own buffer, and the simulation has the loan's.
struct Lending<'s, 'a> {
    simulation: &'s mut Simulation,
    loans: Vec<(VariableId, Borrowed<'a>)>,
}

impl<'s, 'a> Lending<'s, 'a> {
    fn start(simulation: &'s mut Simulation, loans: Vec<(VariableId, Borrowed<'a>)>) -> Lending<'s, 'a> {
        let mut lending = Lending { simulation, loans };
        lending.exchange();
        lending
    }

    fn exchange(&mut self) {
        for (id, loan) in &mut self.loans {
            loan.exchange(&mut self.simulation.state.storage.get_mut(*id).0);
        }
    }
}

impl Drop for Lending<'_, '_> {
    fn drop(&mut self) {
        self.exchange();
    }
}

impl Simulation {
    /// Like [`Simulation::step`], but with the caller's memory in place of the named arrays.
    ///
    /// Each must have the type and the shape of the array that it replaces, and be passed as `&mut` if a step writes
    /// it. The simulation's own array is set aside, and is unchanged afterwards. The setup does not see the caller's
    /// memory.
    ///
    /// A CPU device uses the memory in place. If a step swaps or replaces the array, it is copied in before the first
    /// step and out after the last. It is an error if a step changes the array's length, or if the array is sharded.
    ///
    /// ```
    /// use weft::{Array, Device, Kernels, Op, Simulation, Stage};
    ///
    /// let mut tanks = Simulation::new(&Device::cpu(), &Kernels::from_sources([])?);
    /// tanks.insert("tanks", "level", Array::<f32>::zeros([3])?)?;
    /// tanks.add(Stage::Step, Op::set("level", "level / 2.0"));
    ///
    /// let mut levels = vec![4.0_f32, 8.0, 12.0];
    /// tanks.step_with(2, [("level", (&mut levels).into())])?;
    /// assert_eq!(levels, [1.0, 2.0, 3.0]);
    /// # Ok::<(), weft::Error>(())
    /// ```
    pub fn step_with<'a>(
        &mut self,
        count: u64,
        arrays: impl IntoIterator<Item = (impl Into<Text>, Argument<'a>)>,
    ) -> Result<u64> {
        // Run the setup and compile first, so that only the step that is examined here runs on the borrowed memory.
        self.step(0)?;
        let uses = self.uses_of_step();
        let mut loans = Vec::new();
        for (name, argument) in arrays {
            let name: Text = name.into();
            let (id, array) =
                self.loan(&name, argument.into_given().map_err(|error| at(error, &name.location()))?, &uses)?;
            if loans.iter().any(|(earlier, _)| *earlier == id) {
                return Err(invalid(format!("`{}` is lent twice", name.as_str()), &name.location()));
            }
            loans.push((id, array));
        }

        let lending = Lending::start(self, loans);
        let steps = lending.simulation.step(count)?;
        let state = &lending.simulation.state;
        let fetched = lending.loans.iter().try_for_each(|(id, _)| state.storage.get(*id).0.fetch());
        state.devices.settle(fetched).map(|()| steps)
    }

    fn uses_of_step(&self) -> Uses {
        let state = &self.state;
        let step = &self.stages[Stage::Step as usize];
        let mut uses = Uses::default();
        let buffer = |id| &state.storage.get(id).0;
        find_varying(&step.ops, &state.kernels.compiler.program, &state.names, &buffer, &mut uses.resized);
        step.compiled.as_ref().expect("the step has been compiled").systems.each_group(|group| {
            uses.written.extend(group.variables.iter().filter(|(.., writes)| *writes).map(|(_, id, _)| *id));
            walk(&group.code.body, &mut |instruction| {
                uses.moved.extend(moved_slots(instruction).into_iter().filter_map(|slot| group.variable(slot)));
            });
        });
        uses
    }

    fn loan<'a>(&self, text: &Text, given: Given<'a>, uses: &Uses) -> Result<(VariableId, Borrowed<'a>)> {
        let name = text.as_str();
        let refusal =
            |what: &str, help: &str| Err(with_help(invalid(format!("`{name}` {what}"), &text.location()), help));
        let id = self.state.names.find(name, None, &text.location())?;
        let variable = &self.state.names.variables[id];
        let own = &self.state.storage.get(id).0;
        if variable.entity.is_none() || !matches!(variable.role, Role::Data) {
            return refusal("is no array of an entity", "give a parameter its value with `set`");
        }
        let Given::Array(array) = given else {
            return refusal("is an array, and no array is lent for it", "lend a slice, or a reference to an array");
        };
        let lent = array.buffer();
        if own.slab().is_some() {
            refusal("is sharded, and so cannot be lent", "replace it with `insert`, and read it with `eval`")
        } else if uses.resized.contains(&id) {
            refusal("may change its length in a step, and so cannot be lent", "use `insert` and `read` instead")
        } else if (own.ty(), own.shape()) != (lent.ty(), lent.shape()) {
            let what = format!("is {}, and what is lent for it is {}", own.summary(), lent.summary());
            refusal(&what, "`Argument::shaped` gives a slice a shape, and `insert` gives the simulation another array")
        } else if uses.written.contains(&id) && !array.is_writable() {
            refusal("is written by a step, and was not lent with `&mut`", "lend it with `&mut`")
        } else if uses.moved.contains(&id) || self.state.devices.has_gpu() {
            // With a GPU, operations on the caller's own memory would run on the host, so use a copy.
            Ok((id, array.into_copy()?))
        } else {
            Ok((id, array))
        }
    }
}
