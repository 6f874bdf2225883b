//! `vkCmdCopyTensorARM`: a buffer copy where the elements form few runs, and one kernel for all other strides.

use super::{CommandDevice, record};
use crate::device::Device;
use crate::driver::barrier;
use crate::error::{Fallible, require};
use crate::ffi::{self, object::Object, vk};
use crate::kernels::Kernel;
use crate::tensor::Placement;
use crate::tensor::layout::{Axis, MAX_RANK, Transfer};

/// Up to this many regions, a buffer copy beats a dispatch with its two barriers.
const MAX_FAST_REGIONS: u64 = 16;
const REGIONS_PER_COMMAND: usize = 4096;

/// `THREADS` of `src/compiler/kernels/tensor-copy.ts`.
const THREADS: u64 = 128;

/// The kernel's push constants. Axes start at the innermost, whose steps are units.
#[repr(C)]
struct Arguments {
    source: u64,
    target: u64,
    unit_bytes: u32,
    unit_count: u32,
    threads_per_row: u32,
    extents: [u32; MAX_RANK],
    source_strides: [u32; MAX_RANK],
    target_strides: [u32; MAX_RANK],
    padding: u32,
}

pub unsafe fn copy(device: &CommandDevice, commands: vk::CommandBuffer, info: &vk::CopyTensorInfoARM) -> Fallible {
    record(device, commands, |recording| {
        let (source, target) = (info.src_tensor.value()?.placement(), info.dst_tensor.value()?.placement());
        let (from, to) = (&source.layout, &target.layout);
        require!(source.address != 0 && target.address != 0, "a tensor has no memory");
        require!(
            from.extents == to.extents && from.element_bytes == to.element_bytes,
            "cannot copy shape {:?} with {}-byte elements to shape {:?} with {}-byte elements",
            from.extents,
            from.element_bytes,
            to.extents,
            to.element_bytes
        );
        for region in ffi::slice(info.regions, info.region_count) {
            let values = |values| ffi::slice::<u64>(values, region.dimension_count);
            let at_origin =
                values(region.src_offset).iter().chain(values(region.dst_offset)).all(|&offset| offset == 0);
            let is_whole = values(region.extent).is_empty() || values(region.extent) == from.extents;
            require!(at_origin && is_whole, "a copy's region must be the whole tensor");
        }

        let transfer = Transfer::between(from, to);
        let wants_kernel = transfer.run_count() > MAX_FAST_REGIONS && device.capabilities.computes_on(recording.family);
        match device.copy_kernel.built.get().filter(|_| wants_kernel) {
            Some(kernel) => recording
                .state
                .lend(device, commands, || dispatch(device, commands, kernel, &transfer, [&source, &target])),
            None => copy_regions(device, commands, &transfer, source.buffer, target.buffer),
        }
        Ok(())
    })
}

unsafe fn copy_regions(
    device: &Device,
    commands: vk::CommandBuffer,
    transfer: &Transfer,
    from: vk::Buffer,
    to: vk::Buffer,
) {
    let size = transfer.run_bytes;
    let mut regions = transfer.runs().map(|(src_offset, dst_offset)| vk::BufferCopy { src_offset, dst_offset, size });
    loop {
        let batch: Vec<_> = regions.by_ref().take(REGIONS_PER_COMMAND).collect();
        if batch.is_empty() {
            break;
        }
        (device.next.cmd_copy_buffer)(commands, from, to, batch.len() as u32, batch.as_ptr());
    }
}

unsafe fn dispatch(
    device: &Device,
    commands: vk::CommandBuffer,
    kernel: &Kernel,
    transfer: &Transfer,
    [source, target]: [&Placement; 2],
) {
    let offsets =
        transfer.axes.iter().fold(transfer.run_bytes, |bits, axis| bits | axis.source_stride | axis.target_stride);
    let unit = [16, 4, 2].into_iter().find(|&unit| offsets.is_multiple_of(unit)).unwrap_or(1);
    let run = Axis { extent: transfer.run_bytes / unit, source_stride: unit, target_stride: unit };
    let axis = |index: usize| if index == 0 { Some(&run) } else { transfer.axes.get(index - 1) };
    let unit_count = run.extent * transfer.run_count();
    let groups = unit_count.div_ceil(THREADS);
    let columns = groups.min(device.capabilities.properties.limits.max_compute_work_group_count[0].into());
    let arguments = Arguments {
        source: source.address,
        target: target.address,
        unit_bytes: unit as u32,
        unit_count: unit_count as u32,
        threads_per_row: (columns * THREADS) as u32,
        extents: std::array::from_fn(|index| axis(index).map_or(1, |axis| axis.extent as u32)),
        source_strides: std::array::from_fn(|index| axis(index).map_or(0, |axis| axis.source_stride as u32)),
        target_strides: std::array::from_fn(|index| axis(index).map_or(0, |axis| axis.target_stride as u32)),
        padding: 0,
    };

    // The application synchronizes with a transfer, so the dispatch is chained to that stage on both sides.
    barrier::order(device, commands, barrier::TRANSFER, barrier::COMPUTE);
    kernel.bind(commands);
    kernel.push(commands, ffi::slice(std::ptr::from_ref(&arguments).cast(), size_of::<Arguments>()));
    (device.next.cmd_dispatch)(commands, columns as u32, groups.div_ceil(columns) as u32, 1);
    barrier::order(device, commands, barrier::COMPUTE, barrier::TRANSFER);
}
