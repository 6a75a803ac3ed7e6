//! Modes: the kinds of memory that a variable can live in and a pointer can point to.

use std::fmt;

named_enum! {
    /// A kind of memory.
    pub enum Mode {
        /// A function's local variables.
        Function = "function",
        /// Module-level variables of one invocation.
        Private = "private",
        /// Uniform buffers.
        Ubo = "ubo",
        /// Storage buffers.
        Ssbo = "ssbo",
        /// Memory shared by a workgroup.
        Shared = "shared",
        /// Push constants.
        PushConstant = "push_constant",
        /// Memory reached by device address.
        Global = "global",
        /// A stage's inputs.
        Input = "input",
        /// A stage's outputs.
        Output = "output",
        /// Handles: images, samplers, acceleration structures and descriptor heaps.
        Uniform = "uniform",
        /// The texels of images.
        Image = "image",
        /// What a task shader hands to its mesh shaders.
        TaskPayload = "task_payload",
        /// The payload of a ray that this shader traces.
        RayPayload = "ray_payload",
        /// The payload of the ray that invoked this shader.
        IncomingRayPayload = "incoming_ray_payload",
        /// The attributes of an intersection.
        HitAttribute = "hit_attribute",
        /// The data of a callable shader that this one calls.
        CallableData = "callable_data",
        /// The data that this callable shader was called with.
        IncomingCallableData = "incoming_callable_data",
        /// The shader's record in the binding table.
        ShaderRecord = "shader_record",
        /// The attributes of a hit object.
        HitObjectAttribute = "hit_object_attribute",
        /// The attributes of a hit object, in NVIDIA's form of the extension.
        HitObjectAttributeNv = "hit_object_attribute_nv",
        /// Attachments read from tile memory.
        TileImage = "tile_image",
        /// Attachments under tile shading.
        TileAttachment = "tile_attachment",
        /// Read-only data that comes with the shader, as the initializers of its variables. In SPIR-V only kernels have
        /// it, as OpenCL's `constant` memory, where it also holds the buffers that arguments point to.
        Constant = "constant",
    }
}

bitflags::bitflags! {
    /// A set of [`Mode`]s. Modes with no constant here convert with `into`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Modes: u32 {
        /// [`Mode::Function`].
        const FUNCTION = 1 << Mode::Function as u32;
        /// [`Mode::Private`].
        const PRIVATE = 1 << Mode::Private as u32;
        /// [`Mode::Ubo`].
        const UBO = 1 << Mode::Ubo as u32;
        /// [`Mode::Ssbo`].
        const SSBO = 1 << Mode::Ssbo as u32;
        /// [`Mode::Shared`].
        const SHARED = 1 << Mode::Shared as u32;
        /// [`Mode::PushConstant`].
        const PUSH_CONSTANT = 1 << Mode::PushConstant as u32;
        /// [`Mode::Global`].
        const GLOBAL = 1 << Mode::Global as u32;
        /// [`Mode::Input`].
        const INPUT = 1 << Mode::Input as u32;
        /// [`Mode::Output`].
        const OUTPUT = 1 << Mode::Output as u32;
        /// [`Mode::Uniform`].
        const UNIFORM = 1 << Mode::Uniform as u32;
        /// [`Mode::Image`].
        const IMAGE = 1 << Mode::Image as u32;
        /// [`Mode::Constant`].
        const CONSTANT = 1 << Mode::Constant as u32;

        const _ = (1 << Mode::ALL.len()) - 1;
    }
}

impl Modes {
    /// Memory that the application lays out, so that its types always carry a layout.
    pub const EXTERNAL: Self = Self::UBO
        .union(Self::SSBO)
        .union(Self::PUSH_CONSTANT)
        .union(Self::GLOBAL)
        .union(Self::of(Mode::ShaderRecord));

    /// Memory that a shader cannot store to.
    pub const READ_ONLY: Self = Self::UBO
        .union(Self::PUSH_CONSTANT)
        .union(Self::INPUT)
        .union(Self::UNIFORM)
        .union(Self::CONSTANT)
        .union(Self::of(Mode::ShaderRecord));

    /// What a generic pointer of OpenCL may point into.
    pub const GENERIC: Self = Self::GLOBAL.union(Self::SHARED).union(Self::FUNCTION);

    /// The set that holds one mode.
    pub const fn of(mode: Mode) -> Self {
        Self::from_bits_retain(1 << mode as u32)
    }

    /// Whether `mode` is in the set.
    pub const fn has(self, mode: Mode) -> bool {
        self.contains(Self::of(mode))
    }

    /// The set's only mode, if it has exactly one.
    pub fn single(self) -> Option<Mode> {
        let lowest = Mode::ALL.get(self.bits().trailing_zeros() as usize).copied();
        lowest.filter(|_| self.bits().is_power_of_two())
    }

    /// The modes in the set.
    pub fn modes(self) -> impl Iterator<Item = Mode> {
        Mode::ALL.iter().copied().filter(move |&mode| self.has(mode))
    }
}

impl From<Mode> for Modes {
    fn from(mode: Mode) -> Self {
        Self::of(mode)
    }
}

impl fmt::Display for Modes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            modes if modes.is_empty() => f.pad("none"),
            modes if modes.is_all() => f.pad("all"),
            modes => f.pad(&modes.modes().map(Mode::name).collect::<Vec<_>>().join("|")),
        }
    }
}
