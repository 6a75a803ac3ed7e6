//! Runs compute shaders on lavapipe, Mesa's Vulkan driver for CPUs.

mod device;
mod images;

use std::collections::BTreeMap;
use std::ffi::CString;
use std::time::Duration;

use ash::prelude::VkResult;
use ash::vk;
use tepui_exec::{Buffer, Job};

use crate::{LayoutRules, assert_valid, to_bytes, to_words};
use device::Device;
use images::BoundImage;

const SETS: u32 = 8;
const PUSH_CONSTANT_BYTES: u32 = 256;
const TIME_LIMIT: Duration = Duration::from_secs(60);
/// Bytes after each buffer, so that a wide load of its last bytes stays inside the allocation.
const SLACK: usize = 64;

/// Validates the module, runs the job and gives the buffers' contents. It does not check `job.expect`.
///
/// A sampled image is bound together with the job's sampler at the same descriptor. Samplers have no descriptors of their own.
#[track_caller]
pub fn run(words: &[u32], job: &Job) -> Outcome {
    assert_eq!(job.subgroup_size, 8, "the driver has subgroups of 8");
    // The driver may do anything with an invalid module, such as crash the whole test binary.
    assert_valid(words, LayoutRules::Scalar);
    let mut dispatch = Dispatch { device: Device::get(), cleanup: Vec::new() };
    // SAFETY: the module is valid, and `Dispatch` keeps every object until the device is done with it.
    unsafe { dispatch.run(words, job) }.unwrap_or_else(|error| panic!("the driver failed: {error}"))
}

/// Runs the job, and panics unless it ends with what it expects.
#[track_caller]
pub fn assert_runs(words: &[u32], job: &Job) {
    if let Err(difference) = run(words, job).check(job) {
        panic!("{difference}");
    }
}

/// Each buffer's name and what it holds after a dispatch, in the job's order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome(pub Vec<(String, Vec<u8>)>);

impl Outcome {
    /// Checks it against what the job expects, which must be something.
    pub fn check(&self, job: &Job) -> Result<(), tepui_exec::Error> {
        assert!(!job.expect.is_empty(), "the job expects nothing");
        tepui_exec::Outcome::of_buffers(job, self.0.iter().map(|(_, bytes)| bytes.clone())).check(job)
    }

    /// A buffer's bytes.
    pub fn bytes(&self, name: &str) -> &[u8] {
        let found = self.0.iter().find(|(buffer, _)| buffer == name);
        &found.unwrap_or_else(|| panic!("the job has no buffer `{name}`")).1
    }

    /// A buffer's words.
    pub fn words(&self, name: &str) -> Vec<u32> {
        to_words(self.bytes(name))
    }
}

struct Mapped {
    handle: vk::Buffer,
    bytes: *mut u8,
    /// The image that its bytes are copied to and from.
    image: Option<BoundImage>,
}

type Cleanup = Box<dyn FnOnce(&ash::Device)>;

/// The Vulkan objects of one dispatch, destroyed with it in the reverse order of their making.
struct Dispatch {
    device: &'static Device,
    cleanup: Vec<Cleanup>,
}

impl Drop for Dispatch {
    fn drop(&mut self) {
        self.cleanup.drain(..).rev().for_each(|destroy| destroy(&self.device.api));
    }
}

fn descriptor_type(buffer: &Buffer, mapped: &Mapped) -> vk::DescriptorType {
    match &mapped.image {
        Some(image) => image.descriptor_type,
        None if buffer.uniform => vk::DescriptorType::UNIFORM_BUFFER,
        None => vk::DescriptorType::STORAGE_BUFFER,
    }
}

