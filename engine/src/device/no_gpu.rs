//! A stub for the GPU device in a build without it. Its types are uninhabited.

use std::convert::Infallible;
use std::time::Duration;

use weft_kernels::Diagnostic;
use weft_kernels::emit::wgsl::Target;

use super::{HostCode, Launch, Mark, Operand, Order, Placement, Route, Traffic, cpu};
use crate::array::Buffer;
use crate::error::{Error, ErrorKind, Result};

pub(crate) fn describe_adapters() -> Vec<String> {
    Vec::new()
}

#[derive(Clone)]
pub(crate) struct Gpu {
    never: Infallible,
    pub placement: Placement,
}

impl Gpu {
    pub fn open(_choice: Option<&str>) -> Result<Gpu> {
        let error = Diagnostic::error("this build has no GPU device").help("build it with the cargo feature `gpu`");
        Err(Error::new(ErrorKind::Device, error))
    }

    pub fn with_baseline_limits(&self) -> Result<Gpu> {
        match self.never {}
    }
    pub fn with_new_stream(&self) -> Gpu {
        match self.never {}
    }
    pub fn description(&self) -> String {
        match self.never {}
    }
    pub fn target(&self) -> Target {
        match self.never {}
    }
    pub fn max_array_size(&self) -> usize {
        match self.never {}
    }
    pub fn supports(&self, _: &Launch) -> bool {
        match self.never {}
    }
    pub fn fusion_obstacle(&self, _: &[Launch], _: &Launch) -> Option<&'static str> {
        match self.never {}
    }
    pub fn prepare_fused(&self, _: &[Launch]) -> Result<Option<Compiled>> {
        match self.never {}
    }
    pub fn wait(&self) -> Result<()> {
        match self.never {}
    }
    pub fn synchronise(&self) -> Result<()> {
        match self.never {}
    }
    pub fn leave_in_flight(&self) -> Result<()> {
        match self.never {}
    }
    pub fn poll(&self) -> Result<bool> {
        match self.never {}
    }
    pub fn late_fault(&self) -> Option<Error> {
        match self.never {}
    }
    pub fn start_readback(&self, _: &Buffer) -> Result<Option<Readback>> {
        match self.never {}
    }
    pub fn order(&self, _: Order<'_>) -> Result<()> {
        match self.never {}
    }
    pub fn wait_for_mark(&self) -> Result<Option<Mark>> {
        match self.never {}
    }
    pub fn traffic(&self) -> Traffic {
        match self.never {}
    }
    pub fn late_compile_time(&self) -> Duration {
        match self.never {}
    }
    pub fn prepare(&self, _: &Launch, _: &[usize], _: bool, _: impl FnOnce() -> Result<HostCode>) -> Result<Compiled> {
        match self.never {}
    }
}

pub(crate) enum Readback {}

impl Readback {
    pub fn has_arrived(&self) -> bool {
        match *self {}
    }
    pub fn finish(self, _: &mut [u8]) -> Result<()> {
        match self {}
    }
}

pub(crate) enum Compiled {}

impl Compiled {
    pub fn run(&mut self, _: &[usize], _: &mut [Operand<'_>], _: &[Option<String>], _: &mut String) -> Result<()> {
        match *self {}
    }
    pub fn route(&self, _: &[Operand<'_>]) -> Route {
        match *self {}
    }
    pub fn on_host(&self) -> Option<&cpu::Compiled> {
        match *self {}
    }
}
