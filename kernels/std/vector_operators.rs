//! Operators on vectors
//!
//! Each works element by element, and `a += b` and its like follow from them. `%` truncates as `f32`'s does,
//! also for `Vec4`, where glam's SIMD version floors.

impl<T: Number, const N: usize> Vector<T, N> {
    pub fn add(mut self, rhs: Self) -> Self { for k in 0..N { self[k] += rhs[k]; } self }
    pub fn sub(mut self, rhs: Self) -> Self { for k in 0..N { self[k] -= rhs[k]; } self }
    pub fn mul(mut self, rhs: Self) -> Self { for k in 0..N { self[k] *= rhs[k]; } self }
    pub fn div(mut self, rhs: Self) -> Self { for k in 0..N { self[k] /= rhs[k]; } self }
    pub fn rem(mut self, rhs: Self) -> Self { for k in 0..N { self[k] %= rhs[k]; } self }

    pub fn add(self, rhs: T) -> Self { self + Self::splat(rhs) }
    pub fn sub(self, rhs: T) -> Self { self - Self::splat(rhs) }
    pub fn mul(self, rhs: T) -> Self { self * Self::splat(rhs) }
    pub fn div(self, rhs: T) -> Self { self / Self::splat(rhs) }
    pub fn rem(self, rhs: T) -> Self { self % Self::splat(rhs) }
}

impl<T: Number> T {
    pub fn add<const N: usize>(self, rhs: Vector<T, N>) -> Vector<T, N> { Vector::<T, N>::splat(self) + rhs }
    pub fn sub<const N: usize>(self, rhs: Vector<T, N>) -> Vector<T, N> { Vector::<T, N>::splat(self) - rhs }
    pub fn mul<const N: usize>(self, rhs: Vector<T, N>) -> Vector<T, N> { Vector::<T, N>::splat(self) * rhs }
    pub fn div<const N: usize>(self, rhs: Vector<T, N>) -> Vector<T, N> { Vector::<T, N>::splat(self) / rhs }
    pub fn rem<const N: usize>(self, rhs: Vector<T, N>) -> Vector<T, N> { Vector::<T, N>::splat(self) % rhs }
}

impl<T: Signed, const N: usize> Vector<T, N> {
    pub fn neg(mut self) -> Self { for k in 0..N { self[k] = -self[k]; } self }
}

impl<T, const N: usize> Vector<T, N> {
    pub fn not(mut self) -> Self { for k in 0..N { self[k] = !self[k]; } self }
    pub fn bitand(mut self, rhs: Self) -> Self { for k in 0..N { self[k] &= rhs[k]; } self }
    pub fn bitor(mut self, rhs: Self) -> Self { for k in 0..N { self[k] |= rhs[k]; } self }
    pub fn bitxor(mut self, rhs: Self) -> Self { for k in 0..N { self[k] ^= rhs[k]; } self }
}

impl<T: Integer, const N: usize> Vector<T, N> {
    pub fn bitand(self, rhs: T) -> Self { self & Self::splat(rhs) }
    pub fn bitor(self, rhs: T) -> Self { self | Self::splat(rhs) }
    pub fn bitxor(self, rhs: T) -> Self { self ^ Self::splat(rhs) }

    pub fn shl<U: Integer>(mut self, rhs: U) -> Self { for k in 0..N { self[k] <<= rhs; } self }
    pub fn shl<U: Integer>(mut self, rhs: Vector<U, N>) -> Self { for k in 0..N { self[k] <<= rhs[k]; } self }
    pub fn shr<U: Integer>(mut self, rhs: U) -> Self { for k in 0..N { self[k] >>= rhs; } self }
    pub fn shr<U: Integer>(mut self, rhs: Vector<U, N>) -> Self { for k in 0..N { self[k] >>= rhs[k]; } self }
}

impl<T: Scalar, const N: usize> Vector<T, N> {
    pub fn cmpeq(self, rhs: Self) -> Vector<bool, N> {
        let mut mask = Vector::<bool, N>::FALSE;
        for k in 0..N {
            mask[k] = self[k] == rhs[k];
        }
        mask
    }

    pub fn cmplt(self, rhs: Self) -> Vector<bool, N> {
        let mut mask = Vector::<bool, N>::FALSE;
        for k in 0..N {
            mask[k] = self[k] < rhs[k];
        }
        mask
    }

    pub fn cmple(self, rhs: Self) -> Vector<bool, N> {
        let mut mask = Vector::<bool, N>::FALSE;
        for k in 0..N {
            mask[k] = self[k] <= rhs[k];
        }
        mask
    }

    pub fn cmpne(self, rhs: Self) -> Vector<bool, N> { !self.cmpeq(rhs) }
    pub fn cmpgt(self, rhs: Self) -> Vector<bool, N> { rhs.cmplt(self) }
    pub fn cmpge(self, rhs: Self) -> Vector<bool, N> { rhs.cmple(self) }
}
