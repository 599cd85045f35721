//! Gets the code for a module's text: from this process, from the cache, or else from LLVM.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::cache::Cache;
use super::jit::Jit;
use super::loader::Code;
use super::processor::Processor;

/// The size of a `Memo`. Without a limit, it would grow forever in a program that formats numbers into its kernels.
const MOST_KEPT: usize = 1024;

/// A cache of values that are made once for each key. It is cleared when it is full.
pub(super) struct Memo<K, V>(Mutex<HashMap<K, Arc<V>>>);

impl<K: Hash + Eq, V> Memo<K, V> {
    pub fn new() -> Self {
        Memo(Mutex::default())
    }

    pub fn get_or(&self, key: K, make: impl FnOnce() -> V) -> Arc<V> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if known.len() >= MOST_KEPT && !known.contains_key(&key) {
            known.clear();
        }
        known.entry(key).or_insert_with(|| Arc::new(make())).clone()
    }
}

/// The code that has been loaded for one processor.
pub(super) struct Objects {
    pub jit: &'static Jit,
    pub processor: Processor,
    /// Keyed by a hash of the text, since each recompilation merges and stacks its kernels afresh but gets the same
    /// text as before.
    loaded: Memo<blake3::Hash, OnceLock<Result<Arc<Code>, String>>>,
}

impl Objects {
    pub fn new(jit: &'static Jit, processor: Processor) -> Objects {
        Objects { jit, processor, loaded: Memo::new() }
    }

    /// If another thread is compiling the same text, this waits for it.
    pub fn code(&self, text: &str, cache: Option<&Cache>) -> Result<Arc<Code>, String> {
        let key = self.jit.key(text, &self.processor);
        self.loaded.get_or(key, OnceLock::new).get_or_init(|| self.load(text, &key, cache).map(Arc::new)).clone()
    }

    fn load(&self, text: &str, key: &blake3::Hash, cache: Option<&Cache>) -> Result<Code, String> {
        if let Some(code) = cache.and_then(|cache| Code::load(&cache.get(key)?).ok()) {
            return Ok(code);
        }
        let object = self.jit.object(text, &self.processor)?;
        cache.inspect(|cache| cache.put(key, &object));
        Code::load(&object)
    }
}
