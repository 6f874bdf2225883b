//! Writes the descriptor sets of one execution.

use crate::allocation::Bound;
use crate::error::{Check, Fallible};
use crate::objects::Objects;
use crate::pipelines::Pipelines;
use crate::plan::{BUFFER, Resource, TENSOR};
use scoria_common::vk::{self, Handle};
use std::collections::hash_map::{Entry, HashMap};
use std::ptr;

enum Descriptor {
    Tensor(vk::TensorViewARM),
    Buffer(vk::DescriptorBufferInfo),
    Image(vk::DescriptorImageInfo),
}

/// `bound` has an entry for each resource. The result has the sets of each executable.
pub unsafe fn write(
    objects: &mut Objects,
    pipelines: &Pipelines,
    bound: &[Bound],
) -> Fallible<Vec<Vec<vk::DescriptorSet>>> {
    let device = objects.device.clone();
    let plan = &pipelines.workload.plan;
    let mut descriptors = HashMap::new();
    let mut all = Vec::new();
    for (executable, pipeline) in plan.executables.iter().zip(&pipelines.list) {
        let resources = executable.bindings.iter().map(|each| &plan.resources[each.resource as usize]);
        let sets = allocate(objects, &pipeline.set_layouts, resources)?;
        for binding in &executable.bindings {
            let index = binding.resource as usize;
            let resource = &plan.resources[index];
            let descriptor = match descriptors.entry(index) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(describe(objects, resource, &bound[index])?),
            };
            let mut tensors = vk::WriteDescriptorSetTensorARM { tensor_view_count: 1, ..Default::default() };
            let mut write = vk::WriteDescriptorSet {
                dst_set: sets[binding.set as usize],
                dst_binding: binding.binding,
                descriptor_count: 1,
                descriptor_type: resource.descriptor_type(),
                ..Default::default()
            };
            match &*descriptor {
                Descriptor::Buffer(info) => write.buffer_info = info,
                Descriptor::Image(info) => write.image_info = info,
                Descriptor::Tensor(view) => {
                    tensors.tensor_views = view;
                    write.next = ptr::from_ref(&tensors).cast();
                }
            }
            (device.vk.update_descriptor_sets)(device.handle, 1, &write, 0, ptr::null());
        }
        all.push(sets);
    }
    Ok(all)
}

unsafe fn describe(objects: &mut Objects, resource: &Resource, bound: &Bound) -> Fallible<Descriptor> {
    Ok(match resource.kind {
        TENSOR => Descriptor::Tensor(objects.tensor_view(Handle::from_raw(bound.handle), resource.format())?),
        BUFFER => {
            let buffer = Handle::from_raw(bound.handle);
            Descriptor::Buffer(vk::DescriptorBufferInfo { buffer, offset: 0, range: vk::WHOLE_SIZE })
        }
        _ => Descriptor::Image(vk::DescriptorImageInfo {
            sampler: resource.sampler.map_or(Ok(bound.sampler), |sampler| objects.sampler(&sampler))?,
            image_view: bound.view,
            image_layout: resource.layout(),
        }),
    })
}

unsafe fn allocate<'a>(
    objects: &mut Objects,
    layouts: &[vk::DescriptorSetLayout],
    resources: impl Iterator<Item = &'a Resource>,
) -> Fallible<Vec<vk::DescriptorSet>> {
    if layouts.is_empty() {
        return Ok(Vec::new());
    }
    let device = objects.device.clone();
    let sizes = Vec::from_iter(
        resources.map(|each| vk::DescriptorPoolSize { type_: each.descriptor_type(), descriptor_count: 1 }),
    );
    let info = vk::DescriptorPoolCreateInfo {
        max_sets: layouts.len() as u32,
        pool_size_count: sizes.len() as u32,
        pool_sizes: sizes.as_ptr(),
        ..Default::default()
    };
    let commands = (*device.vk.create_descriptor_pool, *device.vk.destroy_descriptor_pool);
    let info = vk::DescriptorSetAllocateInfo {
        descriptor_pool: objects.create(commands, &info, "creating a descriptor pool")?,
        descriptor_set_count: layouts.len() as u32,
        set_layouts: layouts.as_ptr(),
        ..Default::default()
    };
    let mut sets = vec![vk::DescriptorSet::null(); layouts.len()];
    (device.vk.allocate_descriptor_sets)(device.handle, &info, sets.as_mut_ptr())
        .check("allocating descriptor sets")?;
    Ok(sets)
}
