//! Type inference, by unification. Each instance of a generic function is checked on its own.

mod batches;
mod call;
mod closure;
mod closure_call;
mod concrete;
mod constant;
mod control;
mod coverage;
mod deferred;
mod entry;
mod enums;
mod env;
mod errors;
mod expr;
mod finish;
mod floats;
mod intrinsic;
mod operator;
mod overload;
mod path;
mod pattern;
mod pending;
mod place;
mod power;
mod procedure_body;
mod procedure_call;
mod references;
mod sparse;
mod table;
pub(crate) mod tree;
mod types;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

pub use entry::Argument;
pub(crate) use entry::{Launchable, parameter_name};
pub use path::ARRAY_FUNCTIONS;
pub(crate) use power::{refuse_powers_in_expression, refuse_powers_in_function};

use self::deferred::{LateCheck, Pending};
use self::env::Env;
use self::table::{Allowed, Table, Ty};
use self::tree::{Callee, Expr, Kind, LocalId, TypeId};
use crate::diagnostic::{Error, Result};
use crate::resolve::{Items, Name, ScopeId, StructId};
use crate::source::Span;
use crate::types::{Scalar, Type};

struct Local {
    name: Name,
    ty: Ty,
    mutable: bool,
    /// Declared without a value.
    deferred: bool,
    /// Captured by a `move` closure.
    is_moved: bool,
    span: Span,
    /// The local of the same name that it shadows.
    shadows: Option<LocalId>,
}

/// A loop or a labelled block, which `break` can leave.
struct Target {
    label: Option<Name>,
    is_loop: bool,
    /// The type of its value, if `break` may give one.
    value: Option<Ty>,
    is_left: bool,
    /// Whether it is the inner of the two loops that a `for` over batches expands to, so that `break` leaves both.
    breaks_outer: bool,
}

/// What is known at a point in the flow of control.
#[derive(Clone, Default)]
struct Flow {
    unreachable: bool,
    unassigned: FxHashSet<LocalId>,
}

#[derive(Default)]
struct Inlining {
    /// How many closure calls enclose the current expression.
    depth: usize,
    /// How many bytes of source have been checked for them.
    bytes: usize,
    /// Each closure's signature, from its bound or its first call. Calls that fit it share its types, as all calls do
    /// in Rust, so in `f(0.1)` the literal is an `f64` if `f` takes one elsewhere.
    signatures: FxHashMap<Ty, Signature>,
}

#[derive(Clone)]
struct Signature {
    params: Vec<Ty>,
    output: Ty,
}

/// Each struct that has been laid out, with its weight.
pub(crate) type StructCache = FxHashMap<(StructId, Vec<Type>), (Type, usize)>;

pub(crate) struct Checker<'a> {
    items: &'a mut Items,
    structs: &'a mut StructCache,
    table: Table,
    env: Rc<Env>,
    /// The integer and float types that unconstrained numbers take.
    defaults: [Scalar; 2],
    /// How deep the resolution of types and constants has recursed, and how many steps it has taken in all.
    depth: usize,
    steps: usize,

    locals: Vec<Local>,
    visible: FxHashMap<Name, LocalId>,
    declared: Vec<LocalId>,
    mentions: Vec<LocalId>,
    targets: Vec<Target>,
    output: Option<Ty>,
    flow: Flow,
    /// How many expressions enclose the current one.
    expression_depth: usize,
    inlining: Inlining,

    types: Vec<(Ty, Span)>,
    callees: Vec<(Option<Callee<Ty>>, Span)>,
    pending: Vec<Pending>,
    late: Vec<(Span, LateCheck)>,
    /// The types of diverging expressions. They are `()` unless something constrains them.
    never: Vec<Ty>,
}

/// A point to roll back to after trying an overload.
struct Snapshot {
    table: table::Mark,
    lengths: [usize; 7],
}

