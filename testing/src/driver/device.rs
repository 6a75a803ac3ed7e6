//! Opens lavapipe, once for the process.

use std::env;
use std::sync::{Mutex, OnceLock};

use ash::vk;

use crate::tools;

pub(super) struct Device {
    pub(super) api: ash::Device,
    pub(super) queue: Mutex<vk::Queue>,
    /// The index of a memory type that the host can map, and need not flush.
    pub(super) host_memory: u32,
    /// Keeps the loader's code in memory.
    _loader: ash::Entry,
}

impl Device {
    pub(super) fn get() -> &'static Self {
        static DEVICE: OnceLock<Device> = OnceLock::new();
        DEVICE.get_or_init(|| {
            let manifest = tools::lavapipe_manifest();
            // SAFETY: std locks the environment against Rust code, and the only other code that reads it
            // is the loader and the driver, which are not in memory until these calls are over.
            unsafe {
                env::set_var("VK_DRIVER_FILES", manifest);
                env::set_var("LP_NATIVE_VECTOR_WIDTH", "256"); // subgroups of 8 on every CPU
                env::set_var("LP_NUM_THREADS", "1");
            }
            Self::open().unwrap_or_else(|error| panic!("cannot open lavapipe: {error}"))
        })
    }

    /// Enables every feature that shaders can ask for, but not robust access, which would hide a wrong
    /// address.
    fn open() -> Result<Self, Box<dyn std::error::Error>> {
        // SAFETY: the library is the Vulkan loader, and each call gets handles that the last ones gave.
        unsafe {
            let loader = ash::Entry::load_from(tools::library("libvulkan.so.1"))?;
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
            let info = vk::InstanceCreateInfo::default().application_info(&application);
            let instance = loader.create_instance(&info, None)?;
            let physical = *instance.enumerate_physical_devices()?.first().ok_or("there is no device")?;

            let mut v11 = vk::PhysicalDeviceVulkan11Features::default();
            let mut v12 = vk::PhysicalDeviceVulkan12Features::default();
            let mut v13 = vk::PhysicalDeviceVulkan13Features::default();
            let mut atomics = vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT::default();
            let mut layout = vk::PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR::default();
            let mut features = vk::PhysicalDeviceFeatures2::default()
                .push_next(&mut v11)
                .push_next(&mut v12)
                .push_next(&mut v13)
                .push_next(&mut atomics)
                .push_next(&mut layout);
            instance.get_physical_device_features2(physical, &mut features);
            features.features.robust_buffer_access = vk::FALSE;

            let offered = instance.enumerate_device_extension_properties(physical)?;
            let wanted =
                [ash::ext::shader_atomic_float::NAME, ash::khr::workgroup_memory_explicit_layout::NAME];
            let extensions: Vec<_> = wanted
                .into_iter()
                .filter(|&name| offered.iter().any(|offer| offer.extension_name_as_c_str() == Ok(name)))
                .map(|name| name.as_ptr())
                .collect();
            let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
            let info = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&extensions)
                .push_next(&mut features);
            let api = instance.create_device(physical, &info, None)?;

            let mapped = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
            let memory = instance.get_physical_device_memory_properties(physical);
            let mut types = memory.memory_types_as_slice().iter();
            let host_memory = types.position(|ty| ty.property_flags.contains(mapped));
            let host_memory = host_memory.ok_or("the host can map no memory")? as u32;
            Ok(Self { queue: Mutex::new(api.get_device_queue(0, 0)), api, host_memory, _loader: loader })
        }
    }
}
