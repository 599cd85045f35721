//! The parts of a key that no run can vary, and which thread compiles.

use std::sync::Arc;
use std::time::Duration;

use super::kernel;
use crate::device::llvm::jit::Jit;
use crate::device::llvm::job::{Job, Unit};
use crate::device::llvm::library::Library;
use crate::device::llvm::processor::{Architecture, Processor};
use crate::device::llvm::{Llvm, compile_together, together};

fn job(llvm: &Llvm, name: &str, body: &str) -> Arc<Job> {
    let kernel = kernel(&format!("#[kernel] fn {name}(x: &mut Array<f32>) {{ {body} }}"));
    Arc::new(Job::new(Arc::new(Unit::new(&kernel, llvm.target(&kernel, &[100]), &llvm.objects)), None, None))
}

#[test]
fn a_key_covers_the_processor_and_llvm() {
    let jit = Llvm::new().unwrap().objects.jit;
    let host = || jit.host.clone();
    let key = jit.key("text", &host());
    assert_eq!(jit.key("text", &host()), key);
    assert_ne!(jit.key("test", &host()), key);
    assert_ne!(jit.key("text", &Processor { name: "another".into(), ..host() }), key);
    assert_ne!(jit.key("text", &Processor { features: host().features + ",-fma", ..host() }), key);
    let [x86, arm] =
        [Architecture::X86_64, Architecture::Aarch64].map(|architecture| Processor { architecture, ..host() });
    assert_ne!(jit.key("text", &x86), jit.key("text", &arm));

    let key_with = |change: &dyn Fn(&mut Library)| {
        let mut library = Library::open(&jit.library.path, jit.host.architecture).unwrap();
        change(&mut library);
        Jit::new(library, jit.host.architecture).key("text", &host())
    };
    assert_eq!(key_with(&|_| ()), key);
    assert_ne!(key_with(&|library| library.version[2] += 1), key);
    assert_ne!(key_with(&|library| library.path = std::env::current_exe().unwrap()), key);
}

#[test]
fn other_threads_compile_while_the_caller_plans() {
    let llvm = Llvm::new().unwrap();
    let job = job(&llvm, "double", "x[tid()] *= 2.0;");
    let outcome = compile_together(|| {
        together::submit(&job, 2)?;
        // The limit only turns a hang into a failure.
        let mut polls = (0..24_000).inspect(|_| std::thread::sleep(Duration::from_millis(5)));
        Ok(polls.any(|_| job.is_compiled()))
    });
    assert!(outcome.unwrap());
}

#[test]
fn the_outermost_call_waits_and_the_same_text_is_compiled_once() {
    let llvm = Llvm::new().unwrap();
    let jobs = ["2.0", "3.0", "2.0"].map(|factor| job(&llvm, "scale", &format!("x[tid()] *= {factor};")));
    let outcome = compile_together(|| {
        jobs.iter().try_for_each(|job| compile_together(|| together::submit(job, 1)))?;
        Ok(jobs.iter().any(|job| job.is_compiled()))
    });
    assert!(!outcome.unwrap() && jobs.iter().all(|job| job.is_compiled()));
    let [first, second, third] = jobs.each_ref().map(|job| job.compile().unwrap().code.entry());
    assert!(first == third && first != second);
}

#[test]
fn the_refusal_reported_is_that_of_the_first_kernel() {
    let llvm = Llvm::new().unwrap();
    for threads in [1, 4] {
        // The larger kernel is compiled first.
        let jobs = [job(&llvm, "small", "x[tid()] = 1.0;"), job(&llvm, "large", "x[tid()] = x[tid()].sin();")];
        assert!(jobs[0].size() < jobs[1].size());
        jobs.iter().for_each(|job| job.refuse());
        let error = compile_together(|| jobs.iter().try_for_each(|job| together::submit(job, threads))).unwrap_err();
        assert!(error.to_string().contains("could not compile `small`"), "{error}");
    }
}
