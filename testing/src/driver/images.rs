//! Gives the driver a job's images and samplers. The module's variables say what kind of view each needs.

use ash::prelude::VkResult;
use ash::vk;
use tepui_exec::{Image, Job, Sampler};
use tepui_ir::{Dimension, ImageFormat, ImageType, ImageUsage};

use super::{Dispatch, Mapped};

pub(super) struct BoundImage {
    pub(super) descriptor_type: vk::DescriptorType,
    pub(super) info: vk::DescriptorImageInfo,
    handle: vk::Image,
    whole: vk::ImageSubresourceRange,
    /// Where each level lies in the buffer.
    levels: Vec<vk::BufferImageCopy>,
}

#[expect(unsafe_op_in_unsafe_fn, reason = "nearly every line is a Vulkan call")]
impl Dispatch {
    pub(super) unsafe fn images(&mut self, words: &[u32], job: &Job, mapped: &mut [Mapped]) -> VkResult<()> {
        if job.buffers.iter().all(|buffer| buffer.image.is_none()) {
            return Ok(());
        }
        let module = tepui_spirv_front::read_words(words).expect("a module that tepui reads");
        let types = module.types();
        for (buffer, mapped) in job.buffers.iter().zip(mapped) {
            let Some((image, at)) = buffer.image.zip(buffer.descriptor) else { continue };
            let mut declared = module.variables().filter(|(_, data)| data.binding == Some(at.binding));
            let ty = declared.find_map(|(_, data)| types.as_image(types.without_arrays(data.ty)));
            let ty = ty.unwrap_or_else(|| panic!("the module declares no image at {at}"));
            let size = image.format.layout().map(|layout| layout.size() * image.texels_before(image.levels));
            assert_eq!(size, Some(buffer.bytes.len()), "the bytes of `{}` are not its texels", buffer.name);
            let mut bound = self.image(image, ty)?;
            if ty.usage == ImageUsage::Sampled {
                bound.info.sampler = self.sampler(job.samplers.get(&at).copied().unwrap_or_default(), ty)?;
            }
            mapped.image = Some(bound);
        }
        Ok(())
    }

