//! What a command buffer has bound. The data-graph bind point exists only here. The compute bind point is the
//! driver's, but graphs and copies borrow it, and must put the application's bindings back.

use crate::descriptor::{layout::PipelineLayout, write::Write};
use crate::driver::Driver;
use crate::ffi::vk;
use std::collections::BTreeMap;
use std::sync::Arc;

const COMPUTE: vk::PipelineBindPoint = vk::PipelineBindPoint::COMPUTE;

/// Where one set's descriptors come from.
#[derive(Clone)]
pub enum Descriptors {
    Set { handle: vk::DescriptorSet, dynamic_offsets: Vec<u32> },
    Pushed(Vec<Arc<Write>>),
    Buffer { index: u32, offset: u64 },
    EmbeddedSamplers,
}

impl Descriptors {
    pub unsafe fn bind(&self, driver: &Driver, commands: vk::CommandBuffer, layout: vk::PipelineLayout, set: u32) {
        let next = &driver.next;
        match self {
            Self::Set { handle, dynamic_offsets: offsets } => {
                (next.cmd_bind_descriptor_sets)(
                    commands,
                    COMPUTE,
                    layout,
                    set,
                    1,
                    handle,
                    offsets.len() as u32,
                    offsets.as_ptr(),
                );
            }
            Self::Pushed(writes) => {
                let writes: Vec<_> = writes.iter().map(|write| write.raw).collect();
                (next.cmd_push_descriptor_set)(commands, COMPUTE, layout, set, writes.len() as u32, writes.as_ptr());
            }
            Self::Buffer { index, offset } => {
                (next.cmd_set_descriptor_buffer_offsets)(commands, COMPUTE, layout, set, 1, index, offset);
            }
            Self::EmbeddedSamplers => {
                (next.cmd_bind_descriptor_buffer_embedded_samplers)(commands, COMPUTE, layout, set)
            }
        }
    }
}

/// The sets of one bind point, each with the layout that bound it.
#[derive(Default)]
pub struct Sets(BTreeMap<u32, (Arc<PipelineLayout>, Descriptors)>);

impl Sets {
    pub fn bind(&mut self, layout: &Arc<PipelineLayout>, set: u32, mut descriptors: Descriptors) {
        // Vulkan's rule: binding a set disturbs those bound with an incompatible layout.
        self.0.retain(|&other, (earlier, _)| layout.is_compatible(earlier, set.min(other)));
        // Pushes accumulate.
        if let Descriptors::Pushed(writes) = &mut descriptors
            && let Some((_, Descriptors::Pushed(mut earlier))) = self.0.remove(&set)
        {
            earlier.retain(|old| !writes.iter().any(|new| new.replaces(old)));
            writes.splice(..0, earlier);
        }
        self.0.insert(set, (layout.clone(), descriptors));
    }

    /// The descriptors of `set`, if they suit a pipeline that has `layout`.
    pub fn get(&self, set: u32, layout: &PipelineLayout) -> Option<&Descriptors> {
        let (bound_with, descriptors) = self.0.get(&set)?;
        bound_with.set(set)?.has_bindings_of(layout.set(set)?).then_some(descriptors)
    }
}

pub enum Program {
    Pipeline(vk::Pipeline),
    Shader(vk::ShaderEXT),
}

pub struct Constants {
    pub layout: Arc<PipelineLayout>,
    pub stages: vk::ShaderStageFlags,
    pub offset: u32,
    pub bytes: Vec<u8>,
}

impl Constants {
    fn replaces(&self, earlier: &Self) -> bool {
        let end = |constants: &Self| constants.offset as usize + constants.bytes.len();
        self.stages.contains(earlier.stages) && self.offset <= earlier.offset && end(self) >= end(earlier)
    }
}

#[derive(Default)]
pub struct State {
    pub program: Option<Program>,
    /// Conditional rendering, which applies to the application's dispatches but not to graphs or copies.
    pub condition: Option<vk::ConditionalRenderingBeginInfoEXT>,
    pub compute: Sets,
    pub graph: Sets,
    /// Bound by stage flags, which have no bit for graphs. A graph uses these where `graph` has nothing.
    pub by_stage: Sets,
    /// Of every stage, since all bind points share them. Oldest first.
    constants: Vec<Constants>,
}

impl State {
    pub fn push(&mut self, constants: Constants) {
        self.constants.retain(|earlier| !constants.replaces(earlier));
        self.constants.push(constants);
    }

    pub fn forget_compute(&mut self) {
        *self = Self { graph: std::mem::take(&mut self.graph), condition: self.condition, ..Self::default() };
    }

    /// Lends the compute bind point to `dispatches`.
    pub unsafe fn lend<R>(&self, driver: &Driver, commands: vk::CommandBuffer, dispatches: impl FnOnce() -> R) -> R {
        self.condition.iter().for_each(|_| (driver.next.cmd_end_conditional_rendering)(commands));
        let result = dispatches();
        self.restore(driver, commands);
        self.condition.iter().for_each(|condition| (driver.next.cmd_begin_conditional_rendering)(commands, condition));
        result
    }

    unsafe fn restore(&self, driver: &Driver, commands: vk::CommandBuffer) {
        match &self.program {
            Some(Program::Pipeline(pipeline)) => (driver.next.cmd_bind_pipeline)(commands, COMPUTE, *pipeline),
            Some(Program::Shader(shader)) => {
                (driver.next.cmd_bind_shaders)(commands, 1, &vk::ShaderStageFlags::COMPUTE, shader)
            }
            None => {}
        }
        for (&set, (layout, descriptors)) in &self.compute.0 {
            descriptors.bind(driver, commands, layout.object.handle, set);
        }
        for Constants { layout, stages, offset, bytes } in &self.constants {
            let (size, values) = (bytes.len() as u32, bytes.as_ptr().cast());
            (driver.next.cmd_push_constants)(commands, layout.object.handle, *stages, *offset, size, values);
        }
    }
}
