//! A snapshot of bindings that can run: it has the intermediates, the descriptors and the commands.

use crate::allocation::{Bound, Linear, joint_needs};
use crate::bindings::Bindings;
use crate::commands::{Bind, Command, layout_change};
use crate::descriptors;
use crate::error::{Check, Fallible, require};
use crate::objects::{Memory, Objects, Place};
use crate::plan::{Plan, Step, Store};
use crate::session::Session;
use scoria_common::vk::{self, Handle};
use std::sync::{Arc, PoisonError};

pub struct Execution {
    commands: Vec<Command>,
    /// Made by the first `run`, and submitted again by each later one.
    submission: Option<(vk::CommandBuffer, vk::Fence)>,
    objects: Objects,
    _session: Arc<Session>,
}

/// The objects of every resource and store.
struct Placement<'a> {
    plan: &'a Plan,
    bound: Vec<Bound>,
    /// For each store, the image or the buffer that copies use, and the memory where that is the application's.
    stores: Vec<(u64, Memory)>,
    layout_changes: Vec<vk::ImageMemoryBarrier2>,
}

impl Execution {
    pub unsafe fn new(bindings: &Bindings) -> Fallible<Self> {
        let session = &bindings.session;
        let pipelines = &session.pipelines;
        let plan = &pipelines.workload.plan;
        let size = pipelines.push_constant_bytes();
        require!(bindings.push_constants.len() == size, "the workload needs its {size} bytes of push constants");

        let mut objects = Objects::new(&pipelines.objects.device);
        let bound = vec![Bound::default(); plan.resources.len()];
        let mut placement = Placement { plan, bound, stores: Vec::new(), layout_changes: Vec::new() };
        for store in &plan.stores {
            let placed = placement.place(store, bindings, &mut objects)?;
            placement.stores.push(placed);
        }
        let sets = descriptors::write(&mut objects, pipelines, &placement.bound)?;

        let dispatch = |index: usize| {
            let pipeline = &pipelines.list[index];
            let bind = Bind { pipeline: pipeline.handle, layout: pipeline.layout, sets: sets[index].clone() };
            let push_constants = bindings.push_constants[..pipeline.push_constant_bytes as usize].to_vec();
            match session.graphs[index] {
                Some(session) => Command::Graph { bind, session },
                None => Command::Shader { bind, push_constants, groups: plan.executables[index].groups },
            }
        };
        let steps = plan.steps.iter().filter_map(|step| match *step {
            Step::Dispatch { segment } => Some(dispatch(segment)),
            Step::Copy { from, to, row_texels } => placement.copy(from, to, row_texels),
            Step::Barrier => Some(Command::Barrier { reaches_host: false }),
        });
        let changes = &placement.layout_changes;
        let first = (!changes.is_empty()).then(|| Command::Layouts(changes.clone()));
        Ok(Self {
            commands: first.into_iter().chain(steps).collect(),
            submission: None,
            objects,
            _session: session.clone(),
        })
    }

    pub unsafe fn record(&self, target: vk::CommandBuffer) {
        self.commands.iter().for_each(|command| command.record(&self.objects.device, target));
    }

    pub unsafe fn run(&mut self) -> Fallible {
        let (commands, fence) = match self.submission {
            Some(submission) => submission,
            None => {
                let submission = self.record_own()?;
                *self.submission.insert(submission)
            }
        };
        let device = &self.objects.device;
        let info = vk::SubmitInfo { command_buffer_count: 1, command_buffers: &commands, ..Default::default() };
        let queue = device.queue.lock().unwrap_or_else(PoisonError::into_inner);
        (device.vk.queue_submit)(*queue, 1, &info, fence).check("submitting")?;
        drop(queue);
        (device.vk.wait_for_fences)(device.handle, 1, &fence, vk::TRUE, u64::MAX).check("waiting for the run")?;
        (device.vk.reset_fences)(device.handle, 1, &fence).check("resetting a fence")
    }

    unsafe fn record_own(&mut self) -> Fallible<(vk::CommandBuffer, vk::Fence)> {
        let device = self.objects.device.clone();
        let info = vk::CommandPoolCreateInfo { queue_family_index: device.queue_family, ..Default::default() };
        let commands = (*device.vk.create_command_pool, *device.vk.destroy_command_pool);
        let command_pool = self.objects.create(commands, &info, "creating a command pool")?;
        let info = vk::CommandBufferAllocateInfo { command_pool, command_buffer_count: 1, ..Default::default() };
        let mut target = vk::CommandBuffer::null();
        (device.vk.allocate_command_buffers)(device.handle, &info, &mut target).check("allocating a command buffer")?;
        (device.vk.begin_command_buffer)(target, &Default::default()).check("beginning a command buffer")?;
        self.record(target);
        Command::Barrier { reaches_host: true }.record(&device, target);
        (device.vk.end_command_buffer)(target).check("recording")?;
        let commands = (*device.vk.create_fence, *device.vk.destroy_fence);
        Ok((target, self.objects.create(commands, &vk::FenceCreateInfo::default(), "creating a fence")?))
    }
}

