//! `Op` and `Stage`: the public way to describe what a simulation does.

use serde::{Deserialize, Serialize};

use crate::expr::{Text, Value};

/// When an operation runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Stage {
    /// Once, before the first step.
    Setup,
    /// In every step.
    Step,
    /// Once, in [`Simulation::finish`](crate::Simulation::finish).
    Finish,
}

/// One operation of a simulation, such as a launch or a swap. It corresponds to one `[[step]]` entry of a scene.
///
/// Building one never fails. Its names are resolved, and any errors reported, when a simulation compiles it.
///
/// ```
/// use weft::{Array, Device, Kernels, Op, Simulation, Stage};
///
/// let mut tank = Simulation::new(&Device::cpu(), &Kernels::from_sources([])?);
/// tank.insert("tank", "level", Array::<f32>::zeros([1])?)?;
/// tank.add(Stage::Setup, Op::set("level", 10.0));
/// tank.add(Stage::Step, Op::repeat(3, [Op::set("level", "level + 1.0")]));
/// tank.add(Stage::Step, Op::set("level", "level / 2.0").only_if("level[0] > 15.0"));
/// tank.step(2)?;
/// assert_eq!(tank.read::<f32>("level")?, [8.0]);
/// # Ok::<(), weft::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Op {
    pub(super) action: Action,
    pub(super) on: Vec<Text>,
    pub(super) arguments: Vec<(Text, Value)>,
    pub(super) results: Vec<Text>,
    pub(super) over: Option<Value>,
    pub(super) every: Option<Value>,
    pub(super) only_if: Option<Value>,
    pub(super) fills: Vec<(Text, Value)>,
    pub(super) while_true: Option<Value>,
    pub(super) until: Option<Value>,
    pub(super) may_run_out: bool,
    pub(super) resize: bool,
    pub(super) device: Option<Text>,
}

#[derive(Clone, Debug)]
pub(super) enum Action {
    Kernel(Text),
    Call(Text),
    Swap(Text, Text),
    Set(Text, Value),
    Print(Value),
    Repeat(Value, Vec<Op>),
    Keep(Value, Vec<Text>),
    Reorder(Value, Vec<Text>),
    Append { source: Text, target: Text, arrays: Vec<Text> },
}

