//! The macros, which expand to plain syntax, and format strings.

use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;

use super::ast::{
    Arm, BinaryOp, Block, Expr, ExprKind, Ident, Literal, Path, Pattern, PatternKind, Segment, Statement, Template,
    TemplatePiece,
};
use super::reader::Reader;
use crate::diagnostic::{Error, Result};
use crate::ir::{Format, Style};
use crate::source::Span;

const MACROS: [&str; 11] = [
    "assert",
    "assert_eq",
    "assert_ne",
    "assert_near",
    "println",
    "panic",
    "unreachable",
    "todo",
    "unimplemented",
    "matches",
    "compile_error",
];

/// The root of paths that macros expand to. No user can write or shadow it.
pub(crate) const BUILTIN_ROOT: &str = "#std";

impl Reader {
    pub(super) fn macro_span(&self, call: &syn::Macro) -> Span {
        let close = self.span(call.delimiter.span().close());
        call.path.segments.iter().fold(close, |span, segment| span.to(self.span(segment.ident.span())))
    }

    pub(super) fn macro_call(&self, call: &syn::Macro) -> Result<Expr> {
        let span = self.macro_span(call);
        let name = call.path.segments.last().map(|segment| segment.ident.to_string()).unwrap_or_default();
        // Debug assertions are checked in every build.
        let name = if name.starts_with("debug_assert") { &name["debug_".len()..] } else { &name };
        match name {
            "_in_scope" if self.is_generated => return self.in_scope(call, span),
            "format" => {}
            "vec" => {
                return Err(Error::new(span, "kernels have no heap").help("use `[value; N]`, or an array parameter"));
            }
            "matches" => return self.matches(call, span),
            _ if !MACROS.contains(&name) => {
                let error = Error::new(span, format!("there is no macro `{name}!`"));
                return Err(error.help(format!("kernels have {}!", MACROS.join("!, "))).suggest(name, MACROS));
            }
            _ => {}
        }
        let arguments = Punctuated::<syn::Expr, syn::Token![,]>::parse_terminated.parse2(call.tokens.clone());
        let arguments = arguments.map_err(|error| Error::new(span, error.to_string()))?;
        let mut arguments = arguments.iter().map(|argument| self.expr(argument)).collect::<Result<Vec<_>>>()?;
        let kind = match name {
            "println" => ExprKind::Print(template(arguments)?),
            "format" => ExprKind::Format(template(arguments)?),
            "compile_error" => match arguments.pop().map(|argument| argument.kind) {
                Some(ExprKind::Literal(Literal::String(message))) => ExprKind::CompileError(message),
                _ => return Err(Error::new(span, "`compile_error!` takes a string")),
            },
            _ if name.starts_with("assert") => return assertion(name, arguments, span),
            _ => ExprKind::Panic(with_heading(&format!("`{name}!` was reached"), template(arguments)?)),
        };
        Ok(Expr { kind, span })
    }

    fn in_scope(&self, call: &syn::Macro, span: Span) -> Result<Expr> {
        let parser = |input: ParseStream<'_>| {
            let index: usize = input.parse::<syn::LitInt>()?.base10_parse()?;
            input.parse::<syn::Token![,]>()?;
            Ok((index, input.parse::<syn::Expr>()?))
        };
        let (index, inner) = parser.parse2(call.tokens.clone()).map_err(|error| self.syntax_error(&error))?;
        Ok(Expr { kind: ExprKind::InScope(index, self.boxed(&inner)?), span })
    }

    fn matches(&self, call: &syn::Macro, span: Span) -> Result<Expr> {
        let parser = |input: ParseStream<'_>| {
            let value: syn::Expr = input.parse()?;
            input.parse::<syn::Token![,]>()?;
            let pattern = syn::Pat::parse_multi_with_leading_vert(input)?;
            let guard = input.parse::<Option<syn::Token![if]>>()?.map(|_| input.parse::<syn::Expr>()).transpose()?;
            input.parse::<Option<syn::Token![,]>>()?;
            Ok((value, pattern, guard))
        };
        let (value, pattern, guard) =
            parser.parse2(call.tokens.clone()).map_err(|e| Error::new(span, e.to_string()))?;
        let arm = |pattern, guard, result| Arm {
            pattern,
            guard,
            body: Expr { kind: ExprKind::Literal(Literal::Bool(result)), span },
        };
        let guard = guard.map(|guard| self.expr(&guard)).transpose()?;
        let rest = Pattern::new(PatternKind::Wildcard, span);
        let arms = vec![arm(self.pattern(&pattern)?, guard, true), arm(rest, None, false)];
        Ok(Expr { kind: ExprKind::Match(self.boxed(&value)?, arms), span })
    }
}

