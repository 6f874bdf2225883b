//! Creates the instance and the device of a context that the library owns.

use crate::device::{Handles, InstanceCommands};
use crate::error::{Check, Fallible};
use crate::{features, layer_folder};
use scoria_common::ffi;
use scoria_common::vk::{self, Handle, PhysicalDeviceType as Kind};
use std::ffi::{CStr, c_void};
use std::path::PathBuf;
use std::{mem, ptr};

const VULKAN_1_3: u32 = 1 << 22 | 3 << 12;
const LAYERS: [&CStr; 2] = [c"VK_LAYER_ML_Graph_Emulation", c"VK_LAYER_ML_Tensor_Emulation"];
const PORTABILITY: &CStr = c"VK_KHR_portability_enumeration";
const PREFERENCE: [Kind; 5] = [Kind::DISCRETE_GPU, Kind::INTEGRATED_GPU, Kind::VIRTUAL_GPU, Kind::CPU, Kind::OTHER];

pub struct Wishes<'a> {
    pub extensions: Vec<&'a CStr>,
    /// The application's own feature structures.
    pub features: *mut c_void,
    pub layer_folder: Option<PathBuf>,
}

struct Instance {
    handle: vk::Instance,
    vk: InstanceCommands,
}

struct Candidate {
    physical: vk::PhysicalDevice,
    /// Zero is the best kind of device.
    rank: usize,
    extensions: Vec<vk::ExtensionProperties>,
    /// One that runs shaders and graphs.
    queue_family: Option<u32>,
}

impl Candidate {
    fn has(&self, name: &CStr) -> bool {
        self.extensions.iter().any(|each| each.extension_name.as_cstr() == name)
    }

    fn runs_graphs(&self) -> bool {
        self.queue_family.is_some() && self.has(c"VK_ARM_tensors") && self.has(c"VK_ARM_data_graph")
    }
}

/// The layers are enabled only where the best device lacks the extensions without them.
pub unsafe fn open(find: vk::PFN_vkGetInstanceProcAddr, wishes: Wishes) -> Fallible<Handles> {
    let global = InstanceCommands::of(find, vk::Instance::null());
    let mut instance = Instance::new(find, &global, &[])?;
    let mut candidates = instance.candidates();
    let best = candidates.first().ok_or("no Vulkan 1.3 device was found")?.rank;
    if !candidates.iter().any(|each| each.rank == best && each.runs_graphs()) && find_layers(&global, &wishes) {
        drop(instance);
        instance = Instance::new(find, &global, &LAYERS)?;
        candidates = instance.candidates();
    }
    candidates.retain(Candidate::runs_graphs);
    let lacked = |candidate: &Candidate| wishes.extensions.iter().find(|name| !candidate.has(name));
    let Some(chosen) = candidates.iter().find(|candidate| lacked(candidate).is_none()) else {
        return Err(match candidates.first().and_then(lacked) {
            Some(name) => format!("no device that runs graphs has the extension {}", name.to_string_lossy()),
            None => "no device has VK_ARM_data_graph, and Scoria's layers were not found: give their folder as \
                     layerFolder, or in VK_ADD_LAYER_PATH"
                .into(),
        });
    };
    let (physical, queue_family) = (chosen.physical, chosen.queue_family.unwrap_or_default());
    let device = features::create_device(&instance.vk, physical, queue_family, &|name| chosen.has(name), &wishes)?;
    Ok(Handles { instance: mem::take(&mut instance.handle), physical, device, queue_family })
}

unsafe fn find_layers(global: &InstanceCommands, wishes: &Wishes) -> bool {
    let are_known = || {
        let known = ffi::ask(|count, layers| (global.enumerate_layers)(count, layers)).unwrap_or_default();
        LAYERS.iter().all(|&name| known.iter().any(|layer| layer.layer_name.as_cstr() == name))
    };
    are_known()
        || layer_folder::find(wishes.layer_folder.clone()).is_some_and(|folder| {
            layer_folder::add_to_search(&folder);
            are_known()
        })
}

impl Instance {
    unsafe fn new(find: vk::PFN_vkGetInstanceProcAddr, global: &InstanceCommands, layers: &[&CStr]) -> Fallible<Self> {
        let known = ffi::ask(|count, all| (global.enumerate_instance_extensions)(ptr::null(), count, all));
        let is_portable = known.unwrap_or_default().iter().any(|each| each.extension_name.as_cstr() == PORTABILITY);
        let application =
            vk::ApplicationInfo { engine_name: c"Scoria".as_ptr(), api_version: VULKAN_1_3, ..Default::default() };
        let layers = Vec::from_iter(layers.iter().map(|name| name.as_ptr()));
        let extensions = [PORTABILITY.as_ptr()];
        let info = vk::InstanceCreateInfo {
            flags: if is_portable { vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR } else { Default::default() },
            application_info: &application,
            enabled_layer_count: layers.len() as u32,
            enabled_layer_names: layers.as_ptr(),
            enabled_extension_count: is_portable.into(),
            enabled_extension_names: extensions.as_ptr(),
            ..Default::default()
        };
        let mut handle = vk::Instance::null();
        (global.create_instance)(&info, ptr::null(), &mut handle).check("creating an instance")?;
        Ok(Self { handle, vk: InstanceCommands::of(find, handle) })
    }

    /// The Vulkan 1.3 devices, the best first.
    unsafe fn candidates(&self) -> Vec<Candidate> {
        let devices = ffi::ask(|count, all| (self.vk.enumerate_devices)(self.handle, count, all)).unwrap_or_default();
        let usable = devices.into_iter().filter(|&physical| self.vk.properties(physical).api_version >= VULKAN_1_3);
        let mut candidates = Vec::from_iter(usable.map(|physical| self.describe(physical)));
        candidates.sort_by_key(|candidate| candidate.rank);
        candidates
    }

    unsafe fn describe(&self, physical: vk::PhysicalDevice) -> Candidate {
        let kind = self.vk.properties(physical).device_type;
        let extensions =
            ffi::ask(|count, all| (self.vk.enumerate_device_extensions)(physical, ptr::null(), count, all));
        let families = ffi::ask(|count, all| {
            (self.vk.get_queue_families)(physical, count, all);
            vk::Result::SUCCESS
        });
        let needed = vk::QueueFlags::COMPUTE | vk::QueueFlags::DATA_GRAPH_ARM;
        let family = families.unwrap_or_default().iter().position(|family| family.queue_flags.contains(needed));
        Candidate {
            physical,
            rank: PREFERENCE.iter().position(|&each| each == kind).unwrap_or(PREFERENCE.len()),
            extensions: extensions.unwrap_or_default(),
            queue_family: family.map(|index| index as u32),
        }
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            unsafe { (self.vk.destroy_instance)(self.handle, ptr::null()) }
        }
    }
}
