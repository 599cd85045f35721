//! Threads and arrays

/// This thread's index in a launch of one axis.
pub fn tid() -> i32 { intrinsic::thread_index(0, 1) }

/// This thread's index in a launch of two axes, the last of which moves fastest.
pub fn tid2() -> (i32, i32) { (intrinsic::thread_index(0, 2), intrinsic::thread_index(1, 2)) }

/// This thread's index in a launch of three axes.
pub fn tid3() -> (i32, i32, i32) {
    (intrinsic::thread_index(0, 3), intrinsic::thread_index(1, 3), intrinsic::thread_index(2, 3))
}

/// This thread's index in a launch of four axes.
pub fn tid4() -> (i32, i32, i32, i32) {
    let (i, j) = (intrinsic::thread_index(0, 4), intrinsic::thread_index(1, 4));
    (i, j, intrinsic::thread_index(2, 4), intrinsic::thread_index(3, 4))
}

impl<A: Array> A {
    /// The number of elements.
    pub fn len(&self) -> i32 { intrinsic::len(self) }
    pub fn is_empty(&self) -> bool { self.len() == 0 }
    /// The length of an axis.
    pub fn dim<I: Integer>(&self, axis: I) -> i32 { intrinsic::dim(self, axis) }
    /// Each atomic operation returns the earlier value. Past one axis, the index is `[i, j]`.
    pub fn atomic_add<I>(&mut self, index: I, value: A::Element) -> A::Element {
        intrinsic::atomic_add(self[index], value)
    }
    pub fn atomic_min<I>(&mut self, index: I, value: A::Element) -> A::Element {
        intrinsic::atomic_min(self[index], value)
    }
    pub fn atomic_max<I>(&mut self, index: I, value: A::Element) -> A::Element {
        intrinsic::atomic_max(self[index], value)
    }
    pub fn atomic_exchange<I>(&mut self, index: I, value: A::Element) -> A::Element {
        intrinsic::atomic_exchange(self[index], value)
    }
    /// Stores `new` if the element has the bits of `old`.
    pub fn atomic_compare_exchange<I>(&mut self, index: I, old: A::Element, new: A::Element) -> A::Element {
        intrinsic::atomic_compare_exchange(self[index], old, new)
    }
}
