//! Each kind of operation as tasks. Kernels have a file of their own.

use std::collections::HashSet;

use weft_kernels::{Location, Type};

use super::op::{Action, Op};
use super::{Planner, Task};
use crate::array::{Buffer, string_use};
use crate::device::Devices;
use crate::error::Result;
use crate::expr::{EntityId, I64, Names, STEP, Text, Value, VariableId, at, invalid, quoted, unknown, with_help};
use crate::routine::{Condition, Repeat, Step};

/// Planning and running recurse into repeats.
const DEEPEST_REPEAT: usize = 32;

impl Planner<'_, '_> {
    pub(super) fn entry(&mut self, op: &Op) -> Result<Vec<Task>> {
        let Some(name) = &op.device else { return self.entry_here(op) };
        let (scope, place) = (self.builder.scope, name.place());
        if name.as_str() == "gpu"
            && let Some(strings) = self.strings_in(op)?
        {
            let error = string_use(format!("`{strings}` holds `String`s, which cannot be placed on a GPU"));
            return Err(at(with_help(error, "strings stay on the host: leave `device` out of this entry"), &place));
        }
        let device = scope.devices.named(name.as_str()).ok_or_else(|| {
            unknown(format!("there is no device `{}`", name.as_str()), name.as_str(), Devices::NAMES, &place)
        })?;
        let device = device.map_err(|error| at(error, &place))?;
        self.builder.scope.device = device;
        let tasks = self.entry_here(op);
        self.builder.scope.device = scope.device;
        let mut tasks = tasks?;
        tasks.iter_mut().flat_map(|task| &mut task.steps).try_for_each(|step| step.place(device))?;
        Ok(tasks)
    }

    /// The name of a `String` array that an operation sets, swaps or prints. A kernel refuses them wherever it runs.
    fn strings_in(&self, op: &Op) -> Result<Option<String>> {
        let used = match &op.action {
            Action::Set(target, value) => [vec![target.as_str().to_owned()], value.names()?].concat(),
            Action::Swap(first, second) => [first, second].map(|text| text.as_str().to_owned()).to_vec(),
            Action::Print(value) => value.names()?,
            Action::Kernel(_) => Vec::new(),
            Action::Repeat(_, body) => {
                let mut inherited = body.iter().filter(|op| op.device.is_none());
                return inherited.find_map(|op| self.strings_in(op).transpose()).transpose();
            }
        };
        let scope = self.builder.scope;
        let is_used = |id: VariableId| {
            [&scope.names.variables[id].name, &scope.names.full_name(id)].iter().any(|name| used.contains(name))
        };
        let mut strings = (0..scope.names.variables.len()).filter(|&id| *(scope.buffer)(id).ty() == Type::String);
        Ok(strings.find(|&id| is_used(id)).map(|id| scope.names.full_name(id)))
    }

    fn entry_here(&mut self, op: &Op) -> Result<Vec<Task>> {
        check_options(op)?;
        let on = narrowed(op, self.builder.scope.names)?;
        let mut tasks = match &op.action {
            Action::Kernel(name) => self.kernel(op, name, on)?,
            Action::Swap(first, second) => self.swap(first, second, on)?,
            Action::Set(target, value) => {
                homes(on).into_iter().map(|home| self.set(target, value, op.resize, home)).collect::<Result<_>>()?
            }
            Action::Print(value) => vec![self.print(value)?],
            Action::Repeat(count, body) => vec![self.repeat(op, count, body)?],
        };
        if let Some(every) = &op.every {
            let term = self.builder.lower(every)?;
            let period = self.builder.constant_count(term, "`every`")? as u64;
            if period == 0 {
                return Err(invalid("`every` must be at least 1", &every.place()));
            }
            let counter = self.builder.slot_of(STEP);
            for task in tasks.iter_mut().filter(|_| period > 1) {
                task.steps = vec![Step::Every { counter, period, steps: std::mem::take(&mut task.steps) }];
            }
        }
        Ok(tasks)
    }

    fn swap(&mut self, first: &Text, second: &Text, on: Option<Vec<EntityId>>) -> Result<Vec<Task>> {
        let (scope, place) = (self.builder.scope, first.place());
        let mut tasks = Vec::new();
        for [a, b] in swapped_pairs(scope.names, first, second, on)? {
            let ([one, other], names) = ([a, b].map(scope.buffer), [a, b].map(|id| scope.names.full_name(id)));
            let message =
                || format!("cannot swap `{}`, {}, with `{}`, {}", names[0], one.summary(), names[1], other.summary());
            if a == b {
                return Err(invalid(format!("cannot swap `{}` with itself", names[0]), &place));
            } else if (*one.ty() == Type::String) != (*other.ty() == Type::String) {
                return Err(at(string_use(message()), &place));
            } else if one.ty() != other.ty() || one.shape().len() != other.shape().len() {
                return Err(with_help(invalid(message(), &place), "both must have one type and one number of axes"));
            }
            let slots = [a, b].map(|id| self.builder.slot_of(id));
            self.builder.check_swap(slots, &names, &place)?;
            let steps = vec![Step::Swap(slots[0], slots[1])];
            tasks.push(Task::new(format!("swap {}, {}", names[0], names[1]), steps));
        }
        Ok(tasks)
    }