impl Placement<'_> {
    unsafe fn place(&mut self, store: &Store, bindings: &Bindings, objects: &mut Objects) -> Fallible<(u64, Memory)> {
        if !store.is_bound && !store.is_copied {
            return Ok(Default::default());
        }
        let mut given = None;
        if store.is_callers {
            let resource = &self.plan.resources[store.members[0]];
            let name = &resource.name;
            let bound = bindings.bound[store.members[0]].ok_or_else(|| format!("{name} is not bound"))?;
            let has_memory = !bound.memory.handle.is_null();
            require!(has_memory || !resource.needs_memory, "{name} shares its memory, so bind it with that memory");
            require!(bound.handle != 0 || !store.is_copied, "{name} is copied, so bind it with its image");
            self.bound[store.members[0]] = bound;
            given = Some(bound);
        }
        let handle = match store.is_image {
            true => self.place_image(store, given, objects)?,
            false => self.place_linear(store, given, objects)?,
        };
        Ok((handle, given.map(|bound| bound.memory).unwrap_or_default()))
    }

    unsafe fn place_image(&mut self, store: &Store, given: Option<Bound>, objects: &mut Objects) -> Fallible<u64> {
        let resource = &self.plan.resources[store.members[0]];
        let mut create =
            || objects.image(resource, Default::default()).map_err(|error| format!("{}: {error}", resource.name));
        let bound = given.map_or_else(&mut create, Ok)?;
        store.members.iter().for_each(|&member| self.bound[member] = bound);
        if bound.has_layout && bound.layout != resource.layout() {
            let layouts = (bound.layout, resource.layout());
            self.layout_changes.push(layout_change(Handle::from_raw(bound.handle), resource.range(), layouts));
        }
        Ok(bound.handle)
    }

    unsafe fn place_linear(&mut self, store: &Store, given: Option<Bound>, objects: &mut Objects) -> Fallible<u64> {
        let mut made = Vec::new();
        for &member in &store.members[store.is_callers.into()..] {
            let object = objects.linear(&self.plan.resources[member], false)?;
            self.bound[member].handle = object.as_raw();
            made.push(object);
        }
        let copied = store.is_copied.then(|| objects.buffer(store.bytes, Default::default())).transpose()?;
        made.extend(copied.map(Linear::Buffer));
        if made.is_empty() {
            return Ok(0);
        }
        let needs = joint_needs(&objects.device, &made);
        let memory = match given {
            None => objects.allocate(needs, if store.is_carried { Place::Shared } else { Place::Device })?,
            Some(Bound { memory, .. }) => {
                let vk::MemoryRequirements { size, alignment, .. } = needs;
                require!(
                    memory.offset % alignment == 0 && memory.size >= size,
                    "what shares the memory of {} needs {size} bytes at a multiple of {alignment}, not {} at {}",
                    self.plan.resources[store.members[0]].name,
                    memory.size,
                    memory.offset
                );
                memory
            }
        };
        made.iter().try_for_each(|object| object.bind(&objects.device, memory))?;
        Ok(copied.map_or(0, Handle::as_raw))
    }

    /// There is nothing to copy where the application has put both stores in the same place.
    fn copy(&self, from: usize, to: usize, row_texels: u32) -> Option<Command> {
        let ((source, here), (target, there)) = (self.stores[from], self.stores[to]);
        if !here.handle.is_null() && (here.handle, here.offset) == (there.handle, there.offset) {
            return None;
        }
        let (from, to) = (&self.plan.stores[from], &self.plan.stores[to]);
        let region = |image: &Store| vk::BufferImageCopy {
            buffer_row_length: row_texels,
            image_subresource: vk::ImageSubresourceLayers {
                aspect_mask: vk::ImageAspectFlags::COLOR,
                layer_count: 1,
                ..Default::default()
            },
            image_extent: self.plan.resources[image.members[0]].extent(),
            ..Default::default()
        };
        Some(if to.is_image {
            Command::ToImage { buffer: Handle::from_raw(source), image: Handle::from_raw(target), region: region(to) }
        } else if from.is_image {
            Command::FromImage {
                buffer: Handle::from_raw(target),
                image: Handle::from_raw(source),
                region: region(from),
            }
        } else {
            Command::Copy {
                from: Handle::from_raw(source),
                to: Handle::from_raw(target),
                size: from.bytes.min(to.bytes),
            }
        })
    }
}
