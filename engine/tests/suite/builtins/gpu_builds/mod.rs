//! Grids and trees over arrays that a GPU has written, which it builds itself.

mod grids;
mod meshes;
mod scenes;
mod trees;

use std::sync::LazyLock;

use weft::glam::DVec3;
use weft::{Array, Device, Kernels, Op, Result, Simulation};

use crate::support::gpu;

/// The tests share one, and so its shaders.
fn baseline_gpu() -> Option<Device> {
    static BASELINE: LazyLock<Option<Device>> = LazyLock::new(|| gpu().map(|gpu| gpu.with_baseline_limits().unwrap()));
    BASELINE.clone()
}

/// A simulation whose vectors are `Vec3` within the baseline limits, or else `f64`s with all that the adapter has.
struct Bench {
    simulation: Simulation,
    axes: usize,
    is_wide: bool,
}

impl Bench {
    fn new(device: &Device, kernels: &str, axes: usize, is_wide: bool) -> Result<Bench> {
        let kernels =
            format!("{kernels} #[kernel] fn rewrite<V>(a: &mut Array<V>, by: V::Scalar) {{ a[tid()] *= by; }}");
        Ok(Bench { simulation: Simulation::new(device, &Kernels::parse("k.rs", &kernels)?), axes, is_wide })
    }

    fn narrow(kernels: &str) -> Result<Option<Bench>> {
        baseline_gpu().map(|device| Bench::new(&device, kernels, 3, false)).transpose()
    }

    /// The wide one has that many axes.
    fn both(kernels: &str, axes: usize) -> Result<Vec<Bench>> {
        let wide = gpu().map(|device| Bench::new(&device, kernels, axes, true)).transpose()?;
        Ok(Bench::narrow(kernels)?.into_iter().chain(wide).collect())
    }

    fn insert(&mut self, name: &str, vectors: &[DVec3]) -> Result<()> {
        let simulation = &mut self.simulation;
        let vectors = vectors.iter().copied();
        match (self.is_wide, self.axes) {
            (false, _) => {
                simulation.insert("all", name, Array::from_slice(&Vec::from_iter(vectors.map(|v| v.as_vec3())))?)
            }
            (true, 2) => {
                simulation.insert("all", name, Array::from_slice(&Vec::from_iter(vectors.map(DVec3::truncate)))?)
            }
            (true, _) => simulation.insert("all", name, Array::from_slice(&Vec::from_iter(vectors))?),
        }
    }

    /// The same, and the device writes them once more.
    fn write(&mut self, name: &str, vectors: &[DVec3]) -> Result<()> {
        self.insert(name, vectors)?;
        self.simulation.run(Op::kernel("rewrite").arg("a", format!("all.{name}")).arg("by", 1.0))
    }

    /// Runs a kernel, for which nothing may come to the host.
    fn run_resident(&mut self, kernel: &str) -> Result<()> {
        let before = self.simulation.traffic();
        self.simulation.run(Op::kernel(kernel))?;
        assert_eq!((self.simulation.traffic() - before).bytes_to_host, 0, "the GPU builds it");
        Ok(())
    }
}
