//! The command line.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};

use clap::{Args, Parser, ValueEnum};
use weft::{Device, Listing, Optimiser, Result, Scene, Source, Text};

const STATUSES: &str = "Exit status: 0 success; 1 a failed check or a fault while running; 2 invalid input or usage; \
                        3 the device is absent or lacks something that the scene needs; 128 + N after signal N.";

/// Runs simulations: Rust-syntax kernels over typed arrays, on every SIMD lane of a CPU or on a GPU.
#[derive(Parser)]
#[command(name = "weft", version, after_help = STATUSES)]
pub enum Command {
    /// Run a scene, write its outputs and test its checks
    Run(RunArguments),
    /// Show a scene in a window while it runs, with sliders, and reload it when it is saved
    View(ViewArguments),
    /// Run every scene under the paths as a test
    Test(TestArguments),
    /// Differentiate a number at the end of a run by parameters and arrays
    Grad(GradArguments),
    /// Minimise a number at the end of a run, and run the scene with what was found
    Fit(FitArguments),
    /// Validate and compile a scene without running it
    Check(CheckArguments),
    /// Print kernels as IR, LLVM IR, assembly or WGSL
    Emit(EmitArguments),
    /// List the devices and what each supports
    Devices,
    /// Write a small commented scene to start from
    New {
        /// The file to write. `.toml` is added if it is missing
        #[arg(default_value = "scene.toml")]
        scene: PathBuf,
    },
    /// Print a JSON Schema of scene files, for editors
    Schema,
    /// Print a script that completes this command in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct RunArguments {
    /// A scene file
    pub scene: PathBuf,
    /// Where to run
    #[arg(long, value_enum, default_value = "cpu")]
    pub device: DeviceName,
    #[command(flatten)]
    pub options: Options,
    /// The folder for the scene's outputs [default: out/SCENE_NAME]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Write every numeric array at the end, as DIR/ENTITY.ARRAY.npy
    #[arg(long, value_name = "DIR")]
    pub dump: Option<PathBuf>,
    /// End standard output with a report in JSON, on one line
    #[arg(long)]
    pub json: bool,
    /// Show where the time went, system by system
    #[arg(long)]
    pub profile: bool,
    /// Save the run in this file at the end of the steps, and on SIGINT or SIGTERM
    #[arg(long, value_name = "FILE")]
    pub checkpoint: Option<PathBuf>,
    /// Save it after every Nth step too
    #[arg(long, value_name = "N", requires = "checkpoint")]
    pub checkpoint_every: Option<NonZeroU64>,
    /// Resume from this checkpoint instead of running the setup
    #[arg(long, value_name = "FILE")]
    pub resume: Option<PathBuf>,
    /// Run again whenever the scene, its bases, its kernels or its data are saved
    #[arg(long, conflicts_with = "checkpoint")]
    pub watch: bool,
    /// Run on the portable device, and stop at the first data race, NaN or infinity
    #[arg(long)]
    pub sanitize: bool,
    /// Split the arrays that `[shard]` names, or the copies of a batch, between this many devices
    #[arg(long, value_name = "N")]
    pub shards: Option<NonZeroUsize>,
    #[command(flatten)]
    pub batch: BatchArguments,
}

impl RunArguments {
    pub fn load(&self) -> Result<(Scene, Device)> {
        self.options.load_beside(&self.scene, || self.options.open_or_sanitizer(self.device, self.sanitize))
    }

    pub fn output_folder(&self) -> PathBuf {
        self.out.clone().unwrap_or_else(|| Path::new("out").join(self.scene.file_stem().unwrap_or_default()))
    }
}

#[derive(Args, Clone)]
pub struct ViewArguments {
    /// A scene file
    pub scene: PathBuf,
    /// Where to run
    #[arg(long, value_enum, default_value = "cpu")]
    pub device: DeviceName,
    #[command(flatten)]
    pub options: Options,
    /// Start from this checkpoint instead of running the setup
    #[arg(long, value_name = "FILE")]
    pub resume: Option<PathBuf>,
    /// Run on the portable device, and stop at the first data race, NaN or infinity
    #[arg(long)]
    pub sanitize: bool,
    /// Wait after the setup
    #[arg(long)]
    pub paused: bool,
    /// Go on past the scene's number of steps
    #[arg(long)]
    pub endless: bool,
    /// The most steps a second, or `full` [default: a fifth of the scene's steps, or 30 if that is more]
    #[arg(long, value_name = "STEPS", value_parser = speed)]
    pub speed: Option<f64>,
    /// Plot or draw this expression too
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    pub show: Vec<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Batches")]
pub struct BatchArguments {
    /// Run a copy for each value: 1,2,3 or 0..100 or 0.1..=0.5:9. Several give every combination
    #[arg(long, value_name = "NAME=VALUES", value_parser = setting)]
    pub batch: Vec<(String, String)>,
    /// Add an expression, taken at the end of each copy, to the table
    #[arg(long, value_name = "[NAME=]EXPR", value_parser = column, requires = "batch", allow_hyphen_values = true)]
    pub column: Vec<(String, String)>,
    /// Write the table as CSV
    #[arg(long, value_name = "FILE", requires = "batch")]
    pub table: Option<PathBuf>,
    /// Leave out the scene's outputs, so that its copies can share launches
    #[arg(long, requires = "batch")]
    pub no_outputs: bool,
}

#[derive(Args)]
pub struct ObjectiveArguments {
    /// An expression of one float, taken at the end of the run
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    pub of: String,
    /// Parameters, or arrays as they stand after the setup
    #[arg(long, value_name = "NAME", required = true, num_args = 1.., value_delimiter = ',')]
    pub wrt: Vec<String>,
    /// Keep at most this many megabytes for the backward pass, and compute the rest again
    #[arg(long, value_name = "MB", value_parser = positive)]
    pub memory: Option<f64>,
    #[command(flatten)]
    pub run: RunArguments,
}

impl ObjectiveArguments {
    pub fn result(&self) -> Text {
        flag_text("--of", &self.of)
    }

