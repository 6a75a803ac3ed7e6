//! Says what each step means to the memory model.
//!
//! Everything is put in Vulkan's terms. Under GLSL450, shared memory is coherent in the workgroup, and what is declared
//! coherent or volatile is so in the device. In a kernel all memory is coherent, which leaves OpenCL's happens-before.

use tepui_ir::{
    Access, Addressing, Atomic, AtomicOp, Barrier, Image, ImageOperands, Inst, MemoryModel, Mode, Modes,
    Module, Op, Qualifiers, Scope, Semantics, Value,
};

use super::report::AccessKind;
use super::topology::Level;
use crate::program::Program;
use crate::program::barriers::with_implied_semantics;
use crate::program::images::image_variable;
use crate::program::step::{Request, Step, StepIndex};

/// A storage class, as semantics name them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Buffer,
    Shared,
    Image,
}

impl Class {
    pub(super) const ALL: [Self; 3] = [Self::Buffer, Self::Shared, Self::Image];

    pub(super) fn name(self) -> &'static str {
        ["buffer", "shared", "image"][self as usize]
    }
}

/// A set of storage classes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Classes(u8);

impl Classes {
    pub(super) const ALL: Self = Self(0b111);

    pub(super) fn only(class: Class) -> Self {
        Self(1 << class as u8)
    }

    pub(super) fn has(self, class: Class) -> bool {
        self.0 >> class as u8 & 1 != 0
    }

    pub(super) fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(super) fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub(super) fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub(super) fn iter(mut self) -> impl Iterator<Item = Class> {
        std::iter::from_fn(move || {
            let class = *Class::ALL.get(self.0.trailing_zeros() as usize)?;
            self.0 &= self.0 - 1;
            Some(class)
        })
    }
}

/// What an atomic or a barrier orders.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Ordering {
    pub(super) level: Level,
    /// Empty if it is relaxed.
    pub(super) classes: Classes,
    pub(super) acquires: bool,
    pub(super) releases: bool,
    pub(super) makes_available: bool,
    pub(super) makes_visible: bool,
}

impl Ordering {
    /// A read cannot release, and a write cannot acquire. A barrier is like an update.
    fn new(module: &Module, scope: Scope, semantics: Semantics, kind: AccessKind) -> Self {
        let buffer = if module.is_kernel() { Semantics::CROSS_WORKGROUP } else { Semantics::BUFFER };
        let named = [buffer, Semantics::SHARED, Semantics::IMAGE].map(|it| u8::from(semantics.contains(it)));
        let acquires = semantics.acquires() && kind != AccessKind::Write;
        let releases = semantics.releases() && kind != AccessKind::Read;
        Self {
            level: Level::of(scope),
            classes: Classes(if acquires || releases { named[0] | named[1] << 1 | named[2] << 2 } else { 0 }),
            acquires,
            releases,
            makes_available: releases && semantics.contains(Semantics::MAKE_AVAILABLE),
            makes_visible: acquires && semantics.contains(Semantics::MAKE_VISIBLE),
        }
    }

    pub(super) fn of_barrier(module: &Module, barrier: Barrier) -> Self {
        let mut semantics = barrier.semantics;
        // OpenCL C's `barrier` has flags for the memory, and no order to choose.
        if module.is_kernel() && barrier.execution.is_some() && !semantics.acquires() && !semantics.releases()
        {
            semantics |= Semantics::ACQUIRE_RELEASE;
        }
        Self::new(module, barrier.scope, semantics, AccessKind::Update)
    }
}

/// The barrier that a request amounts to, if any.
pub(super) fn barrier_of(module: &Module, request: &Request) -> Option<Barrier> {
    match request.op {
        Op::Barrier(barrier) => Some(with_implied_semantics(module, barrier)),
        Op::Intrinsic(row) if module.is_kernel() && &*module[row].name == "spv.GroupWaitEvents" => {
            let semantics = Semantics::ACQUIRE_RELEASE | Semantics::SHARED | Semantics::CROSS_WORKGROUP;
            Some(Barrier::new(Some(Scope::Workgroup), Scope::Workgroup, semantics))
        }
        _ => None,
    }
}

