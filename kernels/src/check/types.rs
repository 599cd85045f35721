//! Resolves types as they are written in the source.

use super::Checker;
use super::deferred::Pending;
use super::env::Env;
use super::table::{Allowed, Node, Ty};
use crate::diagnostic::{Error, Result};
use crate::limits::TYPE_DEPTH;
use crate::resolve::{Constructor, ScopeId, StructId, TypeItem};
use crate::source::Span;
use crate::syntax::ast::{self, TypeKind};

/// Stops the exponential growth of aliases that each use the next twice.
const MOST_STEPS: usize = 5_000_000;

impl Checker<'_> {
    /// Bounds the recursion through aliases, fields and constants, which may be circular.
    pub(super) fn nested<T>(&mut self, span: Span, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.steps += 1;
        if self.depth >= 2 * TYPE_DEPTH || self.steps > MOST_STEPS {
            return Err(Error::new(
                span,
                format!("this contains itself, or is nested deeper than the limit of {TYPE_DEPTH}"),
            )
            .help("kernels have no heap and no recursion, so types and constants must be finite"));
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    pub(super) fn ty(&mut self, ty: &ast::Type) -> Result<Ty> {
        self.nested(ty.span, |this| match &ty.kind {
            TypeKind::Path(path) => this.type_path(path),
            TypeKind::Reference { mutable, target } => {
                // Every value is `Copy`, so a shared reference is its target.
                let target = this.ty(target)?;
                Ok(if *mutable { this.table.apply(Constructor::Mut, &[target]) } else { target })
            }
            TypeKind::Fixed(element, len) => {
                let arguments = [this.ty(element)?, this.const_argument(len)?];
                Ok(this.table.apply(Constructor::Fixed, &arguments))
            }
            TypeKind::Tuple(types) => {
                let types = this.type_list(types)?;
                Ok(this.table.apply(Constructor::Tuple, &types))
            }
            TypeKind::Const(value) => this.const_argument(value),
            TypeKind::Of(value) => this.type_of_expression(value),
            TypeKind::Infer => Ok(this.table.unknown(Allowed::ANY)),
        })
    }

    pub(super) fn type_list(&mut self, types: &[ast::Type]) -> Result<Vec<Ty>> {
        types.iter().map(|ty| self.ty(ty)).collect()
    }

    fn type_of_expression(&mut self, value: &ast::Expr) -> Result<Ty> {
        let snapshot = self.snapshot();
        let flow = self.flow.clone();
        let ty = self.with_locals(|this| {
            for (name, ty) in &this.env.clone().params {
                this.declare(name, *ty, false, value.span);
            }
            this.flow.unassigned.clear();
            let value = this.value(value)?;
            Ok(this.ty_of(&value))
        });
        self.forget_code(&snapshot);
        self.flow = flow;
        ty
    }

    /// The type that an item stands for, given the generic arguments that were written after it.
    pub(super) fn type_item(&mut self, item: TypeItem, segment: &ast::Segment) -> Result<Ty> {
        let span = segment.ident.span;
        match item {
            TypeItem::Module(_) => Err(Error::new(span, format!("`{}` is a module, not a type", segment.ident.name))),
            TypeItem::Concrete(ty) => {
                self.generic_arguments(segment, 0)?;
                self.enter(&ty, None, span)
            }
            TypeItem::Generic(constructor) => {
                let count = match constructor {
                    Constructor::Struct(id) => self.items.record(id).syntax.generics.len(),
                    Constructor::Enum(_) => 0,
                    Constructor::Vector => 2,
                    Constructor::Matrix => 3,
                    _ => 1,
                };
                let arguments = self.generic_arguments(segment, count)?;
                if matches!(constructor, Constructor::Vector | Constructor::Matrix | Constructor::Quat)
                    && !self.table.restrict(arguments[0], Allowed::SCALAR)
                {
                    let message = format!("vectors and matrices hold scalars, not {}", self.describe(arguments[0]));
                    return Err(Error::new(span, message).help("use `[T; N]` for other types"));
                }
                if matches!(constructor, Constructor::Complex) && !self.table.restrict(arguments[0], Allowed::FLOAT) {
                    let message = format!("a `Complex` holds floats, not {}", self.describe(arguments[0]));
                    return Err(Error::new(span, message).help("write `Complex<f32>` or `Complex<f64>`"));
                }
                Ok(self.table.apply(constructor, &arguments))
            }
            TypeItem::Alias(alias, scope) => {
                let arguments = self.generic_arguments(segment, alias.generics.len())?;
                // An alias in a function's body may use that function's generics.
                let mut env =
                    if self.items.is_block(scope) { Env { scope, ..Env::clone(&self.env) } } else { Env::new(scope) };
                env.generics.extend(alias.generics.iter().cloned().zip(arguments));
                self.with_env(env, |this| this.ty(&alias.ty))
            }
        }
    }

    /// Arguments that are left out are inferred.
    fn generic_arguments(&mut self, segment: &ast::Segment, count: usize) -> Result<Vec<Ty>> {
        match segment.arguments.len() {
            0 => Ok((0..count).map(|_| self.table.unknown(Allowed::ANY)).collect()),
            given if given == count => self.type_list(&segment.arguments),
            given => {
                let message = format!("`{}` takes {count} generic arguments, not {given}", segment.ident.name);
                Err(Error::new(segment.ident.span, message))
            }
        }
    }

    /// An environment with an unknown for each generic parameter.
    pub(super) fn open_env<'g>(&mut self, scope: ScopeId, generics: impl Iterator<Item = &'g ast::Generic>) -> Env {
        // Users' generics are checked when they are used, so their bounds mean nothing.
        let has_bounds = self.items.is_builtin(scope);
        let mut env = Env::new(scope);
        for generic in generics {
            let bounds = generic.bounds.iter().filter(|_| has_bounds).map(|bound| match &*bound.name {
                "Float" => Allowed::FLOAT,
                "Integer" => Allowed::INTEGER,
                "Signed" => Allowed::SIGNED,
                "Unsigned" => Allowed::UNSIGNED,
                "Number" => Allowed::NUMBER,
                "Scalar" => Allowed::SCALAR,
                "Array" => Allowed::ARRAY,
                _ => Allowed::ANY,
            });
            env.generics.push((generic.clone(), self.table.unknown(bounds.fold(Allowed::ANY, Allowed::and))));
        }
        env
    }

    pub(super) fn field_type(&mut self, id: StructId, arguments: &[Ty], position: usize) -> Result<Ty> {
        let record = self.items.record(id);
        let generics = record.syntax.generics.iter().cloned().zip(arguments.iter().copied()).collect();
        let self_type = Some(self.table.apply(Constructor::Struct(id), arguments));
        let env = Env { generics, self_type, ..Env::new(record.scope) };
        self.with_env(env, |this| this.ty(&record.syntax.fields[position].1))
    }

    /// `base::name` as a type or a const argument. It waits if `base` is not known yet.
    pub(super) fn project(&mut self, base: Ty, name: &ast::Ident) -> Result<Ty> {
        if let Some(ty) = self.try_project(base, name)? {
            return Ok(ty);
        }
        let result = self.table.unknown(Allowed::ANY);
        self.pending.push(Pending::Projection { base, name: name.clone(), result });
        Ok(result)
    }

    pub(super) fn try_project(&mut self, base: Ty, name: &ast::Ident) -> Result<Option<Ty>> {
        let base = self.table.target(base).unwrap_or(base);
        if self.table.is_blank(base) {
            return Ok(None);
        }
        if matches!(&*name.name, "_Float" | "_FLOATS") {
            return self.project_floats(base, name);
        }
        for associated in self.items.associated_types(&name.name).to_vec() {
            let snapshot = self.snapshot();
            let mut env = self.open_env(associated.scope, associated.owner.generics.iter());
            let owner = self.with_env(env.clone(), |this| this.ty(&associated.owner.self_type))?;
            if self.table.unify(owner, base) {
                env.self_type = Some(base);
                return self.with_env(env, |this| this.ty(&associated.alias.ty)).map(Some);
            }
            self.restore(&snapshot);
        }
        use Constructor::{Array, Complex, Fixed, Matrix, Quat, Vector};
        Ok(Some(match (&*name.name, self.table.node(base)) {
            ("Scalar", Node::Scalar(_) | Node::Unknown(_)) => base,
            ("Scalar", Node::Apply(Vector | Matrix | Quat | Complex, arguments)) => arguments[0],
            ("Scalar", Node::Apply(Fixed | Array(_), arguments)) => self.project(arguments[0], name)?,
            ("Element", Node::Apply(Array(_) | Fixed, arguments)) => arguments[0],
            ("LEN", Node::Apply(Vector | Fixed, arguments)) => arguments[1],
            ("LEN", Node::Scalar(_) | Node::Unknown(_)) => self.table.constant(1),
            ("LEN", Node::Apply(Quat, _)) => self.table.constant(4),
            ("ROWS", Node::Apply(Matrix, arguments)) => arguments[1],
            ("COLS", Node::Apply(Matrix, arguments)) => arguments[2],
            _ => match self.associated_integer(base, name)? {
                Some(value) => self.table.constant(value as i64),
                None => {
                    let error = Error::new(name.span, format!("{} has no `{}`", self.describe(base), name.name));
                    return Err(error.suggest(&name.name, ["Scalar", "Element", "LEN", "ROWS", "COLS"]));
                }
            },
        }))
    }
}
