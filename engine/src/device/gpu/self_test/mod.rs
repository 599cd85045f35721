//! The driver self-test: one small shader that checks behaviour which the graphics APIs do not guarantee. Each failed
//! check turns on a fallback.

#[cfg(test)]
mod tests;

use std::sync::{Mutex, mpsc};

use weft_kernels::Diagnostic;
use weft_kernels::emit::wgsl::WORKGROUP_SIZE;
use wgpu::{AdapterInfo, BufferUsages, Features};

use super::verdicts::{Check, SelfTest};
use super::{Context, device_error, lock};
use crate::error::Result;

/// Names checks whose fallbacks are to be used even if the driver passes them.
const FORCING_VARIABLE: &str = "WEFT_GPU_FALLBACKS";

/// The size of the shader's `Report`.
const REPORT_SIZE: usize = 12;

impl SelfTest {
    pub fn of(context: &Context, info: &AdapterInfo) -> Result<SelfTest> {
        let forced = forced_checks(&std::env::var(FORCING_VARIABLE).unwrap_or_default())?;
        Ok(SelfTest::new(context.features, remembered_failures(context, info), &forced))
    }
}

fn forced_checks(names: &str) -> Result<Vec<Check>> {
    if names == "all" {
        return Ok(Check::ALL.to_vec());
    }
    let find = |name: &str| {
        Check::ALL.into_iter().find(|check| check.name() == name).ok_or_else(|| {
            let help =
                format!("give `all`, or some of {}, with commas between", Check::ALL.map(Check::name).join(", "));
            device_error(Diagnostic::error(format!("{FORCING_VARIABLE} names `{name}`, which is no check")).help(help))
        })
    };
    names.split(',').map(str::trim).filter(|name| !name.is_empty()).map(find).collect()
}

/// A process tests each adapter once, however often it opens it.
fn remembered_failures(context: &Context, info: &AdapterInfo) -> Option<u32> {
    static TESTED: Mutex<Vec<(AdapterInfo, Features, u32)>> = Mutex::new(Vec::new());
    let features = context.features;
    let mut tested = lock(&TESTED);
    if let Some((.., failures)) = tested.iter().find(|(other, offered, _)| other == info && offered.contains(features))
    {
        return Some(*failures);
    }
    let failures = run(context, &shader(features)).ok()??;
    tested.push((info.clone(), features, failures));
    Some(failures)
}

fn shader(features: Features) -> String {
    let fma = |ty: &str, small: &str| include_str!("fma.wgsl").replace("FLOAT", ty).replace("SMALL", small);
    let mut functions = include_str!("common.wgsl").to_owned();
    let mut inputs = "";
    let mut calls = String::new();
    for check in Check::possible_with(features) {
        let mut arguments = "";
        match check {
            Check::F32Fma => functions += &fma("f32", "0x1p-13"),
            Check::F64Fma => functions += &fma("f64", "0x1p-28"),
            Check::F64Division => functions += include_str!("f64.wgsl"),
            Check::Subgroups => {
                let widest = if features.contains(Check::F64Fma.needs()) { "f64" } else { "f32" };
                let text = include_str!("subgroups.wgsl").replace("FLOAT", widest);
                functions += &text.replace("WORKGROUP", &format!("{WORKGROUP_SIZE}u"));
                inputs = "@builtin(subgroup_id) subgroup: u32, @builtin(subgroup_invocation_id) lane: u32, \
                          @builtin(subgroup_size) size: u32";
                arguments = "subgroup, lane, size";
            }
            Check::NanComparisons | Check::LongLoops => {}
        }
        calls += &format!("    failed |= select({}u, 0u, {}({arguments}));\n", check.bit(), check.name());
    }
    format!(
        "{functions}
@compute @workgroup_size({WORKGROUP_SIZE})
fn main(@builtin(local_invocation_index) index: u32, {inputs}) {{
    member = index;
    zero = report.zero & index;
    var failed = 0u;
{calls}    atomicOr(&report.failed, failed);
    atomicAdd(&report.finished, 1u);
}}
"
    )
}

/// The bits of the checks that fail, if every thread reports.
fn run(context: &Context, shader: &str) -> Result<Option<u32>> {
    let report = context.buffer("a self-test", REPORT_SIZE, BufferUsages::STORAGE | BufferUsages::COPY_SRC)?;
    let staging = context.buffer("a self-test", REPORT_SIZE, BufferUsages::MAP_READ | BufferUsages::COPY_DST)?;
    let device = &context.device;
    let work = || {
        let label = Some("self-test");
        let source = wgpu::ShaderSource::Wgsl(shader.into());
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: None,
            module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
            entry_point: Some("main"),
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &[],
                zero_initialize_workgroup_memory: false,
            },
            cache: None,
        });
        let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &[wgpu::BindGroupEntry { binding: 0, resource: report.as_entire_binding() }],
        });

        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &bindings, &[]);
        pass.dispatch_workgroups(1, 1, 1);
        drop(pass);
        encoder.copy_buffer_to_buffer(&report, 0, &staging, 0, REPORT_SIZE as u64);
        context.queue.submit([encoder.finish()]);

        let (sender, mapped) = mpsc::channel();
        staging.map_async(wgpu::MapMode::Read, .., move |result| _ = sender.send(result));
        device.poll(wgpu::PollType::Wait { submission_index: None, timeout: None }).ok()?;
        mapped.recv().ok()?.ok()?;
        let [_, failed, finished]: [u32; 3] = bytemuck::pod_read_unaligned(&staging.get_mapped_range(..).ok()?);
        (finished == WORKGROUP_SIZE).then_some(failed)
    };
    context.attempt(|| "run its self-test".into(), work)
}