impl Op {
    fn new(action: Action) -> Op {
        Op {
            action,
            on: Vec::new(),
            arguments: Vec::new(),
            results: Vec::new(),
            only_if: None,
            fills: Vec::new(),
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

    /// Runs a procedure, such as `relax` or `solvers::relax::<f64>`. Its parameters are bound by name, as in
    /// [`Op::kernel`].
    pub fn call(name: impl Into<Text>) -> Op {
        Op::new(Action::Call(name.into()))
    }

    /// Assigns a call's result to this array or parameter, as [`Op::set`] would. For a tuple, call this once for each
    /// part.
    pub fn result_into(mut self, target: impl Into<Text>) -> Op {
        self.results.push(target.into());
        self
    }

    /// Exchanges two arrays, without copying, on every entity that has both.
    pub fn swap(first: impl Into<Text>, second: impl Into<Text>) -> Op {
        Op::new(Action::Swap(first.into(), second.into()))
    }

    /// Assigns a value to an array or a parameter. The target keeps its type, and a single element fills a whole array.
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

    /// Removes from each of the arrays the elements at which the mask is false, and keeps the order of the others.
    ///
    /// ```
    /// use weft::{Array, Device, Kernels, Op, Simulation};
    ///
    /// let mut simulation = Simulation::new(&Device::cpu(), &Kernels::from_sources([])?);
    /// simulation.insert("drops", "height", Array::from_vec([3], vec![2.0_f32, -1.0, 0.5])?)?;
    /// simulation.insert("drops", "id", Array::from_vec([3], vec![1, 2, 3])?)?;
    /// simulation.insert("nozzle", "height", Array::from_vec([1], vec![1.0_f32])?)?;
    /// simulation.run(Op::keep("height > 0.0", ["height", "id"]).on("drops"))?;
    /// simulation.run(Op::append("nozzle", "drops", ["height", "id"]).fill("id", 9))?;
    /// simulation.run(Op::reorder("argsort(height)", ["height", "id"]).on("drops"))?;
    /// assert_eq!(simulation.read::<i32>("drops.id")?, [3, 9, 1]);
    /// # Ok::<(), weft::Error>(())
    /// ```
    pub fn keep(mask: impl Into<Value>, arrays: impl IntoIterator<Item = impl Into<Text>>) -> Op {
        Op::new(Action::Keep(mask.into(), arrays.into_iter().map(Into::into).collect()))
    }

    /// Reorders each of the arrays, so that element `i` becomes the old element `order[i]`. `order` has a position for
    /// each element.
    pub fn reorder(order: impl Into<Value>, arrays: impl IntoIterator<Item = impl Into<Text>>) -> Op {
        Op::new(Action::Reorder(order.into(), arrays.into_iter().map(Into::into).collect()))
    }

    /// Appends the entity `source` to the entity `target`: each listed array of the target gets the elements of the
    /// source's array of the same name. If the source lacks that array, it grows by as many zeros, or by its
    /// [`Op::fill`].
    pub fn append(
        source: impl Into<Text>,
        target: impl Into<Text>,
        arrays: impl IntoIterator<Item = impl Into<Text>>,
    ) -> Op {
        let arrays = arrays.into_iter().map(Into::into).collect();
        Op::new(Action::Append { source: source.into(), target: target.into(), arrays })
    }

    /// Sets the value that an append adds to an array which its source lacks. Zero is used if it is not a single value.
    pub fn fill(mut self, array: impl Into<Text>, value: impl Into<Value>) -> Op {
        self.fills.push((array.into(), value.into()));
        self
    }

    /// Runs the operation only when this is true. The condition is evaluated once, however many entities it runs on.
    pub fn only_if(mut self, condition: impl Into<Value>) -> Op {
        self.only_if = Some(condition.into());
        self
    }

    /// Restricts a kernel, a call, a swap, a set, a keep or a reorder to this entity. Call it again to add more
    /// entities.
    pub fn on(mut self, entity: impl Into<Text>) -> Op {
        self.on.push(entity.into());
        self
    }

    /// Binds a parameter of a kernel or a procedure to another array, or to a value that is evaluated at each launch.
    /// `"u"` is an array of the entity that the launch is for, and `"grid.mass"` is always that of `grid`.
    pub fn arg(mut self, parameter: impl Into<Text>, value: impl Into<Value>) -> Op {
        self.arguments.push((parameter.into(), value.into()));
        self
    }

    /// Sets a kernel's launch shape: an array's name, or a list such as `"[n - 2, 64]"`. The default is the shape of
    /// its first array, or `[1]` if it has none.
    pub fn over(mut self, shape: impl Into<Value>) -> Op {
        self.over = Some(shape.into());
        self
    }

    /// Lets a set or a call resize its target to the length of the value.
    pub fn resize(mut self) -> Op {
        self.resize = true;
        self
    }

    /// Runs the operation only when `step % period == 0`.
    pub fn every(mut self, period: impl Into<Value>) -> Op {
        self.every = Some(period.into());
        self
    }

    /// Runs the operation on `cpu`, `portable` or `gpu`, whatever the simulation's own device is. Its arrays are moved
    /// there as needed.
    pub fn device(mut self, name: impl Into<Text>) -> Op {
        self.device = Some(name.into());
        self
    }

    /// Ends a repeat when this is false before an iteration.
    pub fn while_true(mut self, condition: impl Into<Value>) -> Op {
        self.while_true = Some(condition.into());
        self
    }

    /// Ends a repeat when this is true after an iteration.
    pub fn until(mut self, condition: impl Into<Value>) -> Op {
        self.until = Some(condition.into());
        self
    }

    /// Lets a repeat reach its count before its condition ends it. Otherwise that is a fault.
    pub fn may_run_out(mut self) -> Op {
        self.may_run_out = true;
        self
    }
}