    fn set(&mut self, target: &Text, value: &Value, resize: bool, home: Option<EntityId>) -> Result<Task> {
        let (names, place) = (self.builder.scope.names, target.place());
        let id = set_target(names, target, home)?;
        if id == STEP {
            return Err(invalid("`step` is counted by the simulation, and cannot be set", &place));
        }
        if resize && names.variables[id].entity.is_none() {
            return Err(invalid(
                format!("only an array can be resized, and `{}` is a parameter", target.as_str()),
                &place,
            ));
        }
        let outer = std::mem::replace(&mut self.builder.entity, home);
        let lowered = self.builder.apart(|builder| {
            let target = builder.variable(id, &place)?;
            let term = builder.lower_as(value, &target.ty)?;
            if resize { builder.assign_resizing(&target, term) } else { builder.assign(&target, term) }
        });
        self.builder.entity = outer;
        let (name, ty) = (names.full_name(id), (self.builder.scope.buffer)(id).ty());
        let note = match names.variables[id].plain && *ty == I64 {
            true => format!("`{name}` keeps its type, and it starts as an integer: for a float, write a decimal point"),
            false => format!("while setting `{name}`, which holds `{ty}`"),
        };
        let ((), steps) = lowered.map_err(|error| error.map(|error| error.note(note)))?;
        Ok(Task::new(format!("set {name}"), steps))
    }

    fn print(&mut self, value: &Value) -> Result<Task> {
        let (slot, mut steps) = self.builder.apart(|builder| {
            let term = builder.lower(value)?;
            let term = builder.spread_list(term)?;
            let slot = builder.store(&term)?;
            builder.meet(&term.place);
            builder.whole(slot, &term.place)
        })?;
        steps.push(Step::Print(slot));
        Ok(Task::new("print".to_owned(), steps))
    }

    fn repeat(&mut self, op: &Op, count: &Value, body: &[Op]) -> Result<Task> {
        let place = count.place();
        if self.builder.locals.len() == DEEPEST_REPEAT {
            return Err(invalid(format!("repeats may nest at most {DEEPEST_REPEAT} deep"), &place));
        }
        let (count, mut steps) = self.cached(count, &I64)?;
        self.builder.constant_counts(count, &place)?;
        let (pass, term) = self.builder.counter(&place)?;
        self.builder.locals.push(("pass".to_owned(), term));
        let while_true = op.while_true.as_ref().map(|condition| self.condition(condition)).transpose()?;
        let body = self.tasks(body)?.into_iter().flatten().collect();
        let until = op.until.as_ref().map(|condition| self.condition(condition)).transpose()?;
        self.builder.locals.pop();
        let may_run_out = op.may_run_out;
        steps.push(Step::Repeat(Box::new(Repeat { count, pass, while_true, until, body, may_run_out, place })));
        Ok(Task::new("repeat".to_owned(), steps))
    }

    pub(super) fn condition(&mut self, condition: &Value) -> Result<Condition> {
        let (result, steps) = self.cached(condition, &Type::BOOL)?;
        Ok(Condition { steps, result, place: condition.place() })
    }
}

impl Task {
    pub(super) fn new(name: String, steps: Vec<Step>) -> Task {
        Task { name, entity: None, steps, notes: Vec::new() }
    }
}

/// Refuses an option that the kind of operation would ignore.
fn check_options(op: &Op) -> Result<()> {
    let (is_kernel, is_repeat) = (matches!(op.action, Action::Kernel(_)), matches!(op.action, Action::Repeat(..)));
    let has_entities = !is_repeat && !matches!(op.action, Action::Print(_));
    let options: [(Option<Location>, bool, &str); 6] = [
        (op.resize.then(|| Text::from("resize").place()), matches!(op.action, Action::Set(..)), "only a `set` resizes"),
        (op.arguments.first().map(|(name, _)| name.place()), is_kernel, "only a kernel takes arguments"),
        (op.over.as_ref().map(Value::place), is_kernel, "only a kernel takes `over`"),
        (op.on.first().map(Text::place), has_entities, "only a kernel, a `swap` or a `set` takes `on`"),
        (op.while_true.as_ref().map(Value::place), is_repeat, "only a `repeat` takes `while`"),
        (op.until.as_ref().map(Value::place), is_repeat, "only a `repeat` takes `until`"),
    ];
    let misplaced =
        options.into_iter().find_map(|(place, allowed, message)| Some((place?, message)).filter(|_| !allowed));
    misplaced.map_or(Ok(()), |(place, message)| Err(invalid(message, &place)))
}

