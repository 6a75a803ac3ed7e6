//! Alias analysis: whether two accesses can touch the same memory, before or after lowering.
//!
//! ```text
//! @a.x and @a.y          never overlap: different members of one variable
//! @a[%i] and @a[%j]      may overlap: the indices may be equal
//! @a.x and @b.x          may overlap if both are storage buffers, which can be bound to the same memory
//! ```
//!
//! It asks three questions in turn. Can the two modes (kinds of memory) overlap at all? If both accesses start from the
//! same pointer, do their derefs ([`paths`]) or their constant offsets tell them apart? And if they are in different
//! variables, does Vulkan let those overlap ([`variables`])?

mod paths;
mod variables;

use super::{DerefPath, MemoryAccess, split_constant};
use crate::{Aliasing, Dimension, ImageUsage, Mode, Modes, Module, Qualifiers, Site, Value, Variable};
use variables::{declares, may_overlap};

/// The most variables of a site that are compared one by one.
const MAX_VARIABLES: usize = 4;
/// A device address may point into any storage buffer.
const BUFFERS: Modes = Modes::SSBO.union(Modes::GLOBAL);

/// How the memory of one access relates to that of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Overlap {
    /// They are the same.
    Equal,
    /// The second is a part of the first.
    Contains,
    /// The first is a part of the second.
    ContainedIn,
    /// They may share some, all or none.
    MayAlias,
    /// They share none.
    Disjoint,
}

/// The memory that an access touches.
#[derive(Clone, Copy, Debug)]
pub struct MemoryLocation {
    modes: Modes,
    extent: AccessedMemory,
}

#[derive(Clone, Copy, Debug)]
enum AccessedMemory {
    Anywhere,
    Pointee(Value),
    Site(Site),
    ByteRange(ByteRange),
}

#[derive(Clone, Copy, Debug)]
struct ByteRange {
    site: Site,
    buffer: Option<Value>,
    /// The computed part of the offset, to which `start` is added at a width of `bits`.
    computed: Option<Value>,
    start: i64,
    bits: u16,
    size: u16,
}

impl MemoryLocation {
    /// Any memory in these modes, as a barrier or a call may touch.
    pub fn anywhere(modes: Modes) -> Self {
        Self { modes, extent: AccessedMemory::Anywhere }
    }

    /// What a pointer points to.
    #[inline]
    pub fn pointee(module: &Module, pointer: Value) -> Self {
        Self { modes: module.modes_of(pointer), extent: AccessedMemory::Pointee(pointer) }
    }

    /// Whatever an access at this site may touch, at any address.
    pub fn of_site(module: &Module, site: Site) -> Self {
        Self { modes: module[site].mode.into(), extent: AccessedMemory::Site(site) }
    }

    /// What a load, store or atomic touches.
    #[inline]
    pub fn of(module: &Module, access: &MemoryAccess) -> Self {
        match (access.site.zip(access.offset), access.base) {
            (Some((site, offset)), buffer) => {
                let (types, (computed, constant)) = (module.types(), split_constant(module, offset));
                let [size, bits] =
                    [types.packed_size(access.ty), types.bits(module.type_of(offset))].map(|it| it as u16);
                let start = constant.wrapping_add(module[site].immediate.into());
                Self {
                    modes: module[site].mode.into(),
                    extent: AccessedMemory::ByteRange(ByteRange {
                        site,
                        buffer,
                        computed,
                        start,
                        bits,
                        size,
                    }),
                }
            }
            (None, Some(pointer)) => Self::pointee(module, pointer),
            (None, None) => Self::anywhere(Modes::all()),
        }
    }

    /// The modes that it may be in.
    #[inline]
    pub fn modes(&self) -> Modes {
        self.modes
    }

    /// The variables that it lies in, if those are known and few.
    fn variables(&self, module: &Module) -> Option<smallvec::SmallVec<[Variable; MAX_VARIABLES]>> {
        match self.extent {
            AccessedMemory::Pointee(pointer) if module.has_value(pointer) => {
                DerefPath::root_variable(module, pointer).map(|variable| smallvec::smallvec![variable])
            }
            AccessedMemory::Site(site) | AccessedMemory::ByteRange(ByteRange { site, .. }) => {
                let variables = &module[site].variables[..];
                (1..=MAX_VARIABLES).contains(&variables.len()).then(|| variables.into())
            }
            _ => None,
        }
    }
}

/// Says whether two accesses can touch the same memory.
///
/// | Accesses | May overlap if |
/// |---|---|
/// | From one root | Their steps or constant offsets do not tell them apart. Two descriptors of one array may overlap |
/// | To two storage buffers | Neither is `Restrict`; under [`Aliasing::Strict`], one must also be `Aliased` |
/// | To a storage buffer, and by device address or to a storage texel buffer | The storage buffer is not `Restrict` |
/// | To a uniform buffer or an image, and to any other buffer | The former is `Aliased` |
/// | To other variables | They share a binding, are both blocks of shared memory, or are views of one ray payload |
/// | Through two parameters of a kernel's function | Their modes meet, and neither is `restrict` |
/// | Through such a parameter, and to a variable | Their modes meet, the parameter is not `restrict`, and the variable is no local |
/// | Through a select, a phi, a parameter or a pointer from memory | Their modes meet |
///
/// It depends only on the module's variables and environment, so a pass may keep one while it edits code.
///
/// ```
/// use tepui_ir::analysis::{AliasAnalysis, MemoryLocation, Overlap};
///
/// let module = tepui_ir::Module::parse(
///     "tepui 1
///      struct $Data block { x: u32 [offset(0)] }
///      var @a: ssbo $Data [binding(0, 0)]
///      var @b: ssbo $Data [binding(0, 1)]
///      fn @f() { %a = deref.var @a\n %b = deref.var @b }",
/// )?;
/// let pointees: Vec<_> =
///     module.all_insts().take(2).map(|inst| MemoryLocation::pointee(&module, module.result(inst))).collect();
/// assert_eq!(AliasAnalysis::new(&module).compare(&module, &pointees[0], &pointees[1]), Overlap::MayAlias);
/// # Ok::<(), tepui_ir::ParseError>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct AliasAnalysis {
    /// The modes that may share memory with one another.
    connected: Modes,
}

