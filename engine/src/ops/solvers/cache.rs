//! Keeps factors and hierarchies from one solve to the next.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use crate::error::Result;

/// A fingerprint of the inputs, and the component of `fixed` that was used.
pub(crate) type Key = ([u8; blake3::OUT_LEN], usize);

type Value = dyn Any + Send + Sync;

/// Besides the latest entry, a call site caches this much for earlier matrices. Those recur when the copies of a batch
/// run one after another, and in a gradient's backward pass.
const SPARE_BYTES: usize = 32 << 20;
const SPARE_ENTRIES: usize = 1024;

/// The entries of all caches in the process, so that calls with the same matrix share one.
static EVERYWHERE: Mutex<Vec<(Key, Weak<Value>)>> = Mutex::new(Vec::new());

/// The cache of one call site of `solve`, the most recent entry first.
#[derive(Default)]
pub(crate) struct SolverCache(Mutex<VecDeque<Entry>>);

struct Entry {
    key: Key,
    value: Arc<Value>,
    bytes: usize,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl SolverCache {
    /// The value for a key, which is built if it is not cached. `salvage` first extracts what can be reused from the
    /// latest value, since that may be evicted before `build` runs. Entries with the same fingerprint are never evicted
    /// for their size.
    pub fn get<T: Any + Send + Sync, S>(
        &self,
        key: Key,
        salvage: impl FnOnce(&T) -> S,
        build: impl FnOnce(Option<S>) -> Result<T>,
        bytes: impl FnOnce(&T) -> usize,
    ) -> Result<Arc<T>> {
        let mut entries = lock(&self.0);
        let entry = match entries.iter().position(|entry| entry.key == key).and_then(|at| entries.remove(at)) {
            Some(entry) => entry,
            None => {
                let salvaged = entries.front().and_then(|latest| latest.value.downcast_ref()).map(salvage);
                drop_earlier(&mut entries, key);
                let value = match find_elsewhere(key) {
                    Some(value) => value,
                    None => publish(key, Arc::new(build(salvaged)?)),
                };
                Entry { key, bytes: bytes(&value), value }
            }
        };
        let value = entry.value.clone().downcast().expect("a call keeps values of one type");
        entries.push_front(entry);
        Ok(value)
    }
}

fn drop_earlier(entries: &mut VecDeque<Entry>, key: Key) {
    entries.truncate(SPARE_ENTRIES);
    let mut total = 0;
    entries.retain(|entry| {
        total += entry.bytes;
        total <= SPARE_BYTES || entry.key.0 == key.0
    });
}

fn find_elsewhere<T: Any + Send + Sync>(key: Key) -> Option<Arc<T>> {
    lock(&EVERYWHERE).iter().filter(|entry| entry.0 == key).find_map(|entry| entry.1.upgrade()?.downcast().ok())
}

fn publish<T: Any + Send + Sync>(key: Key, value: Arc<T>) -> Arc<T> {
    let mut everywhere = lock(&EVERYWHERE);
    everywhere.retain(|entry| entry.1.strong_count() > 0);
    everywhere.push((key, Arc::downgrade(&value) as Weak<Value>));
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether it had to be built. Each test has fingerprints of its own.
    fn builds(cache: &SolverCache, fingerprint: u8, mask: usize, bytes: usize) -> bool {
        let mut is_built = false;
        let build = |_| {
            is_built = true;
            Ok(fingerprint)
        };
        assert_eq!(*cache.get(([fingerprint; 32], mask), |_| (), build, |_| bytes).unwrap(), fingerprint);
        is_built
    }

    #[test]
    fn a_large_value_stays_until_another_is_wanted() {
        let cache = SolverCache::default();
        let built =
            [(1, 0), (1, 0), (1, 1), (1, 0), (2, 0), (1, 0)].map(|(it, mask)| builds(&cache, it, mask, 1 << 30));
        assert_eq!(built, [true, false, true, false, true, true]);
    }

    #[test]
    fn small_values_stay_and_are_shared_while_their_owner_lives() {
        let cache = SolverCache::default();
        assert_eq!([3, 4, 3, 4].map(|it| builds(&cache, it, 0, 100)), [true, true, false, false]);
        assert!(!builds(&SolverCache::default(), 3, 0, 100));
        drop(cache);
        assert!(builds(&SolverCache::default(), 3, 0, 100));
    }
}
