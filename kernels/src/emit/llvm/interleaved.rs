//! Arithmetic on vector elements in their interleaved memory layout, with their components as lanes.
//!
//! Deinterleaving `Vec3`s costs more in shuffles than adding them costs in additions. So where the same operation is
//! applied to each component of loaded elements, it is also applied to the loaded vectors, and the components are
//! picked from that result. Both versions are emitted, and LLVM removes whichever is unused.

use super::Emitter;
use super::access_state::{Field, Pieces};
use super::text::Reg;
use super::uniformity::{UNIFORM, Uniformity};
use crate::ir::{Access, Binary, Op, Unary, Value};

impl Emitter<'_> {
    pub(super) fn note_interleaved(&mut self, access: &Access, fields: &[Field], pieces: &[Reg]) {
        let ty = self.kernel.ty(fields[0].value);
        let is_whole = fields.len() == pieces.len() && fields.iter().all(|field| self.kernel.ty(field.value) == ty);
        if is_whole && pieces.len() > 1 && ty.is_float() && ty.size() >= 4 {
            let is_shared = self.facts.usage_of(access).is_shared();
            let frozen = |piece: &Reg| {
                if is_shared { self.out.assign(piece.ty, format_args!("freeze {piece}")) } else { piece.clone() }
            };
            let pieces: Pieces = pieces.iter().map(frozen).collect();
            let components =
                fields.iter().enumerate().map(|(position, field)| (field.value, (pieces.clone(), position)));
            self.interleaved.components.extend(components);
        }
    }

    /// Records an operation that has just been emitted. Once all the components have been seen, it is applied to the
    /// pieces too.
    pub(super) fn compute_interleaved(&mut self, op: &Op, result: Value) {
        let is_simple = matches!(
            op,
            Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Div | Binary::Min | Binary::Max, ..)
                | Op::MulAdd(..)
                | Op::Unary(Unary::Neg, _)
        );
        if !is_simple || self.uniformity(result) != Uniformity::Varying || self.interleaved.components.is_empty() {
            return;
        }
        let mut operands = Vec::new();
        let mut bare = op.clone();
        bare.operands_mut(|operand| operands.push(std::mem::replace(operand, Value(0))));
        let sources: Vec<_> =
            operands.iter().map(|operand| self.interleaved.components.get(operand).cloned()).collect();
        let Some((first, component)) = sources.iter().flatten().next().cloned() else { return };
        let fits = |(&operand, source): (&Value, &Option<(Pieces, usize)>)| match source {
            Some((pieces, position)) => pieces.len() == first.len() && *position == component,
            None => self.uniformity(operand) == UNIFORM,
        };
        // It pays only if it avoids deinterleaving an operand.
        let spares = |(&operand, source): (&Value, &Option<_>)| source.is_some() && self.facts.uses(operand) == 1;
        if !operands.iter().zip(&sources).all(fits) || !operands.iter().zip(&sources).any(spares) {
            return;
        }
        let names = sources.iter().map(|source| source.as_ref().map(|(pieces, _)| pieces[0].name.clone())).collect();
        let done = self.interleaved.unfinished.entry((bare, names)).or_insert_with(|| vec![None; first.len()]);
        done[component] = Some((operands, result));
        let Some(all) = done.iter().cloned().collect::<Option<Vec<_>>>() else { return };
        done.fill(None);

        let lanes = self.lanes;
        let period = all.len();
        let operands = sources.iter().enumerate().map(|(position, source)| match source {
            Some((pieces, _)) => pieces.to_vec(),
            None => {
                let columns: Vec<_> = all.iter().map(|(operands, _)| self.vector(operands[position])).collect();
                let repeated =
                    |piece| self.out.gather_lanes(&columns, lanes, |lane| (piece * lanes + lane) % period * lanes);
                (0..period).map(repeated).collect()
            }
        });
        let operands: Vec<Vec<Reg>> = operands.collect();
        let ty = self.kernel.ty(result);
        let pieces = (0..period).map(|piece| {
            let of_piece: Vec<&Reg> = operands.iter().map(|pieces| &pieces[piece]).collect();
            match *op {
                Op::Binary(op, ..) => self.out.arithmetic(op, ty, of_piece[0], of_piece[1]),
                Op::MulAdd(..) => self.out.intrinsic("fma", &of_piece),
                _ => self.out.assign(of_piece[0].ty, format_args!("fneg {}", of_piece[0])),
            }
        });
        let pieces: Pieces = pieces.collect();
        for (position, (_, result)) in all.into_iter().enumerate() {
            let column = self.out.gather_lanes(&pieces, lanes, |lane| lane * period + position);
            self.define(result, column);
            self.interleaved.components.insert(result, (pieces.clone(), position));
        }
    }
}
