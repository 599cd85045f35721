//! Lowers checked functions to IR, by partial evaluation: calls are inlined, all but large values are split into
//! scalars, constants are folded, short loops are unrolled, and early exits become flags.

mod call;
mod closure;
mod derivative;
mod expr;
mod flow;
mod intrinsic;
mod large;
mod locals;
mod loops;
mod memory;
mod pattern;
mod place;
mod scalar;
mod signature;
mod sparse;
mod storage;
mod update;
mod variable;
mod views;

pub(crate) use signature::check_launch;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use self::storage::{Locals, Place, Variable};
use self::views::{Site, Views};
use crate::check::tree::{Body, Expr, InstanceKey};
use crate::diagnostic::{Error, Result};
use crate::instances::Instances;
use crate::ir::{self, Builder, Message, MessageId, Param, ParamId, Piece, Value};
use crate::source::Span;
use crate::types::Type;

/// One scalar of a value, or a reference in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Leaf {
    Scalar(Value),
    Array(ParamId),
    /// An index into `Lowerer::references`.
    Reference(usize),
    /// A scalar of a large value, which has not been loaded yet: see `large`.
    Stored {
        view: u32,
        position: u32,
    },
    /// No path that gets here has given it a value.
    Unset,
}

impl Leaf {
    fn is_stored(&self) -> bool {
        matches!(self, Leaf::Stored { .. })
    }
}

/// Why lowering did not get to the end of an expression.
enum Stop {
    Error(Error),
    /// Control has certainly left, by `break`, `continue` or `return`.
    Jumped,
}

impl From<Error> for Stop {
    fn from(error: Error) -> Stop {
        Stop::Error(error)
    }
}

type Flow<T> = std::result::Result<T, Stop>;

/// Facts that are discovered only after the code that they concern has been lowered. Each discovery restarts lowering.
#[derive(Default)]
struct Hints {
    /// The variables that are indexed at run time, or given a large value from memory.
    in_memory: FxHashSet<Variable>,
    /// The reads of large places that must make a copy.
    copied: FxHashSet<Site>,
}

impl Hints {
    fn count(&self) -> usize {
        self.in_memory.len() + self.copied.len()
    }
}

/// A function, a loop, one iteration of a loop, or a labelled block. Its flag's slot is followed by the slots of its
/// value.
#[derive(Clone)]
struct Scope {
    pub flag: usize,
    /// Where its value goes instead, if that is large and comes from memory on some of several paths.
    result: Option<Place>,
}

/// The state of the variables when a nested block began.
#[derive(Clone, Copy)]
struct Mark {
    pub slots: usize,
    trail: usize,
    references: usize,
}

struct Guard {
    condition: Value,
    mark: Mark,
}

/// One inlined call.
struct Frame {
    key: InstanceKey,
    body: Arc<Body>,
    /// Whether the current code is a built-in's own, rather than a closure that the user passed it to differentiate.
    builtin: bool,
    locals: Vec<Option<Place>>,
    /// What a jump can leave, outermost first.
    scopes: Vec<Scope>,
    /// The position in `scopes` of each enclosing loop and labelled block.
    targets: Vec<usize>,
}

struct Lowerer<'a> {
    instances: &'a mut Instances,
    builder: Builder,
    params: &'a [Param],
    /// How many times the current code will be differentiated. From 1 on, built-ins include their derivative rules.
    order: u32,
    /// The part of `order` that is due to a gradient of the whole run.
    outer_order: u32,
    /// Whether a derivative recomputes values that must come out the same, so that `fast_math` cannot be used.
    must_repeat: bool,
    rank: Option<(u8, Span)>,
    locals: Locals,
    messages: Vec<Message>,
    message_ids: FxHashMap<Message, MessageId>,

    frames: Vec<Frame>,
    /// The current value of every scalar of every variable that is not in memory.
    slots: Vec<Leaf>,
    /// An undo log of the writes to `slots`, so that branches and loops can tell what changed.
    trail: Vec<(usize, Leaf)>,
    guards: Vec<Guard>,
    references: Vec<Place>,
    /// The positions in `references` of closures' captures of immutable variables.
    read_only: FxHashSet<usize>,
    views: Views,

    hints: &'a mut Hints,
    /// How many hints there were when this attempt began.
    known_hints: usize,
    constants: FxHashMap<InstanceKey, Vec<Leaf>>,
    /// The addresses of the loops that proved too large to unroll.
    rolled: FxHashSet<usize>,
    /// The variables of loops over constant, non-negative ranges, each with its last value.
    loop_bounds: FxHashMap<Value, i128>,
    /// How many times the user's code has indexed a vector or a `[T; N]` by something other than a literal.
    computed_indices: usize,
    steps: &'a mut usize,
    depth: usize,
}

