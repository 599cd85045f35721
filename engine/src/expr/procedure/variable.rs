//! Mutable variables, and the copies that give everything else value semantics.

use std::sync::Arc;

use weft_kernels::{Location, Type};

use crate::error::Result;
use crate::expr::builder::{Builder, invalid, with_help};
use crate::expr::evaluation::hints::{Declaration, default_scalar};
use crate::expr::evaluation::object::{Hold, Object, Place, Projection, VariableIndex};
use crate::expr::evaluation::state::{Role, Variable};
use crate::expr::sparse_term::block_of;
use crate::expr::term::{Form, Node, Part, Piece, Term};
use crate::program::{Shape, Slot, access};

/// How many levels of `items` and `recipe` a term keeps when it is bound to a name.
const DEEPEST_PARTS: usize = 3;

impl Builder<'_> {
    /// A variable that has no value yet.
    pub(super) fn add_variable(&mut self, declaration: Declaration, role: Role, location: &Location) -> Place {
        let state = &mut self.evaluation;
        let hint = state.kept.hints.position(declaration);
        let target_count = state.targets.len();
        let call = state.frames.iter().rev().find_map(|frame| frame.call.as_ref()).map_or(0, |call| call.fingerprint);
        state.variables.push(Variable {
            storage: None,
            declared_type: None,
            hint,
            call,
            depth: state.depth,
            target_count,
            role,
        });
        Place { variable: state.variables.len() - 1, path: Vec::new(), hold: Hold::Owned, location: location.clone() }
    }

    /// Declares a variable for each value in an object, initialised with a copy of it.
    pub(super) fn declare(&mut self, object: Object, declaration: &mut Declaration, role: Role) -> Result<Object> {
        match object {
            Object::Value(term) => {
                declaration.part += 1;
                let place = self.add_variable(*declaration, role, &term.location);
                self.write_variable(place.variable, term, Hold::Owned)?;
                Ok(Object::Place(place))
            }
            Object::Place(place) => Ok(Object::Place(Place { hold: Hold::Lent, ..place })),
            // A mutable matrix is never weakly typed.
            Object::Sparse(_) => object.map_parts(|part| match part {
                Object::Value(term) => self.declare(Object::Value(term.weak_if(false)), declaration, role),
                place => self.declare(place, declaration, role),
            }),
            other => other.map_parts(|part| self.declare(part, declaration, role)),
        }
    }

    /// Gives a variable a new slot, with the term's shape. It keeps its type, if it has one.
    fn reallocate(&mut self, index: VariableIndex, term: &Term) -> Result<Term> {
        let state = &mut self.evaluation;
        let is_scene = state.sees_scene();
        let hints = &mut state.kept.hints;
        let position = state.variables[index].hint;
        let mut ty = term.ty.clone();
        let mut weak_locals = Vec::new();
        let mut is_weak = false;
        if let Some(earlier) = &state.variables[index].storage {
            ty = earlier.ty.clone();
            is_weak = earlier.is_weak;
            weak_locals.clone_from(&earlier.weak_locals);
        } else if let Some(scalar) = term.ty.scalar().filter(|_| term.is_weak) {
            hints.all[position].is_float = scalar.is_float();
            // A scene's numbers never get a default type, and stay weakly typed.
            let default = (hints.applies_defaults && !is_scene).then(|| default_scalar(scalar));
            match hints.all[position].scalar.or(default) {
                Some(scalar) => ty = ty.with_scalar(scalar),
                None => {
                    is_weak = true;
                    weak_locals.push(position);
                    hints.has_weak_local |= !is_scene;
                }
            }
        }
        let varies = hints.all[position].shape_varies;
        let filled = hints.filled.get(&(position, state.variables[index].call)).filter(|_| term.is_single()).cloned();
        let (shape, slab) = filled.unwrap_or_else(|| (term.shape.clone(), self.slab_of(term)));
        let slot = match varies && !term.is_single() {
            true => self.temporary(&ty, &Shape::Varying(shape.rank()), &term.location)?,
            false => self.temporary_in(&ty, &shape, slab, &term.location)?,
        };
        self.slots[slot].is_reassigned = true;
        let storage = Term { is_weak, weak_locals, ..self.term_of(slot, &term.location) };
        let variable = &mut self.evaluation.variables[index];
        variable.storage = Some(storage.clone());
        if variable.role != Role::Result {
            self.evaluation.variable_slots.insert(slot);
        }
        Ok(storage)
    }

    /// Whether the current statement is unconditional within the variable's scope: it runs exactly when the later code
    /// that can see the variable does.
    fn is_in_own_region(&self, index: VariableIndex) -> bool {
        let state = &self.evaluation;
        let variable = &state.variables[index];
        variable.role == Role::Local
            && variable.depth == state.depth
            && state.targets.iter().skip(variable.target_count).all(|target| target.flag.is_none())
    }

    /// Assigns a whole variable.
    pub(super) fn write_variable(&mut self, index: VariableIndex, mut term: Term, hold: Hold) -> Result<()> {
        let variable = &self.evaluation.variables[index];
        let hint = variable.hint;
        let mut storage = match (variable.storage.clone(), variable.declared_type.clone()) {
            (Some(storage), _) => storage,
            (None, declared) => {
                if let Some(ty) = declared {
                    term = self.coerce_term(term, &ty)?;
                }
                self.reallocate(index, &term)?
            }
        };
        if !term.is_weak {
            self.evaluation.learn_type(&storage, term.ty.scalar());
        } else if !storage.is_weak {
            self.evaluation.learn_type(&term, storage.ty.scalar());
        }
        let term = self.convert(term, &storage.ty)?;
        let is_resizable = storage.shape == Shape::Varying(term.shape.rank());
        let takes_shape = hold == Hold::Owned && !term.is_single();
        if takes_shape && !is_resizable && term.shape != storage.shape {
            if !self.is_in_own_region(index) {
                if term.shape.rank() == storage.shape.rank() {
                    self.evaluation.kept.hints.learn_shape_varies(hint);
                } else if storage.is_single() && term.shape.known().is_some() {
                    let key = (hint, self.evaluation.variables[index].call);
                    let filled = (term.shape.clone(), self.slab_of(&term));
                    let hints = &mut self.evaluation.kept.hints;
                    hints.has_news |= hints.filled.insert(key, filled).is_none();
                }
                let message = format!("this is {}, where there may also be {}", term.summary(), storage.summary());
                let help = "what depends on a run-time condition or loop must keep its number of axes";
                return Err(with_help(invalid(message, &term.location), help));
            }
            storage = self.reallocate(index, &term)?;
        }

        let is_constant = storage.is_single() && term.is_single() && self.is_constant_term(&term);
        let term = if is_constant { self.stored(term)? } else { term };
        let facts = &mut self.evaluation.facts;
        facts.unassigned.remove(&index);
        facts.constants.remove(&index);
        if let Form::Stored(slot) = term.form
            && is_constant
            && self.is_constant(slot)
        {
            self.evaluation.facts.constants.insert(index, slot);
        }
        if takes_shape && storage.shape.known().is_none() {
            return self.assign_resizing(&storage, term);
        }
        let differ = storage.shape.known().zip(term.shape.known()).is_some_and(|(old, new)| old != new);
        if differ && !term.shape.has_one_element() {
            let message = format!("cannot set {} to {}", Term { is_weak: false, ..storage }.summary(), term.summary());
            return Err(with_help(
                invalid(message, &term.location),
                "a `&mut` keeps its shape: return a new array instead",
            ));
        }
        self.assign(&storage, term)
    }

    pub(super) fn is_constant_term(&self, term: &Term) -> bool {
        term.pieces().iter().filter_map(Piece::slot).all(|slot| self.is_constant(slot))
    }

    /// The variable's own slot, even if its value is known to be a constant.
    pub(super) fn storage_of(&self, place: &Place) -> Result<Term> {
        let state = &self.evaluation;
        match &state.variables[place.variable].storage {
            Some(storage) if !state.facts.unassigned.contains(&place.variable) => {
                Ok(Term { location: place.location.clone(), ..storage.clone() })
            }
            _ => Err(with_help(
                invalid(format!("`{}` may have no value yet", place.location.text()), &place.location),
                "give it one where it is declared",
            )),
        }
    }

    pub(super) fn read_place(&mut self, place: &Place) -> Result<Term> {
        let mut term = self.storage_of(place)?;
        if let Some(&slot) = self.evaluation.facts.constants.get(&place.variable) {
            term.form = Form::Stored(slot);
        }
        place.path.iter().try_fold(term, |term, projection| self.project(term, projection, &place.location))
    }

    pub(super) fn project(&mut self, term: Term, projection: &Projection, location: &Location) -> Result<Term> {
        match projection {
            Projection::Field(name) => {
                self.apply(Node::between(&["", &format!(".{}", field_text(name))], [term]), location)
            }
            Projection::Index(index) => {
                let weak_locals = term.weak_locals.clone();
                Ok(Term { weak_locals, ..self.element(term, index.clone(), location)? })
            }
        }
    }

    /// The object with its variables read. A `&mut` in it stays.
    pub(super) fn read(&mut self, object: Object) -> Result<Object> {
        match object {
            Object::Place(place) if place.hold != Hold::Borrowed => self.read_place(&place).map(Object::Value),
            other => other.map_parts(|part| self.read(part)),
        }
    }

    /// Stores the object's values, and copies those that are in a slot which `changes`.
    pub(super) fn hold(&mut self, object: Object, changes: &dyn Fn(&Self, Slot) -> bool) -> Result<Object> {
        match object {
            Object::Value(term) => self.hold_term(term, changes).map(Object::Value),
            other => other.map_parts(|part| self.hold(part, changes)),
        }
    }

    fn hold_term(&mut self, mut term: Term, changes: &dyn Fn(&Self, Slot) -> bool) -> Result<Term> {
        // `items` and `recipe` are other ways to compute the same value. Those that are never used become dead code.
        forget_deep_parts(&mut term, DEEPEST_PARTS);
        let items = std::mem::take(&mut term.items).into_iter().map(|item| self.hold_term(item, changes));
        term.items = items.collect::<Result<_>>()?;
        if let Some(recipe) = term.recipe.as_mut().map(Arc::make_mut) {
            for part in &mut recipe.parts {
                if let Part::Operand(operand) | Part::Condition(operand) | Part::Whole(operand, _) = part {
                    *operand = self.hold_term(operand.clone(), changes)?;
                }
            }
        }
        term.remainders.retain(|lost| self.is_constant_term(lost));
        let slot = match term.form {
            Form::Stored(slot) if !changes(self, slot) => slot,
            _ => self.copy(&term)?,
        };
        Ok(Term { form: Form::Stored(slot), ..term })
    }

    /// A copy of the object that later assignments do not affect.
    pub(super) fn snapshot(&mut self, object: Object) -> Result<Object> {
        self.hold(object, &Self::is_variable_slot)
    }

    pub(super) fn snapshot_term(&mut self, term: Term) -> Result<Term> {
        self.hold_term(term, &Self::is_variable_slot)
    }

    fn is_variable_slot(&self, slot: Slot) -> bool {
        self.evaluation.variable_slots.contains(&slot)
    }

    /// The object as it was before the instructions from `position` on, which may write what it reads.
    pub(super) fn as_before(&mut self, object: Object, position: usize) -> Result<Object> {
        if position == self.code.len() {
            return Ok(object);
        }
        let slots = |leaf: &Object| if let Object::Value(term) = leaf { term.pieces() } else { Vec::new() };
        let pieces: Vec<Piece> = object.leaves().into_iter().flat_map(slots).collect();
        let read: Vec<Slot> = pieces
            .iter()
            .filter_map(|piece| piece.slot().or(piece.shape_source()))
            .filter(|&slot| self.is_variable_slot(slot))
            .collect();
        if read.is_empty() {
            return Ok(object);
        }
        let later = access(&self.code[position..]);
        if !read.iter().any(|slot| later.get(slot) == Some(&true)) {
            return Ok(object);
        }
        let later = self.code.split_off(position);
        let object = self.snapshot(object)?;
        self.code.extend(later);
        Ok(object)
    }

    /// Ends the lifetimes of the locals from `first` on, so that a result may take over their slots.
    pub(super) fn release_variables(&mut self, first: VariableIndex) {
        let state = &mut self.evaluation;
        for (index, variable) in state.variables.iter().enumerate().skip(first).filter(|(_, it)| it.role == Role::Local)
        {
            state.facts.constants.remove(&index);
            if let Some(Term { form: Form::Stored(slot), .. }) = &variable.storage {
                state.variable_slots.remove(slot);
            }
        }
    }

    /// The object as a value of a declared type, which may be that of a whole array.
    pub(super) fn coerce(&mut self, object: Object, ty: &Type, location: &Location) -> Result<Object> {
        match (object, ty) {
            (Object::Tuple(parts), Type::Tuple(types)) if parts.len() == types.len() => {
                let parts = parts.into_iter().zip(types.iter()).map(|(part, ty)| self.coerce(part, ty, location));
                Ok(Object::Tuple(parts.collect::<Result<_>>()?))
            }
            (object @ Object::Place(_), Type::Mut(_)) | (object @ Object::Spatial(_), Type::Struct(_)) => Ok(object),
            (matrix @ Object::Sparse(_), Type::Mut(_)) => Ok(matrix),
            (object, _)
                if let Some(block) = block_of(ty)
                    && let Some(matrix) = self.sparse_of(&object, location)? =>
            {
                self.convert_sparse(matrix, block).map(Object::from)
            }
            (Object::Place(place), _) => {
                self.read_place(&place).and_then(|term| self.coerce(Object::Value(term), ty, location))
            }
            (Object::Value(term), _) if *ty != Type::unit() => self.coerce_term(term, ty).map(Object::Value),
            (other, _) if *ty == Type::unit() => Err(with_help(
                invalid(format!("expected no value, found {}", other.summary()), location),
                "end the statement with `;`, or declare the result's type with `->`",
            )),
            (other, _) => Err(invalid(format!("expected `{ty}`, found {}", other.summary()), location)),
        }
    }

    pub(super) fn coerce_term(&mut self, term: Term, ty: &Type) -> Result<Term> {
        let mismatch = invalid(format!("expected `{ty}`, found {}", term.summary()), &term.location);
        let (element, rank) = match ty {
            Type::Array(element, rank) => (&**element, usize::from(*rank)),
            _ if ty.is_data() => (ty, 0),
            _ => return Err(mismatch),
        };
        self.evaluation.learn_type(&term, element.scalar());
        let term = if rank == 0 { self.single(term)? } else { term };
        let term = self.convert(term, element)?;
        if term.shape.rank() == rank { Ok(term) } else { Err(mismatch) }
    }
}

/// Prunes a term's nested parts. Otherwise a chain of values, each of which uses the previous one twice, would take
/// exponential space.
fn forget_deep_parts(term: &mut Term, levels: usize) {
    let Some(below) = levels.checked_sub(1) else {
        term.items.clear();
        term.recipe = None;
        return;
    };
    term.items.iter_mut().for_each(|item| forget_deep_parts(item, below));
    for part in term.recipe.iter_mut().flat_map(|recipe| &mut Arc::make_mut(recipe).parts) {
        if let Part::Operand(operand) | Part::Condition(operand) | Part::Whole(operand, _) = part {
            forget_deep_parts(operand, below);
        }
    }
}

/// A field's name as source text, in which a keyword would need its `r#`.
pub(super) fn field_text(name: &str) -> String {
    if name.starts_with(|letter: char| letter.is_ascii_digit()) { name.to_owned() } else { format!("r#{name}") }
}
