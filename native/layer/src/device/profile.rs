//! Describes a device to the compiler, as `src/compiler/plan/device.ts` defines it. It names only features that are enabled.

use crate::driver::{Capabilities, Instance};
use crate::extensions::Requested;
use crate::ffi::{self, vk};
use serde_json::{Value, json};

fn kind(driver: &Capabilities) -> &'static str {
    match driver.properties.device_type {
        vk::PhysicalDeviceType::DISCRETE_GPU => "discrete",
        vk::PhysicalDeviceType::INTEGRATED_GPU => "integrated",
        vk::PhysicalDeviceType::VIRTUAL_GPU => "virtual",
        vk::PhysicalDeviceType::CPU => "cpu",
        _ => "other",
    }
}

fn compute_units(driver: &Capabilities) -> u32 {
    let amd = &driver.amd_cores;
    let counts = [
        driver.nvidia_cores.shader_sm_count,
        driver.amd_active_cores.active_compute_unit_count,
        amd.shader_engine_count * amd.shader_arrays_per_engine_count * amd.compute_units_per_shader_array,
        driver.arm_cores.shader_core_count,
    ];
    counts.into_iter().find(|&count| count > 0).unwrap_or(0)
}

fn component(driver: &Capabilities, kind: vk::ComponentTypeKHR) -> Option<&'static str> {
    match kind {
        vk::ComponentTypeKHR::FLOAT16 => Some("f16"),
        vk::ComponentTypeKHR::FLOAT32 => Some("f32"),
        vk::ComponentTypeKHR::SINT8 => Some("i8"),
        vk::ComponentTypeKHR::SINT32 => Some("i32"),
        vk::ComponentTypeKHR::BFLOAT16 if driver.bfloat16_features.shader_b_float16_cooperative_matrix == vk::TRUE => {
            Some("bf16")
        }
        _ => None,
    }
}

fn matrix_shape(driver: &Capabilities, shape: &vk::CooperativeMatrixPropertiesKHR) -> Option<Value> {
    let is_plain = shape.scope == vk::ScopeKHR::SUBGROUP
        && shape.saturating_accumulation == vk::FALSE
        && (shape.a_type, shape.c_type) == (shape.b_type, shape.result_type);
    let (operand, accumulator) = (component(driver, shape.a_type)?, component(driver, shape.c_type)?);
    is_plain.then(|| {
        json!({ "m": shape.m_size, "n": shape.n_size, "k": shape.k_size, "operand": operand, "accumulator": accumulator })
    })
}

/// Whether the driver lists every tile that `DeviceFeatures.workgroupMatrices` promises.
unsafe fn lists_workgroup_tiles(instance: &Instance, physical: vk::PhysicalDevice, driver: &Capabilities) -> bool {
    const THREADS: [u32; 2] = [128, 256];
    const SIDE_STEP: u32 = 64;
    const DEPTH_STEP: u32 = 32;
    const LARGEST: u32 = 256;
    let (query, limits) = (&instance.next.get_flexible_matrix_properties, &driver.matrix2_properties);
    if !driver.has_workgroup_matrices() || !query.exists() {
        return false;
    }
    let shapes = ffi::ask(|count, out| query(physical, count, out)).unwrap_or_default();
    let (half, single) = (vk::ComponentTypeKHR::FLOAT16, vk::ComponentTypeKHR::FLOAT32);
    let serves = |shape: &vk::CooperativeMatrixFlexibleDimensionsPropertiesNV, threads: u32| {
        (shape.scope, shape.workgroup_invocations) == (vk::ScopeKHR::WORKGROUP, threads)
            && [shape.a_type, shape.b_type, shape.c_type, shape.result_type] == [half, half, single, single]
            && [(SIDE_STEP, shape.m_granularity), (SIDE_STEP, shape.n_granularity), (DEPTH_STEP, shape.k_granularity)]
                .iter()
                .all(|&(step, granularity)| step.checked_rem(granularity) == Some(0))
    };
    limits.cooperative_matrix_flexible_dimensions_max_dimension >= LARGEST
        && THREADS.iter().all(|&threads| {
            threads <= limits.cooperative_matrix_workgroup_scope_max_workgroup_size
                && shapes.iter().any(|shape| serves(shape, threads))
        })
}

