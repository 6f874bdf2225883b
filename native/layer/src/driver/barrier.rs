//! The layer's own barriers.

use super::Driver;
use crate::ffi::vk;
use vk::{AccessFlags2 as Access, CommandBuffer, PipelineStageFlags2 as Stages};

/// One side of a barrier: the stages, with the ways that they read and write.
pub struct Scope {
    stages: Stages,
    reads: Access,
    writes: Access,
}

pub const COMPUTE: Scope =
    Scope { stages: Stages::COMPUTE_SHADER, reads: Access::SHADER_READ, writes: Access::SHADER_WRITE };
pub const TRANSFER: Scope =
    Scope { stages: Stages::ALL_TRANSFER, reads: Access::TRANSFER_READ, writes: Access::TRANSFER_WRITE };
pub const COMPUTE_AND_TRANSFER: Scope = Scope {
    stages: COMPUTE.stages.union(TRANSFER.stages),
    reads: COMPUTE.reads.union(TRANSFER.reads),
    writes: COMPUTE.writes.union(TRANSFER.writes),
};
pub const HOST: Scope = Scope { stages: Stages::HOST, reads: Access::HOST_READ, writes: Access::HOST_WRITE };

/// One global memory barrier, which costs drivers less than a list of ranges.
pub unsafe fn order(driver: &Driver, commands: CommandBuffer, before: Scope, after: Scope) {
    let barrier = vk::MemoryBarrier2 {
        src_stage_mask: before.stages,
        src_access_mask: before.writes,
        dst_stage_mask: after.stages,
        dst_access_mask: after.reads | after.writes,
        ..Default::default()
    };
    let info = vk::DependencyInfo { memory_barrier_count: 1, memory_barriers: &barrier, ..Default::default() };
    (driver.next.cmd_pipeline_barrier2)(commands, &info);
}
