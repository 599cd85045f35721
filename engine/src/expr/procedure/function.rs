//! Calls of plain functions and methods, which become part of a formula.

use weft_kernels::syntax::ast::{self, Expr, ExprKind, Segment};
use weft_kernels::{Parameter, Type};

use super::call::{CallSite, not_a_launch};
use crate::error::Result;
use crate::expr::builder::{Builder, invalid, with_help};
use crate::expr::evaluation::object::{Flow, Function, Hold, Object, Operand, Place, Projection, Stop};
use crate::expr::lower::kernel_rank;
use crate::expr::term::{Node, Part, Term};

/// The most closures that one argument may be made of, since each is written out wherever it is captured.
const MOST_SPELT: usize = 256;

/// How a formula passes an argument.
#[derive(Clone, Copy, PartialEq)]
enum Passing {
    /// Element by element.
    Value,
    Whole,
    /// As a `&mut` of a copy, which is then written back.
    Mutable,
    /// Like `Mutable`, for a method's receiver, which is written without `&mut`.
    MutableReceiver,
}

impl Builder<'_> {
    pub(super) fn call_function(
        &mut self,
        path: &ast::Path,
        overloads: &[Vec<Parameter>],
        site: CallSite,
    ) -> Flow<Object> {
        let count = site.operands.len();
        let writes_array =
            |parameters: &Vec<Parameter>| parameters.iter().any(|it| (it.is_array || it.is_sparse) && it.mutable);
        if !overloads.is_empty() && overloads.iter().all(writes_array) {
            let error = invalid("this plain `fn` writes to an array, so only a kernel can call it", &site.location);
            return Err(with_help(error, "mark it `#[procedure]`, or mark it `#[kernel]` to launch it").into());
        }
        let mut ways: Vec<Vec<Passing>> = Vec::new();
        for parameters in overloads.iter().filter(|parameters| parameters.len() == count) {
            let way =
                parameters.iter().zip(&site.operands).map(|(parameter, operand)| passing(Some(parameter), operand));
            ways.extend(Some(way.collect()).filter(|way| !ways.contains(way)));
        }
        // Try element by element first. A call that fits no overload is still made, to get the compiler's error.
        ways.sort_by_key(|way| way.contains(&Passing::Whole));
        ways.extend(ways.is_empty().then(|| vec![Passing::Value; count]));
        let name = match path.as_ident() {
            Some(ident) => format!("r#{}", ident.name),
            None => self.evaluation.locate(path.span).text().to_owned(),
        };
        let mut texts = vec![", ".to_owned(); count + 1];
        texts[count] = String::new();
        texts[0] = format!("{name}(");
        texts[count].push(')');
        self.call_in_formula(&texts, &ways, &site)
    }

    pub(super) fn call_method(
        &mut self,
        expr: &Expr,
        receiver: &Expr,
        method: &Segment,
        arguments: &[Expr],
    ) -> Flow<Object> {
        let location = self.evaluation.locate(expr.span);
        let name = &*method.ident.name;
        match (name, &receiver.kind, arguments) {
            ("over", ExprKind::Call(path, inner), [shape]) if self.may_launch(path)? => {
                return self.call_path(receiver, path, inner, Some(shape));
            }
            ("over", ..) if !self.scope.compiler.program.has_method(name) => return Err(not_a_launch(&location).into()),
            ("clone", _, []) => return self.value(receiver),
            _ => {}
        }
        let syntax: Vec<&Expr> = [receiver].into_iter().chain(arguments).collect();
        let operands = self.operands(syntax.iter().copied())?;
        if let Some(object) = self.sparse_method(name, &operands, &location)? {
            return Ok(object);
        }
        let mut refusal = None;
        if operands.iter().all(|operand| operand.is_value() && !operand.value.is_sparse()) {
            match self.operate(expr, syntax, operands.clone()) {
                Err(Stop::Failed(error)) => refusal = Some(error),
                outcome => return outcome,
            }
        }
        // The method takes a closure, mutates an operand, or returns nothing.
        let mut ways = vec![operands.iter().map(|operand| passing(None, operand)).collect::<Vec<_>>()];
        if operands[0].place().is_some() && self.scope.compiler.program.method_may_write(name) {
            ways.push([&[Passing::MutableReceiver], &ways[0][1..]].concat());
        }
        let generics = method.arguments.iter().map(|ty| self.evaluation.locate(ty.span).text().to_owned());
        let generics =
            generics.reduce(|all, next| format!("{all}, {next}")).map_or(String::new(), |all| format!("::<{all}>"));
        let mut texts = vec![", ".to_owned(); operands.len() + 1];
        texts[0] = String::new();
        texts[operands.len()] = String::new();
        texts[1] = format!(".r#{name}{generics}(");
        texts[operands.len()].push(')');
        let site = CallSite { operands, over: None, location };
        self.call_in_formula(&texts, &ways, &site).map_err(|stop| refusal.map_or(stop, Stop::Failed))
    }

    fn may_launch(&mut self, path: &ast::Path) -> Result<bool> {
        let is_bound = path.as_ident().is_some_and(|ident| self.evaluation.binds(&ident.name));
        Ok(is_bound || !self.callees(path)?.kernels.is_empty())
    }

    /// Lowers the call whose text is `texts` with the operands in between. It uses the first of `ways` that
    /// type-checks.
    fn call_in_formula(&mut self, texts: &[String], ways: &[Vec<Passing>], site: &CallSite) -> Flow<Object> {
        let mut first_error = None;
        for way in ways {
            match self.capture_code(|builder| builder.call_passing(texts, way, site)) {
                Ok((object, code)) => {
                    self.code.extend(code);
                    return Ok(object);
                }
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.expect("there is always a way to try").into())
    }

    fn call_passing(&mut self, texts: &[String], way: &[Passing], site: &CallSite) -> Result<Object> {
        let location = &site.location;
        let mut copies = Node::default();
        let mut call = Node::default();
        let mut changed: Vec<&Place> = Vec::new();
        for ((operand, &passing), text) in site.operands.iter().zip(way).zip(texts) {
            call.text(text);
            if let Object::Function(function) = &operand.value {
                self.spell_function(function, &mut call, &mut 0)?;
                continue;
            }
            match passing {
                Passing::Value => self.spell_operand(&operand.value, &mut call, &operand.location)?,
                Passing::Whole => {
                    let term = self.term(operand.value.clone(), &operand.location)?;
                    let rank = kernel_rank(&term)?;
                    call.parts.push(Part::Whole(term, rank));
                }
                Passing::Mutable | Passing::MutableReceiver => {
                    let name = format!("_changed{}", changed.len());
                    changed.push(operand.place().ok_or_else(|| self.cannot_write(&operand.value, &operand.location))?);
                    copies.text(&format!("let mut {name} = "));
                    self.spell_operand(&operand.value, &mut copies, &operand.location)?;
                    copies.text("; ");
                    call.text(&if passing == Passing::Mutable { format!("&mut {name}") } else { name });
                }
            }
        }
        call.text(&texts[site.operands.len()]);

        let names: String = (0..changed.len()).map(|position| format!("_changed{position}, ")).collect();
        let block = |before: &str, after: &str| {
            let mut node = Node::default();
            node.text("{ ");
            node.parts.extend(copies.parts.iter().cloned());
            node.text(before);
            node.parts.extend(call.parts.iter().cloned());
            node.text(after);
            node
        };
        let gives_value = self.type_in_formula(&block("", " }"), location)? != Type::unit();
        if gives_value && changed.is_empty() {
            return self.apply(call, location).map(Object::Value);
        }
        let node = match gives_value {
            true => block("let _result = ", &format!("; ({names}_result,) }}")),
            false => block("", &format!("; ({names}true,) }}")),
        };
        let outcome = self.apply(node, location)?;
        let outcome = self.stored(outcome)?;
        let part = |builder: &mut Self, position: usize| -> Result<Term> {
            builder.project(outcome.clone(), &Projection::Field(position.to_string().into()), location)
        };
        for (position, place) in changed.iter().enumerate() {
            let value = part(self, position)?;
            self.write_place(&Place { hold: Hold::Lent, ..Place::clone(place) }, value)?;
        }
        if gives_value { part(self, changed.len()).map(Object::Value) } else { Ok(Object::UNIT) }
    }

    /// Adds a closure to a node as kernel text, with an operand for each value that it captures.
    fn spell_function(&mut self, function: &Function, node: &mut Node, count: &mut usize) -> Result<()> {
        let surroundings = &function.surroundings;
        *count += 1;
        if *count > MOST_SPELT {
            let location = surroundings.text.locate(function.syntax.span.range());
            let error =
                invalid(format!("this is made of more than {MOST_SPELT} closures, which is the limit"), &location);
            return Err(with_help(error, "write some of them as functions"));
        }
        let [open, close] = surroundings.namespace.brackets();
        node.text(&format!("{open}{{ "));
        for (name, capture) in &surroundings.bindings {
            if let Object::Function(inner) = capture {
                node.text(&format!("let r#{name} = "));
                self.spell_function(inner, node, count)?;
                node.text("; ");
            }
        }
        let text = &surroundings.text;
        let spelt = self.within(surroundings.clone(), |builder| builder.fragment_node(&function.syntax, text))?;
        node.parts.extend(spelt.parts);
        node.text(&format!(" }}{close}"));
        Ok(())
    }
}

fn passing(parameter: Option<&Parameter>, operand: &Operand) -> Passing {
    let is_array = matches!(&operand.value, Object::Value(term) if !term.is_single());
    match parameter {
        Some(parameter) if parameter.is_array && is_array => Passing::Whole,
        Some(parameter) if parameter.mutable => Passing::Mutable,
        None if operand.unread.is_borrowed() => Passing::Mutable,
        _ => Passing::Value,
    }
}
