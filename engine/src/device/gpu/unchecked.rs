//! Compiles a kernel's shader without the guards that naga would add to every index, division and loop.
#![expect(unsafe_code, reason = "wgpu cannot know that the emitter has guarded the shader itself")]

use weft_kernels::emit::wgsl::Shader;
use wgpu::{Device, ShaderModule, ShaderModuleDescriptor, ShaderRuntimeChecks, ShaderSource};

pub(super) fn module(device: &Device, name: &str, shader: &Shader) -> ShaderModule {
    let descriptor =
        ShaderModuleDescriptor { label: Some(name), source: ShaderSource::Wgsl(shader.text.as_str().into()) };
    let checks = ShaderRuntimeChecks {
        bounds_checks: false,
        int_div_checks: false,
        force_loop_bounding: shader.needs_loop_guard,
        ..ShaderRuntimeChecks::checked()
    };
    // SAFETY: the text is the emitter's, which tests or clamps every index and divisor, even in a thread that has
    // faulted. It tests against the shapes in the launch record, and `Dispatch::gather` asserts that each binding holds
    // that much. `ExactLaunch` and `Dispatch::add_scratch` size the buffers that have no shape. Loops keep their guard
    // unless each is counted, or retries an atomic operation.
    unsafe { device.create_shader_module_trusted(descriptor, checks) }
}
