//! Lowers `if`, `match`, `&&` and `||` in a procedure.

use weft_kernels::syntax::ast::{Arm, BinaryOp, Expr, ExprKind, Pattern, PatternKind};
use weft_kernels::{Location, Span, Type};

use crate::array::Buffer;
use crate::error::Result;
use crate::expr::builder::{Builder, invalid, with_help};
use crate::expr::elementwise::DEEPEST_FORMULA;
use crate::expr::evaluation::object::{Flow, Object};
use crate::expr::term::{Node, Part, Term};
use crate::program::{Condition, If, Kind, access};

/// Lowers one side of a branch.
type Side<'s, 'a> = &'s dyn Fn(&mut Builder<'a>) -> Flow<Object>;

impl<'a> Builder<'a> {
    pub(super) fn if_else(
        &mut self,
        expr: &Expr,
        condition: &Expr,
        then: &Expr,
        otherwise: Option<&Expr>,
    ) -> Flow<Object> {
        let test = self.value_term(condition)?;
        let has_value = otherwise.is_some() && matches!(&then.kind, ExprKind::Block(_, block) if block.tail.is_some());
        if has_value && !test.shape.has_one_element() {
            return self.element_by_element(expr, condition, test);
        }
        let otherwise = |builder: &mut Self| otherwise.map_or(Ok(Object::UNIT), |otherwise| builder.value(otherwise));
        self.branch(test, &|builder| builder.value(then), &otherwise, expr.span)
    }

    /// Lowers an `if`, a `match`, `&&` or `||` whose first operand is an array, element by element. No branch may have
    /// effects, since all are evaluated.
    fn element_by_element(&mut self, expr: &Expr, first: &Expr, array: Term) -> Flow<Object> {
        let refusal = with_help(
            invalid(format!("expected a single value, found {}", array.summary()), &array.location),
            "element by element, branches can only give values: reduce it with `all(..)` or `any(..)`, or use `select`",
        );
        let prints = |part: &Expr| matches!(part.kind, ExprKind::Print(_));
        let jumps =
            |part: &Expr| matches!(part.kind, ExprKind::Return(_) | ExprKind::Break(..) | ExprKind::Continue(_));
        // The first operand has been lowered already, with its jumps.
        let branches = expr.parts().into_iter().filter(|&part| !std::ptr::eq(part, first));
        if expr.descendants().any(prints) || branches.flat_map(Expr::descendants).any(jumps) {
            return Err(refusal.into());
        }
        let position = self.code.len();
        let term = self.as_in_a_scene(expr, vec![(first, array)])?;
        let changes_variable = |(slot, writes)| writes && self.evaluation.variable_slots.contains(&slot);
        if access(&self.code[position..]).into_iter().any(changes_variable) {
            return Err(refusal.into());
        }
        Ok(Object::Value(term))
    }

    pub(super) fn logical(&mut self, expr: &Expr, op: BinaryOp, left: &Expr, right: &Expr) -> Flow<Object> {
        let test = self.value_term(left)?;
        if !test.is_single() {
            return self.element_by_element(expr, left, test);
        }
        let location = self.evaluation.locate(expr.span);
        let decided = |builder: &mut Self| Ok(Object::Value(builder.truth_term(op == BinaryOp::Or, &location)?));
        let undecided = |builder: &mut Self| {
            let term = builder.value_term(right)?;
            Ok(Object::Value(builder.convert(term, &Type::BOOL)?))
        };
        match op {
            BinaryOp::And => self.branch(test, &undecided, &decided, expr.span),
            _ => self.branch(test, &decided, &undecided, expr.span),
        }
    }

    fn truth_term(&mut self, truth: bool, location: &Location) -> Result<Term> {
        let term = self.constant(Buffer::of_value(truth)?, location);
        let slot = self.store(&term)?;
        self.literals.insert(slot);
        Ok(term)
    }

    /// A condition as one `bool`, and its value if that is known before the run.
    pub(super) fn truth(&mut self, condition: Term) -> Result<(Term, Option<bool>)> {
        let condition = self.single(condition)?;
        if condition.ty != Type::BOOL {
            return Err(invalid(format!("expected `bool`, found {}", condition.summary()), &condition.location));
        } else if !self.is_constant_term(&condition) {
            return Ok((condition, None));
        }
        let slot = self.store(&condition)?;
        Ok((self.term_of(slot, &condition.location), self.value_of(slot).map(|value| value.bytes() != [0])))
    }

