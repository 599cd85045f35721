//! The `weft` command. It is compiled into the program `weft` and into the Python package, so no path in it starts at
//! the root of a crate.

mod arguments;
pub(crate) mod batch;
mod console;
mod emit;
mod gradient;
mod inputs;
mod invocation;
mod mesa;
mod new;
mod profile;
pub(crate) mod run;
mod shards;
mod signals;
#[cfg(feature = "view")]
mod view;
mod watch;

use clap::{CommandFactory, Parser};
use weft::{Device, Result, Scene, SceneTests, Shards};

use self::arguments::{
    CheckArguments, Command, DeviceName, FitArguments, GradArguments, ObjectiveArguments, TestArguments, ViewArguments,
};
pub use self::invocation::Invocation;

/// Runs the command, and returns the exit status.
pub fn main(invocation: Invocation) -> u8 {
    let words = [&["weft".into()], &invocation.arguments[..]].concat();
    invocation.remember();
    mesa::quieten();
    if Shards::launched_as().is_some_and(|process| process > 0) {
        console::keep_silent();
    }
    let command = match Command::try_parse_from(words) {
        Ok(command) => command,
        Err(error) if console::speaks() => error.exit(),
        Err(_) => return shards::failure_before_joining(2),
    };
    let status = match command {
        _ if let Some(status) = shards::take_over(&command) => Ok(status),
        Command::Run(run)
        | Command::Grad(GradArguments { objective: ObjectiveArguments { run, .. }, .. })
        | Command::Fit(FitArguments { objective: ObjectiveArguments { run, .. }, .. })
            if run.watch =>
        {
            Ok(watch::watch(&run))
        }
        Command::Grad(arguments) => gradient::grad(&arguments),
        Command::Fit(arguments) => gradient::fit(&arguments),
        Command::Run(arguments) => run::run(&arguments, batch::Task::Run),
        Command::View(arguments) => Ok(view(&arguments)),
        Command::Test(arguments) => test(&arguments),
        Command::Check(arguments) => check(&arguments),
        Command::Emit(arguments) => emit::print(&arguments),
        Command::Devices => Ok(devices()),
        Command::New { scene } => Ok(new::write(&scene)),
        Command::Schema => {
            console::print(Scene::schema());
            Ok(0)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "weft", &mut script);
            console::print(&String::from_utf8_lossy(&script));
            Ok(0)
        }
    };
    let status = status.unwrap_or_else(|error| {
        console::message(&error);
        error.exit_status()
    });
    match console::lost_output() {
        Some(cause) => {
            console::message(format_args!("error: cannot write to standard output: {cause}"));
            status.max(2)
        }
        None => status,
    }
}

/// Returns only if there can be no window.
fn view(arguments: &ViewArguments) -> u8 {
    #[cfg(feature = "view")]
    let cause = view::view(arguments);
    #[cfg(not(feature = "view"))]
    let cause = "this weft has no viewer: it was built without the cargo feature `view`";
    let scene = arguments.scene.display();
    console::message(format_args!(
        "error: {cause}\n  = help: `weft run {scene}` writes the scene's pictures and plots as files, with no display, and \
         `--watch` writes them again after each save"
    ));
    3
}

fn test(arguments: &TestArguments) -> Result<u8> {
    let mut tests = SceneTests::find(&arguments.paths)?.filter(arguments.filter.as_deref().unwrap_or(""));
    match arguments.device.single().filter(|_| arguments.compare.is_none()) {
        Some(name) => tests = tests.on(arguments.options.open(name)?),
        None => {
            for name in DeviceName::ALL {
                tests = match arguments.options.open(name) {
                    Ok(device) => tests.on(device),
                    Err(reason) => tests.skip_on(name.as_str(), reason),
                };
            }
        }
    }
    if let Some(steps) = arguments.options.steps {
        tests = tests.steps(steps);
    }
    if let Some(tolerance) = arguments.compare {
        tests = tests.compare(tolerance);
    }
    let tests = arguments.options.set.iter().fold(tests, |tests, (name, value)| tests.set(name, value));
    let tests = arguments.options.load.iter().fold(tests, |tests, (name, file)| tests.load_array(name, file));
    let report = tests.run(console::print)?;
    if let Some(path) = &arguments.junit {
        report.save_junit(path)?;
    }
    Ok(u8::from(report.failed() > 0))
}

fn check(arguments: &CheckArguments) -> Result<u8> {
    let CheckArguments { options, device, .. } = arguments;
    let (scene, device) = options.load_beside(&arguments.scene, || options.open(*device))?;
    scene.start(&device)?.simulation_mut().compile_all()?;
    console::message(format_args!("{} is valid", arguments.scene.display()));
    Ok(0)
}

fn devices() -> u8 {
    for name in DeviceName::ALL {
        let description =
            name.open().as_ref().map_or_else(|error| format!("absent: {}", error.headline()), Device::description);
        console::print(&format!("{:<9} {description}\n", name.as_str()));
    }
    for (number, adapter) in Device::gpu_adapters().iter().enumerate() {
        console::print(&format!("  --adapter {number}: {adapter}\n"));
    }
    console::print("\nthe search for LLVM:\n");
    for line in Device::llvm_search_report() {
        console::print(&format!("  {line}\n"));
    }
    0
}
