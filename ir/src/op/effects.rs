//! What running an instruction may do, as far as moving or removing it is concerned.

use super::{AtomicOp, ImageOp, ImageOperands, Io, IoFlags, IoOp, Op, PointerUse, Semantics};
use crate::{Access, Atomic, Image, ImageUsage, Inst, Intrinsic, Modes, Module, Value};

bitflags::bitflags! {
    /// The properties of an operation.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Traits: u32 {
        /// Its results depend on its operands alone, so equal instructions give equal results.
        const PURE = 1;
        /// Its first two operands can be swapped.
        const COMMUTATIVE = 1 << 1;
        /// It depends on which invocations run it together, so that set must not change.
        const CONVERGENT = 1 << 2;
        /// Some operands make it undefined behaviour, so it must not run where it did not.
        const MAY_TRAP = 1 << 3;
        /// It must run even if its results are not used.
        const SIDE_EFFECT = 1 << 4;
        /// It ends its region.
        const EXIT = 1 << 5;
        /// For an intrinsic: its results are the same throughout a subgroup.
        const UNIFORM = 1 << 6;
        /// For an intrinsic: its results are the same throughout a subgroup if its operands are.
        const KEEPS_UNIFORM = 1 << 7;
    }
}

/// The traits of an instruction, and the memory that it touches.
///
/// Ordering counts too: an acquire writes the modes that it orders, since their contents may then differ,
/// and a release reads them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Effects {
    /// Its traits.
    pub traits: Traits,
    /// The modes that it may read.
    pub reads: Modes,
    /// The modes that it may write.
    pub writes: Modes,
}

impl Effects {
    /// The effects of a function of its operands.
    pub const PURE: Self = Self::new(Traits::PURE);

    /// These traits, and no memory.
    pub const fn new(traits: Traits) -> Self {
        Self { traits, reads: Modes::empty(), writes: Modes::empty() }
    }

    /// The same, also reading `modes`.
    #[must_use]
    pub const fn reading(self, modes: Modes) -> Self {
        Self { reads: self.reads.union(modes), traits: self.traits.difference(Traits::PURE), ..self }
    }

    /// The same, also writing `modes`.
    #[must_use]
    pub const fn writing(self, modes: Modes) -> Self {
        let traits = self.traits.difference(Traits::PURE).union(Traits::SIDE_EFFECT);
        Self { writes: self.writes.union(modes), traits, ..self }
    }

    /// Whether an instruction can be dropped when its results are not used.
    pub const fn is_removable(self) -> bool {
        !self.traits.intersects(Traits::SIDE_EFFECT.union(Traits::EXIT))
    }

    fn ordering(self, semantics: Semantics) -> Self {
        let only_if = |condition| if condition { semantics.modes() } else { Modes::empty() };
        self.reading(only_if(semantics.releases())).writing(only_if(semantics.acquires()))
    }
}

const ACCESS: Effects = Effects::new(Traits::MAY_TRAP);
pub(super) const PURE: Effects = Effects::PURE;
/// A function of its operands that is undefined behaviour for some of them. Reading a descriptor is one.
pub(super) const PARTIAL: Effects = Effects::new(Traits::PURE.union(Traits::MAY_TRAP));
pub(super) const CONVERGENT: Effects = Effects::new(Traits::CONVERGENT);
pub(super) const EXIT: Effects = Effects::new(Traits::EXIT);
pub(super) const UNKNOWN: Effects = Effects::UNKNOWN;
/// The memory that outlives an invocation. A store to it counts only until the invocation ends or is demoted.
pub(super) const OUTLIVING: Modes = Modes::all().difference(Modes::FUNCTION).difference(Modes::PRIVATE);

fn load(modes: Modes, access: Access) -> Effects {
    use crate::Qualifiers as Q;
    let observable = access.qualifiers.intersects(Q::VOLATILE | Q::MAKE_VISIBLE);
    if observable { ACCESS.writing(Modes::empty()) } else { ACCESS }.reading(modes)
}

fn atomic(modes: Modes, atomic: Atomic) -> Effects {
    let effects = match atomic.op {
        AtomicOp::Load => ACCESS.reading(modes),
        AtomicOp::Store => ACCESS.writing(modes),
        _ => ACCESS.reading(modes).writing(modes),
    };
    effects.ordering(atomic.semantics | atomic.failure)
}

impl Module {
    /// What the instruction may do. A call or a construct may do anything: this does not look inside.
    #[inline]
    pub fn effects(&self, inst: Inst) -> Effects {
        self.op(inst).effects(self, inst)
    }

    /// Whether the instruction ends its region.
    #[inline]
    pub fn is_exit(&self, inst: Inst) -> bool {
        match self.op(inst) {
            Op::Break(_) | Op::Continue(_) | Op::Fallthrough | Op::Repeat | Op::BreakIf(_) => true,
            Op::Return | Op::Terminate | Op::Kill | Op::Unreachable => true,
            Op::Intrinsic(intrinsic) => self[intrinsic].effects.traits.contains(Traits::EXIT),
            _ => false,
        }
    }

