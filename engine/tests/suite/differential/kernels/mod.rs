//! Random kernels, which every device must run as `portable` does.

mod case;
mod expressions;
mod statements;
mod types;

use std::sync::{Arc, Mutex};

use case::Case;
use types::Style;
use weft::{AnyArray, Device, ErrorKind, Kernels, Op, Simulation};

use crate::support::seeds;

/// What a launch left behind, by name. Text tells floats apart exactly, but for the payloads of NaNs.
type Outcome = Vec<(String, String)>;

struct Trial {
    case: Case,
    kernels: Kernels,
    arrays: Vec<AnyArray>,
}

impl Trial {
    fn new(seed: u64, style: Style) -> Trial {
        let case = Case::new(seed, style);
        let kernels = case.expect(Kernels::parse("random.rs", &case.text));
        let filled = |array: &case::Array| {
            let mut simulation = Simulation::new(&Device::portable(), &kernels);
            let element = kernels.element_type(array.ty.to_string())?;
            simulation.insert("data", "array", AnyArray::zeros(&element, [array.shape.iter().product()])?)?;
            simulation.run(Op::kernel(format!("fill_{}", array.name)))?;
            simulation.array("array")?.clone().reshape(&array.shape)
        };
        let arrays = case.arrays.iter().map(|array| case.expect(filled(array))).collect();
        Trial { case, kernels, arrays }
    }

    fn run(&self, device: &Device) -> Outcome {
        let case = &self.case;
        let printed = Arc::new(Mutex::new(String::new()));
        let mut simulation = Simulation::new(device, &self.kernels);
        let sink = printed.clone();
        simulation.on_print(move |text| sink.lock().unwrap().push_str(text));
        for (array, contents) in case.arrays.iter().zip(&self.arrays) {
            case.expect(simulation.insert("data", array.name.as_str(), contents.clone()));
        }
        let launch = Op::kernel("random").over(format!("{:?}", case.shape)).arg("count", case.count).arg("scale", 1.5);
        match simulation.run(launch) {
            Err(fault) if fault.kind() == ErrorKind::Fault => return vec![("fault".into(), fault.to_string())],
            result => case.expect(result),
        }
        let arrays = simulation.arrays().map(|(_, name, array)| (name.to_owned(), array.to_string()));
        let mut outcome: Outcome = arrays.collect();
        outcome.push(("printed".into(), printed.lock().unwrap().clone()));
        outcome
    }

    fn compare(&self, device: &str, expected: &Outcome, found: &Outcome) {
        let Some((expected, found)) = expected.iter().zip(found).find(|(expected, found)| expected != found) else {
            return;
        };
        let same = expected.1.split(',').zip(found.1.split(',')).take_while(|(a, b)| a == b).count();
        let excerpt = |text: &str| text.split(',').skip(same).take(8).collect::<Vec<_>>().join(",");
        panic!(
            "{}\n{device} differs from portable after {same} values:\nportable, {}: {}\n{device}, {}: {}",
            self.case,
            expected.0,
            excerpt(&expected.1),
            found.0,
            excerpt(&found.1),
        );
    }
}

#[test]
fn cpu_agrees_with_portable_bit_for_bit_at_every_lane_width() {
    let portable = Device::portable();
    let devices = [4, 8, 16].map(|lanes| (lanes, Device::cpu().with_lanes(lanes).unwrap()));
    if devices[0].1.backend() != "llvm" {
        return crate::support::skip("the differential test of `cpu`: there is no LLVM");
    }
    for seed in seeds(24) {
        let trial = Trial::new(seed, Style::Rounded);
        let expected = trial.run(&portable);
        for (lanes, device) in &devices {
            trial.compare(&format!("cpu at {lanes} lanes"), &expected, &trial.run(device));
        }
    }
}

#[test]
fn gpu_agrees_with_portable_where_nothing_rounds() {
    let (portable, Some(gpu)) = (Device::portable(), crate::support::gpu()) else { return };
    let baseline = gpu.clone().with_baseline_limits().unwrap();
    let has_wide_types = !gpu.description().contains("no f64") && !gpu.description().contains("no 64-bit");
    for seed in seeds(16) {
        let (name, device, wide) =
            if seed % 2 == 0 { ("gpu", &gpu, has_wide_types) } else { ("baseline gpu", &baseline, false) };
        let trial = Trial::new(seed, Style::Exact { wide });
        trial.compare(name, &trial.run(&portable), &trial.run(device));
    }
}

#[test]
fn most_random_kernels_run_to_the_end_and_change_their_arrays() {
    let (portable, seeds) = (Device::portable(), seeds(60));
    let changes_arrays = |&seed: &u64| {
        let trial = Trial::new(seed, Style::Rounded);
        let outcome = trial.run(&portable);
        outcome.len() > 1 && trial.arrays.iter().zip(&outcome).any(|(before, after)| before.to_string() != after.1)
    };
    let useful = seeds.clone().filter(changes_arrays).count();
    assert!(useful >= seeds.count() * 2 / 3, "only {useful} kernels did");
}
