//! Compiles generated kernels, which may call the user's functions, and caches them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use weft_kernels::ir::Kernel;
use weft_kernels::{Argument, Diagnostic, Location, Namespace, Program, Snippet, Template, Type};

use crate::error::{Error, Result};
use crate::program::Slot;

/// The user's kernel program, and the kernels that have been generated for it.
pub(crate) struct Compiler {
    pub program: Program,
    generated: Mutex<HashMap<GeneratedKey, Arc<Kernel>>>,
    /// Cached types of element-wise operations. Inlined procedures ask for the same ones many times.
    typed: Mutex<HashMap<TypedKey, (Type, Vec<Type>)>>,
}

type TypedKey = (Namespace, String, Vec<Argument>);

/// Limits the caches, which would grow without end if a program formats numbers into its expressions.
const MOST_KEPT: usize = 4096;

/// The text, its arguments, `fast_math`, and the location that its faults point at.
type GeneratedKey = (String, Vec<Argument>, bool, [String; 2]);

impl Compiler {
    pub fn new(program: Program) -> Compiler {
        Compiler { program, generated: Mutex::default(), typed: Mutex::default() }
    }

    /// `Program::type_of`, cached. The operands' names are not in the key, so they must follow from their positions.
    pub(super) fn type_of(
        &self,
        namespace: Namespace,
        text: &Snippet,
        operands: &[(&str, Argument)],
    ) -> Result<(Type, Vec<Type>), Diagnostic> {
        let key = (namespace, text.text.clone(), operands.iter().map(|(_, argument)| argument.clone()).collect());
        let typed = || self.typed.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(types) = typed().get(&key) {
            return Ok(types.clone());
        }
        let types = self.program.type_of(namespace, text, operands)?;
        let mut typed = typed();
        if typed.len() >= MOST_KEPT {
            typed.clear();
        }
        typed.insert(key, types.clone());
        Ok(types)
    }

    pub(super) fn compile(
        &self,
        text: String,
        params: &[Param],
        fast_math: bool,
        location: &Location,
    ) -> Result<Arc<Kernel>> {
        let types: Vec<Type> = params.iter().map(|param| param.ty.clone()).collect();
        let arguments = params.iter().map(|param| match param.rank {
            0 => Argument::Value(param.ty.clone()),
            rank => Argument::Array(param.ty.clone(), rank),
        });
        let key = (text, arguments.collect(), fast_math, [location.to_string(), location.text().to_owned()]);
        let generated = || self.generated.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(kernel) = generated().get(&key) {
            return Ok(kernel.clone());
        }
        let template =
            self.program.generated(&Snippet::new(&key.0, location.clone()), &types).map_err(Error::invalid)?;
        let (_, instance) = Template::instantiate(&[(&template, &key.1)]).map_err(Error::invalid)?;
        let kernel = instance.compile(fast_math).map_err(Error::invalid)?;
        let mut generated = generated();
        if generated.len() >= MOST_KEPT {
            generated.clear();
        }
        generated.insert(key, kernel.clone());
        Ok(kernel)
    }
}

pub(super) struct Param {
    pub name: String,
    pub slot: Slot,
    pub ty: Type,
    pub rank: u8,
}
