//! The state of the forward and backward passes that write one adjoint.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::analysis::{Analysis, used_values};
use super::{parameters, rules};
use crate::diagnostic::{Error, Result};
use crate::ir::{Block, Builder, Kernel, Local, LocalId, Value};
use crate::passes;
use crate::source::Span;
use crate::types::Scalar;

/// Writes one adjoint: its forward pass and its backward pass. Values of the original kernel are called old.
pub(super) struct AdjointWriter<'a> {
    pub analysis: &'a Analysis<'a>,
    pub builder: Builder,
    pub locals: Vec<Local>,
    /// The current new value for each old one.
    pub new: Vec<Option<Value>>,
    /// The new values for the old ones that cannot be recomputed, and which of those the open blocks have defined.
    pub saved: FxHashMap<Value, Value>,
    pub made: Vec<Value>,
    /// The old values that go on the tape, and those of each loop's body in order.
    pub taped: &'a FxHashSet<Value>,
    pub frames: FxHashMap<*const Block, Vec<Value>>,
    /// In a function, the local that is the tape for each type.
    pub local_tapes: BTreeMap<usize, LocalId>,
    /// The tape's first free row.
    pub top: Value,
    /// Whether it only finds the tape's height.
    pub measures: bool,
    /// Whether recomputing must give exactly the same bits, since saved control flow depends on it.
    pub must_repeat: bool,
    /// Placeholders that are never defined, so nothing may use them. Each stands for an old value that is not on the
    /// tape, or for one that depends on the order of the threads.
    pub missing: Vec<(Value, Value)>,
    pub unrepeatable: Vec<(Value, Span)>,
    /// The adjoint of each old value, as accumulated so far in the current block.
    pub adjoints: BTreeMap<Value, Value>,
}

impl<'a> AdjointWriter<'a> {
    pub fn new(analysis: &'a Analysis<'a>, taped: &'a FxHashSet<Value>, measures: bool) -> AdjointWriter<'a> {
        let mut builder = Builder::new();
        let shadow = |local: &Local| Local { ty: rules::adjoint_type(local.ty), len: local.len, table: None };
        let shadows = analysis.active_locals.iter().map(|id| shadow(&analysis.kernel.locals[id.index()]));
        AdjointWriter {
            top: builder.constant(Scalar::I32, 0),
            builder,
            locals: analysis.kernel.locals.iter().cloned().chain(shadows).collect(),
            new: vec![None; analysis.kernel.values.len()],
            saved: FxHashMap::default(),
            made: Vec::new(),
            frames: FxHashMap::default(),
            local_tapes: BTreeMap::new(),
            must_repeat: !taped.is_empty(),
            missing: Vec::new(),
            unrepeatable: Vec::new(),
            adjoints: BTreeMap::new(),
            analysis,
            taped,
            measures,
        }
    }

    /// The kernel, and the old values that it needs on the tape and lacks.
    pub fn finish(mut self) -> Result<(Kernel, FxHashSet<Value>)> {
        let source = self.analysis.kernel;
        self.forward(&source.body, false);
        if self.measures {
            self.report_height();
        } else {
            self.clear_local_adjoints();
            self.reverse(&source.body);
        }
        let (values, body) = self.builder.finish();
        let mut kernel = Kernel {
            name: format!("adjoint of {}", source.name),
            params: parameters::parameters(self.analysis),
            rank: if self.taped.is_empty() { source.rank } else { Some(1) },
            fast_math: source.fast_math && !self.must_repeat,
            is_stacked: false,
            values,
            locals: self.locals,
            messages: parameters::messages(source),
            body,
            sources: source.sources.clone(),
        };
        passes::remove_unobserved(&mut kernel, &self.analysis.replayed);
        let used = used_values(&kernel.body);
        if let Some((_, span)) = self.unrepeatable.iter().find(|(value, _)| used.contains(value)) {
            return Err(Error::new(*span, "the gradient needs a value that depends on the order of the threads")
                .note("it comes from an array that this kernel updates with an atomic operation")
                .help("store it in an array, and do the arithmetic that needs it in a second kernel"));
        }
        Ok((kernel, self.missing.iter().filter(|(value, _)| used.contains(value)).map(|(_, old)| *old).collect()))
    }

    pub fn value(&mut self, old: Value) -> Value {
        match self.analysis.kernel.constant(old) {
            Some(bits) => self.builder.constant(self.analysis.kernel.ty(old), bits),
            None => self.new[old.index()].expect("a value is defined before it is used"),
        }
    }

    pub fn values(&mut self, old: &[Value]) -> Vec<Value> {
        old.iter().map(|&value| self.value(value)).collect()
    }
}
