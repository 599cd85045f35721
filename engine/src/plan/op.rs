//! Operations, as the user states them.

use crate::expr::{Text, Value};

/// When an operation runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Stage {
    /// Once, before the first step.
    Setup,
    /// In every step.
    Step,
    /// Once, in [`Simulation::finish`](crate::Simulation::finish).
    Finish,
}

/// An operation: what one `[[step]]` entry of a scene says.
///
/// Building one never fails. Its names are looked up, and its mistakes reported, when a simulation compiles it.
#[derive(Clone, Debug)]
pub struct Op {
    pub(super) action: Action,
    pub(super) on: Vec<Text>,
    pub(super) arguments: Vec<(Text, Value)>,
    pub(super) over: Option<Value>,
    pub(super) every: Option<Value>,
    pub(super) while_true: Option<Value>,
    pub(super) until: Option<Value>,
    pub(super) may_run_out: bool,
    pub(super) resize: bool,
    pub(super) device: Option<Text>,
}

#[derive(Clone, Debug)]
pub(super) enum Action {
    Kernel(Text),
    Swap(Text, Text),
    Set(Text, Value),
    Print(Value),
    Repeat(Value, Vec<Op>),
}

impl Op {
    fn new(action: Action) -> Op {
        let (on, arguments) = (Vec::new(), Vec::new());
        Op {
            action,
            on,
            arguments,
            over: None,
            every: None,
            while_true: None,
            until: None,
            may_run_out: false,
            resize: false,
            device: None,
        }
    }

    /// Launches a kernel, such as `drift` or `fill::<Vec3>`, on every entity that has the arrays it names.
    pub fn kernel(name: impl Into<Text>) -> Op {
        Op::new(Action::Kernel(name.into()))
    }

    /// Exchanges two arrays, without copying, on every entity that has both.
    pub fn swap(first: impl Into<Text>, second: impl Into<Text>) -> Op {
        Op::new(Action::Swap(first.into(), second.into()))
    }

    /// Gives an array or a parameter a value. The target keeps its type, and one element fills a whole array.
    pub fn set(target: impl Into<Text>, value: impl Into<Value>) -> Op {
        Op::new(Action::Set(target.into(), value.into()))
    }

    /// Prints a value, and a line break.
    pub fn print(value: impl Into<Value>) -> Op {
        Op::new(Action::Print(value.into()))
    }

    /// Runs `body` up to `count` times. Inside it, `pass` counts from 0.
    pub fn repeat(count: impl Into<Value>, body: impl IntoIterator<Item = Op>) -> Op {
        Op::new(Action::Repeat(count.into(), body.into_iter().collect()))
    }

    /// Narrows a kernel, a swap or a set to this entity, and to those of other calls.
    pub fn on(mut self, entity: impl Into<Text>) -> Op {
        self.on.push(entity.into());
        self
    }

    /// Binds a kernel's parameter to another array (`"u"`, or `"grid.mass"` whichever entity the launch is for), or to
    /// a value that is evaluated at each launch.
    pub fn arg(mut self, parameter: impl Into<Text>, value: impl Into<Value>) -> Op {
        self.arguments.push((parameter.into(), value.into()));
        self
    }

    /// A kernel's launch shape: an array's name, or a list such as `"[n - 2, 64]"`. The default is the shape of its
    /// first array, or `[1]` where it has none.
    pub fn over(mut self, shape: impl Into<Value>) -> Op {
        self.over = Some(shape.into());
        self
    }

    /// Lets a set give its target the length of the value.
    pub fn resize(mut self) -> Op {
        self.resize = true;
        self
    }

    /// Runs it only when `step % period == 0`.
    pub fn every(mut self, period: impl Into<Value>) -> Op {
        self.every = Some(period.into());
        self
    }

    /// Runs it on `cpu`, `portable` or `gpu`, whichever device the simulation has. Its arrays move there when they must.
    pub fn device(mut self, name: impl Into<Text>) -> Op {
        self.device = Some(name.into());
        self
    }

    /// Ends a repeat when this is false before a pass.
    pub fn while_true(mut self, condition: impl Into<Value>) -> Op {
        self.while_true = Some(condition.into());
        self
    }

    /// Ends a repeat when this is true after a pass.
    pub fn until(mut self, condition: impl Into<Value>) -> Op {
        self.until = Some(condition.into());
        self
    }

    /// Lets a repeat's count run out before its condition ends it, which is otherwise a fault.
    pub fn may_run_out(mut self) -> Op {
        self.may_run_out = true;
        self
    }
}
