//! Storing arrays as ECS components. Their ids are registered at run time, which bevy_ecs supports only through untyped
//! pointers.
#![expect(unsafe_code, reason = "components that are registered at run time are reached through pointers")]

use std::collections::HashMap;

use bevy_ecs::change_detection::Tick;
use bevy_ecs::component::{ComponentDescriptor, ComponentId};
use bevy_ecs::prelude::*;
use bevy_ecs::ptr::OwningPtr;
use bevy_ecs::query::QueryBuilder;
use bevy_ecs::system::{ParamSetBuilder, QueryParamBuilder, SystemChangeTick, SystemParamBuilder};
use bevy_ecs::world::FilteredEntityMut;

use crate::array::AnyArray;
use crate::device::Operand;
use crate::expr::EntityId;
use crate::program::{Slot, VariableId};

/// The payload of every array's and parameter's component, whatever its name and element type.
#[derive(Component)]
struct Stored(AnyArray);

/// The payload of the marker components that encode an entity's number in binary. Filters on them let bevy_ecs see that
/// systems on different entities do not conflict, even if their arrays have the same names.
#[derive(Component)]
struct Digit;

/// bevy_ecs keeps a table for each set of components that an entity has ever had, so n components on one entity take
/// memory in proportion to n². Parameters are therefore spread over several entities.
const PARAMETERS_PER_ENTITY: usize = 32;

pub(crate) struct Storage {
    world: World,
    entities: Vec<Entity>,
    /// The position in `entities` of each of the simulation's entities. The others hold parameters.
    positions: Vec<usize>,
    /// The position of the entity that holds the latest parameters, and how many it holds.
    latest_parameters: (usize, usize),
    /// Each was registered with the descriptor of `Stored`.
    components: HashMap<String, ComponentId>,
    /// Each was registered with the descriptor of `Digit`.
    digits: Vec<ComponentId>,
    /// Each variable's position in `entities`, and its component. No two are equal.
    variables: Vec<(usize, ComponentId)>,
}

/// A query for each entity that a system touches.
pub(super) type Queries<'w, 's> = ParamSet<'w, 's, Vec<Query<'static, 'static, FilteredEntityMut<'static, 'static>>>>;

/// What a system borrows from each of its queries' entities. No component of an entity is listed twice.
pub(super) struct Loans(Vec<(Entity, Vec<Loan>)>);

#[derive(Clone, Copy)]
struct Loan {
    slot: Slot,
    component: ComponentId,
    writes: bool,
}

impl Storage {
    pub fn new() -> Storage {
        let mut world = World::new();
        let entities = vec![world.spawn(Name::new("parameters")).id()];
        Storage {
            world,
            entities,
            positions: Vec::new(),
            latest_parameters: (0, 0),
            components: HashMap::new(),
            digits: Vec::new(),
            variables: Vec::new(),
        }
    }

    pub fn world(&self) -> &World {
        &self.world
    }

    pub(super) fn world_mut(&mut self) -> &mut World {
        &mut self.world
    }

    /// Entities are numbered in the order of these calls.
    pub fn add_entity(&mut self, name: &str) {
        let position = self.spawn(name);
        self.positions.push(position);
    }

    /// Returns its position in `entities`.
    fn spawn(&mut self, name: &str) -> usize {
        let number = self.entities.len();
        if number.is_power_of_two() {
            self.digits.push(self.world.register_component_with_descriptor(ComponentDescriptor::new::<Digit>()));
        }
        let mut entity = self.world.spawn(Name::new(name.to_owned()));
        for (_, &digit) in self.digits.iter().enumerate().filter(|(bit, _)| number >> bit & 1 == 1) {
            // SAFETY: the component is of this world, and has the layout of `Digit`.
            OwningPtr::make(Digit, |pointer| unsafe {
                entity.insert_by_id(digit, pointer);
            });
        }
        self.entities.push(entity.id());
        number
    }

    /// The position of the entity that is to hold one more parameter, and the key of its component. These entities all
    /// use the same components, since each table also has an index as long as its highest component id.
    fn place_parameter(&mut self) -> (usize, String) {
        self.latest_parameters = match self.latest_parameters {
            (_, PARAMETERS_PER_ENTITY) => (self.spawn("parameters"), 1),
            (position, count) => (position, count + 1),
        };
        let (position, count) = self.latest_parameters;
        (position, format!("parameter {count}"))
    }

    /// Variables are numbered in the order of these calls. The entity must have none of that name yet.
    pub fn add(&mut self, entity: Option<EntityId>, name: &str, array: AnyArray) {
        let (number, key) = match entity {
            Some(entity) => (self.positions[entity], name.to_owned()),
            None => self.place_parameter(),
        };
        let register = || self.world.register_component_with_descriptor(ComponentDescriptor::new::<Stored>());
        let component = *self.components.entry(key).or_insert_with(register);
        let mut entity = self.world.entity_mut(self.entities[number]);
        assert!(!entity.contains_id(component), "`{name}` is added once");
        // SAFETY: the component is of this world, and has the layout of `Stored`.
        OwningPtr::make(Stored(array), |pointer| unsafe {
            entity.insert_by_id(component, pointer);
        });
        self.variables.push((number, component));
    }

