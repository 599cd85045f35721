//! Calls, method calls, and names used as values.

use super::Checker;
use super::deferred::{Call, Pending, Style};
use super::errors::not_a_function;
use super::path::Named;
use super::table::{Allowed, Node, Ty};
use super::tree::{CalleeId, Expr, Kind, LocalId};
use crate::diagnostic::{Error, Result};
use crate::resolve::{Constructor, FunctionId};
use crate::source::Span;
use crate::syntax::ast::{self, Literal};
use crate::types::Scalar;

impl Checker<'_> {
    pub(super) fn new_callee(&mut self, span: Span) -> CalleeId {
        self.callees.push((None, span));
        self.callees.len() - 1
    }

    pub(super) fn operands(&self, arguments: &[Expr]) -> Vec<(Ty, Span)> {
        arguments.iter().map(|argument| (self.ty_of(argument), argument.span)).collect()
    }

    pub(super) fn arguments(&mut self, arguments: &[ast::Expr]) -> Result<Vec<Expr>> {
        arguments.iter().map(|argument| self.expr(argument)).collect()
    }

    pub(super) fn call_one_of(
        &mut self,
        candidates: Vec<FunctionId>,
        style: Style,
        name: &ast::Segment,
        arguments: Vec<Expr>,
        span: Span,
    ) -> Result<Expr> {
        let callee = self.new_callee(span);
        let result = self.table.unknown(Allowed::ANY);
        let explicit = self.type_list(&name.arguments)?;
        let operands = self.operands(&arguments);
        let name = name.ident.name.clone();
        let passes_closure = operands.iter().any(|(ty, _)| self.as_closure(*ty).is_some());
        self.decide_or_wait(Pending::Call(Call {
            callee,
            name,
            style,
            candidates,
            explicit,
            arguments: operands,
            result,
            span,
        }))?;
        if passes_closure {
            self.apply_fn_bounds(callee, span)?;
        } else {
            self.refuse_value_for_function(callee, span)?;
        }
        Ok(self.make(Kind::Call(callee, arguments), result, span))
    }

    pub(super) fn call(&mut self, path: &ast::Path, arguments: &[ast::Expr], span: Span) -> Result<Expr> {
        let local = path.as_ident().and_then(|ident| self.visible.get(&ident.name)).map(|&id| self.locals[id].ty);
        if local.is_some_and(|ty| self.table.is_blank(ty)) && self.items.has_closures() {
            self.solve(0)?;
        }
        // A variable shadows a function of its name only if it is a closure.
        if local.is_some_and(|ty| self.as_closure(ty).is_some()) {
            return self.call_variable(path, arguments, span);
        }
        let (named, last) = match (self.named(path, false), path.segments.last()) {
            (Ok(named), Some(last)) => (named, last),
            (Err(error), _) if local.is_none() => return Err(error),
            _ => return self.call_variable(path, arguments, span),
        };
        match named {
            Named::Intrinsic(name) => self.intrinsic(name, arguments, span),
            Named::Type(ty) => self.construct(ty, arguments, span),
            Named::Functions(functions) if self.items.function(functions[0]).is_constant => {
                Err(not_a_function(path.span))
            }
            Named::Functions(mut functions) => {
                functions.retain(|&id| !self.items.function(id).syntax.is_procedure);
                if functions.is_empty() {
                    let message =
                        format!("`{}` is a procedure, which a kernel or a plain `fn` cannot call", last.ident.name);
                    return Err(Error::new(path.span, message)
                        .help("a procedure works on whole arrays: call it from a `#[procedure]`, or from the scene"));
                }
                let arguments = self.arguments(arguments)?;
                self.call_one_of(functions, Style::Free, last, arguments, span)
            }
            Named::Associated(base, name) => {
                if self.variant(base, &name.ident.name)?.is_some() {
                    return Err(not_a_function(path.span).help("a variant has no fields: leave out the `(..)`"));
                }
                let candidates = self.candidates(&name.ident.name, |_, is_constant| !is_constant);
                let arguments = self.arguments(arguments)?;
                self.call_one_of(candidates, Style::Associated(base), name, arguments, span)
            }
        }
    }

    fn call_variable(&mut self, path: &ast::Path, arguments: &[ast::Expr], span: Span) -> Result<Expr> {
        let callee = self.name(path, path.span)?;
        let callee = self.through_reference(callee);
        self.call_closure(callee, arguments, span)
    }

    pub(super) fn method(
        &mut self,
        receiver: &ast::Expr,
        name: &ast::Segment,
        arguments: &[ast::Expr],
        span: Span,
    ) -> Result<Expr> {
        let receiver = self.value(receiver)?;
        let ty = self.ty_of(&receiver);
        let node = self.known(ty, receiver.span)?;
        let candidates = self.candidates(&name.ident.name, |function, _| function.has_self);
        if let Node::Apply(Constructor::Vector, shape) = &node
            && let Some(picks) = swizzle(&name.ident.name).filter(|_| arguments.is_empty())
            && !candidates.iter().any(|&id| self.belongs_to(id, ty))
        {
            let len = self.known_size(shape[1], span)?;
            if picks.iter().all(|&pick| pick < len) {
                let len = self.table.constant(picks.len() as i64);
                let ty = self.table.apply(Constructor::Vector, &[shape[0], len]);
                return Ok(self.make(Kind::Swizzle(Box::new(receiver), picks), ty, span));
            }
        }
        let is_builtin_into = &*name.ident.name == "into"
            && arguments.is_empty()
            && candidates.iter().all(|&id| self.items.function(id).builtin || !self.belongs_to(id, ty));
        if is_builtin_into && !self.table.is_settled(ty) {
            return self.literal_into(receiver, name, span);
        }
        let style = Style::Method(self.check_mutable(&receiver).err());
        let mut all = vec![receiver];
        all.extend(self.arguments(arguments)?);
        let call = self.call_one_of(candidates, style, name, all, Span { start: name.ident.span.start, ..span })?;
        Ok(Expr { span, ..call })
    }

    /// `0.1.into()` as `Target::from(0.1)`, so that the target decides the literal's type before a default does.
    fn literal_into(&mut self, receiver: Expr, name: &ast::Segment, span: Span) -> Result<Expr> {
        let target = self.table.unknown(Allowed::ANY);
        let candidates = self.candidates("from", |_, is_constant| !is_constant);
        let call = self.call_one_of(candidates, Style::Associated(target), name, vec![receiver], span)?;
        self.unify(target, self.ty_of(&call), span).map(|()| call)
    }

    pub(super) fn local(&mut self, id: LocalId, span: Span) -> Result<Expr> {
        if self.flow.unassigned.contains(&id) && !self.flow.unreachable {
            return Err(Error::new(span, format!("`{}` may have no value yet", self.locals[id].name))
                .help("give it one where it is declared"));
        }
        self.mentions.push(id);
        Ok(self.make(Kind::Local(id), self.locals[id].ty, span))
    }

    pub(super) fn name(&mut self, path: &ast::Path, span: Span) -> Result<Expr> {
        if let Some(&id) = path.as_ident().and_then(|ident| self.visible.get(&ident.name)) {
            return self.local(id, span);
        }
        match (self.named(path, false)?, path.segments.last()) {
            (Named::Functions(functions), Some(last)) if self.items.function(functions[0]).is_constant => {
                self.call_one_of(functions, Style::Free, last, Vec::new(), span)
            }
            (Named::Associated(base, name), _) if self.names_function(base, &name.ident.name) => {
                Ok(self.function_value(path, span))
            }
            (Named::Associated(base, name), _) => self.associated_constant(base, name, span),
            (Named::Type(ty), _) => match self.table.node(ty) {
                Node::Const(value) => self.const_generic(path, value, span),
                Node::Apply(Constructor::Struct(_), _) => self.construct(ty, &[], span),
                _ => Err(Error::new(span, "this is a type, not a value")),
            },
            _ => Ok(self.function_value(path, span)),
        }
    }

    /// Whether `ty::name` is a function, and not a constant or a variant.
    fn names_function(&mut self, ty: Ty, name: &str) -> bool {
        let mut has = |constant: bool| {
            let candidates = self.candidates(name, |_, is_constant| is_constant == constant);
            candidates.into_iter().any(|id| self.belongs_to(id, ty))
        };
        has(false)
            && !has(true)
            && !self.as_enum(ty).is_some_and(|id| self.items.enums_with_variant(name).contains(&id))
    }

    /// A `usize` parameter is a size, and is weakly typed: like a literal, it takes the index type that it is used
    /// with.
    fn const_generic(&mut self, path: &ast::Path, value: i64, span: Span) -> Result<Expr> {
        let generic = path.as_ident().and_then(|ident| self.env.generic(&ident.name));
        let declared = generic.and_then(|(generic, _)| generic.constant.clone());
        let declared = declared.map(|ty| self.ty(&ty)).transpose()?.map(|ty| self.table.node(ty));
        let literal = match declared {
            Some(Node::Scalar(Scalar::Bool)) => Literal::Bool(value != 0),
            Some(Node::Scalar(scalar)) if scalar != Scalar::U64 => Literal::Integer(value.into(), Some(scalar)),
            _ => Literal::Integer(value.into(), None),
        };
        self.literal(&literal, span)
    }

    fn associated_constant(&mut self, base: Ty, name: &ast::Segment, span: Span) -> Result<Expr> {
        if let Some(discriminant) = self.variant(base, &name.ident.name)? {
            return Ok(self.make(Kind::Literal(Literal::Integer(discriminant, None)), base, span));
        }
        let candidates = self.candidates(&name.ident.name, |_, is_constant| is_constant);
        let is_defined = |this: &mut Self| candidates.iter().any(|&id| this.belongs_to(id, base));
        match &*name.ident.name {
            "ZERO" if !is_defined(self) => Ok(self.make(Kind::Zero, base, span)),
            "LEN" | "ROWS" | "COLS" if !is_defined(self) => {
                let size = self.project(base, &name.ident)?;
                let size = self.known_size(size, span)?;
                self.literal(&Literal::Integer(size as i128, None), span)
            }
            _ => match self.as_enum(base) {
                Some(id) if !is_defined(self) => Err(self.no_such_variant(id, &name.ident)),
                _ => self.call_one_of(candidates, Style::Associated(base), name, Vec::new(), span),
            },
        }
    }
}

/// The components that a name such as `xzy` picks.
pub(super) fn swizzle(name: &str) -> Option<Vec<usize>> {
    name.chars().map(|letter| "xyzw".find(letter)).collect::<Option<_>>().filter(|_| (2..=4).contains(&name.len()))
}
