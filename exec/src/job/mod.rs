//! The job: the buffers, inputs and options that a run starts from, and the results that it must give.

mod device;
mod exploring;
mod file;
mod image;
mod kernel;
mod reading;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use tepui_ir::{Binding, BuiltIn, Descriptor};

use crate::error::Error;
pub use exploring::{ClaimKind, OutcomeClaim, Variation, VariedInput};
pub use image::{Image, Sampler};
pub use kernel::{KernelArgument, Launch};
pub use reading::Reading;

/// The inputs of a run, and what it should end with. [`Job::parse`] reads one from JSON.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Job {
    /// The entry point's name. With none, the module's only entry point, or else `main`.
    pub entry: Option<String>,
    /// How many workgroups of a compute shader run along each axis.
    pub workgroups: [u32; 3],
    /// The arguments and sizes of a kernel.
    pub launch: Launch,
    /// How many vertices or fragments run.
    pub invocations: u32,
    /// The invocations in a subgroup: a power of two up to 128.
    pub subgroup_size: u32,
    /// The bits of specialization constants, by id.
    pub spec: BTreeMap<u32, u64>,
    /// The push constants, from byte 0. Those past the end are undefined.
    pub push_constants: Vec<u8>,
    /// The buffers and images.
    pub buffers: Vec<Buffer>,
    /// The samplers. One that is not listed takes the nearest texel and clamps.
    pub samplers: BTreeMap<Descriptor, Sampler>,
    /// The inputs of vertices or fragments: tightly packed scalars for each in turn, or once for all.
    pub inputs: BTreeMap<Port, Vec<u8>>,
    /// How many instructions may run without a workgroup, or a subgroup of another stage, coming to its end.
    pub step_limit: u64,
    /// Whether an access outside a buffer that is reached by its descriptor is only a warning, as on a device with
    /// `robustBufferAccess`. The scalars that lie outside are then undefined when loaded, and are not stored.
    pub robust_buffer_access: bool,
    /// Whether whatever has relaxed precision is computed in 16 bits, operands included, rather than in 32.
    pub narrow_relaxed: bool,
    /// Whether arithmetic takes and gives zero in place of a denormal, where the shader does not ask to keep them.
    pub flush_denormals: bool,
    /// What [`Outcome::check`](crate::Outcome::check) checks.
    pub expect: Vec<Expectation>,
    /// The inputs for which the explorer tries several values. A run uses the job's own.
    pub variations: Vec<Variation>,
    /// What the explorer checks of the outcomes.
    pub claims: Vec<OutcomeClaim>,
}

impl Default for Job {
    fn default() -> Self {
        Self {
            entry: None,
            workgroups: [1; 3],
            launch: Launch::default(),
            invocations: 1,
            subgroup_size: 8,
            spec: BTreeMap::new(),
            push_constants: Vec::new(),
            buffers: Vec::new(),
            samplers: BTreeMap::new(),
            inputs: BTreeMap::new(),
            step_limit: 1_000_000_000,
            robust_buffer_access: false,
            narrow_relaxed: false,
            flush_denormals: false,
            expect: Vec::new(),
            variations: Vec::new(),
            claims: Vec::new(),
        }
    }
}

/// A buffer, or the texels of an image.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Buffer {
    /// The name that pointers, expectations and the outcome know it by.
    pub name: String,
    /// What it holds at the start.
    pub bytes: Vec<u8>,
    /// Where it is bound. With none it is reached only by address.
    pub descriptor: Option<Descriptor>,
    /// Whether it is a uniform buffer, which cannot be stored to.
    pub uniform: bool,
    /// Its device address. With none it gets one, the same in every run of the job.
    pub address: Option<u64>,
    /// Byte offsets at which the 64-bit address of a named buffer is written before the run.
    pub pointers: Vec<(usize, String)>,
    /// How its bytes make an image, if they do.
    pub image: Option<Image>,
    /// The number that a `handle_at` finds the image by.
    pub handle: Option<u64>,
}

impl Buffer {
    /// A buffer with no descriptor.
    pub fn new(name: impl Into<String>, bytes: Vec<u8>) -> Self {
        Self { name: name.into(), bytes, ..Self::default() }
    }

    /// A buffer of 32-bit words, with no descriptor.
    pub fn of_words(name: impl Into<String>, words: &[u32]) -> Self {
        Self::new(name, words.iter().flat_map(|word| word.to_le_bytes()).collect())
    }

    /// The same, at the first element of a binding.
    #[must_use]
    pub fn bound_at(self, set: u32, binding: u32) -> Self {
        Self { descriptor: Some(Descriptor::new(set, binding, 0)), ..self }
    }
}

/// An input or an output of a vertex or fragment shader: a variable, or a member of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Port {
    /// The one that starts at a location.
    #[non_exhaustive]
    Location {
        /// The location.
        location: u32,
        /// Its first component there.
        component: u32,
        /// 1 for the second source of a blend, and otherwise 0.
        index: u32,
    },
    /// A built-in.
    BuiltIn(BuiltIn),
}

impl Port {
    /// The one that starts at this component of a location.
    pub fn location(location: u32, component: u32) -> Self {
        Self::Location { location, component, index: 0 }
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::BuiltIn(built_in) => built_in.fmt(f),
            Self::Location { location, component, index } => {
                write!(f, "location {location}")?;
                let mut details = [("component", component), ("index", index)].into_iter();
                details.try_for_each(|(what, n)| if n == 0 { Ok(()) } else { write!(f, " {what} {n}") })
            }
        }
    }
}