/// The entities that `on` names, each once.
fn narrowed(op: &Op, names: &Names) -> Result<Option<Vec<EntityId>>> {
    let mut entities = Vec::new();
    for name in &op.on {
        let entity = names.find_entity(name.as_str(), &name.place())?;
        entities.extend(Some(entity).filter(|entity| !entities.contains(entity)));
    }
    Ok(Some(entities).filter(|entities| !entities.is_empty()))
}

fn homes(on: Option<Vec<EntityId>>) -> Vec<Option<EntityId>> {
    on.map_or(vec![None], |entities| entities.into_iter().map(Some).collect())
}

fn set_target(names: &Names, target: &Text, home: Option<EntityId>) -> Result<VariableId> {
    let name = target.as_str().trim();
    match home.filter(|_| !name.contains('.') && names.parameter(name).is_none()) {
        Some(entity) => names.find_array(entity, name, &target.place()),
        None => names.find(name, None, &target.place()),
    }
}

fn swapped_pairs(
    names: &Names,
    first: &Text,
    second: &Text,
    on: Option<Vec<EntityId>>,
) -> Result<Vec<[VariableId; 2]>> {
    let [a, b] = [first, second].map(|text| text.as_str().trim());
    let pair = |home| Ok([set_target(names, first, home)?, set_target(names, second, home)?]);
    let is_bare_array = |name: &str| !name.contains('.') && names.parameter(name).is_none();
    if on.is_some() || !is_bare_array(a) || !is_bare_array(b) {
        let pairs: Vec<[VariableId; 2]> = homes(on).into_iter().map(pair).collect::<Result<_>>()?;
        return match pairs.iter().flatten().find(|&&id| names.variables[id].entity.is_none()) {
            Some(&id) => Err(invalid(
                format!("`swap` takes arrays, and `{}` is a parameter", names.full_name(id)),
                &first.place(),
            )),
            None => Ok(pairs),
        };
    }
    let pairs: Vec<_> = (0..names.entities.len()).filter_map(|entity| pair(Some(entity)).ok()).collect();
    if pairs.is_empty() {
        let missing = [first, second].into_iter().find(|text| names.arrays_named(text.as_str().trim()).is_empty());
        missing.map(|text| set_target(names, text, None)).transpose()?;
        let owners = |name| quoted(names.arrays_named(name).iter().map(|&id| names.full_name(id)));
        let error = invalid(format!("no entity has both `{a}` and `{b}`"), &first.place());
        return Err(with_help(error, format!("there are {}, and {}", owners(a), owners(b))));
    }
    Ok(pairs)
}

/// Adds the parameters that the operations set, and the arrays whose shapes they change. Names that are wrong
/// are left for planning to report.
pub(crate) fn find_varying<'a>(
    ops: impl IntoIterator<Item = &'a Op>,
    names: &Names,
    buffer: &dyn Fn(VariableId) -> &'a Buffer,
    varying: &mut HashSet<VariableId>,
) {
    let (mut pending, mut swaps): (Vec<_>, _) = (ops.into_iter().collect(), Vec::new());
    while let Some(op) = pending.pop() {
        match (&op.action, narrowed(op, names)) {
            (Action::Set(target, _), Ok(on)) if op.resize => {
                varying.extend(homes(on).into_iter().filter_map(|home| set_target(names, target, home).ok()))
            }
            (Action::Set(target, _), _) => varying.extend(names.parameter(target.as_str().trim())),
            (Action::Swap(first, second), Ok(on)) => {
                swaps.extend(swapped_pairs(names, first, second, on).unwrap_or_default())
            }
            (Action::Repeat(_, body), _) => pending.extend(body),
            _ => {}
        }
    }
    let spreads = |varying: &HashSet<VariableId>, [a, b]: [VariableId; 2]| {
        let marked = usize::from(varying.contains(&a)) + usize::from(varying.contains(&b));
        marked == 1 || marked == 0 && buffer(a).whole_shape() != buffer(b).whole_shape()
    };
    while let Some(&pair) = swaps.iter().find(|&&pair| spreads(varying, pair)) {
        varying.extend(pair);
    }
}
