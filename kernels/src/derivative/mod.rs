//! Derivatives inside a kernel, from one function of the IR to another. This file chooses how each is taken.
//!
//! Reverse mode is `adjoint`, and forward mode is `tangent`. Both produce ordinary code, which keeps the built-ins'
//! derivative models if another derivative will be taken. So derivatives nest, and every device runs them.

mod columns;
mod function;
mod tangent;

pub(crate) use function::Function;

use self::columns::Purpose;
use crate::adjoint::reverse_gradient;
use crate::diagnostic::Result;
use crate::ir::LocalId;

/// With up to this many variables, running a loop once with their tangents is quicker than running it forwards and
/// backwards.
const FEW_VARIABLES: usize = 3;

/// The entries of a matrix of derivatives, column by column.
pub(crate) enum Derivative {
    Yielded(Function),
    /// The function leaves them in this local.
    InMemory(Function, LocalId),
}

impl Derivative {
    /// A function that yields the entries.
    pub fn yielded(self) -> Function {
        match self {
            Derivative::Yielded(function) => function,
            Derivative::InMemory(function, entries) => columns::loaded(&function, entries),
        }
    }
}

/// With `keeps_models`, the derivative can be differentiated again. Otherwise a device can run it.
pub(crate) fn jacobian(function: &Function, keeps_models: bool) -> Result<Derivative> {
    function.check_bits()?;
    let prefers_forward = function.outputs().len() > 1
        || function.variables == 1
        || function.variables <= FEW_VARIABLES && function.has_active_loop();
    let reversed = (!prefers_forward).then(|| reverse_gradient(&function.code, function.variables)).flatten();
    let Some((code, must_repeat)) = reversed else {
        return Ok(by_forward_mode(function, Purpose { is_symmetric: false, keeps_models }));
    };
    let gradient = Function { code, must_repeat: must_repeat || function.must_repeat, ..*function };
    Ok(Derivative::Yielded(if keeps_models { gradient } else { gradient.without_models() }))
}

pub(crate) fn hessian(function: &Function, keeps_models: bool) -> Result<Derivative> {
    let gradient = jacobian(function, true)?.yielded();
    gradient.check_bits()?;
    Ok(by_forward_mode(&gradient, Purpose { is_symmetric: true, keeps_models }))
}

fn by_forward_mode(function: &Function, purpose: Purpose) -> Derivative {
    columns::side_by_side(function, purpose).map(Derivative::Yielded).unwrap_or_else(|| {
        let (looped, entries) = columns::in_a_loop(function, purpose);
        Derivative::InMemory(looped, entries)
    })
}
