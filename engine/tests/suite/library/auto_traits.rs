//! A private field can take an auto trait from a public type, and so break a program, with no change to any signature.

use std::panic::{RefUnwindSafe, UnwindSafe};

use weft::*;

/// These hold when this file compiles.
macro_rules! all_have {
    ($check:ident: $($ty:ty),*) => {
        const _: () = { $($check::<$ty>();)* };
    };
}

const fn crosses_threads<T: Send + Sync + Unpin>() {}

const fn crosses_panics<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>() {}

all_have!(crosses_threads: AnyArray, Argument<'_>, Arguments<'_>, Array<f32>, Batch, Device, Expression, Fitted, Gradient);
all_have!(crosses_threads: Kernel, Objective, Op, Output, Recorder, Run, Scene, SceneTests, Shard, Shards, Simulation);
all_have!(crosses_threads: Spatial, Sweep, Value);
all_have!(crosses_panics: CheckResult, Comparison, CopyReport, ElementType, Error, Kernels, Listing, Literal, Optimiser);
all_have!(crosses_panics: Source, Split, SweepReport, TestReport, Text, Timing, Traffic);