/// Bytes that a buffer or an output must hold in the end.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Expectation {
    /// A buffer's name, or an output's [`Port`] as it is displayed.
    pub name: String,
    /// The offset of the first byte.
    pub at: usize,
    /// The bytes.
    pub bytes: Vec<u8>,
    /// How they are read.
    pub reading: Reading,
    /// How far each number may be off.
    pub tolerance: f64,
}

impl Expectation {
    /// Expects exactly these bytes.
    pub fn new(name: impl Into<String>, at: usize, bytes: Vec<u8>) -> Self {
        Self { name: name.into(), at, bytes, reading: Reading::Bytes, tolerance: 0.0 }
    }
}

/// Addresses below this are null pointers, moved by a little. Buffers are also this far apart.
pub(crate) const GUARD: u64 = 1 << 16;

/// The most bytes in a buffer.
const BUFFER_LIMIT: usize = 1 << 30;

/// The most workgroups in a job. The step limit starts over with each, so it does not bound a run alone.
const WORKGROUP_LIMIT: u128 = 1 << 24;

impl Job {
    /// One workgroup on these buffers.
    pub fn new(buffers: impl IntoIterator<Item = Buffer>) -> Self {
        Self { buffers: buffers.into_iter().collect(), ..Self::default() }
    }

    /// The same job on the least forgiving device: one that narrows what is relaxed, flushes denormals and has no
    /// robust access.
    #[must_use]
    pub fn unforgiving(self) -> Self {
        Self { narrow_relaxed: true, flush_denormals: true, robust_buffer_access: false, ..self }
    }

    /// Adds the buffer from which buffers in a global address format take their bases and sizes.
    ///
    /// An entry at which the job binds nothing is null.
    pub fn add_address_table(&mut self, at: Binding, entries: impl IntoIterator<Item = Descriptor>) {
        let mut table = Buffer::new("address table", Vec::new()).bound_at(at.set, at.binding);
        for entry in entries {
            let target = self.buffers.iter().find(|buffer| buffer.descriptor == Some(entry));
            table.pointers.extend(target.map(|target| (table.bytes.len(), target.name.clone())));
            let size = target.map_or(0, |target| target.bytes.len() as u64);
            table.bytes.extend([0, size].map(u64::to_le_bytes).as_flattened());
        }
        self.buffers.push(table);
    }

    /// Checks that its parts agree with one another.
    pub(crate) fn validate(&self) -> Result<(), Error> {
        let refuse = |cause: String| Err(Error::Job(cause));
        if !self.subgroup_size.is_power_of_two() || self.subgroup_size > 128 {
            return refuse(format!(
                "`subgroup_size` is a power of two up to 128, not {}",
                self.subgroup_size
            ));
        }
        let workgroups: u128 = self.workgroups.map(u128::from).iter().product();
        if workgroups > WORKGROUP_LIMIT {
            return refuse(format!(
                "`workgroups` come to {workgroups}, which is past the limit of {WORKGROUP_LIMIT}"
            ));
        }
        let (mut names, mut descriptors) = (BTreeSet::new(), BTreeSet::new());
        if let Some(twice) = self.buffers.iter().find(|buffer| !names.insert(&buffer.name)) {
            return refuse(format!("two buffers are named `{}`", twice.name));
        }
        for Buffer { name, bytes, descriptor, pointers, image, .. } in &self.buffers {
            if bytes.len() > BUFFER_LIMIT {
                return refuse(format!("buffer `{name}` has more than {BUFFER_LIMIT} bytes"));
            }
            if let Some(descriptor) = descriptor.filter(|&descriptor| !descriptors.insert(descriptor)) {
                return refuse(format!("buffer `{name}` is the second at {descriptor}"));
            }
            for (at, target) in pointers {
                if !names.contains(target) {
                    return refuse(format!("buffer `{name}` points to `{target}`, which the job lacks"));
                }
                if at.saturating_add(8) > bytes.len() {
                    return refuse(format!("a pointer at byte {at} does not fit in buffer `{name}`"));
                }
            }
            if let Some(image) = image {
                image.validate(bytes.len()).map_err(|cause| Error::Job(format!("image `{name}` {cause}")))?;
            }
        }
        self.launch.validate(&self.buffers).map_err(Error::Job)?;
        self.validate_exploring().map_err(Error::Job)?;
        for (descriptor, sampler) in &self.samplers {
            sampler.validate().map_err(|cause| Error::Job(format!("the sampler at {descriptor} {cause}")))?;
        }
        Ok(())
    }

    /// Each buffer's device address.
    ///
    /// Those chosen here need more than 32 bits, so that a pass that drops the high half is caught. Their low
    /// halves differ too, so that a 32-bit format can be run. Where pointers have 32 bits, so have they.
    pub(crate) fn addresses(&self, pointer_bits: u32) -> Result<Vec<u64>, Error> {
        let (mut next, end) = if pointer_bits == 32 { (GUARD, 32) } else { (0x7f << 32 | GUARD, 56) };
        let mut place = |size: usize| {
            let following = (next + size as u64).next_multiple_of(GUARD) + GUARD;
            std::mem::replace(&mut next, following)
        };
        let addresses: Vec<_> =
            self.buffers.iter().map(|buffer| buffer.address.unwrap_or(place(buffer.bytes.len()))).collect();
        let mut ordered: Vec<_> = addresses.iter().copied().zip(&self.buffers).collect();
        ordered.sort_by_key(|&(address, _)| address);
        let mut free = GUARD;
        for (address, Buffer { name, bytes, .. }) in ordered {
            if !(free..1 << end).contains(&address) || address % 16 != 0 {
                let rule = format!("a multiple of 16, from 2^16 to 2^{end}, and outside every other buffer");
                return Err(Error::Job(format!("the address of buffer `{name}` must be {rule}")));
            }
            free = address + bytes.len().max(1) as u64;
        }
        Ok(addresses)
    }
}