/// All that decides which accesses an access can race with, apart from when and where it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Attributes {
    pub(super) kind: AccessKind,
    pub(super) is_atomic: bool,
    pub(super) is_private: bool,
    /// Whether its reference is a device address, rather than a descriptor or a variable.
    pub(super) is_by_address: bool,
    /// The scope of its own availability or visibility operation, and of an atomic.
    pub(super) level: Level,
}

/// One way in which a step accesses memory.
#[derive(Clone, Copy, Debug)]
pub(super) struct Site {
    pub(super) attributes: Attributes,
    pub(super) ordering: Ordering,
}

/// Each step has four sites. It may only read or write too, and may reach an image whose binding is coherent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SiteIndex(u32);

impl SiteIndex {
    pub(super) fn new(step: StepIndex, writes: bool, is_bound_coherent: bool) -> Self {
        Self(4 * step as u32 + 2 * u32::from(is_bound_coherent) + u32::from(writes))
    }

    pub(super) fn step(self) -> StepIndex {
        self.0 as usize / 4
    }
}

#[derive(Debug)]
pub(super) struct Sites {
    sites: Vec<Site>,
    /// For each class and level, whether anything acquires that class with that scope.
    pub(super) is_acquired: [[bool; 4]; 3],
    /// Whether a barrier can leave the subgroups of a workgroup knowing different things.
    pub(super) tells_subgroups_apart: bool,
}

impl std::ops::Index<SiteIndex> for Sites {
    type Output = Site;

    #[inline]
    fn index(&self, index: SiteIndex) -> &Site {
        &self.sites[index.0 as usize]
    }
}

impl Sites {
    pub(super) fn new(program: &Program<'_>) -> Self {
        let module = program.module;
        let all = |step| [0, 1, 2, 3].map(|case| site(program, step, case & 1 != 0, case & 2 != 0));
        let sites: Vec<_> = (0..program.steps.len()).flat_map(all).collect();

        let barriers = program.steps.iter().filter_map(|step| match step {
            Step::Request(request) => barrier_of(module, request),
            _ => None,
        });
        let barriers =
            barriers.flat_map(|barrier| [Some(barrier), program.implied_acquire(barrier)]).flatten();
        let orderings = barriers.map(|barrier| Ordering::of_barrier(module, barrier));
        let (mut is_acquired, mut tells_subgroups_apart) = ([[false; 4]; 3], false);
        for ordering in orderings.chain(sites.iter().map(|site| site.ordering)) {
            for class in ordering.classes.iter() {
                is_acquired[class as usize][ordering.level as usize] |= ordering.acquires;
                tells_subgroups_apart |=
                    ordering.level == Level::Subgroup || ordering.makes_available || ordering.makes_visible;
            }
        }
        Self { sites, is_acquired, tells_subgroups_apart }
    }
}

fn site(program: &Program<'_>, step: StepIndex, writes: bool, is_bound_coherent: bool) -> Site {
    let (module, inst) = (program.module, program.origins[step].0);
    let mut kind = if writes { AccessKind::Write } else { AccessKind::Read };
    let (access, atomic, modes) = match &program.steps[step] {
        Step::Load(mem_op) | Step::Store(mem_op) => {
            (mem_op.access, mem_op.atomic, modes(module, inst, writes))
        }
        Step::AtomicRmw(rmw) => {
            kind = if writes { AccessKind::Update } else { kind };
            (rmw.mem_op.access, rmw.mem_op.atomic, modes(module, inst, writes))
        }
        Step::Request(request) => match request.op {
            Op::Image(image) => {
                (image_access(program, inst, request, image, is_bound_coherent), None, Modes::IMAGE)
            }
            _ => (Access::default(), None, Modes::empty()),
        },
        _ => (Access::default(), None, Modes::empty()),
    };
    let coherence = match atomic {
        Some(atomic) => Some(atomic_level(module, atomic)),
        None => coherence(module, access, modes, writes),
    };
    let attributes = Attributes {
        kind,
        is_atomic: atomic.is_some(),
        is_private: coherence.is_none(),
        is_by_address: modes == Modes::GLOBAL && !module.is_kernel(),
        level: coherence.unwrap_or_default(),
    };
    let ordering = atomic.map(|atomic| {
        let has_failed = atomic.op == AtomicOp::CompareExchange && !writes;
        let semantics = if has_failed { atomic.failure } else { atomic.semantics };
        Ordering::new(module, atomic.scope, semantics, kind)
    });
    Site { attributes, ordering: ordering.unwrap_or_default() }
}