    fn branch(&mut self, condition: Term, then: Side<'_, 'a>, otherwise: Side<'_, 'a>, span: Span) -> Flow<Object> {
        let location = self.evaluation.locate(span);
        let (condition, known) = self.truth(condition)?;
        if let Some(truth) = known {
            return if truth { then(self) } else { otherwise(self) };
        }
        let before = self.evaluation.facts.clone();
        let (first, mut first_code) = self.conditionally(&location, then)?;
        let mut first_facts = std::mem::replace(&mut self.evaluation.facts, before);
        // A side that diverges skips all that follows it, so the other side needs no `if` of its own.
        let Some(first) = first else {
            let test = self.condition_slot(condition)?;
            self.emit(Kind::when(Condition::True(test), first_code), &location);
            return otherwise(self);
        };
        let (second, mut second_code) = self.conditionally(&location, otherwise)?;
        let Some(second) = second else {
            let test = self.condition_slot(condition)?;
            self.emit(Kind::when(Condition::False(test), second_code), &location);
            self.code.extend(first_code);
            self.evaluation.facts = first_facts;
            return Ok(first);
        };
        if let (Object::Value(first), Object::Value(second)) = (&first, &second)
            && first_code.is_empty()
            && second_code.is_empty()
            && can_choose_in_formula(first, second)
        {
            let mut node =
                Node::between(&["if ", " { ", " } else { ", " }"], [condition.clone(), first.clone(), second.clone()]);
            node.parts[1] = Part::Condition(condition);
            return Ok(Object::Value(self.guarding(|builder| builder.apply(node, &location))?));
        }

        let mut second_facts = std::mem::take(&mut self.evaluation.facts);
        // A single value can be broadcast to an array, so the side with the array goes first and sets the result's
        // shape.
        let starts_single = matches!(&first, Object::Value(term) if term.is_single());
        let is_reversed = starts_single && matches!(&second, Object::Value(term) if !term.is_single());
        let mut sides = [(first, &mut first_code, &mut first_facts), (second, &mut second_code, &mut second_facts)];
        sides.rotate_left(usize::from(is_reversed));
        let declaration = self.evaluation.declaration(span);
        let mut result = None;
        for (object, code, facts) in sides {
            std::mem::swap(&mut self.evaluation.facts, facts);
            code.extend(self.capture_code(|builder| builder.join(&mut result, object, declaration, &location))?.1);
            std::mem::swap(&mut self.evaluation.facts, facts);
        }
        first_facts.meet(&second_facts);
        self.evaluation.facts = first_facts;
        let condition = Condition::True(self.condition_slot(condition)?);
        self.emit(Kind::If(If { condition, then: first_code, otherwise: second_code }), &location);
        Ok(self.read(result.unwrap_or(Object::UNIT))?)
    }

    fn condition_slot(&mut self, condition: Term) -> Result<usize> {
        let condition = self.snapshot_term(condition)?;
        self.store(&condition)
    }

    pub(super) fn match_arms(&mut self, expr: &Expr, subject: &Expr, arms: &[Arm]) -> Flow<Object> {
        let location = self.evaluation.locate(subject.span);
        let object = self.value(subject)?;
        let object = self.snapshot(object)?;
        let term = self.term(object.clone(), &location)?;
        if !term.is_single() {
            return self.element_by_element(expr, subject, term);
        }
        // The compiler checks that the patterns fit the type, and cover it.
        let cases = arms.iter().map(|arm| {
            let guard = if arm.guard.is_some() { " if false" } else { "" };
            format!("{}{guard} => true, ", self.pattern_text(&arm.pattern))
        });
        let cases = format!(") {{ {} }}", cases.collect::<String>());
        self.capture_code(|builder| builder.apply(Node::between(&["match (", &cases], [term.clone()]), &location))?;
        let reachable = arms.iter().rposition(|arm| arm.guard.is_none()).map_or(0, |last| last + 1);
        self.first_arm(&arms[..reachable], &object, &term)
    }

    fn first_arm(&mut self, arms: &[Arm], object: &Object, term: &Term) -> Flow<Object> {
        let [arm, rest @ ..] = arms else { return Ok(Object::UNIT) };
        let in_arm = |builder: &mut Self, part: &Expr| {
            builder.scoped(|builder| {
                builder.bind(&arm.pattern, object.clone())?;
                builder.value(part)
            })
        };
        if rest.is_empty() || arm.guard.is_none() && self.is_irrefutable(&arm.pattern) {
            return in_arm(self, &arm.body);
        }
        let location = self.evaluation.locate(arm.pattern.span);
        let cases = format!(") {{ {} => true, _ => false }}", self.pattern_text(&arm.pattern));
        let mut test = self.apply(Node::between(&["match (", &cases], [term.clone()]), &location)?;
        if let Some(guard) = &arm.guard {
            let no = |builder: &mut Self| Ok(Object::Value(builder.truth_term(false, &location)?));
            let holds = self.branch(test, &|builder| in_arm(builder, guard), &no, guard.span)?;
            test = self.term(holds, &location)?;
        }
        let later_arms =
            |builder: &mut Self| builder.deeper(&location, |builder| builder.first_arm(rest, object, term));
        self.branch(test, &|builder| in_arm(builder, &arm.body), &later_arms, arm.pattern.span)
    }

    fn pattern_text(&self, pattern: &Pattern) -> &str {
        match &pattern.kind {
            // The wildcard that `matches!` expands to has no source text.
            PatternKind::Wildcard => "_",
            PatternKind::Name { inner: Some(inner), .. } => self.pattern_text(inner),
            _ => &self.evaluation.here().text.text[pattern.span.range()],
        }
    }
}

/// Whether a formula can choose between two terms, which then needs no branch and no copy.
fn can_choose_in_formula(first: &Term, second: &Term) -> bool {
    first.shape == second.shape
        && first.shape.known().is_some()
        && [first, second].iter().all(|term| term.ty != Type::String && term.depth() <= DEEPEST_FORMULA)
}
