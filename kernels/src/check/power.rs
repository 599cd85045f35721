//! Refuses `x**n`, unless `n` is a reference.
//!
//! Rust reads it as `x * (*n)`. Kernels let `*` stand before any value, so a power written as in Python would silently be
//! a product. The checker does not know what is a reference, and never sees the types in a procedure or a scene's
//! expression. So this walks the syntax tree, and follows references through variables, patterns, fields and calls.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::references::{Skeleton, TypeNames, field, with_fields};
use crate::diagnostic::{Error, Result};
use crate::resolve::{Constructor, Function, FunctionId, Items, Name, ScopeId};
use crate::source::{FileId, Sources, Span};
use crate::syntax::ast::{self, BinaryOp, Expr, ExprKind, PatternKind, Statement, TypeKind, UnaryOp};

pub(crate) fn refuse_powers_in_function(items: &mut Items, id: FunctionId) -> Result<()> {
    let function = items.function(id);
    let syntax = &function.syntax;
    if !function.is_constant && !items.sources.text(syntax.body.span).contains("**") {
        return Ok(());
    }
    let scope = if syntax.is_procedure { items.procedure_scope(id, Vec::new())? } else { function.scope };
    let mut names = TypeNames::new(scope, function.generics());
    for (position, generic) in function.generics().enumerate() {
        names.generics[position].1 = from_bounds(items, &names, generic);
    }
    if let Some(owner) = &function.owner {
        names.define_self(names.skeleton(items, &owner.self_type));
    }
    let mut walk = Walk::new(items, names);
    for (pattern, ty) in &syntax.params {
        walk.bind(pattern, walk.written(ty));
    }
    walk.expr(&syntax.body).map(drop)
}

/// For a scene's expression.
pub(crate) fn refuse_powers_in_expression(items: &mut Items, expr: &Expr) -> Result<()> {
    Walk::new(items, TypeNames::new(ScopeId::ROOT, [])).expr(expr).map(drop)
}

/// If the expression is written `x**n`, the span of the two stars.
pub(super) fn two_stars(sources: &Sources, expr: &Expr) -> Option<Span> {
    let ExprKind::Binary(BinaryOp::Mul, _, right) = &expr.kind else { return None };
    let stars = Span { start: right.span.start.checked_sub(1)?, end: right.span.start + 1, ..right.span };
    (sources.text(stars) == "**").then_some(stars)
}

pub(super) fn no_power_operator(stars: Span) -> Error {
    Error::new(stars, "there is no operator `**`")
        .help("for a power, write `x.powi(2)` or `x.powf(0.5)`, or `n.pow(2)` for an integer")
}

/// What a function's body may assume of one of its generic parameters.
fn from_bounds(items: &Items, names: &TypeNames, generic: &ast::Generic) -> Skeleton {
    if let Some(output) = generic.callable.as_ref().and_then(|bound| bound.output.as_ref()) {
        return Skeleton::function(names.skeleton(items, output));
    }
    let dereferences = generic.bounds.iter().any(|bound| matches!(&*bound.name, "Deref" | "DerefMut"));
    Skeleton::default().add_references(dereferences.into())
}

struct Walk<'a> {
    items: &'a mut Items,
    names: TypeNames,
    /// The variables of each name, the innermost last. `None` is one that has been declared, and has no value yet.
    variables: FxHashMap<Name, Vec<Option<Skeleton>>>,
    /// The names of those in scope, in the order of their declarations.
    declared: Vec<Name>,
    targets: Vec<Target>,
}

/// A loop or a labelled block, and the value that `break` gives it.
struct Target {
    label: Option<Name>,
    value: Skeleton,
}

