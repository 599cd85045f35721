//! Puts what a query finds in order, a batch at a time.
//!
//! The shape of a tree depends on when it was last rebuilt, so the order in which a walk meets items must not show. A
//! thread has no room for all of them, so each batch is a search of its own, for the first items after the last batch.

/// How many indices a batch holds, and how many of `Ranked`. Each fills 64 scalars, the most of a value that is not large.
const INDEX_BATCH: usize = 64;
const RANKED_BATCH: usize = 32;

/// An index in the order of distances. The lower index wins a tie.
struct Ranked<T> {
    distance: T,
    index: i32,
}

impl<T: Float> Ranked<T> {
    const BEFORE_ALL: Self = Self { distance: -1.0, index: -1 };

    /// Comes after all that are at most this far.
    fn beyond(distance: T) -> Self { Self { distance, index: i32::MAX } }
}

fn precedes(a: i32, b: i32) -> bool { a < b }

fn precedes<T: Float>(a: Ranked<T>, b: Ranked<T>) -> bool {
    (a.distance < b.distance) | ((a.distance == b.distance) & (a.index < b.index))
}

/// The state of a batch. Its items lie in a list of their own, since a value that holds arrays cannot be indexed.
struct Shortlist<I> {
    /// Only items between these two are wanted: the last that was taken, and the last of a full batch.
    after: I,
    before: I,
    capacity: i32,
    count: i32,
    taken: i32,
}

impl<I> Shortlist<I> {
    /// As if a full batch had ended with `after`. If the query can find nothing, that batch was not full.
    fn starting_after(after: I, may_find_any: bool) -> Self {
        Self { after, before: after, capacity: 1, count: may_find_any as i32, taken: 1 }
    }

    fn restart(&mut self, capacity: i32, before: I) {
        *self = Self { after: self.after, before, capacity, count: 0, taken: 0 };
    }

    fn wants(self, item: I) -> bool { precedes(self.after, item) & precedes(item, self.before) }

    /// Adds an item that it wants. If it is full, the last one drops out.
    fn insert<B>(&mut self, batch: &mut B, item: I) {
        let mut place = self.count.min(self.capacity - 1);
        self.count = place + 1;
        while place > 0 && precedes(item, batch[place - 1]) {
            batch[place] = batch[place - 1];
            place -= 1;
        }
        batch[place] = item;
        if self.is_full() { self.before = batch[self.count - 1]; }
    }

    /// Only then may there be another batch.
    fn is_full(self) -> bool { self.count == self.capacity }

    fn has_item(self) -> bool { self.taken < self.count }

    fn take_item<B>(&mut self, batch: &mut B) -> I {
        self.after = batch[self.taken];
        self.taken += 1;
        self.after
    }
}
