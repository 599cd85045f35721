//! Compiled shaders.

use std::num::NonZeroU64;
use std::sync::Arc;

use weft_kernels::Diagnostic;
use weft_kernels::emit::wgsl::{self, Options, Shader};
use wgpu::BufferBindingType;

use super::context::Pipeline;
use super::{Context, adapter, device_error, lock, unchecked};
use crate::device::Launch;
use crate::error::Result;

/// The size of the pipeline cache. Without a limit, it would grow forever in a program that formats numbers into its
/// expressions.
const MOST_KEPT: usize = 4096;

impl Context {
    /// The shader of a launch, or an error that says what the adapter lacks for it.
    pub fn shader(&self, launch: &Launch, options: Options) -> Result<Shader> {
        let kernel = &launch.kernel;
        let shader = wgsl::emit(kernel, options, self.target).map_err(device_error)?;
        let most = self.target.arrays;
        if let Some((first_extra, _)) = shader.arrays.get(most) {
            let count = shader.arrays.len();
            let name = &kernel.params[first_extra.index()].name;
            let message = format!("kernel `{}` uses {count} arrays, and this GPU has bindings for {most}", kernel.name);
            let help = "split the kernel, join arrays into one of structs, or give this entry `device = \"cpu\"`";
            return Err(device_error(
                Diagnostic::error(message).note(format!("there is none for `{name}`")).help(help),
            ));
        }
        let size = shader.record.size();
        let most = adapter::max_record_size(&self.limits);
        if size > most {
            let message =
                format!("the values of kernel `{}` take {size} bytes, and a GPU launch holds {most}", kernel.name);
            return Err(device_error(Diagnostic::error(message).help("pass large values as arrays")));
        }
        Ok(shader)
    }

    pub(super) fn pipeline(&self, name: &str, shader: &Shader) -> Result<Arc<Pipeline>> {
        if let Some(pipeline) = lock(&self.pipelines).get(&shader.text) {
            return Ok(pipeline.clone());
        }
        let pipeline = Arc::new(self.attempt(|| format!("compile kernel `{name}`"), || self.compile(name, shader))?);
        let mut pipelines = lock(&self.pipelines);
        if pipelines.len() >= MOST_KEPT {
            pipelines.clear();
        }
        pipelines.insert(shader.text.clone(), pipeline.clone());
        Ok(pipeline)
    }

    fn compile(&self, name: &str, shader: &Shader) -> Pipeline {
        let label = Some(name);
        let storage = |written: bool| (BufferBindingType::Storage { read_only: !written }, None);
        let record = (BufferBindingType::Uniform, NonZeroU64::new(shader.record.size() as u64));
        let arrays = shader.arrays.iter().map(|&(_, written)| storage(written));
        let scratch = shader.scratch.iter().map(|_| storage(true));
        let kinds = [record, storage(shader.fault_free.is_none())].into_iter().chain(arrays).chain(scratch);
        let uniform = |size: usize| (BufferBindingType::Uniform, NonZeroU64::new(size as u64));
        let values = shader.record.bound_values().iter().map(|value| uniform(value.size));
        let entry = |((ty, min_binding_size), binding)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: binding == 0, min_binding_size },
            count: None,
        };
        let entries: Vec<_> = kinds.zip(0..).chain(values.zip(wgsl::FIRST_VALUE_BINDING..)).map(entry).collect();
        let layout =
            self.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries: &entries });
        let layouts = wgpu::PipelineLayoutDescriptor { label, bind_group_layouts: &[Some(&layout)], immediate_size: 0 };
        let compute = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&self.device.create_pipeline_layout(&layouts)),
            module: &unchecked::module(&self.device, name, shader),
            entry_point: Some("main"),
            // A fold writes its workgroup's memory before it reads any.
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &[],
                zero_initialize_workgroup_memory: false,
            },
            cache: None,
        });
        Pipeline { compute, layout }
    }
}