impl<'a> Walk<'a> {
    fn new(items: &'a mut Items, names: TypeNames) -> Walk<'a> {
        Walk { items, names, variables: FxHashMap::default(), declared: Vec::new(), targets: Vec::new() }
    }

    fn written(&self, ty: &ast::Type) -> Skeleton {
        self.names.skeleton(self.items, ty)
    }

    fn declare(&mut self, name: &Name, value: Skeleton) {
        self.variables.entry(name.clone()).or_default().push(Some(value));
        self.declared.push(name.clone());
    }

    fn variable(&mut self, path: &ast::Path) -> Option<&mut Option<Skeleton>> {
        self.variables.get_mut(&path.as_ident()?.name)?.last_mut()
    }

    /// Runs `work`, and then forgets the variables and the items that it declared.
    fn scoped(&mut self, work: impl FnOnce(&mut Self) -> Result<Skeleton>) -> Result<Skeleton> {
        let count = self.declared.len();
        let scope = self.names.scope;
        let result = work(self);
        for name in self.declared.split_off(count) {
            self.variables.entry(name).or_default().pop();
        }
        self.names.scope = scope;
        result
    }

    fn bind(&mut self, pattern: &ast::Pattern, value: Skeleton) {
        let value = value.add_references(pattern.references);
        // Taking a reference apart gives references to its parts.
        let inherited = i32::from(value.references > 0);
        match &pattern.kind {
            PatternKind::Name { ident, inner, .. } => {
                inner.iter().for_each(|inner| self.bind(inner, value.clone()));
                self.declare(&ident.name, value);
            }
            PatternKind::Array(parts) => {
                parts.iter().for_each(|part| self.bind(part, value.argument(0).add_references(inherited)));
            }
            PatternKind::Tuple(_, parts) => {
                let count = match value.constructor {
                    Some(Constructor::Struct(id)) => self.items.record(id).syntax.fields.len(),
                    _ => value.arguments.len(),
                };
                let mut position = 0;
                for part in parts {
                    self.bind(part, field(self.items, &value, &position.to_string()).add_references(inherited));
                    let is_rest = matches!(part.kind, PatternKind::Rest);
                    position += if is_rest { (count + 1).saturating_sub(parts.len()) } else { 1 };
                }
            }
            PatternKind::Struct { fields, .. } => {
                for (name, part) in fields {
                    self.bind(part, field(self.items, &value, &name.name).add_references(inherited));
                }
            }
            _ => {}
        }
    }

    fn expr(&mut self, expr: &Expr) -> Result<Skeleton> {
        Ok(match &expr.kind {
            ExprKind::Binary(_, left, right) if let Some(stars) = two_stars(&self.items.sources, expr) => {
                let left = self.expr(left)?;
                if self.exponent(right)?.references == 0 {
                    return Err(no_power_operator(stars));
                }
                left.without_references()
            }
            // A struct's operator is taken to give that struct.
            ExprKind::Binary(..) | ExprKind::Unary(UnaryOp::Neg | UnaryOp::Not, _) => {
                self.common(expr.parts())?.without_references()
            }
            ExprKind::Unary(UnaryOp::Deref, target) => self.expr(target)?.add_references(-1),
            ExprKind::Reference { target, .. } => self.expr(target)?.add_references(1),
            ExprKind::Cast(value, ty) => self.expr(value).map(|_| self.written(ty))?,
            ExprKind::Field(base, name) => self.expr(base).map(|base| field(self.items, &base, &name.name))?,
            ExprKind::Index(base, index) => self.expr(index).and_then(|_| self.expr(base))?.argument(0),
            ExprKind::Tuple(parts) => Skeleton::new(Constructor::Tuple, self.each(parts)?),
            ExprKind::Array(_) | ExprKind::Repeat(..) => {
                Skeleton::new(Constructor::Fixed, [self.common(expr.parts())?])
            }
            ExprKind::Struct { path, fields, rest } => {
                let written = self.common(rest.as_deref())?.or(self.names.named(self.items, path.clone()));
                let values = fields.iter().map(|(name, value)| Ok((name.name.clone(), self.expr(value)?)));
                let values = values.collect::<Result<Vec<_>>>()?;
                with_fields(self.items, written.without_references(), &values)
            }
            ExprKind::Path(path) if let Some(value) = self.variable(path) => value.clone().unwrap_or_default(),
            ExprKind::Path(path) => match self.function_named(path) {
                Some(function) if !function.is_constant => Skeleton::function(self.call(&function, None, &[])?),
                Some(constant) => self.call(&constant, None, &[])?,
                None => Skeleton::default(),
            },
            ExprKind::Call(path, arguments) => self.call_path(path, arguments)?,
            ExprKind::Method(receiver, method, arguments) => self.method(receiver, &method.ident.name, arguments)?,
            ExprKind::Invoke(callee, arguments) => self.each(arguments).and_then(|_| self.expr(callee))?.argument(0),
            ExprKind::Closure(closure) => self.closure(closure, &[])?,
            ExprKind::Assign(_, place, value) => {
                let value = self.expr(value)?;
                self.initialise(place, value);
                self.expr(place).map(|_| Skeleton::default())?
            }
            _ => return self.control(expr),
        })
    }

    fn control(&mut self, expr: &Expr) -> Result<Skeleton> {
        Ok(match &expr.kind {
            ExprKind::Block(None, block) => self.scoped(|this| this.block(block, expr.span))?,
            ExprKind::Block(label, block) => self.within(label, |this| this.block(block, expr.span))?,
            ExprKind::While { label, .. } => self.within(label, |this| this.common(expr.parts()))?,
            ExprKind::For { label, pattern, source, body } => {
                let item = self.item_of(source)?;
                self.within(label, |this| {
                    this.bind(pattern, item);
                    this.expr(body)
                })?
            }
            ExprKind::If(condition, then, otherwise) => {
                self.expr(condition)?;
                self.common([&**then].into_iter().chain(otherwise.as_deref()))?
            }
            ExprKind::Match(subject, arms) => {
                let subject = self.expr(subject)?;
                let mut result = Skeleton::default();
                for arm in arms {
                    result = result.or(self.scoped(|this| {
                        this.bind(&arm.pattern, subject.clone());
                        this.common(&arm.guard)?;
                        this.expr(&arm.body)
                    })?);
                }
                result
            }
            ExprKind::Break(label, Some(value)) => {
                let value = self.expr(value)?;
                let is_meant = |target: &&mut Target| {
                    label.as_ref().is_none_or(|label| target.label.as_ref() == Some(&label.name))
                };
                if let Some(target) = self.targets.iter_mut().rfind(is_meant) {
                    target.value = value;
                }
                Skeleton::default()
            }
            _ => self.common(expr.parts()).map(|_| Skeleton::default())?,
        })
    }

    fn each<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Result<Vec<Skeleton>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    /// The first that is not empty.
    fn common<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Result<Skeleton> {
        Ok(self.each(exprs)?.into_iter().fold(Skeleton::default(), Skeleton::or))
    }

    /// The `n` of `*n` or `*n as f32`.
    fn exponent(&mut self, factor: &Expr) -> Result<Skeleton> {
        match &factor.kind {
            ExprKind::Cast(value, _) => self.exponent(value),
            _ => self.common(factor.parts()),
        }
    }

    fn within(
        &mut self,
        label: &Option<ast::Ident>,
        body: impl FnOnce(&mut Self) -> Result<Skeleton>,
    ) -> Result<Skeleton> {
        let label = label.as_ref().map(|label| label.name.clone());
        self.targets.push(Target { label, value: Skeleton::default() });
        let tail = self.scoped(body)?;
        Ok(tail.or(self.targets.pop().map(|target| target.value).unwrap_or_default()))
    }

    fn block(&mut self, block: &ast::Block, span: Span) -> Result<Skeleton> {
        if span.file == FileId::SNIPPET {
            // Its constants are not entered in any scope until it is compiled, as generated text.
            for item in &block.items {
                let ast::Item::Const(constant) = item else { continue };
                self.expr(&constant.value)?;
                self.declare(&constant.ident.name, self.written(&constant.ty));
            }
        } else if !block.items.is_empty() {
            self.names.scope = self.items.block_scope(&block.items, span, self.names.scope)?;
        }
        for statement in &block.statements {
            match statement {
                Statement::Expr(expr) => drop(self.expr(expr)?),
                Statement::Let { pattern, ty, value } => self.declaration(pattern, ty.as_ref(), value.as_deref())?,
            }
        }
        self.common(block.tail.as_deref())
    }

    fn declaration(&mut self, pattern: &ast::Pattern, ty: Option<&ast::Type>, value: Option<&Expr>) -> Result<()> {
        let given = self.common(value)?;
        let skeleton = match ty {
            Some(ty) if matches!(&ty.kind, TypeKind::Path(path) if path.as_ident().is_some()) => self.written(ty),
            // It may have a `_` in it.
            Some(ty) => given.or(self.written(ty)),
            None => given,
        };
        let first = self.declared.len();
        self.bind(pattern, skeleton);
        for name in self.declared[first..].iter().filter(|_| ty.is_none() && value.is_none()) {
            self.variables.get_mut(name).and_then(|all| all.last_mut()).map(Option::take);
        }
        Ok(())
    }

    /// A variable that was declared with no type and no value takes its type from the first assignment.
    fn initialise(&mut self, place: &Expr, value: Skeleton) {
        match &place.kind {
            ExprKind::Path(path) if let Some(variable) = self.variable(path) => _ = variable.get_or_insert(value),
            ExprKind::Tuple(places) => {
                places.iter().enumerate().for_each(|(position, place)| self.initialise(place, value.argument(position)))
            }
            ExprKind::Array(places) => places.iter().for_each(|place| self.initialise(place, value.argument(0))),
            _ => {}
        }
    }

    /// What a `for` loop's pattern is given.
    fn item_of(&mut self, source: &Expr) -> Result<Skeleton> {
        if let ExprKind::Method(inner, method, arguments) = &source.kind {
            match &*method.ident.name {
                "iter" => return Ok(self.expr(inner)?.argument(0).add_references(1)),
                "copied" | "cloned" => return Ok(self.item_of(inner)?.add_references(-1)),
                "into_iter" | "rev" | "step_by" => return self.each(arguments).and_then(|_| self.item_of(inner)),
                "enumerate" => {
                    return Ok(Skeleton::new(Constructor::Tuple, [Skeleton::default(), self.item_of(inner)?]));
                }
                _ => {}
            }
        }
        let list = self.expr(source)?;
        Ok(list.argument(0).add_references((list.references > 0).into()))
    }

    /// As in Rust, a parameter with no type is a reference only if the `Fn` bound that it is passed for says so.
    fn closure(&mut self, closure: &ast::Closure, bound: &[Skeleton]) -> Result<Skeleton> {
        let result = self.scoped(|this| {
            for (position, (pattern, ty)) in closure.params.iter().enumerate() {
                let written = ty.as_ref().map(|ty| this.written(ty)).unwrap_or_default();
                this.bind(pattern, written.or(bound.get(position).cloned().unwrap_or_default()));
            }
            this.expr(&closure.body)
        })?;
        Ok(Skeleton::function(closure.output.as_ref().map_or(result, |ty| self.written(ty))))
    }

    /// The user's function or constant that a path names. Rust has no overloads, so the first will do.
    fn function_named(&self, path: &ast::Path) -> Option<Arc<Function>> {
        match self.items.lookup_path(self.names.scope, path).functions.first() {
            Some(&id) => Some(self.items.function(id)).filter(|function| !function.builtin),
            None => self.associated(&self.owner_in(path)?, &path.segments.last()?.ident.name),
        }
    }

    /// The `T` of `T::name`.
    fn owner_in(&self, path: &ast::Path) -> Option<Skeleton> {
        match (&path.root, &path.segments[..]) {
            (Some(root), _) => Some(self.written(root)),
            (None, [] | [_]) => None,
            (None, [before @ .., _]) => {
                Some(self.names.named(self.items, ast::Path { root: None, segments: before.to_vec(), span: path.span }))
            }
        }
    }

    /// What the user's `impl` blocks for a type have of that name.
    fn associated(&self, ty: &Skeleton, name: &str) -> Option<Arc<Function>> {
        let all = self.items.associated(name).iter().map(|&id| self.items.function(id));
        all.filter(|function| !function.builtin).find(|function| {
            let names = TypeNames::new(function.scope, function.generics());
            function.owner.iter().any(|it| names.skeleton(self.items, &it.self_type).constructor == ty.constructor)
        })
    }

    fn call_path(&mut self, path: &ast::Path, arguments: &[Expr]) -> Result<Skeleton> {
        if let Some(closure) = self.variable(path).cloned() {
            return self.each(arguments).map(|_| closure.unwrap_or_default().argument(0));
        }
        if let Some(function) = self.function_named(path) {
            return self.call(&function, None, arguments);
        }
        let values = self.each(arguments)?;
        if path.segments.last().is_some_and(|last| chooses_an_argument(&last.ident.name)) {
            return Ok(values.last().cloned().unwrap_or_default());
        }
        // A tuple struct, or the likes of `T::default()`.
        let written = self.names.named(self.items, path.clone()).or(self.owner_in(path).unwrap_or_default());
        let fields: Vec<_> = (0..).map(|position: usize| Name::from(position.to_string())).zip(values).collect();
        Ok(with_fields(self.items, written, &fields))
    }

    fn method(&mut self, receiver: &Expr, name: &str, arguments: &[Expr]) -> Result<Skeleton> {
        let receiver = self.expr(receiver)?;
        if let Some(function) = self.associated(&receiver, name) {
            return self.call(&function, Some(receiver), arguments);
        }
        let argument = self.common(arguments)?;
        Ok(match name {
            "clone" => receiver.add_references(-1),
            _ if chooses_an_argument(name) && receiver.references > 0 => argument,
            _ => Skeleton::default(),
        })
    }

    fn call(&mut self, function: &Function, receiver: Option<Skeleton>, arguments: &[Expr]) -> Result<Skeleton> {
        let mut names = TypeNames::new(function.scope, function.generics());
        let mut params = function.syntax.params.iter().map(|(_, ty)| ty);
        if let Some((owner, receiver)) = function.owner.as_ref().zip(receiver) {
            names.infer(&owner.self_type, &receiver.without_references());
            params.next();
        }
        // Closures come last, since their parameters may have the types of the other arguments.
        let mut closures = Vec::new();
        for argument in arguments {
            let param = params.next();
            match (closure_in(argument), param.and_then(|ty| fn_bound(function, ty))) {
                (Some(closure), Some(bound)) => closures.push((closure, bound)),
                _ => {
                    let given = self.expr(argument)?;
                    param.into_iter().for_each(|ty| names.infer(ty, &given));
                }
            }
        }
        if let Some(owner) = &function.owner {
            names.define_self(names.skeleton(self.items, &owner.self_type));
        }
        for (closure, bound) in closures {
            let params: Vec<_> = bound.params.iter().map(|ty| names.skeleton(self.items, ty)).collect();
            let result = self.closure(closure, &params)?.argument(0);
            bound.output.iter().for_each(|ty| names.infer(ty, &result));
        }
        Ok(function.syntax.output.as_ref().map(|ty| names.skeleton(self.items, ty)).unwrap_or_default())
    }
}

/// Rust's functions of these names take references too, and then give one.
fn chooses_an_argument(name: &str) -> bool {
    matches!(name, "min" | "max" | "clamp")
}

fn closure_in(argument: &Expr) -> Option<&ast::Closure> {
    match &argument.kind {
        ExprKind::Closure(closure) => Some(closure),
        ExprKind::Reference { target, .. } => closure_in(target),
        _ => None,
    }
}

/// The `Fn` bound of the generic parameter that a type names, or refers to.
fn fn_bound<'f>(function: &'f Function, ty: &ast::Type) -> Option<&'f ast::FnBound> {
    match &ty.kind {
        TypeKind::Reference { target, .. } => fn_bound(function, target),
        TypeKind::Path(path) => {
            let name = &path.as_ident()?.name;
            function.generics().find(|generic| generic.ident.name == *name)?.callable.as_deref()
        }
        _ => None,
    }
}