/// The analysis that holds for any module: every mode may share memory with every other.
impl Default for AliasAnalysis {
    fn default() -> Self {
        Self { connected: Modes::all() }
    }
}

impl crate::Reusable for AliasAnalysis {}

impl AliasAnalysis {
    /// The analysis of a module with these variables.
    pub fn new(module: &Module) -> Self {
        let (types, mut connected) = (module.types(), BUFFERS);
        for (variable, data) in
            module.variables().filter(|(_, data)| matches!(data.mode, Mode::Ubo | Mode::Uniform))
        {
            let is_texel_buffer = || {
                let image = types.as_image(types.without_arrays(data.ty));
                image.is_some_and(|image| {
                    image.dimension == Dimension::Buffer && image.usage != ImageUsage::Sampled
                }) && module.environment().aliasing != Aliasing::Strict
                    && !declares(module, variable, Qualifiers::RESTRICT)
            };
            if declares(module, variable, Qualifiers::ALIASED) || is_texel_buffer() {
                connected |= if data.mode == Mode::Ubo { Modes::UBO } else { Modes::IMAGE };
            }
        }
        Self { connected }
    }

    /// The modes in which a write to these may be seen.
    #[inline]
    pub fn overlapping(&self, modes: Modes) -> Modes {
        if modes.intersects(self.connected) { modes | self.connected } else { modes }
    }

    /// The modes whose contents nothing can change while the shader runs.
    #[inline]
    pub fn constant_modes(&self) -> Modes {
        // Some built-in inputs change, as when a ray is traced.
        Modes::READ_ONLY - Modes::INPUT - self.connected
    }

    /// Compares two locations, at a place in the code where the values of both are visible.
    pub fn compare(&self, module: &Module, a: &MemoryLocation, b: &MemoryLocation) -> Overlap {
        if !self.overlapping(a.modes).intersects(b.modes) {
            return Overlap::Disjoint;
        }
        // A pass may have removed the code that an earlier location came from.
        let exists = |value| module.has_value(value);
        let from_one_root = match (a.extent, b.extent) {
            (AccessedMemory::Pointee(a), AccessedMemory::Pointee(b)) if exists(a) && exists(b) => {
                paths::compare_from_root(module, a, b)
            }
            (AccessedMemory::ByteRange(a), AccessedMemory::ByteRange(b)) => a.compare(module, &b),
            _ => None,
        };
        let is_apart_from = |variables: &[Variable], modes: Modes| {
            variables.iter().all(|&variable| !variables::may_be_reached_through(module, variable, modes))
        };
        from_one_root.unwrap_or_else(|| {
            let are_apart = match (a.variables(module), b.variables(module)) {
                (Some(a), Some(b)) => a.iter().all(|&a| b.iter().all(|&b| !may_overlap(module, a, b))),
                (Some(variables), None) => is_apart_from(&variables, b.modes),
                (None, Some(variables)) => is_apart_from(&variables, a.modes),
                (None, None) => false,
            } || match (a.extent, b.extent) {
                (AccessedMemory::Pointee(a), AccessedMemory::Pointee(b)) if module.is_kernel() => {
                    exists(a) && exists(b) && variables::have_separate_origins(module, [a, b])
                }
                _ => false,
            };
            if are_apart { Overlap::Disjoint } else { Overlap::MayAlias }
        })
    }
}

/// Compares what two pointers point to. For many questions, keep an [`AliasAnalysis`].
pub fn compare_derefs(module: &Module, a: Value, b: Value) -> Overlap {
    let [a, b] = [a, b].map(|pointer| MemoryLocation::pointee(module, pointer));
    AliasAnalysis::new(module).compare(module, &a, &b)
}

impl ByteRange {
    /// `None` unless the two addresses differ by a constant.
    fn compare(&self, module: &Module, other: &Self) -> Option<Overlap> {
        let is_one_block = || {
            let (first, second) = (&module[self.site], &module[other.site]);
            // Blocks of push constants in different banks have the same offsets.
            (first.mode, first.addressing) == (second.mode, second.addressing)
                && (first.mode != Mode::PushConstant || first.variables == second.variables)
        };
        let share_base =
            (self.buffer, self.computed, self.bits) == (other.buffer, other.computed, other.bits);
        if !share_base || self.site != other.site && !is_one_block() {
            return None;
        }
        let start = wrapped(other.start.wrapping_sub(self.start), self.bits.into());
        let (end, size) = (start.saturating_add(other.size.into()), i64::from(self.size));
        Some(match () {
            () if start >= size || end <= 0 => Overlap::Disjoint,
            () if start == 0 && end == size => Overlap::Equal,
            () if start >= 0 && end <= size => Overlap::Contains,
            () if start <= 0 && end >= size => Overlap::ContainedIn,
            () => Overlap::MayAlias,
        })
    }
}

/// A difference between two integers of that width, which wrap.
fn wrapped(difference: i64, bits: u32) -> i64 {
    let spare = 64 - bits.clamp(1, 64);
    difference << spare >> spare
}
