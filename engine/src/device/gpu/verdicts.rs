//! The checks of the GPU self-test, and a driver's result in each.

use wgpu::Features;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Check {
    F32Fma,
    F64Fma,
    F64Division,
    NanComparisons,
    Subgroups,
    /// Last, since a driver that cuts this loop short also cuts those after it.
    LongLoops,
}

impl Check {
    pub const ALL: [Check; 6] =
        [Check::F32Fma, Check::F64Fma, Check::F64Division, Check::NanComparisons, Check::Subgroups, Check::LongLoops];

    /// Also the name of its function in the shader.
    pub fn name(self) -> &'static str {
        match self {
            Check::F32Fma => "f32_fma",
            Check::F64Fma => "f64_fma",
            Check::F64Division => "f64_division",
            Check::NanComparisons => "nan_comparisons",
            Check::Subgroups => "subgroups",
            Check::LongLoops => "long_loops",
        }
    }

    pub fn needs(self) -> Features {
        match self {
            Check::F64Fma | Check::F64Division => Features::SHADER_F64 | Features::SHADER_INT64,
            Check::Subgroups => Features::SUBGROUP,
            Check::F32Fma | Check::NanComparisons | Check::LongLoops => Features::empty(),
        }
    }

    pub fn bit(self) -> u32 {
        1 << self as u32
    }

    pub fn possible_with(features: Features) -> impl Iterator<Item = Check> {
        Check::ALL.into_iter().filter(move |check| features.contains(check.needs()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    Passed,
    Failed,
    Forced,
    /// The shader did not compile, or did not finish.
    Unknown,
}

/// The verdict on each check that a device has the features for.
#[derive(Default)]
pub(super) struct SelfTest(Vec<(Check, Verdict)>);

impl SelfTest {
    /// `failures` has the bit of each check that failed.
    pub fn new(features: Features, failures: Option<u32>, forced: &[Check]) -> SelfTest {
        let verdict = |check: Check| match failures {
            None => Verdict::Unknown,
            Some(failures) if failures & check.bit() != 0 => Verdict::Failed,
            Some(_) if forced.contains(&check) => Verdict::Forced,
            Some(_) => Verdict::Passed,
        };
        SelfTest(Check::possible_with(features).map(|check| (check, verdict(check))).collect())
    }

    pub fn passes(&self, check: Check) -> bool {
        self.0.contains(&(check, Verdict::Passed))
    }

    pub fn description(&self) -> String {
        let headings = [
            (Verdict::Passed, "passes"),
            (Verdict::Failed, "fails, and falls back for"),
            (Verdict::Forced, "is told to fall back for"),
            (Verdict::Unknown, "did not run, and falls back for"),
        ];
        let parts = headings.into_iter().filter_map(|(wanted, heading)| {
            let checks = self.0.iter().filter(|(_, verdict)| *verdict == wanted);
            let names: Vec<_> = checks.map(|(check, _)| check.name()).collect();
            (!names.is_empty()).then(|| format!("{heading} {}", names.join(", ")))
        });
        format!("self-test {}", parts.collect::<Vec<_>>().join("; "))
    }
}
