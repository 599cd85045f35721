// The derivatives of the decompositions, by perturbation theory to whatever order is asked for.
//
// Seen between the factors, the matrix is `diag(values) + change`. For each pair of values, the symmetric part of the
// change turns `u` and `v` together, at a rate of one over the values' difference. The rest turns them apart, at one
// over their sum. Where such a divisor vanishes, as in matter at rest, the pair is tied. Its turn is then left to a
// shadow (see `adjoint::shadow` in the compiler) with slightly parted values, which makes the 0 / 0 a difference
// quotient. Beyond the first order, the whole derivative is left to the shadow.

/// For each pair of values, the angle by which a change of 1 turns the factors. Only entries above the diagonal count.
struct TurnRates<T, const N: usize> {
    together: Matrix<T, N, N>,
    apart: Matrix<T, N, N>,
}

// Each of these takes factors that have no derivative.
impl<T: Float, const N: usize> Matrix<T, N, N> {
    fn with_svd_rules(self, u: Self, sigma: Vector<T, N>, v: Self) -> (Self, Vector<T, N>, Self) {
        let change = (u.transpose() * self * v).change();
        let factors = |values: Vector<T, N>, rates: TurnRates<T, N>, stretches: bool| {
            let turn = |change: Self, sign: T| Self::skew(|p, q| {
                let together = (change[[p, q]] + change[[q, p]]) * rates.together[[p, q]];
                together + sign * ((change[[p, q]] - change[[q, p]]) * rates.apart[[p, q]])
            });
            let (left, stretch, right) = change.response(|change| (turn(change, 1.0), turn(change, -1.0)));
            (u.turned_by(left), intrinsic::derive(values, if stretches { stretch } else { values }), v.turned_by(right))
        };
        let parted = sigma.parted_by_size();
        if intrinsic::order() > 1 {
            return intrinsic::shadow((u, sigma, v), factors(parted, sigma.turn_rates(parted, |_| true), true));
        }
        let shadow = factors(parted, sigma.turn_rates(parted, |is_tied| is_tied), false);
        intrinsic::shadow(factors(sigma, sigma.turn_rates(sigma, |is_tied| !is_tied), true), shadow)
    }

    /// The same for `symmetric_eigen`, whose `u` is its `v`. It goes entry by entry, since the matrix may be large.
    fn with_eigen_rules(self, vectors: Self, values: Vector<T, N>) -> (Self, Vector<T, N>) {
        let image = self.symmetric_part().times(vectors);
        let change = Self::tabulate(|p, q| Self::sum_of(|k| vectors[[k, p]] * image[[k, q]]).change());
        let gap = values.least_gap();
        let is_tied = |p: i32, q: i32| (values[q] - values[p]).abs() < gap;
        let parted = values.parted();
        if intrinsic::order() > 1 {
            let (rotation, stretch) = change.eigen_response(parted, |_, _| true);
            return (vectors.shadowed_by(vectors.turned_by(rotation)), intrinsic::shadow(values, intrinsic::derive(parted, stretch)));
        }
        let turned = vectors.turned_by(change.eigen_response(values, |p, q| !is_tied(p, q)).0);
        let shadow = vectors.turned_by(change.eigen_response(parted, is_tied).0);
        (turned.shadowed_by(shadow), intrinsic::shadow(intrinsic::derive(values, change.diagonal()), parted))
    }

    /// The rotation of the vectors and the change of the values, if the chosen pairs turn.
    fn eigen_response(self, values: Vector<T, N>, turns: impl Fn(i32, i32) -> bool) -> (Self, Vector<T, N>) {
        let (rotation, stretch, _) = self.response(|change: Self| {
            let turn = Self::skew(|p, q| change[[p, q]] * if turns(p, q) { (values[q] - values[p]).recip() } else { 0.0 });
            (turn, turn)
        });
        (rotation, stretch)
    }

    /// The rotation of `u`, the change of the values and the rotation of `v`. `turns` gives the two angles that clear a
    /// change off the diagonal, to the first order. What they leave is an order smaller, and the next round clears
    /// that.
    fn response(self, turns: impl Fn(Self) -> (Self, Self)) -> (Self, Vector<T, N>, Self) {
        let order = intrinsic::order();
        let (left, right) = turns(self);
        if order == 1 { return (left.small_rotation(1), self.diagonal(), right.small_rotation(1)); }
        let mut change = self.left_after_turns(left, right, order - 1);
        let mut whole_left = left.small_rotation(order);
        let mut whole_right = right.small_rotation(order);
        for round in 2..=order {
            let (left, right) = turns(change);
            change = change.left_after_turns(left, right, (order - 1) / round);
            whole_left = whole_left.times(left.small_rotation(order / round));
            whole_right = whole_right.times(right.small_rotation(order / round));
        }
        (whole_left, change.diagonal(), whole_right)
    }