fn subgroup_sizes(driver: &Capabilities) -> Vec<u32> {
    if !driver.chooses_subgroup_size() {
        return vec![driver.properties11.subgroup_size];
    }
    let offered = driver.properties13.min_subgroup_size..=driver.properties13.max_subgroup_size;
    (0..u32::BITS).map(|bit| 1 << bit).filter(|size| offered.contains(size)).collect()
}

fn features(driver: &Capabilities, requested: Requested, workgroup_matrices: bool) -> Value {
    let (v12, v13) = (&driver.features12, &driver.features13);
    let (subgroups, floats, sizes) = (&driver.properties11, &driver.properties12, &driver.properties13);
    let on = |flag: vk::Bool32| flag == vk::TRUE;
    // A device that uses only a supplied dependency has had no feature turned on for it.
    let enabled = |flag: vk::Bool32| on(flag) && requested.machine_learning();
    let operations = vk::SubgroupFeatureFlags::ARITHMETIC | vk::SubgroupFeatureFlags::SHUFFLE;
    // A chip with any of these instructions does signed products faster than by unpacking, whatever its driver says.
    let mixed_dots = on(sizes.integer_dot_product4x_8bit_packed_mixed_signedness_accelerated);
    let accelerates_dots = mixed_dots || on(sizes.integer_dot_product4x_8bit_packed_signed_accelerated);
    let rounds_apart = floats.rounding_mode_independence != vk::ShaderFloatControlsIndependence::NONE;
    let has_one_size = sizes.min_subgroup_size == sizes.max_subgroup_size;
    json!({
        "int8": enabled(v12.shader_int8),
        "int16": enabled(driver.features.shader_int16),
        "int64": enabled(driver.features.shader_int64),
        "float16": enabled(v12.shader_float16),
        "storage8": enabled(v12.storage_buffer_8bit_access),
        "storage16": enabled(driver.features11.storage_buffer_16bit_access),
        "dotProduct": enabled(v13.shader_integer_dot_product) && accelerates_dots,
        "mixedDotProduct": enabled(v13.shader_integer_dot_product) && mixed_dots,
        "vulkanMemoryModel": enabled(v12.vulkan_memory_model),
        "subgroupArithmetic": subgroups.subgroup_supported_operations.contains(operations)
            && subgroups.subgroup_supported_stages.contains(vk::ShaderStageFlags::COMPUTE),
        "subgroupSizeControl": enabled(v13.compute_full_subgroups) && (driver.chooses_subgroup_size() || has_one_size),
        "preserveSpecials32": on(floats.shader_signed_zero_inf_nan_preserve_float32),
        "preserveSpecials16": on(floats.shader_signed_zero_inf_nan_preserve_float16),
        "roundToEven16": on(floats.shader_rounding_mode_rte_float16)
            && (rounds_apart || on(floats.shader_rounding_mode_rte_float32)),
        "separateRounding": rounds_apart,
        "imageWriteWithoutFormat": enabled(driver.features.shader_storage_image_write_without_format),
        "workgroupMatrices": workgroup_matrices,
        "replicatedComposites": requested.replicated_composites && !requested.supplied(driver).replicated_composites,
    })
}

pub unsafe fn describe(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    driver: &Capabilities,
    requested: Requested,
) -> Value {
    let matrices = requested.graphs && driver.has_matrices() && instance.next.get_matrix_properties.exists();
    let shapes =
        matrices.then(|| ffi::ask(|count, out| (instance.next.get_matrix_properties)(physical, count, out)).ok());
    let shapes = shapes.flatten().unwrap_or_default();
    let (properties, limits) = (&driver.properties, &driver.properties.limits);
    json!({
        "name": properties.device_name.to_string_lossy(),
        "vendorId": properties.vendor_id,
        "deviceId": properties.device_id,
        "driverId": driver.properties12.driver_id.as_raw(),
        "kind": kind(driver),
        "computeUnits": compute_units(driver),
        "subgroupSize": driver.properties11.subgroup_size,
        "subgroupSizes": subgroup_sizes(driver),
        "maxWorkgroupSubgroups": driver.properties13.max_compute_workgroup_subgroups,
        "maxWorkgroupInvocations": limits.max_compute_work_group_invocations,
        "maxWorkgroupCount": limits.max_compute_work_group_count,
        "maxSharedBytes": limits.max_compute_shared_memory_size,
        "features": features(driver, requested, matrices && lists_workgroup_tiles(instance, physical, driver)),
        "matrixShapes": shapes.iter().filter_map(|shape| matrix_shape(driver, shape)).collect::<Vec<_>>(),
    })
}
