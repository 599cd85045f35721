//! Arithmetic on tuples, part by part, so that an integrator's state can be several arrays.

use weft_kernels::{Location, Type};

use crate::error::Result;
use crate::expr::builder::Builder;
use crate::expr::evaluation::object::Object;
use crate::expr::term::{Node, Part};

impl Builder<'_> {
    /// Adds an operand, with a tuple written out, so that each weakly typed part can take its own type.
    pub(super) fn spell_operand(&mut self, object: &Object, node: &mut Node, location: &Location) -> Result<()> {
        if let Some(matrix) = self.sparse_of(object, location)? {
            matrix.spell(node);
            return Ok(());
        }
        let Object::Tuple(parts) = object else {
            node.parts.push(Part::Operand(self.term(object.clone(), location)?));
            return Ok(());
        };
        node.text("(");
        for part in parts {
            self.spell_operand(part, node, location)?;
            node.text(", ");
        }
        node.text(")");
        Ok(())
    }

    /// Applies the operator whose text is `texts` to each part of the tuples. An operand that is not a tuple is
    /// broadcast.
    pub(super) fn part_by_part(
        &mut self,
        texts: &[&str],
        operands: Vec<Object>,
        location: &Location,
    ) -> Result<Object> {
        let Some(count) = operands.iter().find_map(part_count) else {
            if operands.iter().any(Object::is_sparse) {
                let operands: Result<Vec<_>> = operands.into_iter().map(|it| self.computed(it, location)).collect();
                return self.sparse_operator(&texts.concat(), &operands?, location).map(Object::from);
            }
            let terms = operands.into_iter().map(|operand| self.term(operand, location)).collect::<Result<Vec<_>>>()?;
            return self.apply(Node::between(texts, terms), location).map(Object::Value);
        };
        let mut rows = vec![Vec::new(); count];
        for operand in operands {
            let parts = match operand {
                Object::Value(term) => Object::Value(self.stored(term)?),
                other => other,
            };
            let parts = match part_count(&parts) {
                Some(_) => self.tuple_parts(parts, Some(count), location)?,
                None => vec![parts; count],
            };
            rows.iter_mut().zip(parts).for_each(|(row, part)| row.push(part));
        }
        let parts = rows.into_iter().map(|row| self.part_by_part(texts, row, location));
        Ok(Object::Tuple(parts.collect::<Result<_>>()?))
    }
}

pub(super) fn part_count(object: &Object) -> Option<usize> {
    let count = match object {
        Object::Tuple(parts) => parts.len(),
        Object::Value(term) if matches!(term.ty, Type::Tuple(_)) => term.ty.field_types().count(),
        _ => 0,
    };
    (count > 0).then_some(count)
}