    /// The change between the turned factors, as a series of so many commutators. That of the values is known to clear
    /// what is off the diagonal. Computing it would subtract terms that are huge where values are close.
    fn left_after_turns(self, left: Self, right: Self, terms: i32) -> Self {
        let mut sum = Self::tabulate(|_, _| 0.0);
        for term in (1..=terms).rev() {
            let share = term as T / (term + 1) as T;
            let inner = Self::tabulate(|p, q| (sum[[p, q]] + self[[p, q]] * if p == q { 1.0 } else { share }).change());
            sum = Self::tabulate(|p, q| {
                (Self::sum_of(|k| inner[[p, k]] * right[[k, q]] - left[[p, k]] * inner[[k, q]]) / term as T).change()
            });
        }
        Self::tabulate(|p, q| if p == q { sum[[p, q]] + self[[p, q]] } else { sum[[p, q]] })
    }

    /// The rotation of `polar`. Turning `u` and `v` together leaves it as it is, so equal values need no shadow. Each
    /// round clears the skew-symmetric part of the change to one more order.
    fn rotation_model(self, u: Self, sigma: Vector<T, N>, v: Self) -> Self {
        let mut change = (u.transpose() * self * v).change();
        let mut rotation = u;
        for round in 1..=intrinsic::order() {
            let turn = Self::skew(|p, q| (change[[p, q]] - change[[q, p]]) * (sigma[p] + sigma[q]).recip());
            let step = turn.small_rotation(intrinsic::order() / round);
            change = (step.transpose() * (Self::from_diagonal(sigma) + change)).change();
            rotation = intrinsic::derive(u, rotation * step);
        }
        rotation * v.transpose()
    }

    /// The same vectors, with the derivative of a small rotation among them.
    fn turned_by(self, rotation: Self) -> Self {
        Self::tabulate(|row, col| {
            let entry = intrinsic::derive(self[[row, col]], Self::sum_of(|k| self[[row, k]] * rotation[[k, col]]));
            if intrinsic::order() > 1 { intrinsic::perturbation(entry, entry) } else { entry }
        })
    }

    fn shadowed_by(self, shadow: Self) -> Self { Self::tabulate(|p, q| intrinsic::shadow(self[[p, q]], shadow[[p, q]])) }

    /// The product, in less code than `*` takes for all but the smallest matrices.
    fn times(self, rhs: Self) -> Self { Self::tabulate(|p, q| Self::sum_of(|k| self[[p, k]] * rhs[[k, q]])) }

    fn sum_of(term: impl Fn(i32) -> T) -> T {
        let mut sum = term(0);
        for k in 1..N { sum += term(k); }
        sum
    }

    fn change(self) -> Self { intrinsic::derive(Self::ZERO, self) }

    /// The exponential of a skew-symmetric change, to this power.
    fn small_rotation(self, power: i32) -> Self {
        let mut sum = Self::tabulate(|p, q| T::from(p == q) + (self[[p, q]] / power as T).change());
        for term in (1..power).rev() {
            let product = self.times(sum);
            sum = Self::tabulate(|p, q| T::from(p == q) + (product[[p, q]] / term as T).change());
        }
        sum
    }

    /// The skew-symmetric change that has these entries above its diagonal.
    fn skew(above: impl Fn(i32, i32) -> T) -> Self {
        Self::tabulate(|p, q| {
            if p == q { return 0.0; }
            let entry = above(p.min(q), p.max(q));
            (if p < q { entry } else { -entry }).change()
        })
    }
}

impl<T: Float, const N: usize> Vector<T, N> {
    /// Over this step, a difference quotient's errors from rounding and from curvature are about equal.
    fn least_gap(self) -> T {
        let largest = self.abs().max_element();
        let size = if largest > 0.0 { largest } else { 1.0 };
        let order = intrinsic::order() as T;
        if order == 1.0 { return T::EPSILON.sqrt() * size; }
        intrinsic::perturbation(T::EPSILON.powf(order.recip()) * size, T::EPSILON.powf((order + 1.0).recip()) * size)
    }

    /// The rates at `values`. `counts` says whether a pair turns, from whether it is tied in `self`.
    fn turn_rates(self, values: Self, counts: impl Fn(bool) -> bool) -> TurnRates<T, N> {
        let gap = self.least_gap();
        let mut rates = TurnRates::<T, N> { together: Matrix::<T, N, N>::ZERO, apart: Matrix::<T, N, N>::ZERO };
        for p in 0..N - 1 {
            for q in p + 1..N {
                if counts((self[q] - self[p]).abs() < gap) {
                    rates.together[[p, q]] = 0.5 / (values[q] - values[p]);
                }
                // A sum of two small values is small without cancelling, and its rate is needed: `u * vᵀ` has it.
                let least_sum = (self[p].abs() * T::EPSILON.sqrt()).max(gap * T::EPSILON.sqrt().sqrt());
                if counts((self[q] + self[p]).abs() < least_sum) {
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