    /// The effects of a memory access or a barrier. Those with tags follow a memory model that is not known here.
    pub(super) fn memory_effects(&self, inst: Inst) -> Effects {
        let through = |index| self.modes_of(self.operand(inst, index));
        match self.op(inst) {
            op if op.is_tagged() => UNKNOWN,
            Op::PointerAt(..) => PARTIAL,
            Op::Load(access) => load(through(0), access),
            Op::LoadAt(site, access) => load(self[site].mode.into(), access),
            Op::Store(_) => ACCESS.writing(through(0)),
            Op::StoreAt(site, _) => ACCESS.writing(self[site].mode.into()),
            Op::Copy(..) => ACCESS.writing(through(0)).reading(through(1)),
            Op::Atomic(operation) => atomic(through(0), operation),
            Op::AtomicAt(site, operation) => atomic(self[site].mode.into(), operation),
            Op::Barrier(barrier) if barrier.execution.is_none() => {
                Effects::default().ordering(barrier.semantics)
            }
            // In a tessellation or mesh shader, a control barrier orders outputs whatever its semantics say.
            Op::Barrier(barrier) => {
                CONVERGENT.reading(Modes::OUTPUT).writing(Modes::OUTPUT).ordering(barrier.semantics)
            }
            _ => UNKNOWN,
        }
    }

    pub(super) fn io_effects(&self, io: Io, inst: Inst) -> Effects {
        let is_fixed = || io.index_count() == 1 && self.as_bits(self.operand(inst, 0)) == Some(0);
        match io.op {
            IoOp::StoreOutput => ACCESS.writing(Modes::OUTPUT),
            op if io.flags.contains(IoFlags::VOLATILE) => {
                ACCESS.reading(op.mode().into()).writing(Modes::empty())
            }
            IoOp::LoadOutput => ACCESS.reading(Modes::OUTPUT),
            IoOp::LoadInput if is_fixed() => Effects::PURE,
            IoOp::LoadInput => PARTIAL,
            _ => Effects::new(Traits::CONVERGENT | Traits::MAY_TRAP),
        }
    }

    pub(super) fn image_effects(&self, image: Image, inst: Inst) -> Effects {
        let handle = self.operand(inst, 0);
        let usage = self.types().as_image(self.type_of(handle)).map(|image| image.usage);
        match image.op {
            ImageOp::Write => ACCESS.writing(Modes::IMAGE),
            _ if image.options.intersects(ImageOperands::VOLATILE | ImageOperands::MAKE_VISIBLE) => {
                ACCESS.reading(Modes::IMAGE).writing(Modes::empty())
            }
            ImageOp::Read if usage != Some(ImageUsage::Sampled) => ACCESS.reading(Modes::IMAGE),
            // Sampled texels are constant, unless the image is declared to share its memory with something.
            ImageOp::Sample | ImageOp::Gather | ImageOp::Fetch if self.is_aliased_handle(handle) => {
                let convergent = if image.takes_derivatives() { Traits::CONVERGENT } else { Traits::empty() };
                Effects::new(Traits::MAY_TRAP | convergent).reading(Modes::IMAGE)
            }
            _ if image.takes_derivatives() => Effects::new(Traits::CONVERGENT | Traits::MAY_TRAP),
            _ => PARTIAL,
        }
    }

    fn is_aliased_handle(&self, mut handle: Value) -> bool {
        loop {
            let qualifiers = match self.producer(handle).map(|inst| (inst, self.op(inst))) {
                Some((inst, Op::SampledImage | Op::ImageOf)) => {
                    handle = self.operand(inst, 0);
                    continue;
                }
                Some((_, Op::Load(access))) => access.qualifiers,
                other => match other.and_then(|(_, op)| op.variable()) {
                    Some(variable) => self[variable].attributes.qualifiers,
                    None => return self.decorations(handle).contains(&crate::DecorationKind::Aliased.into()),
                },
            };
            return qualifiers.contains(crate::Qualifiers::ALIASED);
        }
    }

    pub(super) fn intrinsic_effects(&self, inst: Inst, intrinsic: Intrinsic) -> Effects {
        let row = &self[intrinsic];
        let mut effects = row.effects;
        for (index, &operand) in self.operands(inst).iter().enumerate() {
            let Some(pointer) = self.pointer_of(operand) else { continue };
            if row.pointer_use(index).contains(PointerUse::READ) {
                effects = effects.reading(pointer.modes);
            }
            if row.pointer_use(index).contains(PointerUse::WRITE) {
                effects = effects.writing(pointer.modes);
            }
        }
        effects
    }
}
