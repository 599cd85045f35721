// The derivatives of the decompositions, by perturbation theory to the second order.
//
// Seen between the factors, the matrix is `diag(values) + change`. For each pair of values, the symmetric part of the
// change turns `u` and `v` together, at a rate of one over the values' difference. The rest turns them apart, at one
// over their sum. Where such a divisor vanishes, as in matter at rest, the pair is tied. Its turn is then left to a
// shadow (see `adjoint::shadow` in the compiler) with slightly parted values, which makes the 0 / 0 a difference
// quotient. At a tie, second derivatives hold for functions of the values, but not of `u` and `v`.

/// For each pair of values, the angle by which a change of 1 turns the factors. Only entries above the diagonal count.
struct TurnRates<T, const N: usize> {
    together: Matrix<T, N, N>,
    apart: Matrix<T, N, N>,
}

impl<T: Float, const N: usize> TurnRates<T, N> {
    /// The turns of `u` and of `v` that clear a change off the diagonal.
    fn turns(self, change: Matrix<T, N, N>) -> (Matrix<T, N, N>, Matrix<T, N, N>) {
        let together = (change + change.transpose()).skew_times(self.together);
        let apart = (change - change.transpose()).skew_times(self.apart);
        ((together + apart).change(), (together - apart).change())
    }

    /// The rotations of `u` and of `v`, and the second-order part of the values' change.
    fn respond(
        self,
        values: Vector<T, N>,
        change: Matrix<T, N, N>,
    ) -> (Matrix<T, N, N>, Vector<T, N>, Matrix<T, N, N>) {
        let (left, right) = self.turns(change);
        let diagonal = Matrix::<T, N, N>::from_diagonal(values);
        let halfway = (change + (diagonal * right - left * diagonal) * 0.5).change();
        let residual = halfway * right - left * halfway;
        let (whole_left, whole_right) = self.turns(change + residual);
        (whole_left.small_rotation(), residual.diagonal(), whole_right.small_rotation())
    }
}

// Each of these takes factors that have no derivative.
impl<T: Float, const N: usize> Matrix<T, N, N> {
    fn svd_model(self, u: Self, sigma: Vector<T, N>, v: Self) -> (Self, Vector<T, N>, Self) {
        let change = (u.transpose() * self * v).change();
        let (left, bend, right) = sigma.turn_rates(sigma, false).respond(sigma, change);
        (u * left, change.diagonal() + bend, v * right)
    }

    fn svd_shadow(self, u: Self, sigma: Vector<T, N>, v: Self) -> (Self, Vector<T, N>, Self) {
        let change = (u.transpose() * self * v).change();
        let parted = sigma.parted_by_size();
        let (left, bend, right) = sigma.turn_rates(parted, true).respond(parted, change);
        intrinsic::derive((u, parted, v), (u * left, bend, v * right))
    }

    /// The factors of `symmetric_eigen` with their model and their shadow. It goes entry by entry, since the matrix may be large.
    fn with_eigen_rules(self, vectors: Self, values: Vector<T, N>) -> (Self, Vector<T, N>) {
        let image = self.symmetric_part().times(vectors);
        let change = Self::tabulate(|p, q| Self::sum_of(|k| vectors[[k, p]] * image[[k, q]]).change());
        let gap = values.least_gap();
        let is_tied = |p: i32, q: i32| (values[q] - values[p]).abs() < gap;
        let parted = values.parted();
        let (rotation, bend) = change.eigen_response(values, |p, q| p != q && !is_tied(p, q));
        let (shadow_rotation, shadow_bend) = change.eigen_response(parted, |p, q| p != q && is_tied(p, q));
        let ruled = Self::tabulate(|row, col| {
            let turned = |by: Self| intrinsic::derive(vectors[[row, col]], Self::sum_of(|k| vectors[[row, k]] * by[[k, col]]));
            intrinsic::shadow(turned(rotation), turned(shadow_rotation))
        });
        let modelled = intrinsic::derive(values, change.diagonal() + bend);
        (ruled, intrinsic::shadow(modelled, intrinsic::derive(parted, shadow_bend)))
    }

