//! Lowers each kind of entry to tasks. Kernels, calls, sets and particles have files of their own.

use weft_kernels::ir::Format;
use weft_kernels::{Location, Type};

use super::op::{Action, Op};
use super::planner::{Planner, Task, labelled};
use super::targets::{default_entities, narrowed, swapped_pairs};
use crate::array::string_use;
use crate::device::Devices;
use crate::error::Result;
use crate::expr::{EntityId, STEP, Text, Value, at, invalid, unknown, with_help};
use crate::ops::{Print, TextPiece};
use crate::program::{Condition, I64, Kind, Loop, Test, VariableId, walk_mut};

/// Limits the nesting of `repeat`, since lowering and running both recurse into it.
const DEEPEST_REPEAT: usize = 32;

impl Planner<'_, '_> {
    pub(super) fn entry(&mut self, op: &Op) -> Result<Vec<Task>> {
        let Some(name) = &op.device else { return self.entry_here(op) };
        let scope = self.builder.scope;
        let location = name.location();
        if name.as_str() == "gpu"
            && let Some(strings) = self.strings_in(op)?
        {
            let error = string_use(format!("`{strings}` holds `String`s, which cannot be placed on a GPU"));
            return Err(at(with_help(error, "strings stay on the host: leave `device` out of this entry"), &location));
        }
        let device = scope.devices.named(name.as_str()).ok_or_else(|| {
            unknown(format!("there is no device `{}`", name.as_str()), name.as_str(), Devices::NAMES, &location)
        })?;
        let device = device.map_err(|error| at(error, &location))?;
        self.builder.scope.device = device;
        let tasks = self.entry_here(op);
        self.builder.scope.device = scope.device;
        let mut tasks = tasks?;
        for task in &mut tasks {
            walk_mut(task, &mut |instruction| {
                if let Kind::Launch(group) = &mut instruction.kind {
                    group.device.get_or_insert_with(|| device.clone());
                }
            });
        }
        Ok(tasks)
    }

