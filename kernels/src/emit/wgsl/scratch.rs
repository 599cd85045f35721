//! The buffer that holds the locals and tables which are too long to be variables.

use crate::ir::{Kernel, Op};

/// The most entries of a local that is a variable.
const LONGEST_VARIABLE: u32 = 128;

/// A buffer of `u32`s: the tables, and then a row for each word of the threads' locals, with a column for each thread
/// of the dispatch.
#[derive(Clone, Debug, Default)]
pub struct Scratch {
    pub tables: Vec<u32>,
    pub words_per_thread: usize,
    /// For each local that lies here: its first word among the tables, or its first row.
    pub(super) starts: Vec<Option<usize>>,
}

impl Scratch {
    /// `None` if every local is short.
    pub(super) fn new(kernel: &Kernel) -> Option<Scratch> {
        let mut scratch = Scratch::default();
        for (local, is_used) in kernel.locals.iter().zip(used_locals(kernel)) {
            let words = local.ty.size().div_ceil(4);
            scratch.starts.push((is_used && local.len > LONGEST_VARIABLE).then(|| match &local.table {
                Some(table) => {
                    let start = scratch.tables.len();
                    scratch.tables.extend(
                        table.iter().flat_map(|&bits| [bits as u32, (bits >> 32) as u32].into_iter().take(words)),
                    );
                    start
                }
                None => {
                    let start = scratch.words_per_thread;
                    scratch.words_per_thread += words * local.len as usize;
                    start
                }
            }));
        }
        scratch.starts.iter().any(Option::is_some).then_some(scratch)
    }
}

/// Which locals are used. An unused one may have a type that the shader does not enable.
pub(super) fn used_locals(kernel: &Kernel) -> Vec<bool> {
    let mut used = vec![false; kernel.locals.len()];
    kernel.body.walk(&mut |inst| {
        if let Op::LocalLoad(id, _) | Op::LocalStore(id, ..) = inst.op {
            used[id.index()] = true;
        }
    });
    used
}