impl<'a> Checker<'a> {
    pub fn new(items: &'a mut Items, structs: &'a mut StructCache) -> Checker<'a> {
        Checker {
            items,
            structs,
            table: Table::default(),
            env: Rc::new(Env::new(ScopeId::ROOT)),
            defaults: [Scalar::I32, Scalar::F32],
            depth: 0,
            steps: 0,
            locals: Vec::new(),
            visible: FxHashMap::default(),
            declared: Vec::new(),
            mentions: Vec::new(),
            targets: Vec::new(),
            output: None,
            flow: Flow::default(),
            expression_depth: 0,
            inlining: Inlining::default(),
            types: Vec::new(),
            callees: Vec::new(),
            pending: Vec::new(),
            late: Vec::new(),
            never: Vec::new(),
        }
    }

    fn in_builtin(&self) -> bool {
        self.items.is_builtin(self.env.scope)
    }

    fn with_env<T>(&mut self, env: impl Into<Rc<Env>>, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.env, env.into());
        let result = work(self);
        self.env = outer;
        result
    }

    /// Runs `work`, and then forgets the locals that it declared.
    fn with_locals<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let count = self.declared.len();
        let result = work(self);
        self.forget_locals(count);
        result
    }

    /// Takes all but the first `count` declared locals out of scope.
    fn forget_locals(&mut self, count: usize) {
        for id in self.declared.drain(count..).rev() {
            let local = &self.locals[id];
            match local.shadows {
                Some(outer) => self.visible.insert(local.name.clone(), outer),
                None => self.visible.remove(&local.name),
            };
        }
    }

    fn declare(&mut self, name: &Name, ty: Ty, mutable: bool, span: Span) -> LocalId {
        let id = self.locals.len();
        let shadows = self.visible.insert(name.clone(), id);
        self.locals.push(Local { name: name.clone(), ty, mutable, deferred: false, is_moved: false, span, shadows });
        self.declared.push(id);
        id
    }

    fn snapshot(&self) -> Snapshot {
        let Checker { locals, mentions, types, callees, pending, late, never, .. } = self;
        let lengths =
            [locals.len(), mentions.len(), types.len(), callees.len(), pending.len(), late.len(), never.len()];
        Snapshot { table: self.table.mark(), lengths }
    }

    fn restore(&mut self, snapshot: &Snapshot) {
        self.table.undo(snapshot.table);
        self.forget_code(snapshot);
        self.callees.truncate(snapshot.lengths[3]);
        self.pending.truncate(snapshot.lengths[4]);
        self.never.truncate(snapshot.lengths[6]);
    }

    /// Drops what was recorded of expressions that were checked only for their type.
    fn forget_code(&mut self, snapshot: &Snapshot) {
        let [locals, mentions, types, _, _, late, _] = snapshot.lengths;
        self.locals.truncate(locals);
        self.mentions.truncate(mentions);
        self.types.truncate(types);
        self.late.truncate(late);
    }

    fn record(&mut self, ty: Ty, span: Span) -> TypeId {
        self.types.push((ty, span));
        self.types.len() - 1
    }

    fn make(&mut self, kind: Kind, ty: Ty, span: Span) -> Expr {
        Expr { kind, ty: self.record(ty, span), span }
    }

    fn make_unit(&mut self, kind: Kind, span: Span) -> Expr {
        let unit = self.table.unit();
        self.make(kind, unit, span)
    }

    /// A diverging expression, which fits any type.
    fn make_never(&mut self, kind: Kind, span: Span) -> Expr {
        let ty = self.table.unknown(Allowed::ANY);
        self.never.push(ty);
        self.flow.unreachable = true;
        self.make(kind, ty, span)
    }

    fn ty_of(&self, expr: &Expr) -> Ty {
        self.types[expr.ty].0
    }

    fn unify(&mut self, expected: Ty, found: Ty, span: Span) -> Result<()> {
        if self.table.unify(expected, found) {
            return Ok(());
        }
        if self.table.unknowns(found).is_none() || self.table.unknowns(expected).is_none() {
            return Err(Error::new(span, format!("this type has more parts than the limit of {}", table::MOST_PARTS)));
        }
        if let Some(error) = self.different_closures(expected, found, span) {
            return Err(error);
        }
        let (wanted, given) = (self.describe(expected), self.describe(found));
        let error = Error::new(span, format!("expected {wanted}, found {given}"));
        let is_number = |ty| self.table.allowed(ty).is_within(Allowed::NUMBER);
        Err(if self.table.target(expected).is_some() {
            error.help("pass it with `&mut`; an array parameter must itself be declared `&mut`")
        } else if is_number(expected) && is_number(found) {
            error
                .help("numbers are not converted silently: use `as`, or write `1.0` for a float and `1` for an integer")
        } else if self.as_closure(found).is_some() {
            error.help("call it with `(..)`")
        } else {
            error
        })
    }
}