    /// The name of a `String` array that an operation sets, swaps or prints. A kernel refuses them wherever it runs.
    fn strings_in(&self, op: &Op) -> Result<Option<String>> {
        let used = match &op.action {
            Action::Set(target, value) => [vec![target.as_str().to_owned()], value.names_read()?].concat(),
            Action::Swap(first, second) => [first, second].map(|text| text.as_str().to_owned()).to_vec(),
            Action::Print(value) => value.names_read()?,
            Action::Kernel(_) | Action::Call(_) | Action::Keep(..) | Action::Reorder(..) | Action::Append { .. } => {
                Vec::new()
            }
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
        let default_entity = on.as_ref().and_then(|entities| entities.first().copied().filter(|_| entities.len() == 1));
        let mut tasks = match &op.action {
            Action::Kernel(name) => self.kernel(op, name, on)?,
            Action::Call(name) => self.call(op, name, on)?,
            Action::Swap(first, second) => self.swap(first, second, on)?,
            Action::Set(target, value) => default_entities(on)
                .into_iter()
                .map(|default_entity| self.set(target, value, op.resize, default_entity))
                .collect::<Result<_>>()?,
            Action::Print(value) => vec![self.print(value)?],
            Action::Repeat(count, body) => vec![self.repeat(op, count, body)?],
            Action::Keep(mask, arrays) => default_entities(on)
                .into_iter()
                .map(|default_entity| self.keep(mask, arrays, default_entity))
                .collect::<Result<_>>()?,
            Action::Reorder(order, arrays) => default_entities(on)
                .into_iter()
                .map(|default_entity| self.reorder(order, arrays, default_entity))
                .collect::<Result<_>>()?,
            Action::Append { source, target, arrays } => vec![self.append(source, target, arrays, &op.fills)?],
        };
        if let Some(condition) = &op.only_if {
            tasks = self.only_if(condition, default_entity, tasks)?;
        }
        if let Some(every) = &op.every {
            let term = self.builder.lower(every)?;
            let period = self.builder.constant_count(term, "`every`")? as u64;
            if period == 0 {
                return Err(invalid("`every` must be at least 1", &every.location()));
            }
            let counter = self.builder.slot_of(STEP)?;
            for task in tasks.iter_mut().filter(|_| period > 1) {
                let periodic = Kind::when(Condition::Every { counter, period }, std::mem::take(task));
                task.push(self.builder.instruction(periodic, &every.location()));
            }
        }
        Ok(tasks)
    }

    /// Puts the tasks under a condition, which is evaluated once for them all.
    fn only_if(&mut self, condition: &Value, default_entity: Option<EntityId>, tasks: Vec<Task>) -> Result<Vec<Task>> {
        let outer = std::mem::replace(&mut self.builder.entity, default_entity);
        let test = self.test("if", condition);
        self.builder.entity = outer;
        let Test { mut code, result, location } = test?;
        if let Some(value) = self.builder.value_of(result) {
            return Ok(if value.bytes() == [0] { Vec::new() } else { tasks });
        }
        code.push(self.builder.instruction(Kind::when(Condition::True(result), tasks.concat()), &location));
        Ok(vec![code])
    }

    fn swap(&mut self, first: &Text, second: &Text, on: Option<Vec<EntityId>>) -> Result<Vec<Task>> {
        let scope = self.builder.scope;
        let location = first.location();
        let mut tasks = Vec::new();
        for [a, b] in swapped_pairs(scope.names, first, second, on)? {
            let ([one, other], names) = ([a, b].map(scope.buffer), [a, b].map(|id| scope.names.full_name(id)));
            let label = format!("swap {}, {}", names[0], names[1]);
            let message =
                || format!("cannot swap `{}`, {}, with `{}`, {}", names[0], one.summary(), names[1], other.summary());
            if a == b {
                return Err(invalid(format!("cannot swap `{}` with itself", names[0]), &location));
            } else if let [Some(one), Some(other)] = [a, b].map(|id| scope.names.sparse(id)) {
                let ((), code) = self.builder.capture_code(|builder| builder.swap_sparse([one, other], &location))?;
                tasks.push(labelled(code, label, None));
                continue;
            } else if (*one.ty() == Type::String) != (*other.ty() == Type::String) {
                return Err(at(string_use(message()), &location));
            } else if one.ty() != other.ty() || one.shape().len() != other.shape().len() {
                return Err(with_help(invalid(message(), &location), "both must have one type and one number of axes"));
            }
            let slots = [self.builder.slot_of(a)?, self.builder.slot_of(b)?];
            self.builder.check_swap(slots, &names, &location)?;
            let swap = self.builder.instruction(Kind::Swap(slots[0], slots[1]), &location);
            tasks.push(labelled(vec![swap], label, None));
        }
        Ok(tasks)
    }

    fn print(&mut self, value: &Value) -> Result<Task> {
        let ((), code) = self.builder.capture_code(|builder| {
            let term = builder.lower(value)?;
            let term = builder.spread_list(term)?;
            let slot = builder.store(&term)?;
            let inputs = vec![builder.whole(slot, &term.location)?];
            // Any other `String` is data, and is shown in quotes.
            let piece = if value.is_format() { TextPiece::Value(0, Format::default()) } else { TextPiece::Shown(0) };
            builder.emit(Kind::call(Print(vec![piece]), inputs, Vec::new()), &term.location);
            Ok(())
        })?;
        Ok(labelled(code, "print".to_owned(), None))
    }

    fn repeat(&mut self, op: &Op, count: &Value, body: &[Op]) -> Result<Task> {
        let location = count.location();
        if self.builder.locals.len() == DEEPEST_REPEAT {
            return Err(invalid(format!("repeats may nest at most {DEEPEST_REPEAT} deep"), &location));
        }
        let (limit, mut code) = self.cached(count, &I64)?;
        self.builder.constant_counts(limit, &location)?;
        let (counter, term) = self.builder.counter(&location)?;
        self.builder.locals.push(("pass".to_owned(), term));
        let while_true = op.while_true.as_ref().map(|condition| self.test("while", condition)).transpose()?;
        let body = self.stage(body)?;
        let until = op.until.as_ref().map(|condition| self.test("until", condition)).transpose()?;
        self.builder.locals.pop();
        let it = Loop { limit, counter, while_true, until, body, may_run_out: op.may_run_out, blocking: None };
        code.push(self.builder.instruction(Kind::Loop(Box::new(it)), &location));
        Ok(code)
    }
}

/// Refuses an option that the kind of operation would ignore.
fn check_options(op: &Op) -> Result<()> {
    let is_kernel = matches!(op.action, Action::Kernel(_));
    let is_repeat = matches!(op.action, Action::Repeat(..));
    let has_entities = !is_repeat && !matches!(op.action, Action::Print(_) | Action::Append { .. });
    let is_append = matches!(op.action, Action::Append { .. });
    let is_call = matches!(op.action, Action::Call(_));
    let assigns = matches!(op.action, Action::Set(..)) || !op.results.is_empty();
    let options: [(Option<Location>, bool, &str); 8] = [
        (op.results.first().map(Text::location), is_call, "only a `call` takes `into`"),
        (op.fills.first().map(|(name, _)| name.location()), is_append, "only an `append` takes a `fill`"),
        (op.resize.then(|| Text::from("resize").location()), assigns, "only a `set` or an `into` resizes"),
        (
            op.arguments.first().map(|(name, _)| name.location()),
            is_kernel || is_call,
            "only a kernel or a `call` takes arguments",
        ),
        (op.over.as_ref().map(Value::location), is_kernel, "only a kernel takes `over`"),
        (
            op.on.first().map(Text::location),
            has_entities,
            "only a kernel, a `call`, a `swap`, a `set`, a `keep` or a `reorder` takes `on`",
        ),
        (op.while_true.as_ref().map(Value::location), is_repeat, "only a `repeat` takes `while`"),
        (op.until.as_ref().map(Value::location), is_repeat, "only a `repeat` takes `until`"),
    ];
    let misplaced =
        options.into_iter().find_map(|(location, allowed, message)| Some((location?, message)).filter(|_| !allowed));
    misplaced.map_or(Ok(()), |(location, message)| Err(invalid(message, &location)))
}