/// The pointer that an access goes through, unless it is lowered.
pub(super) fn pointer_of(module: &Module, inst: Inst, writes: bool) -> Option<Value> {
    match module.op(inst) {
        Op::Copy(..) => Some(module.operand(inst, usize::from(!writes))),
        Op::Load(_) | Op::Store(_) | Op::Atomic(_) => Some(module.operand(inst, 0)),
        _ => None,
    }
}

/// The modes that the shader's author gave the access, before any lowering.
fn modes(module: &Module, inst: Inst, writes: bool) -> Modes {
    match module.op(inst).site().map(|site| &module[site]) {
        Some(site) if site.mode == Mode::Global && site.addressing != Addressing::Global => Modes::SSBO,
        Some(site) => site.mode.into(),
        None => pointer_of(module, inst, writes).map_or(Modes::empty(), |pointer| module.modes_of(pointer)),
    }
}

/// The level at which a plain access is made available or visible on its own, or `None` if it is private.
fn coherence(module: &Module, access: Access, modes: Modes, writes: bool) -> Option<Level> {
    let own = if writes { Qualifiers::MAKE_AVAILABLE } else { Qualifiers::MAKE_VISIBLE };
    match module.environment().memory_model {
        MemoryModel::OpenCl => Some(Level::Device),
        _ if access.qualifiers.contains(own) => Some(Level::of(access.scope)),
        MemoryModel::Glsl450 if modes == Modes::SHARED => Some(Level::Workgroup),
        MemoryModel::Glsl450 if is_coherent(access.qualifiers) => Some(Level::Device),
        _ => access.qualifiers.contains(Qualifiers::NON_PRIVATE).then_some(Level::Invocation),
    }
}

pub(super) fn is_coherent(qualifiers: Qualifiers) -> bool {
    qualifiers.intersects(Qualifiers::COHERENT | Qualifiers::VOLATILE)
}

fn atomic_level(module: &Module, atomic: Atomic) -> Level {
    // llvm-spirv writes `atomic_add` and the like of OpenCL 1.2 so, although they are atomic in the whole device.
    let may_be_legacy = module.is_kernel()
        && atomic.scope == Scope::Workgroup
        && !matches!(atomic.op, AtomicOp::Load | AtomicOp::Store)
        && !atomic.semantics.acquires()
        && !atomic.semantics.releases();
    if may_be_legacy { Level::Device } else { Level::of(atomic.scope) }
}

/// What an image instruction states of its access, in the terms of a load or a store.
fn image_access(
    program: &Program<'_>,
    inst: Inst,
    request: &Request,
    image: Image,
    is_bound_coherent: bool,
) -> Access {
    let (module, mut access) = (program.module, Access::default());
    let declared = image_variable(module, module.operand(inst, 0)).map(|it| module[it].attributes.qualifiers);
    access.qualifiers.set(Qualifiers::COHERENT, declared.map_or(is_bound_coherent, is_coherent));
    access.qualifiers.set(Qualifiers::VOLATILE, image.options.contains(ImageOperands::VOLATILE));
    access.qualifiers.set(Qualifiers::NON_PRIVATE, image.options.contains(ImageOperands::NON_PRIVATE));
    let scoped = [
        (ImageOperands::MAKE_AVAILABLE, Qualifiers::MAKE_AVAILABLE),
        (ImageOperands::MAKE_VISIBLE, Qualifiers::MAKE_VISIBLE),
    ];
    for (option, qualifier) in scoped {
        let Some(index) = image.operand_of(option) else { continue };
        access.qualifiers |= qualifier;
        // These are SPIR-V's numbers.
        access.scope = match program.registers[request.operands[index].start].bits {
            2 => Scope::Workgroup,
            3 => Scope::Subgroup,
            4 => Scope::Invocation,
            _ => Scope::Device,
        };
    }
    access
}