pub(crate) fn lower(
    instances: &mut Instances,
    key: &InstanceKey,
    params: &[Param],
    fast_math: bool,
    differentiates: bool,
) -> Result<ir::Kernel> {
    let mut hints = Hints::default();
    let mut steps = 0;
    loop {
        let known = hints.count();
        let mut lowerer = Lowerer {
            instances,
            builder: Builder::new(),
            params,
            order: differentiates.into(),
            outer_order: differentiates.into(),
            must_repeat: false,
            rank: None,
            locals: Locals::default(),
            messages: Vec::new(),
            message_ids: FxHashMap::default(),
            frames: Vec::new(),
            slots: Vec::new(),
            trail: Vec::new(),
            guards: Vec::new(),
            references: Vec::new(),
            read_only: FxHashSet::default(),
            views: Views::default(),
            hints: &mut hints,
            known_hints: known,
            constants: FxHashMap::default(),
            rolled: FxHashSet::default(),
            loop_bounds: FxHashMap::default(),
            computed_indices: 0,
            steps: &mut steps,
            depth: 0,
        };
        let outcome = lowerer.kernel(key);
        if lowerer.hints.count() > known {
            continue;
        }
        outcome?;
        if lowerer.views.has_stale {
            let error = lowerer.error("a copy of a large value was overwritten while it was in use");
            return Err(error.help("this is a bug in weft; please report it"));
        }
        let Lowerer { builder, rank, locals, messages, must_repeat, .. } = lowerer;
        let ((values, body), rank) = (builder.finish(), rank.map(|(rank, _)| rank));
        let name = instances.name(key);
        let sources = instances.items.sources.clone();
        return Ok(ir::Kernel {
            name,
            params: params.to_vec(),
            rank,
            fast_math: fast_math && !must_repeat,
            is_stacked: false,
            values,
            locals: locals.all,
            messages,
            body,
            sources,
        });
    }
}

impl Lowerer<'_> {
    fn frame(&self) -> &Frame {
        self.frames.last().expect("code is lowered inside a call")
    }

    fn frame_mut(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("code is lowered inside a call")
    }

    fn ty(&self, expr: &Expr) -> Type {
        self.frame().body.types[expr.ty].clone()
    }

    /// Sets the span of the instructions that follow. Inside a built-in it stays that of the user's call.
    fn at(&mut self, span: Span) {
        if !self.frame().builtin {
            self.builder.span = span;
        }
    }

    fn error(&self, message: impl Into<String>) -> Error {
        Error::new(self.builder.span, message)
    }

    fn message(&mut self, pieces: Vec<Piece>) -> MessageId {
        *self.message_ids.entry(Message { pieces, span: self.builder.span }).or_insert_with_key(|message| {
            self.messages.push(message.clone());
            MessageId(self.messages.len() as u32 - 1)
        })
    }

    fn zeros(&mut self, ty: &Type) -> Vec<Leaf> {
        if !ty.is_data() {
            return vec![Leaf::Unset; ty.leaf_count()];
        }
        let mut zeros = leaves(ty.leaves().iter().map(|leaf| self.builder.constant(leaf.scalar, 0)));
        for leaf in ty.enum_leaves() {
            zeros[leaf.position] = Leaf::Scalar(self.builder.integer(leaf.ty.scalar, leaf.ty.zero()));
        }
        zeros
    }

    /// Replaces unset leaves with zeros. They occur only in code that never runs.
    fn completed(&mut self, leaves: Vec<Leaf>, ty: &Type) -> Vec<Leaf> {
        if !leaves.contains(&Leaf::Unset) {
            return leaves;
        }
        leaves
            .into_iter()
            .zip(self.zeros(ty))
            .map(|(leaf, zero)| if leaf == Leaf::Unset { zero } else { leaf })
            .collect()
    }

    fn scalars(&self, leaves: &[Leaf]) -> Result<Vec<Value>> {
        let scalar = |leaf: &Leaf| if let Leaf::Scalar(value) = leaf { Some(*value) } else { None };
        leaves.iter().map(scalar).collect::<Option<_>>().ok_or_else(|| self.chosen_at_run_time())
    }

    fn chosen_at_run_time(&self) -> Error {
        self.error("an array, a `&mut` or a closure cannot be chosen at run time")
            .help("move the code that uses it into each branch")
    }
}

fn leaves(values: impl IntoIterator<Item = Value>) -> Vec<Leaf> {
    values.into_iter().map(Leaf::Scalar).collect()
}