    /// What `TurnRates::respond` gives for a symmetric change, whose `u` is its `v`, if only some pairs turn.
    fn eigen_response(self, values: Vector<T, N>, turns: impl Fn(i32, i32) -> bool) -> (Self, Vector<T, N>) {
        let rates = Self::tabulate(|p, q| if turns(p, q) { (values[q] - values[p]).recip() } else { 0.0 });
        let turn = Self::tabulate(|p, q| (self[[p, q]] * rates[[p, q]]).change());
        let halfway = Self::tabulate(|p, q| (self[[p, q]] * if turns(p, q) { 0.5 } else { 1.0 }).change());
        let half_residual = halfway.times(turn);
        let square = turn.times(turn);
        let rotation = Self::tabulate(|p, q| {
            let correction = (half_residual[[p, q]] + half_residual[[q, p]]) * rates[[p, q]];
            T::from(p == q) + turn[[p, q]] + correction + square[[p, q]] * 0.5
        });
        (rotation, half_residual.diagonal() * 2.0)
    }

    /// The product, in less code than `*` takes for all but the smallest matrices.
    fn times(self, rhs: Self) -> Self { Self::tabulate(|p, q| Self::sum_of(|k| self[[p, k]] * rhs[[k, q]])) }

    fn sum_of(term: impl Fn(i32) -> T) -> T {
        let mut sum = term(0);
        for k in 1..N { sum += term(k); }
        sum
    }

    /// The rotation of `polar`. Turning `u` and `v` together leaves it as it is, so equal values need no shadow.
    fn rotation_model(self, u: Self, sigma: Vector<T, N>, v: Self) -> Self {
        let change = (u.transpose() * self * v).change();
        let mut rates = Self::ZERO;
        for p in 0..N - 1 {
            for q in p + 1..N { rates[[p, q]] = (sigma[p] + sigma[q]).recip(); }
        }
        let turn = (change - change.transpose()).skew_times(rates).change();
        let turned = change - turn * (change - turn.mul_diagonal_scale(sigma * 0.5)).change();
        u * (turned - turned.transpose()).skew_times(rates).change().small_rotation() * v.transpose()
    }

    fn change(self) -> Self { intrinsic::derive(Self::ZERO, self) }

    /// The exponential of a skew-symmetric change.
    fn small_rotation(self) -> Self { Self::IDENTITY + self + self * self * 0.5 }

    /// The skew-symmetric matrix that has the products of the two matrices' entries above its diagonal.
    fn skew_times(self, rates: Self) -> Self {
        let mut skew = Self::ZERO;
        for p in 0..N - 1 {
            for q in p + 1..N {
                skew[[p, q]] = self[[p, q]] * rates[[p, q]];
                skew[[q, p]] = -skew[[p, q]];
            }
        }
        skew
    }
}

impl<T: Float, const N: usize> Vector<T, N> {
    /// Over this step, a difference quotient's errors from rounding and from curvature are about equal.
    fn least_gap(self) -> T {
        let largest = self.abs().max_element();
        T::EPSILON.sqrt() * if largest > 0.0 { largest } else { 1.0 }
    }

    /// The rates at `values`, either for just the pairs that are tied in `self` or for just the others.
    fn turn_rates(self, values: Self, of_ties: bool) -> TurnRates<T, N> {
        let gap = self.least_gap();
        let mut rates = TurnRates::<T, N> { together: Matrix::<T, N, N>::ZERO, apart: Matrix::<T, N, N>::ZERO };
        for p in 0..N - 1 {
            for q in p + 1..N {
                if ((self[q] - self[p]).abs() < gap) == of_ties {
                    rates.together[[p, q]] = 0.5 / (values[q] - values[p]);
                }
                // A sum of two small values is small without cancelling, and its rate is needed: `u * vᵀ` has it.
                let least_sum = (self[p].abs() * T::EPSILON.sqrt()).max(gap * T::EPSILON.sqrt().sqrt());
                if ((self[q] + self[p]).abs() < least_sum) == of_ties {
                    rates.apart[[p, q]] = 0.5 / (values[q] + values[p]);
                }
            }
        }
        rates
    }

    /// Rising values, at least the least gap apart. They part evenly to both sides, unless that would cross zero.
    fn parted(self) -> Self {
        let gap = self.least_gap();
        let mut raised = self;
        let mut lowered = self;
        for k in 1..N {
            raised[k] = raised[k].max(raised[k - 1] + gap);
            lowered[N - 1 - k] = lowered[N - 1 - k].min(lowered[N - k] - gap);
        }
        if self[0] >= 0.0 && lowered[0] < 0.0 { raised } else { raised.midpoint(lowered) }
    }

    /// The same for values that fall in size.
    fn parted_by_size(self) -> Self { self.abs().reversed().parted().reversed().copysign(self) }

    fn reversed(self) -> Self {
        let mut elements = self.to_array();
        elements.reverse();
        Self::from_array(elements)
    }
}