    unsafe fn image(&mut self, image: Image, ty: ImageType) -> VkResult<BoundImage> {
        use vk::{ImageUsageFlags as Usage, ImageViewType as View};
        let api = &self.device.api;
        let (image_type, views) = match ty.dimension {
            Dimension::D1 => (vk::ImageType::TYPE_1D, [View::TYPE_1D, View::TYPE_1D_ARRAY]),
            Dimension::D2 => (vk::ImageType::TYPE_2D, [View::TYPE_2D, View::TYPE_2D_ARRAY]),
            Dimension::D3 => (vk::ImageType::TYPE_3D, [View::TYPE_3D; 2]),
            Dimension::Cube => (vk::ImageType::TYPE_2D, [View::CUBE, View::CUBE_ARRAY]),
            other => panic!("the driver is given no {other} images"),
        };
        let has_only_axes = image.size[ty.dimension.axes() as usize..].iter().all(|&count| count == 1);
        assert!(has_only_axes, "the driver needs an image's layers in `layers`");
        let (format, aspect) = match (image.format, ty.depth) {
            (ImageFormat::R32f, Some(true)) => (vk::Format::D32_SFLOAT, vk::ImageAspectFlags::DEPTH),
            (ImageFormat::R16, Some(true)) => (vk::Format::D16_UNORM, vk::ImageAspectFlags::DEPTH),
            (format, _) => (colour_format(format), vk::ImageAspectFlags::COLOR),
        };
        let (usage, descriptor_type) = match ty.usage {
            ImageUsage::Sampled => (Usage::SAMPLED, vk::DescriptorType::COMBINED_IMAGE_SAMPLER),
            _ => (Usage::STORAGE, vk::DescriptorType::STORAGE_IMAGE),
        };
        let extent = |[width, height, depth]: [u32; 3]| vk::Extent3D { width, height, depth };
        let is_cube = ty.dimension == Dimension::Cube;
        let info = vk::ImageCreateInfo::default()
            .flags(if is_cube { vk::ImageCreateFlags::CUBE_COMPATIBLE } else { Default::default() })
            .image_type(image_type)
            .format(format)
            .extent(extent(image.size))
            .mip_levels(image.levels)
            .array_layers(image.layers)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(usage | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
        let handle = self.own(api.create_image(&info, None)?, ash::Device::destroy_image);
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(api.get_image_memory_requirements(handle).size)
            .memory_type_index(self.device.host_memory);
        api.bind_image_memory(
            handle,
            self.own(api.allocate_memory(&info, None)?, ash::Device::free_memory),
            0,
        )?;

        let whole = vk::ImageSubresourceRange::default()
            .aspect_mask(aspect)
            .level_count(image.levels)
            .layer_count(image.layers);
        let info = vk::ImageViewCreateInfo::default()
            .image(handle)
            .view_type(views[usize::from(ty.arrayed)])
            .format(format)
            .subresource_range(whole);
        let view = self.own(api.create_image_view(&info, None)?, ash::Device::destroy_image_view);
        let texel_size = image.format.layout().expect("a known format").size();
        let level = |level| {
            let layers = vk::ImageSubresourceLayers::default().aspect_mask(aspect).layer_count(image.layers);
            vk::BufferImageCopy::default()
                .buffer_offset((image.texels_before(level) * texel_size) as u64)
                .image_subresource(layers.mip_level(level))
                .image_extent(extent(image.size_at(level)))
        };
        let info = vk::DescriptorImageInfo::default().image_view(view).image_layout(vk::ImageLayout::GENERAL);
        Ok(BoundImage {
            descriptor_type,
            info,
            handle,
            whole,
            levels: (0..image.levels).map(level).collect(),
        })
    }

    /// It compares if the image is declared to hold depths.
    unsafe fn sampler(&mut self, sampler: Sampler, ty: ImageType) -> VkResult<vk::Sampler> {
        use vk::SamplerAddressMode as Address;
        assert!(!sampler.non_seamless, "the driver joins the faces of cubes");
        let address = match (sampler.repeat, sampler.mirror, sampler.border) {
            (true, true, _) => Address::MIRRORED_REPEAT,
            (true, false, _) => Address::REPEAT,
            (false, true, _) => Address::MIRROR_CLAMP_TO_EDGE,
            (.., None) => Address::CLAMP_TO_EDGE,
            (.., Some([1.0, 1.0, 1.0, 1.0])) => Address::CLAMP_TO_BORDER,
            _ => panic!("the driver's only border is white"),
        };
        let filter = |is_linear| if is_linear { vk::Filter::LINEAR } else { vk::Filter::NEAREST };
        let info = vk::SamplerCreateInfo::default()
            .mag_filter(filter(sampler.linear))
            .min_filter(filter(sampler.linear_min.unwrap_or(sampler.linear)))
            .mipmap_mode(vk::SamplerMipmapMode::from_raw(sampler.linear_mip.into()))
            .address_mode_u(address)
            .address_mode_v(address)
            .address_mode_w(address)
            .border_color(vk::BorderColor::FLOAT_OPAQUE_WHITE)
            .mip_lod_bias(sampler.lod_bias)
            .min_lod(sampler.min_lod)
            .max_lod(sampler.max_lod.unwrap_or(vk::LOD_CLAMP_NONE))
            .compare_enable(ty.depth == Some(true))
            .compare_op(vk::CompareOp::from_raw(sampler.compare as i32));
        Ok(self.own(self.device.api.create_sampler(&info, None)?, ash::Device::destroy_sampler))
    }
}

fn colour_format(format: ImageFormat) -> vk::Format {
    match format {
        ImageFormat::Rgba32f => vk::Format::R32G32B32A32_SFLOAT,
        ImageFormat::Rgba16f => vk::Format::R16G16B16A16_SFLOAT,
        ImageFormat::R32f => vk::Format::R32_SFLOAT,
        ImageFormat::R32ui => vk::Format::R32_UINT,
        ImageFormat::Rgba8 => vk::Format::R8G8B8A8_UNORM,
        ImageFormat::Rgba8i => vk::Format::R8G8B8A8_SINT,
        ImageFormat::Rg16Snorm => vk::Format::R16G16_SNORM,
        ImageFormat::Rgb10A2 => vk::Format::A2B10G10R10_UNORM_PACK32,
        ImageFormat::R11fG11fB10f => vk::Format::B10G11R11_UFLOAT_PACK32,
        _ => panic!("the driver is given no images of {format}"),
    }
}

/// Waits for all that came before, and changes these layouts.
unsafe fn barrier(api: &ash::Device, commands: vk::CommandBuffer, layouts: &[vk::ImageMemoryBarrier<'_>]) {
    let (all, access) =
        (vk::PipelineStageFlags::ALL_COMMANDS, vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE);
    let memory = vk::MemoryBarrier::default().src_access_mask(access).dst_access_mask(access);
    // SAFETY: the caller is recording these commands.
    unsafe { api.cmd_pipeline_barrier(commands, all, all, Default::default(), &[memory], &[], layouts) }
}

/// Records the copies from buffers to their images.
pub(super) unsafe fn upload(api: &ash::Device, commands: vk::CommandBuffer, mapped: &[Mapped]) {
    let general = vk::ImageLayout::GENERAL;
    for (buffer, image) in mapped.iter().filter_map(|it| Some((it.handle, it.image.as_ref()?))) {
        let layout = vk::ImageMemoryBarrier::default()
            .image(image.handle)
            .subresource_range(image.whole)
            .new_layout(general);
        // SAFETY: the caller is recording these commands, and `images` has checked that the buffer holds every level.
        unsafe {
            barrier(api, commands, &[layout]);
            api.cmd_copy_buffer_to_image(commands, buffer, image.handle, general, &image.levels);
            barrier(api, commands, &[]);
        }
    }
}

/// Records the copies back.
pub(super) unsafe fn download(api: &ash::Device, commands: vk::CommandBuffer, mapped: &[Mapped]) {
    for (buffer, image) in mapped.iter().filter_map(|it| Some((it.handle, it.image.as_ref()?))) {
        // SAFETY: as in `upload`.
        unsafe {
            barrier(api, commands, &[]);
            api.cmd_copy_image_to_buffer(
                commands,
                image.handle,
                vk::ImageLayout::GENERAL,
                buffer,
                &image.levels,
            );
        }
    }
}
