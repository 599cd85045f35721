//! A program that forks.
#![expect(unsafe_code, reason = "forks, and registers an exit handler")]

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use weft::{Device, wgpu};

static IS_CHILD: AtomicBool = AtomicBool::new(false);

/// Stands for a driver's exit handler, which cannot work in a child.
extern "C" fn fail_in_a_child() {
    if IS_CHILD.load(Relaxed) {
        // SAFETY: the process is exiting already.
        unsafe { libc::_exit(7) };
    }
}

/// Any GPU that weft opens would protect the child too, so this test starts itself again.
#[test]
fn a_child_skips_the_exit_handlers_of_an_applications_own_gpu() {
    const ALONE: &str = "WEFT_TEST_ALONE";
    if std::env::var_os(ALONE).is_none() {
        let Some(_) = crate::support::gpu() else { return };
        let mut again = Command::new(std::env::current_exe().unwrap());
        let output = again.args(["a_child_skips_the_exit_handlers", "--nocapture"]).env(ALONE, "1").output().unwrap();
        return assert!(String::from_utf8_lossy(&output.stdout).contains("the child's status is 0"), "{output:?}");
    }
    let plain = wgpu::InstanceDescriptor::new_without_display_handle();
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor { flags: wgpu::InstanceFlags::empty(), ..plain });
    let adapter = pollster::block_on(instance.request_adapter(&Default::default())).unwrap();
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default())).unwrap();
    // SAFETY: the handler takes no arguments, and lives as long as the program.
    unsafe { libc::atexit(fail_in_a_child) };
    let _gpu = Device::from_wgpu(&device, &queue).unwrap();

    let mut status = -1;
    // SAFETY: the child only sets a flag and exits, and `status` outlives the wait.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            IS_CHILD.store(true, Relaxed);
            libc::exit(0);
        }
        libc::waitpid(child, &mut status, 0);
    }
    println!("the child's status is {status}");
}
