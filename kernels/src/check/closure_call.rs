//! Calls of closures. Each call checks the closure's body again, in the caller's inference context, and keeps that
//! copy.
//!
//! So a closure needs no annotations and a generic function no bounds, and what the body does to a captured variable
//! can still determine that variable's type. The result is ordinary checked code, with no function to look up.

use std::mem::take;
use std::sync::Arc;

use super::env::Env;
use super::errors::not_a_function;
use super::table::{Allowed, Node, Ty};
use super::tree::{Callee, CalleeId, ClosureBody, ClosureCall, Expr, Kind};
use super::{Checker, Signature};
use crate::diagnostic::{Error, Result};
use crate::limits::{CALL_DEPTH, CLOSURE_BYTES, EXPRESSION_DEPTH, INSTRUCTIONS};
use crate::resolve::{Closure, ClosureCode, Constructor};
use crate::source::Span;
use crate::syntax::ast;

impl Checker<'_> {
    pub(super) fn call_closure(&mut self, closure: Expr, arguments: &[ast::Expr], span: Span) -> Result<Expr> {
        let ty = self.ty_of(&closure);
        self.known(ty, closure.span)?;
        let (item, env) = self.closure_parts(ty).ok_or_else(|| not_a_function(closure.span))?;
        let syntax = with_arity(&item, arguments.len(), span)?;
        let params = self.with_env(env, |this| this.annotations(&syntax))?;
        let arguments = arguments.iter().zip(&params).map(|(argument, &param)| self.expect(argument, param));
        let arguments = arguments.collect::<Result<_>>()?;
        let output = self.shared_output(ty, &params);
        let code = self.closure_body(ty, &syntax, &Signature { params, output }, span)?;
        Ok(self.make(Kind::CallClosure(Box::new(ClosureCall { closure, arguments, code })), output, span))
    }

    pub(super) fn is_in_closure(&self) -> bool {
        self.inlining.depth > 0
    }

    /// The closure that a type stands for, and the environment of its body. The types of its captures are in
    /// `Env::params`, where `type_of!` finds them.
    fn closure_parts(&self, ty: Ty) -> Option<(Arc<Closure>, Env)> {
        let Node::Apply(Constructor::Closure(id), arguments) = self.table.node(ty) else { return None };
        let item = self.items.closure(id);
        let mut arguments = arguments.iter().copied();
        let params = item.captures.iter().map(|capture| capture.name.clone()).zip(&mut arguments).collect();
        let generics = item.generics.iter().cloned().zip(&mut arguments).collect();
        let env = Env { scope: item.scope, generics, self_type: arguments.next(), params };
        Some((item, env))
    }

    /// The types of a closure's parameters, with an unknown for each that is not written.
    fn annotations(&mut self, syntax: &ast::Closure) -> Result<Vec<Ty>> {
        let locals = take(&mut self.visible);
        let types = syntax.params.iter().map(|(_, ty)| self.type_or_unknown(ty.as_ref())).collect();
        self.visible = locals;
        types
    }

    fn type_or_unknown(&mut self, ty: Option<&ast::Type>) -> Result<Ty> {
        match ty {
            Some(ty) => self.ty(ty),
            None => Ok(self.table.unknown(Allowed::ANY)),
        }
    }

    /// The type of a call's result: that of the closure's known signature if the arguments fit it, and else a new one.
    fn shared_output(&mut self, closure: Ty, params: &[Ty]) -> Ty {
        if let Some(known) = self.inlining.signatures.get(&self.table.root(closure)).cloned() {
            let wanted = self.table.apply(Constructor::Tuple, &known.params);
            let given = self.table.apply(Constructor::Tuple, params);
            if self.table.unify(wanted, given) {
                return known.output;
            }
        }
        let output = self.table.unknown(Allowed::ANY);
        // Inside `type_of!` this may be a trial, whose types will be undone.
        if self.depth == 0 {
            let signature = Signature { params: params.to_vec(), output };
            self.inlining.signatures.entry(self.table.root(closure)).or_insert(signature);
        }
        output
    }

    /// Checks the body as that of a function, which sees no variables but its parameters and its captures.
    fn closure_body(
        &mut self,
        ty: Ty,
        syntax: &ast::Closure,
        signature: &Signature,
        call: Span,
    ) -> Result<ClosureBody> {
        let (item, mut env) = self.closure_parts(ty).ok_or_else(|| not_a_function(call))?;
        self.count_inlining(item.span, call)?;
        let capture_types = take(&mut env.params);
        let visible = take(&mut self.visible);
        let targets = take(&mut self.targets);
        let flow = take(&mut self.flow);
        let output = self.output.replace(signature.output);
        self.inlining.depth += 1;
        let check = |this: &mut Self| {
            let mut captures = Vec::new();
            for (capture, (_, ty)) in item.captures.iter().zip(capture_types) {
                let id = this.declare(&capture.name, ty, capture.mutable, capture.span);
                this.locals[id].is_moved = capture.is_moved;
                captures.push(id);
            }
            let written = this.type_or_unknown(syntax.output.as_ref())?;
            this.unify(signature.output, written, syntax.output.as_ref().map_or(call, |ty| ty.span))?;
            let params =
                syntax.params.iter().zip(&signature.params).map(|((pattern, _), &ty)| this.irrefutable(pattern, ty));
            let params = params.collect::<Result<_>>()?;
            Ok(ClosureBody { captures, params, value: this.expect(&syntax.body, signature.output)? })
        };
        let body: Result<ClosureBody> = self.with_env(env, |this| this.with_locals(check));
        self.inlining.depth -= 1;
        self.visible = visible;
        self.targets = targets;
        self.flow = flow;
        self.output = output;
        body.map_err(|error| if call == item.span { error } else { error.label(call, "in this use of the closure") })
    }

    fn count_inlining(&mut self, closure: Span, call: Span) -> Result<()> {
        if self.inlining.depth >= CALL_DEPTH {
            let message = format!("a closure calls itself, or calls are nested deeper than the limit of {CALL_DEPTH}");
            return Err(Error::new(call, message).help("kernels have no recursion: use a loop"));
        }
        // However short the closure, each call counts as an operation.
        self.inlining.bytes += closure.range().len().max(CLOSURE_BYTES / INSTRUCTIONS);
        if self.inlining.bytes > CLOSURE_BYTES || self.expression_depth > EXPRESSION_DEPTH {
            let message = "with its closures inlined, this function is past the limit of its size";
            return Err(Error::new(call, message).help("call them in a loop, or make the largest a `fn`"));
        }
        Ok(())
    }

    /// Checks a closure against a signature, only to infer types and report errors. The checked code is dropped.
    fn check_against(&mut self, closure: Ty, signature: &Signature, span: Span) -> Result<()> {
        let Some((item, env)) = self.closure_parts(closure) else { return Ok(()) };
        let syntax = with_arity(&item, signature.params.len(), span)?;
        let written = self.with_env(env, |this| this.annotations(&syntax))?;
        for ((&wanted, written), (pattern, _)) in signature.params.iter().zip(written).zip(&syntax.params) {
            self.unify(wanted, written, pattern.span)?;
        }
        let output = self.shared_output(closure, &signature.params);
        self.unify(signature.output, output, item.span)?;
        let snapshot = self.snapshot();
        self.closure_body(closure, &syntax, signature, span)?;
        self.forget_code(&snapshot);
        Ok(())
    }

    /// A closure whose parameters all have types is also checked where it is defined, whether or not anything here
    /// calls it.
    pub(super) fn check_if_annotated(&mut self, syntax: &ast::Closure, closure: Ty, span: Span) -> Result<()> {
        let Some((_, env)) = self.closure_parts(closure) else { return Ok(()) };
        let params = self.with_env(env, |this| this.annotations(syntax))?;
        if !params.iter().all(|&param| self.table.is_settled(param)) {
            return Ok(());
        }
        let output = self.table.unknown(Allowed::ANY);
        self.check_against(closure, &Signature { params, output }, span)
    }

    /// Checks the closures that a call passes against the `Fn` bounds of its function, which may decide other types.
    pub(super) fn apply_fn_bounds(&mut self, callee: CalleeId, span: Span) -> Result<()> {
        if self.callees[callee].0.is_none() {
            self.force_until(|this| this.callees[callee].0.is_some())?;
        }
        let Some(Callee::Function(id, generics)) = self.callees[callee].0.clone() else { return Ok(()) };
        let env = self.function_env(&self.items.function(id))?;
        env.generics.iter().zip(generics).try_for_each(|((_, own), given)| self.unify(*own, given, span))?;
        let bounds = self.with_env(env, Self::fn_bounds)?;
        bounds.into_iter().try_for_each(|(closure, signature)| self.check_against(closure, &signature, span))
    }

    /// The error for passing a value to a built-in that takes a function, as in `gradient(energy(x), x)`.
    pub(super) fn refuse_value_for_function(&self, callee: CalleeId, span: Span) -> Result<()> {
        let Some(Callee::Function(id, given)) = &self.callees[callee].0 else { return Ok(()) };
        let function = self.items.function(*id);
        let is_value = |&(generic, &ty): &(&ast::Generic, &Ty)| generic.callable.is_some() && !self.table.is_blank(ty);
        let Some((_, &ty)) = function.generics().zip(given).find(is_value).filter(|_| function.builtin) else {
            return Ok(());
        };
        let name = &function.syntax.ident.name;
        Err(Error::new(span, format!("`{name}` takes a function, but is given {}", self.describe(ty)))
            .help("give the function's name without `(..)`, or a closure such as `|x| energy(x, stiffness)`"))
    }

    /// In a function's body, takes its closures' signatures from its `Fn` bounds.
    pub(super) fn assume_fn_bounds(&mut self) -> Result<()> {
        for (closure, signature) in self.fn_bounds()? {
            self.inlining.signatures.insert(self.table.root(closure), signature);
        }
        Ok(())
    }

    /// The generic parameters in scope that have an `Fn` bound, and what each bound says.
    fn fn_bounds(&mut self) -> Result<Vec<(Ty, Signature)>> {
        let mut bounds = Vec::new();
        for (generic, ty) in &self.env.clone().generics {
            let Some(bound) = &generic.callable else { continue };
            let params = self.type_list(&bound.params)?;
            let output = match &bound.output {
                Some(output) => self.ty(output)?,
                None => self.table.unit(),
            };
            bounds.push((*ty, Signature { params, output }));
        }
        Ok(bounds)
    }
}

/// The syntax of a closure that is given this many arguments. For a function's name it is `|a, b| name(a, b)`.
fn with_arity(closure: &Closure, count: usize, call: Span) -> Result<Arc<ast::Closure>> {
    let span = closure.span;
    match &closure.code {
        ClosureCode::Written(syntax) if syntax.params.len() == count => Ok(syntax.clone()),
        ClosureCode::Written(syntax) => {
            let wanted = syntax.params.len();
            let plural = if wanted == 1 { "" } else { "s" };
            Err(Error::new(call, format!("the closure takes {wanted} argument{plural}, but is given {count}"))
                .label(span, "this is the closure"))
        }
        ClosureCode::Named(path) => {
            let names = (0..count).map(|position| ast::Ident { name: format!("#{position}").into(), span });
            let params = names.clone().map(|name| (ast::Pattern::name(name), None)).collect();
            let arguments =
                names.map(|name| ast::Expr { kind: ast::ExprKind::Path(ast::Path::from_ident(name)), span });
            let body = ast::Expr { kind: ast::ExprKind::Call(path.clone(), arguments.collect()), span };
            Ok(Arc::new(ast::Closure { params, output: None, body, is_move: false }))
        }
    }
}
