//! Every compute queue family runs data graphs, on one engine with three sets of operations.

use crate::driver::Instance;
use crate::error::{Error, Fallible};
use crate::ffi::chain::find_mut;
use crate::ffi::{self, vk};

type OperationType = vk::PhysicalDeviceDataGraphOperationTypeARM;

const TOSA: &str = "TOSA.001000.1";
const OPERATIONS: [(OperationType, &str, u32); 3] = [
    (OperationType::SPIRV_EXTENDED_INSTRUCTION_SET, TOSA, 0),
    (vk::OPERATION_TYPE_OPTICAL_FLOW, "OpticalFlow", 1),
    (OperationType::SPIRV_EXTENDED_INSTRUCTION_SET, "Arm.MotionEngine.100", 0),
];

/// The two profiles, then the extensions.
const TOSA_NAMES: [&str; 10] = [
    "PRO-INT",
    "PRO-FP",
    "EXT-INT16",
    "EXT-INT4",
    "EXT-BF16",
    "EXT-FP8E4M3",
    "EXT-FP8E5M2",
    "EXT-FFT",
    "EXT-DOUBLEROUND",
    "EXT-INEXACTROUND",
];
const TOSA_PROFILES: usize = 2;

type TosaNames = [vk::DataGraphTOSANameQualityARM; TOSA_NAMES.len()];

const fn tosa_names(quality_flags: u32) -> TosaNames {
    let mut names = [vk::DataGraphTOSANameQualityARM { name: vk::StringArray::from_bytes(b""), quality_flags }; 10];
    let mut index = 0;
    while index < names.len() {
        names[index].name = vk::StringArray::from_bytes(TOSA_NAMES[index].as_bytes());
        index += 1;
    }
    names
}

static TOSA_ON_CPU: TosaNames = tosa_names(vk::TOSA_QUALITY_CONFORMANT);
static TOSA_ON_GPU: TosaNames = tosa_names(vk::TOSA_QUALITY_CONFORMANT | vk::TOSA_QUALITY_ACCELERATED);

/// Grids of 1, 2, 4 and 8 pixels.
const FLOW_GRIDS: u32 = 0b1111;
const FLOW_MIN_SIDE: u32 = 64;
const FLOW_MAX_SIDE: u32 = 8192;

fn add_graph_bit(family: &mut vk::QueueFamilyProperties) {
    if family.queue_flags.contains(vk::QueueFlags::COMPUTE) {
        family.queue_flags |= vk::QueueFlags::DATA_GRAPH_ARM;
    }
}

pub unsafe fn families(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    count: &mut u32,
    out: *mut vk::QueueFamilyProperties,
) -> Fallible {
    (instance.next.get_queue_families)(physical, count, out);
    if instance.capabilities(physical)?.graphs {
        ffi::slice_mut(out, *count).iter_mut().for_each(add_graph_bit);
    }
    Ok(())
}

pub unsafe fn families2(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    count: &mut u32,
    out: *mut vk::QueueFamilyProperties2,
) -> Fallible {
    (instance.next.get_queue_families2)(physical, count, out);
    if instance.capabilities(physical)?.graphs {
        ffi::slice_mut(out, *count).iter_mut().for_each(|family| add_graph_bit(&mut family.queue_family_properties));
    }
    Ok(())
}

pub unsafe fn runs_graphs(instance: &Instance, physical: vk::PhysicalDevice, family: u32) -> Fallible<bool> {
    let capabilities = instance.capabilities(physical)?;
    Ok(capabilities.graphs && capabilities.computes_on(family))
}

pub unsafe fn operations(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    family: u32,
    count: &mut u32,
    out: *mut vk::QueueFamilyDataGraphPropertiesARM,
) -> Fallible<vk::Result> {
    let operations: &[_] = if runs_graphs(instance, physical, family)? { &OPERATIONS } else { &[] };
    Ok(ffi::answer(operations, count, out, |target, &(operation_type, name, version)| {
        let name = vk::StringArray::from_bytes(name.as_bytes());
        target.engine = vk::PhysicalDeviceDataGraphProcessingEngineARM::default();
        target.operation = vk::PhysicalDeviceDataGraphOperationSupportARM { operation_type, name, version };
    }))
}

/// The default engine is not foreign, so it needs no external handles.
pub fn engine(
    _: &Instance,
    _: &vk::PhysicalDeviceQueueFamilyDataGraphProcessingEngineInfoARM,
    out: &mut vk::QueueFamilyDataGraphProcessingEnginePropertiesARM,
) {
    out.foreign_semaphore_handle_types = vk::ExternalSemaphoreHandleTypeFlags::empty();
    out.foreign_memory_handle_types = vk::ExternalMemoryHandleTypeFlags::empty();
}

pub unsafe fn operation_properties(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    family: u32,
    selected: &vk::QueueFamilyDataGraphPropertiesARM,
    out: *mut vk::BaseOutStructure,
) -> Fallible {
    let capabilities = instance.capabilities(physical)?;
    let (kind, name) = (selected.operation.operation_type, selected.operation.name.to_string_lossy());
    let is_flow = kind == vk::OPERATION_TYPE_OPTICAL_FLOW;
    let is_known = is_flow || OPERATIONS.iter().any(|known| (known.0, known.1) == (kind, &name));
    if !is_known || !runs_graphs(instance, physical, family)? {
        return Err(Error::invalid(format!("queue family {family} has no data-graph operation \"{name}\"")));
    }
    if let Some(tosa) = find_mut::<vk::QueueFamilyDataGraphTOSAPropertiesARM>(out.cast())
        && name == TOSA
    {
        let on_cpu = capabilities.properties.device_type == vk::PhysicalDeviceType::CPU;
        let (profiles, extensions) = if on_cpu { &TOSA_ON_CPU } else { &TOSA_ON_GPU }.split_at(TOSA_PROFILES);
        (tosa.profile_count, tosa.profiles) = (profiles.len() as u32, profiles.as_ptr());
        (tosa.extension_count, tosa.extensions) = (extensions.len() as u32, extensions.as_ptr());
        tosa.level = vk::TOSA_LEVEL_8K;
    }
    if let Some(flow) = find_mut::<vk::QueueFamilyDataGraphOpticalFlowPropertiesARM>(out.cast())
        && is_flow
    {
        let max_side = FLOW_MAX_SIDE.min(capabilities.properties.limits.max_image_dimension_2d);
        (flow.supported_output_grid_sizes, flow.supported_hint_grid_sizes) = (FLOW_GRIDS, FLOW_GRIDS);
        (flow.hint_supported, flow.cost_supported) = (vk::TRUE, vk::TRUE);
        (flow.min_width, flow.min_height) = (FLOW_MIN_SIDE, FLOW_MIN_SIDE);
        (flow.max_width, flow.max_height) = (max_side, max_side);
    }
    Ok(())
}