    pub fn inputs(&self) -> impl Iterator<Item = Text> {
        self.wrt.iter().map(|name| flag_text("--wrt", name.trim()))
    }

    pub fn memory_budget(&self) -> Option<usize> {
        self.memory.map(|megabytes| (megabytes * 1e6) as usize)
    }
}

/// A text whose mistakes are shown as those of the flag.
fn flag_text(flag: &str, text: &str) -> Text {
    Source::new(flag, text).text(text, 0..text.len())
}

#[derive(Args)]
pub struct GradArguments {
    /// Compare the gradient with central differences
    #[arg(long)]
    pub verify: bool,
    #[command(flatten)]
    pub objective: ObjectiveArguments,
}

#[derive(Args)]
pub struct FitArguments {
    /// Stop after this many iterations
    #[arg(long, value_name = "N", default_value = "500")]
    pub iterations: u64,
    /// How to minimise
    #[arg(long, value_enum, default_value = "lbfgs")]
    pub method: Method,
    /// The length of Adam's first steps, as a fraction of each input's size
    #[arg(long, value_name = "SHARE", default_value = "0.1", value_parser = positive)]
    pub rate: f64,
    /// Write each iteration's value as CSV
    #[arg(long, value_name = "FILE")]
    pub history: Option<PathBuf>,
    #[command(flatten)]
    pub objective: ObjectiveArguments,
}

impl FitArguments {
    pub fn optimiser(&self) -> Optimiser {
        if self.method == Method::Adam { Optimiser::Adam(self.rate) } else { Optimiser::Lbfgs }
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Method {
    Lbfgs,
    Adam,
}

#[derive(Args)]
pub struct TestArguments {
    /// Scene files, or folders of them
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Where to run. A scene that a device cannot run is skipped
    #[arg(long, value_enum, default_value = "cpu")]
    pub device: TestDevice,
    #[command(flatten)]
    pub options: Options,
    /// Run only the scenes whose path holds this text
    #[arg(long, value_name = "TEXT")]
    pub filter: Option<String>,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Run on every device, and report the first array and element that differ
    ///
    /// Floats may differ by TOLERANCE times the array's largest magnitude: by default 0 between the CPU devices, and
    /// 1e-4 with a GPU or `fast_math`.
    #[arg(long, value_name = "TOLERANCE", require_equals = true, value_parser = tolerance)]
    pub compare: Option<Option<f64>>,
}

#[derive(Args)]
pub struct CheckArguments {
    /// A scene file
    pub scene: PathBuf,
    /// The device to compile for
    #[arg(long, value_enum, default_value = "cpu")]
    pub device: DeviceName,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Args)]
pub struct EmitArguments {
    /// A scene file, or a kernel file that ends in `.rs`
    pub file: PathBuf,
    /// Only the kernel of this name
    pub kernel: Option<String>,
    /// The form to print
    #[arg(long = "as", value_enum, default_value = "ir", value_name = "FORM")]
    pub form: Form,
    /// With `--as program`: print it as it stands after this pass, or before any with `lower`
    #[arg(long, value_name = "PASS")]
    pub after: Option<String>,
    /// The device to compile for. With `gpu`, WGSL is what that adapter gets
    #[arg(long, value_enum, default_value = "cpu")]
    pub device: DeviceName,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Form {
    Ir,
    Llvm,
    #[value(alias = "assembly")]
    Asm,
    Wgsl,
    Program,
}

impl Form {
    /// A program is no listing of a kernel.
    pub fn listing(self) -> Option<Listing> {
        [Listing::Ir, Listing::LlvmIr, Listing::Assembly, Listing::Wgsl].get(self as usize).copied()
    }
}

/// What every command that reads scenes takes.
#[derive(Args, Clone)]
pub struct Options {
    /// Give the same bytes with any number of threads (`test` always does)
    #[arg(long)]
    pub deterministic: bool,
    /// Use at most this many threads (for each shard)
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Which GPU: its number in `weft devices`, or part of its name. A list such as 0,1 is assigned to shards in
    /// rotation
    #[arg(long, value_name = "ADAPTER")]
    pub adapter: Option<String>,
    /// Give the GPU only what every adapter has: WebGPU's default limits, and no optional features
    #[arg(long)]
    pub baseline_limits: bool,
    /// Compile every kernel afresh, and keep no compiled code on disk
    #[arg(long)]
    pub no_cache: bool,
    /// Run this many steps instead of the scene's own number
    #[arg(long, value_name = "N")]
    pub steps: Option<u64>,
    /// Replace a parameter by a number, a list or an expression
    #[arg(long, value_name = "NAME=VALUE", value_parser = setting)]
    pub set: Vec<(String, String)>,
    /// Replace an array's contents and shape by those of a file
    #[arg(long, value_name = "ENTITY.ARRAY=FILE", value_parser = array_file)]
    pub load: Vec<(String, PathBuf)>,
}

impl Options {
    pub fn open(&self, name: DeviceName) -> Result<Device> {
        let mut device = match (name, &self.adapter) {
            (DeviceName::Gpu, Some(choice)) => Device::gpu_adapter(choice)?,
            _ => name.open()?,
        };
        if self.baseline_limits {
            device = device.with_baseline_limits()?;
        }
        let device = self.apply_no_cache(device).with_deterministic(self.deterministic);
        match self.threads {
            Some(threads) => device.with_threads(threads.get()),
            None => Ok(device),
        }
    }

