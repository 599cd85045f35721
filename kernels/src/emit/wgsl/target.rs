//! The features and flaws of a GPU that change how a shader is written.

/// What an adapter offers. The default has no optional feature.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Target {
    pub i64: bool,
    /// Needs `i64`.
    pub f64: bool,
    pub f32_atomics: bool,
    pub i64_atomics: bool,
    /// Whether it has subgroups and they are full: their size is a power of two that divides `WORKGROUP_SIZE`, and
    /// every lane of every subgroup is a thread. The mapping from lanes to threads is not known.
    pub subgroups: bool,
    /// Whether the driver may end long loops early, so that each thread must check that this has not happened.
    pub cuts_loops: bool,
    /// Whether the driver's `fma` may round twice.
    pub splits_f32_fma: bool,
    pub splits_f64_fma: bool,
    /// Whether its `f64` quotients and square roots may have only the digits of an `f32`.
    pub estimates_f64_division: bool,
    /// Whether the driver may rewrite comparisons as if no operand were a NaN.
    pub assumes_no_nan: bool,
    /// The most arrays that a shader can bind.
    pub arrays: usize,
}
