//! The application's objects for a workload's resources, and its push constants. It owns none of the objects.

use crate::allocation::{Bound, Linear};
use crate::error::{Fallible, require};
use crate::plan::{IMAGE, Resource};
use crate::session::Session;
use crate::workload::Workload;
use scoria_common::vk::{self, Handle};
use std::ptr;
use std::sync::Arc;

pub struct Bindings {
    pub session: Arc<Session>,
    /// One for each public resource.
    pub bound: Vec<Option<Bound>>,
    pub push_constants: Vec<u8>,
}

impl Bindings {
    pub fn new(session: Arc<Session>) -> Self {
        Self { bound: vec![None; session.pipelines.workload.plan.public_count], session, push_constants: Vec::new() }
    }

    pub unsafe fn bind(&mut self, workload: &Workload, index: u32, kind: u32, bound: Bound) -> Fallible {
        let pipelines = &self.session.pipelines;
        let resource = workload.public_resource(index)?;
        let name = &resource.name;
        require!(ptr::eq(workload, &*pipelines.workload), "{name} belongs to another workload than the session's");
        resource.expect_kind(kind)?;
        if kind == IMAGE {
            check_image(resource, &bound)?;
        } else {
            require!(bound.handle != 0, "{name} was given a null handle");
            // An object's own size cannot be asked, but it is no more than the memory that it needs.
            let most = Linear::from_raw(kind, bound.handle).needs(&pipelines.objects.device).size;
            require!(most >= resource.byte_size, "{name} needs {} bytes, and was given {most}", resource.byte_size);
        }
        self.bound[index as usize] = Some(bound);
        Ok(())
    }

    pub fn push(&mut self, bytes: &[u8]) -> Fallible {
        let size = self.session.pipelines.push_constant_bytes();
        require!(bytes.len() == size, "the workload takes {size} bytes of push constants, not {}", bytes.len());
        self.push_constants = bytes.into();
        Ok(())
    }
}

fn check_image(resource: &Resource, bound: &Bound) -> Fallible {
    let name = &resource.name;
    require!(!bound.view.is_null(), "{name} needs an image view");
    require!(bound.handle != 0 || !bound.has_layout, "{name} needs its image, for the change of layout");
    let takes_sampler =
        resource.descriptor_type() == vk::DescriptorType::COMBINED_IMAGE_SAMPLER && resource.sampler.is_none();
    require!(!takes_sampler || !bound.sampler.is_null(), "{name} needs a sampler");
    require!(takes_sampler || bound.sampler.is_null(), "{name} takes no sampler from the application");
    require!(
        [resource.range(), Default::default()].contains(&bound.range),
        "{name} needs the subresource range {:?}",
        resource.range()
    );
    Ok(())
}