#[expect(unsafe_op_in_unsafe_fn, reason = "nearly every line is a Vulkan call")]
impl Dispatch {
    fn own<T: Copy + 'static>(
        &mut self,
        object: T,
        destroy: unsafe fn(&ash::Device, T, Option<&vk::AllocationCallbacks>),
    ) -> T {
        // SAFETY: each object is handed over once, with its own destructor.
        self.cleanup.push(Box::new(move |api| unsafe { destroy(api, object, None) }));
        object
    }

    unsafe fn run(&mut self, words: &[u32], job: &Job) -> VkResult<Outcome> {
        let api = &self.device.api;
        let mut mapped =
            job.buffers.iter().map(|buffer| self.buffer(buffer)).collect::<VkResult<Vec<_>>>()?;
        self.images(words, job, &mut mapped)?;
        for (buffer, holder) in job.buffers.iter().zip(&mapped) {
            for (at, name) in &buffer.pointers {
                assert!(at + 8 <= buffer.bytes.len(), "a pointer lies outside `{}`", buffer.name);
                let target = job.buffers.iter().position(|buffer| buffer.name == *name);
                let target = target.unwrap_or_else(|| panic!("the job has no buffer `{name}`"));
                let info = vk::BufferDeviceAddressInfo::default().buffer(mapped[target].handle);
                holder.bytes.add(*at).cast::<u64>().write_unaligned(api.get_buffer_device_address(&info));
            }
        }
        let (layout, sets) = self.descriptors(job, &mapped)?;
        let pipeline = self.pipeline(words, job, layout)?;
        self.submit(|commands| {
            images::upload(api, commands, &mapped);
            let compute = vk::PipelineBindPoint::COMPUTE;
            api.cmd_bind_pipeline(commands, compute, pipeline);
            api.cmd_bind_descriptor_sets(commands, compute, layout, 0, &sets, &[]);
            let mut constants = job.push_constants.clone();
            assert!(constants.len() <= PUSH_CONSTANT_BYTES as usize, "too many push constants");
            constants.resize(PUSH_CONSTANT_BYTES as usize, 0);
            api.cmd_push_constants(commands, layout, vk::ShaderStageFlags::COMPUTE, 0, &constants);
            let [x, y, z] = job.workgroups;
            api.cmd_dispatch(commands, x, y, z);
            images::download(api, commands, &mapped);
        })?;
        let contents = job.buffers.iter().zip(&mapped).map(|(buffer, mapped)| {
            (buffer.name.clone(), std::slice::from_raw_parts(mapped.bytes, buffer.bytes.len()).to_vec())
        });
        Ok(Outcome(contents.collect()))
    }

    unsafe fn buffer(&mut self, buffer: &Buffer) -> VkResult<Mapped> {
        use vk::BufferUsageFlags as Usage;
        let api = &self.device.api;
        let size = buffer.bytes.len() + SLACK;
        let usage = Usage::STORAGE_BUFFER
            | Usage::UNIFORM_BUFFER
            | Usage::SHADER_DEVICE_ADDRESS
            | Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST;
        let info = vk::BufferCreateInfo::default().size(size as u64).usage(usage);
        let handle = self.own(api.create_buffer(&info, None)?, ash::Device::destroy_buffer);
        let mut flags = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(api.get_buffer_memory_requirements(handle).size)
            .memory_type_index(self.device.host_memory)
            .push_next(&mut flags);
        let memory = self.own(api.allocate_memory(&info, None)?, ash::Device::free_memory);
        api.bind_buffer_memory(handle, memory, 0)?;
        let bytes = api.map_memory(memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())?.cast::<u8>();
        bytes.write_bytes(0, size);
        bytes.copy_from_nonoverlapping(buffer.bytes.as_ptr(), buffer.bytes.len());
        Ok(Mapped { handle, bytes, image: None })
    }

    unsafe fn set_layout(
        &mut self,
        job: &Job,
        mapped: &[Mapped],
        wanted: u32,
    ) -> VkResult<vk::DescriptorSetLayout> {
        let mut bindings = BTreeMap::new();
        for (buffer, mapped) in job.buffers.iter().zip(mapped) {
            let Some(at) = buffer.descriptor.filter(|at| at.binding.set == wanted) else { continue };
            let first = vk::DescriptorSetLayoutBinding::default()
                .binding(at.binding.binding)
                .descriptor_type(descriptor_type(buffer, mapped))
                .stage_flags(vk::ShaderStageFlags::COMPUTE);
            let binding = bindings.entry(at.binding).or_insert(first);
            binding.descriptor_count = binding.descriptor_count.max(at.element + 1);
        }
        let bindings: Vec<_> = bindings.into_values().collect();
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        let layout = self.device.api.create_descriptor_set_layout(&info, None)?;
        Ok(self.own(layout, ash::Device::destroy_descriptor_set_layout))
    }

    unsafe fn descriptors(
        &mut self,
        job: &Job,
        mapped: &[Mapped],
    ) -> VkResult<(vk::PipelineLayout, Vec<vk::DescriptorSet>)> {
        let api = &self.device.api;
        let layouts = (0..SETS).map(|set| self.set_layout(job, mapped, set)).collect::<VkResult<Vec<_>>>()?;
        let stage_flags = vk::ShaderStageFlags::COMPUTE;
        let ranges = [vk::PushConstantRange { stage_flags, offset: 0, size: PUSH_CONSTANT_BYTES }];
        let info =
            vk::PipelineLayoutCreateInfo::default().set_layouts(&layouts).push_constant_ranges(&ranges);
        let layout = self.own(api.create_pipeline_layout(&info, None)?, ash::Device::destroy_pipeline_layout);

        let sizes = [
            vk::DescriptorType::STORAGE_BUFFER,
            vk::DescriptorType::UNIFORM_BUFFER,
            vk::DescriptorType::COMBINED_IMAGE_SAMPLER,
            vk::DescriptorType::STORAGE_IMAGE,
        ]
        .map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: 1024 });
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(SETS).pool_sizes(&sizes);
        let pool = self.own(api.create_descriptor_pool(&info, None)?, ash::Device::destroy_descriptor_pool);
        let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts);
        let sets = api.allocate_descriptor_sets(&info)?;
        for (buffer, mapped) in job.buffers.iter().zip(mapped) {
            let Some(at) = buffer.descriptor else { continue };
            // Vulkan has no empty ranges, and an address table may have no entries.
            let range = buffer.bytes.len().max(1) as u64;
            let info = [vk::DescriptorBufferInfo { buffer: mapped.handle, offset: 0, range }];
            let write = vk::WriteDescriptorSet::default()
                .dst_set(sets[at.binding.set as usize])
                .dst_binding(at.binding.binding)
                .dst_array_element(at.element)
                .descriptor_type(descriptor_type(buffer, mapped));
            let write = match &mapped.image {
                Some(image) => write.image_info(std::slice::from_ref(&image.info)),
                None => write.buffer_info(&info),
            };
            api.update_descriptor_sets(&[write], &[]);
        }
        Ok((layout, sets))
    }

    unsafe fn pipeline(
        &mut self,
        words: &[u32],
        job: &Job,
        layout: vk::PipelineLayout,
    ) -> VkResult<vk::Pipeline> {
        let api = &self.device.api;
        let info = vk::ShaderModuleCreateInfo::default().code(words);
        let module = self.own(api.create_shader_module(&info, None)?, ash::Device::destroy_shader_module);
        let (ids, values): (Vec<u32>, Vec<u32>) =
            job.spec.iter().map(|(&id, &bits)| (id, bits as u32)).unzip();
        let entry =
            |(i, constant_id): (u32, u32)| vk::SpecializationMapEntry { constant_id, offset: 4 * i, size: 4 };
        let entries: Vec<_> = (0..).zip(ids).map(entry).collect();
        let values = to_bytes(&values);
        let spec = vk::SpecializationInfo::default().map_entries(&entries).data(&values);
        let name = CString::new(job.entry.as_deref().unwrap_or("main")).expect("an entry point's name");
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(module)
            .name(&name)
            .specialization_info(&spec);
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
        let made = api.create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
        Ok(self.own(made.map_err(|(_, error)| error)?[0], ash::Device::destroy_pipeline))
    }

    /// Runs the commands that `record` gives, and makes what they wrote visible to the host.
    unsafe fn submit(&mut self, record: impl FnOnce(vk::CommandBuffer)) -> VkResult<()> {
        let api = &self.device.api;
        let pool = api.create_command_pool(&vk::CommandPoolCreateInfo::default(), None)?;
        self.own(pool, ash::Device::destroy_command_pool);
        let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        let commands = api.allocate_command_buffers(&info)?;
        api.begin_command_buffer(commands[0], &vk::CommandBufferBeginInfo::default())?;
        record(commands[0]);
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .dst_access_mask(vk::AccessFlags::HOST_READ);
        let (from, to) = (vk::PipelineStageFlags::ALL_COMMANDS, vk::PipelineStageFlags::HOST);
        api.cmd_pipeline_barrier(commands[0], from, to, vk::DependencyFlags::empty(), &[barrier], &[], &[]);
        api.end_command_buffer(commands[0])?;

        let done = self.own(api.create_fence(&Default::default(), None)?, ash::Device::destroy_fence);
        let queue = self.device.queue.lock().expect("a queue that no test has broken");
        api.queue_submit(*queue, &[vk::SubmitInfo::default().command_buffers(&commands)], done)?;
        // A shader that hangs still uses its objects, so they are leaked.
        api.wait_for_fences(&[done], true, TIME_LIMIT.as_nanos() as u64).inspect_err(|_| self.cleanup.clear())
    }
}