/// `{ let #left = a; let #right = b; if !(#left == #right) { panic!(..) } }`, and its like.
fn assertion(name: &str, mut arguments: Vec<Expr>, span: Span) -> Result<Expr> {
    let operands: &[&str] = match name {
        "assert" => &["condition"],
        "assert_near" => &["left", "right", "tolerance"],
        _ => &["left", "right"],
    };
    if arguments.len() < operands.len() {
        return Err(Error::new(span, format!("`{name}!` needs more arguments"))
            .help(format!("write `{name}!({})`", operands.join(", "))));
    }
    let mut message = with_heading(&format!("`{name}!` failed"), template(arguments.split_off(operands.len()))?);
    let expr = |kind| Expr { kind, span };
    let mut block = Block::default();
    let mut values = Vec::new();
    for (operand, value) in operands.iter().zip(arguments) {
        let ident = Ident { name: format!("#{operand}").into(), span: value.span };
        values.push(Expr { kind: ExprKind::Path(Path::from_ident(ident.clone())), span: value.span });
        block.statements.push(Statement::Let { pattern: Pattern::name(ident), ty: None, value: Some(Box::new(value)) });
    }
    for (position, (operand, value)) in operands.iter().zip(&values).enumerate().filter(|_| name != "assert") {
        message.pieces.push(TemplatePiece::Text(format!("{} {operand} is ", if position == 0 { ":" } else { "," })));
        message.pieces.push(TemplatePiece::Argument(message.arguments.len(), Format::DEBUG));
        message.arguments.push(value.clone());
    }
    let compare = |op| expr(ExprKind::Binary(op, Box::new(values[0].clone()), Box::new(values[1].clone())));
    let holds = match name {
        "assert" => values.swap_remove(0),
        "assert_eq" => compare(BinaryOp::Eq),
        "assert_ne" => compare(BinaryOp::Ne),
        _ => {
            let segment = |name: &str| Segment { ident: Ident { name: name.into(), span }, arguments: Vec::new() };
            let segments = [BUILTIN_ROOT, "intrinsic", "near"].map(segment).to_vec();
            expr(ExprKind::Call(Path { root: None, segments, span }, values))
        }
    };
    let unit = Box::new(expr(ExprKind::Tuple(Vec::new())));
    let fault = Box::new(expr(ExprKind::Panic(message)));
    block.tail = Some(Box::new(expr(ExprKind::If(Box::new(holds), unit, Some(fault)))));
    Ok(expr(ExprKind::Block(None, block)))
}

fn with_heading(heading: &str, mut template: Template) -> Template {
    let separator = if template.pieces.is_empty() { "" } else { ": " };
    template.pieces.insert(0, TemplatePiece::Text(format!("{heading}{separator}")));
    template
}

