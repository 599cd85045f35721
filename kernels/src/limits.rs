//! How large a kernel may be. Past a limit the compiler refuses at once; docs/language.md lists them.

use std::cell::Cell;

pub const SOURCE_BYTES: usize = 4 << 20;
/// The deepest nesting of brackets, braces and parentheses.
pub const NESTING: usize = 128;
/// The most tokens in one expression and those that enclose it.
pub const EXPRESSION_TOKENS: usize = 10_000;
pub const MODULE_DEPTH: usize = 16;
/// The deepest nesting of types, of aliases, and of constants in sizes.
pub const TYPE_DEPTH: usize = 64;
/// The most scalars in one value, and so in one element or local array.
pub const SCALARS_IN_A_VALUE: usize = 65_536;
/// The most bytes in one thread's large values and its arrays that are indexed at run time.
pub const LOCAL_BYTES: usize = 256 << 10;
pub const CALL_DEPTH: usize = 64;
/// The most source text of closures in one function, counted once for each call.
pub const CLOSURE_BYTES: usize = 4 << 20;
/// The deepest nesting of branches and loops, after inlining.
pub const CONTROL_DEPTH: usize = 400;
/// The deepest nesting of expressions, after inlining.
pub const EXPRESSION_DEPTH: usize = 20_000;
/// The highest order of derivative in a kernel, where a Hessian counts as two. `taylor` in `std` has room for one more.
pub const DERIVATIVE_ORDER: u32 = 4;
/// The most instructions in one kernel, after inlining.
pub const INSTRUCTIONS: usize = 100_000;
/// The most expressions and scalars that lowering visits, counting those that fold to constants.
pub const LOWERING_STEPS: usize = 10_000_000;

/// Enough for the deepest recursion that the limits above allow.
const STACK_BYTES: usize = 512 << 20;

/// How much of that stack may be in use for a nested call to share the thread.
const SPARE_STACK_BYTES: usize = 4 << 20;

thread_local! {
    /// Where the stack starts, on a thread of `on_large_stack`.
    static STACK_START: Cell<Option<usize>> = const { Cell::new(None) };
}

fn stack_position() -> usize {
    let local = 0_u8;
    (&raw const local).addr()
}

/// Runs part of the compiler on its own thread. Recursion needs the large stack, and proc-macro2's thread-local table
/// of spans is freed only when the thread ends.
///
/// Starting a thread takes longer than most such parts. Nested calls share the outer one's thread, so wrap many in one.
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
