//! Any value, and `[T; N]`

impl<T> T {
    pub fn clone(self) -> T { self }
    /// Zero, except that square matrices and quaternions are the identity, as in glam.
    pub fn default() -> T { intrinsic::default::<T>() }
}

impl<T, const N: usize> [T; N] {
    pub fn len(self) -> i32 { N }
    pub fn is_empty(self) -> bool { N == 0 }
    pub fn fill(&mut self, value: T) { *self = [value; N]; }

    pub fn swap<I: Integer, J: Integer>(&mut self, i: I, j: J) {
        let first = self[i];
        self[i] = self[j];
        self[j] = first;
    }

    pub fn reverse(&mut self) {
        let before = *self;
        for k in 0..N {
            self[k] = before[N - 1 - k];
        }
    }

    pub fn contains(self, value: &T) -> bool {
        let mut found = false;
        for k in 0..N {
            found |= self[k] == *value;
        }
        found
    }

    fn first_of<const M: usize>(self) -> [T; M] {
        if M > N {
            compile_error!("the array is too short");
        }
        let mut start = [T::ZERO; M];
        for k in 0..M { start[k] = self[k]; }
        start
    }

    fn overwrite_start<const M: usize>(&mut self, start: [T; M]) {
        if M > N {
            compile_error!("the array is too short");
        }
        for k in 0..M { self[k] = start[k]; }
    }
}

pub mod mem {
    pub fn swap<T>(a: &mut T, b: &mut T) { *a = replace(b, *a); }
    pub fn take<T>(target: &mut T) -> T { replace(target, T::default()) }

    pub fn replace<T>(target: &mut T, value: T) -> T {
        let before = *target;
        *target = value;
        before
    }
}

pub mod cmp {
    pub fn min<T: Integer>(a: T, b: T) -> T { a.min(b) }
    pub fn max<T: Integer>(a: T, b: T) -> T { a.max(b) }
}
