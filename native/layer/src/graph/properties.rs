//! What an application can ask of a pipeline.

use super::GraphDevice;
use super::{Pipeline, session::pipeline_of};
use crate::error::{Error, Fallible};
use crate::ffi::{self, vk, vk::Handle};
use crate::table::lock;
use std::sync::Arc;
use vk::DataGraphPipelinePropertyARM as Property;

/// As in Arm's layer.
const PROFILE: Property = Property::from_raw(0x7fff_fffe);
/// These two are Scoria's own, for its tools, and are not listed.
const PLAN: Property = Property::from_raw(0x7fff_fffd);
const DEVICE: Property = Property::from_raw(0x7fff_fffc);

unsafe fn queried(device: &GraphDevice, info: *const vk::DataGraphPipelineInfoARM) -> Fallible<Option<Arc<Pipeline>>> {
    let handle = info.as_ref().map(|info| info.data_graph_pipeline).filter(|handle| !handle.is_null());
    handle.map(|handle| pipeline_of(device, handle)).transpose()
}

pub unsafe fn available(
    device: &GraphDevice,
    info: *const vk::DataGraphPipelineInfoARM,
    count: &mut u32,
    out: *mut Property,
) -> Fallible<vk::Result> {
    let mut properties = vec![Property::CREATION_LOG];
    // Programs written for Arm's layer take the first property after the log for the profile.
    if let Some(pipeline) = queried(device, info)? {
        properties.extend(pipeline.profile.as_ref().map(|_| PROFILE));
        properties.extend(pipeline.is_in_cache.then_some(Property::IDENTIFIER));
    }
    Ok(ffi::answer(&properties, count, out, |target, property| *target = *property))
}

/// A creation that fails leaves no pipeline, so the null handle stands for the last such one.
unsafe fn value(device: &GraphDevice, pipeline: Option<&Pipeline>, property: Property) -> Option<Vec<u8>> {
    Some(match (property, pipeline) {
        (DEVICE, _) => device.profile.to_string().into(),
        (Property::CREATION_LOG, None) => lock(&device.last_failure).clone().into(),
        (Property::CREATION_LOG, Some(pipeline)) => pipeline.log.clone().into(),
        (Property::IDENTIFIER, Some(pipeline)) => pipeline.identifier.into(),
        (PLAN, Some(pipeline)) => pipeline.plan_json.clone(),
        (PROFILE, Some(pipeline)) => pipeline.profile.as_ref()?.to_json().into(),
        _ => return None,
    })
}

pub unsafe fn get(
    device: &GraphDevice,
    info: *const vk::DataGraphPipelineInfoARM,
    count: u32,
    queries: *mut vk::DataGraphPipelinePropertyQueryResultARM,
) -> Fallible<vk::Result> {
    let pipeline = queried(device, info)?;
    let mut result = vk::Result::SUCCESS;
    for query in ffi::slice_mut(queries, count) {
        let property = query.property;
        let mut bytes = value(device, pipeline.as_deref(), property)
            .ok_or_else(|| Error::invalid(format!("the pipeline has no property {:#x}", property.as_raw())))?;
        let is_text = property != Property::IDENTIFIER;
        bytes.extend(is_text.then_some(0));
        if !query.data.is_null() {
            if query.data_size < bytes.len() {
                result = vk::Result::INCOMPLETE;
                bytes.truncate(query.data_size);
                bytes.last_mut().into_iter().filter(|_| is_text).for_each(|last| *last = 0);
            }
            ffi::slice_mut(query.data.cast(), bytes.len()).copy_from_slice(&bytes);
        }
        (query.is_text, query.data_size) = (is_text.into(), bytes.len());
    }
    Ok(result)
}