    pub fn get(&self, id: VariableId) -> &AnyArray {
        let (number, component) = self.variables[id];
        let pointer = self.world.get_by_id(self.entities[number], component).expect("variables are never removed");
        // SAFETY: the component holds a `Stored`.
        &unsafe { pointer.deref::<Stored>() }.0
    }

    /// Marks the variable as changed.
    pub fn get_mut(&mut self, id: VariableId) -> &mut AnyArray {
        let (number, component) = self.variables[id];
        let value = self.world.get_mut_by_id(self.entities[number], component).expect("variables are never removed");
        // SAFETY: the component holds a `Stored`.
        &mut unsafe { value.into_inner().deref_mut::<Stored>() }.0
    }

    /// When it was last written.
    pub fn last_change(&self, id: VariableId) -> Tick {
        let (number, component) = self.variables[id];
        let ticks = self.world.entity(self.entities[number]).get_change_ticks_by_id(component);
        ticks.expect("variables are never removed").changed
    }

    /// Advances the change tick, so that later writes can be told from all earlier ones.
    pub fn advance_tick(&mut self) {
        self.world.increment_change_tick();
    }

    /// The queries that give a system exactly this access, and what to borrow from them.
    pub(super) fn queries(
        &self,
        variables: &[(Slot, VariableId, bool)],
    ) -> (impl SystemParamBuilder<Queries<'static, 'static>> + use<>, Loans) {
        let mut sorted: Vec<_> =
            variables.iter().map(|&(slot, id, writes)| (self.variables[id], slot, writes)).collect();
        sorted.sort_unstable();
        assert!(sorted.windows(2).all(|pair| pair[0].0 != pair[1].0), "a variable has one slot");
        let mut queries = Vec::new();
        let mut all_loans = Vec::new();
        for members in sorted.chunk_by(|a, b| a.0.0 == b.0.0) {
            let number = members[0].0.0;
            let loans = members.iter().map(|&((_, component), slot, writes)| Loan { slot, component, writes });
            let (loans, digits): (Vec<Loan>, _) = (loans.collect(), self.digits.clone());
            all_loans.push((self.entities[number], loans.clone()));
            queries.push(QueryParamBuilder::new_box(move |query: &mut QueryBuilder<FilteredEntityMut>| {
                for (bit, digit) in digits.into_iter().enumerate() {
                    if number >> bit & 1 == 1 {
                        query.with_id(digit)
                    } else {
                        query.without_id(digit)
                    };
                }
                for Loan { component, writes, .. } in loans {
                    if writes {
                        query.mut_id(component)
                    } else {
                        query.ref_id(component)
                    };
                }
            }));
        }
        (ParamSetBuilder(queries), Loans(all_loans))
    }
}

impl Loans {
    /// Calls `lend` with each slot, its buffer, and whether that has changed since the system last ran.
    pub(super) fn borrow<'a>(
        &self,
        queries: &'a mut Queries<'_, '_>,
        ticks: &SystemChangeTick,
        lend: &mut dyn FnMut(Slot, Operand<'a>, bool),
    ) {
        for (index, (entity, loans)) in self.0.iter().enumerate() {
            let mut query = queries.get_mut(index);
            let mut entity = query.get_mut(*entity).expect("the query was built for this entity");
            for &Loan { slot, component, writes } in loans {
                let changes = entity.get_change_ticks_by_id(component);
                let has_changed = changes.is_none_or(|changes| changes.is_changed(ticks.last_run(), ticks.this_run()));
                let operand = if writes {
                    let mut value = entity.get_mut_by_id(component).expect("the query writes this component");
                    // SAFETY: the component holds a `Stored`, which stays in place and is the system's alone for as
                    // long as it runs. `queries` is borrowed for all of `'a`, and gives each component out once.
                    Operand::Write(&mut unsafe { &mut *value.bypass_change_detection().as_ptr().cast::<Stored>() }.0.0)
                } else {
                    let value = entity.get_by_id(component).expect("the query reads this component");
                    // SAFETY: as above, but that other systems may be reading it too.
                    Operand::Read(&unsafe { &*value.as_ptr().cast::<Stored>() }.0.0)
                };
                lend(slot, operand, has_changed);
            }
        }
    }

    /// Advances the change ticks of what was written. Borrowing alone does not. Otherwise a write that seldom happens,
    /// as when a matrix follows its pattern, would invalidate the other systems' caches on every run.
    pub(super) fn mark_changed(&self, queries: &mut Queries<'_, '_>, is_written: impl Fn(Slot) -> bool) {
        for (index, (entity, loans)) in self.0.iter().enumerate() {
            let mut query = queries.get_mut(index);
            let mut entity = query.get_mut(*entity).expect("the query was built for this entity");
            for loan in loans.iter().filter(|loan| loan.writes && is_written(loan.slot)) {
                entity.get_mut_by_id(loan.component).expect("the query writes this component").set_changed();
            }
        }
    }
}
