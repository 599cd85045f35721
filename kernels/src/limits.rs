//! How large a kernel may be. Past a limit the compiler refuses at once; docs/language.md lists them.

use std::cell::Cell;

pub const SOURCE_BYTES: usize = 4 << 20;
/// Of brackets, braces and parentheses.
pub const NESTING: usize = 128;
/// Of one expression and those that enclose it.
pub const EXPRESSION_TOKENS: usize = 10_000;
pub const MODULE_DEPTH: usize = 16;
/// Of types within types, aliases of aliases, and constants in sizes.
pub const TYPE_DEPTH: usize = 64;
/// In one value, and so in one element or local array.
pub const SCALARS_IN_A_VALUE: usize = 65_536;
/// In one thread's large values, and its arrays that are indexed at run time.
pub const LOCAL_BYTES: usize = 256 << 10;
pub const CALL_DEPTH: usize = 64;
/// Of the text of closures, counted once for each call in one function.
pub const CLOSURE_BYTES: usize = 4 << 20;
/// Of branches and loops, once everything is inlined.
pub const CONTROL_DEPTH: usize = 400;
/// Of expressions within expressions, once everything is inlined.
pub const EXPRESSION_DEPTH: usize = 20_000;
/// Of derivatives within derivatives in a kernel, where a Hessian counts as two. `taylor` in `std` has room for one more.
pub const DERIVATIVE_ORDER: u32 = 4;
/// In one kernel, once everything is inlined.
pub const INSTRUCTIONS: usize = 100_000;
/// Expressions and scalars visited on the way there, counting those that fold to constants.
pub const LOWERING_STEPS: usize = 10_000_000;

/// Enough for the deepest recursion that the limits above allow.
const STACK_BYTES: usize = 512 << 20;

/// How much of that may be in use where the compiler is entered again.
const SPARE_STACK_BYTES: usize = 4 << 20;

thread_local! {
    /// Where the stack starts, on a thread of `on_large_stack`.
    static STACK_START: Cell<Option<usize>> = const { Cell::new(None) };
}

fn stack_position() -> usize {
    let local = 0_u8;
    (&raw const local).addr()
}

/// Runs part of the compiler on a thread of its own: recursion needs the stack, and the table of spans that
/// proc-macro2 keeps for each thread is only freed with it.
///
/// Starting a thread takes longer than most such parts. Calls within another share its thread, so wrap many in one.
pub fn on_large_stack<T: Send>(
    work: impl FnOnce() -> Result<T, crate::Diagnostic> + Send,
) -> Result<T, crate::Diagnostic> {
    if STACK_START.get().is_some_and(|start| start.abs_diff(stack_position()) < SPARE_STACK_BYTES) {
        return work();
    }
    let work = || {
        STACK_START.set(Some(stack_position()));
        work()
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("weft compiler".into()).stack_size(STACK_BYTES);
        match thread.spawn_scoped(scope, work) {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(error) => Err(crate::Diagnostic::error(format!("the compiler cannot start a thread: {error}"))),
        }
    })
}