    pub fn open_or_sanitizer(&self, name: DeviceName, sanitize: bool) -> Result<Device> {
        if sanitize { Ok(self.apply_no_cache(Device::sanitizer())) } else { self.open(name) }
    }

    fn apply_no_cache(&self, device: Device) -> Device {
        if self.no_cache { device.without_cache() } else { device }
    }

    /// Loads a scene while another thread opens its device, which means loading LLVM or a graphics driver.
    pub fn load_beside(&self, path: &Path, open: impl Fn() -> Result<Device> + Sync) -> Result<(Scene, Device)> {
        std::thread::scope(|scope| {
            let opening = std::thread::Builder::new().spawn_scoped(scope, &open);
            let scene = self.load(path)?;
            let device = match opening {
                Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                Err(_) => open(),
            };
            Ok((scene, device?))
        })
    }

    pub fn load(&self, path: &Path) -> Result<Scene> {
        let mut scene = Scene::load(path)?;
        self.set.iter().try_for_each(|(name, value)| scene.set(name, value))?;
        self.load.iter().try_for_each(|(name, file)| scene.load_array(name, file))?;
        scene.set_steps(self.steps.unwrap_or(scene.steps()));
        Ok(scene)
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum DeviceName {
    Cpu,
    Portable,
    Gpu,
}

impl DeviceName {
    pub const ALL: [DeviceName; 3] = [DeviceName::Cpu, DeviceName::Portable, DeviceName::Gpu];

    pub fn as_str(self) -> &'static str {
        ["cpu", "portable", "gpu"][self as usize]
    }

    pub fn open(self) -> Result<Device> {
        match self {
            DeviceName::Cpu => Ok(Device::cpu()),
            DeviceName::Portable => Ok(Device::portable()),
            DeviceName::Gpu => Device::gpu(),
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum TestDevice {
    Cpu,
    Portable,
    Gpu,
    All,
}

impl TestDevice {
    pub fn single(self) -> Option<DeviceName> {
        DeviceName::ALL.get(self as usize).copied()
    }
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE, such as dt=0.001")?;
    Ok((name.trim().to_string(), value.to_string()))
}

fn array_file(text: &str) -> Result<(String, PathBuf), &'static str> {
    match text.split_once('=').map(|(name, file)| (name.trim(), file)) {
        Some((name, file)) if !name.is_empty() && !file.is_empty() => Ok((name.to_string(), file.into())),
        _ => Err("write it as ENTITY.ARRAY=FILE, such as pond.height=start.npy"),
    }
}

/// An expression without a name is its own.
fn column(text: &str) -> Result<(String, String), &'static str> {
    let is_name = |name: &str| name.trim().chars().all(|letter| letter.is_alphanumeric() || letter == '_');
    match text.split_once('=').filter(|(name, rest)| is_name(name) && !rest.starts_with('=')).unwrap_or((text, text)) {
        (name, _) if name.trim().is_empty() => Err("write it as NAME=EXPR or EXPR, such as top=max(height)"),
        (name, expression) => Ok((name.trim().to_string(), expression.to_string())),
    }
}

fn speed(text: &str) -> Result<f64, &'static str> {
    if text == "full" { Ok(f64::INFINITY) } else { positive(text).map_err(|_| "give a number above 0, or `full`") }
}

fn positive(text: &str) -> Result<f64, &'static str> {
    tolerance(text).ok().filter(|number| *number > 0.0).ok_or("give a number above 0")
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|tolerance: &f64| *tolerance >= 0.0 && tolerance.is_finite())
        .ok_or("give a number, 0 or more")
}