/// Reads a format string and its arguments.
fn template(arguments: Vec<Expr>) -> Result<Template> {
    let mut arguments = arguments.into_iter();
    let mut template = Template::default();
    let (text, span) = match arguments.next() {
        None => return Ok(template),
        Some(Expr { kind: ExprKind::Literal(Literal::String(text)), span }) => (text, span),
        Some(other) => return Err(Error::new(other.span, "expected a format string").help("start with `\"{}\",`")),
    };
    let mut names = Vec::new();
    for argument in arguments {
        let (name, value) = match argument.kind {
            ExprKind::Assign(None, name, value) => match &name.kind {
                ExprKind::Path(path) => (path.as_ident().map(|ident| ident.name.clone()), *value),
                _ => return Err(Error::new(name.span, "expected the name of an argument")),
            },
            _ => (None, argument),
        };
        names.push(name);
        template.arguments.push(value);
    }
    let malformed = |cause: &str| {
        Error::new(span, format!("this format string {cause}"))
            .help("use `{}`, `{name}`, `{:?}` or `{:8.3}`; `{{` is a brace")
    };
    let given = names.len();
    let mut used = vec![false; given];
    let mut rest = &text[..];
    let mut next = 0..;
    while let Some(brace) = rest.find(['{', '}']) {
        if rest[brace..].starts_with("{{") || rest[brace..].starts_with("}}") {
            template.pieces.push(TemplatePiece::Text(rest[..=brace].into()));
            rest = &rest[brace + 2..];
            continue;
        }
        template.pieces.push(TemplatePiece::Text(rest[..brace].into()));
        let hole = rest[brace..].strip_prefix('{').and_then(|hole| hole.split_once('}'));
        let (hole, after) = hole.ok_or_else(|| malformed("has an unmatched brace"))?;
        let (which, options) = hole.split_once(':').unwrap_or((hole, ""));
        let position = if which.is_empty() { next.next() } else { which.parse().ok() };
        let index = match position.or_else(|| names.iter().position(|name| name.as_deref() == Some(which))) {
            Some(index) => {
                *used.get_mut(index).ok_or_else(|| malformed("needs more arguments"))? = true;
                index
            }
            None => {
                let path = Path::from_ident(Ident { name: which.into(), span });
                template.arguments.push(Expr { kind: ExprKind::Path(path), span });
                template.arguments.len() - 1
            }
        };
        let format = format(options).ok_or_else(|| malformed(&format!("has the unknown option `:{options}`")))?;
        template.pieces.push(match constant_text(&template.arguments[index]) {
            Some(text) if format.style == Style::Debug => TemplatePiece::Text(format!("{text:?}")),
            Some(text) => TemplatePiece::Text(text.into()),
            None => TemplatePiece::Argument(index, format),
        });
        rest = after;
    }
    template.pieces.push(TemplatePiece::Text(rest.into()));
    if let Some(unused) = used.iter().position(|used| !used) {
        return Err(Error::new(template.arguments[unused].span, "the format string does not use this argument"));
    }
    for argument in template.arguments.iter_mut().filter(|argument| constant_text(argument).is_some()) {
        argument.kind = ExprKind::Tuple(Vec::new());
    }
    Ok(template)
}

fn constant_text(expr: &Expr) -> Option<&str> {
    if let ExprKind::Literal(Literal::String(text)) = &expr.kind { Some(text) } else { None }
}

/// `[[fill]align][+][#][0][width][.precision][style]`
fn format(mut text: &str) -> Option<Format> {
    let mut format = Format::default();
    let mut characters = text.chars();
    (format.align, text) = match (characters.next(), characters.next()) {
        (Some(fill), Some(side @ ('<' | '^' | '>'))) => (Some((fill, side)), characters.as_str()),
        (Some(side @ ('<' | '^' | '>')), _) => (Some((' ', side)), &text[1..]),
        _ => (None, text),
    };
    let mut flag = |symbol: char| text.strip_prefix(symbol).map(|rest| text = rest).is_some();
    (format.plus, format.alternate, format.zeros) = (flag('+'), flag('#'), flag('0'));
    let (numbers, style) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let number = |digits: &str| digits.parse().ok().filter(|&number: &u16| number <= 1000);
    let (width, precision) = numbers.split_once('.').map_or((numbers, None), |(width, digits)| (width, Some(digits)));
    format.width = if width.is_empty() { 0 } else { number(width)? };
    format.precision = if let Some(digits) = precision { Some(number(digits)?) } else { None };
    format.style = match style {
        "" => Style::Display,
        "?" => Style::Debug,
        "e" => Style::LowerExp,
        "E" => Style::UpperExp,
        "x" => Style::LowerHex,
        "X" => Style::UpperHex,
        "o" => Style::Octal,
        "b" => Style::Binary,
        _ => return None,
    };
    Some(format)
}
