//! Forwarding stores, copies and loads to loads, and removing dead stores.
//!
//! A table maps each place to its last access, and a store never searches it. Instead every write goes into
//! a log, and an access that finds an entry checks the writes that have come since. Reads have a log of
//! their own, which says whether a store has been seen. Either check gives up after [`WINDOW`] entries.
//!
//! The logs follow the text, so they also hold the other side of a branch, which is safe. A loop logs all
//! that it may write before its body is walked.

use smallvec::SmallVec;
use tepui_ir::analysis::{DerefPath, MemoryAccess, MemoryLocation, Overlap};
use tepui_ir::{Access, AluOp, Flags, Inst, Mode, Modes, Op, Qualifiers, Traits, Type, Value};

use super::history::{Key, Known, Log};
use super::summary::Touched;
use super::{Rewrites, Simplifier};

/// How many logged accesses one check looks at.
const WINDOW: usize = 64;

/// How many stores back a store of a composite looks for parts that it overwrites.
const OVERWRITE_WINDOW: usize = 8;

/// How many derefs may lie between a load and the composite that its value is taken from.
const MAX_FORWARDED_STEPS: usize = 8;

impl Simplifier<'_> {
    /// Simplifies the address of a load, store or atomic, and gives its parts.
    #[inline(always)]
    fn simplified_access(&mut self, access: Inst) -> MemoryAccess {
        let view = self.module.view(access);
        match view.op().site() {
            Some(site) => self.gather_offset(access, site),
            None => self.bypass_cast(access, view.operand(0)),
        }
        MemoryAccess::of(self.module, access).expect("a load, store or atomic")
    }

    fn compare(&self, a: &MemoryLocation, b: &MemoryLocation) -> Overlap {
        self.memory.aliases.compare(self.module, a, b)
    }

    fn is_untouched(&self, log: &Log, time: u32, place: &MemoryLocation) -> bool {
        let entries = log.since(time, place.modes());
        entries.len() <= WINDOW
            && entries.iter().rev().all(|entry| self.compare(entry, place) == Overlap::Disjoint)
    }

    /// The last access to `key`, if it surely ran and `place`, which lies within it, is as it left it.
    #[inline]
    fn last_access(&self, key: Key, place: &MemoryLocation) -> Option<Known> {
        let known = self.memory.last_access(key)?;
        (self.is_available(known.inst) && self.is_untouched(&self.memory.writes, known.writes, place))
            .then_some(known)
    }

    /// What a load gave or a store wrote, if that will do for `user`. A relaxed load may have lost bits.
    fn contents(&self, access: Inst, user: Inst) -> Option<Value> {
        match self.module.op(access) {
            Op::Load(_) | Op::LoadAt(..) => {
                let may_lack_bits =
                    (self.module.flags(access) - self.module.flags(user)).contains(Flags::RELAXED);
                (!may_lack_bits).then(|| self.module.result(access))
            }
            Op::Copy(..) => None,
            _ => {
                let stored = self.module.operand(access, self.module.operand_count(access) - 1);
                // SPIR-V can state a conversion's rounding mode only if the result is stored and nothing else.
                let is_rounded = self.module.producing_op(stored) == Some(&Op::Alu(AluOp::FConvert))
                    && self.module.value_flags(stored).rounding().is_some();
                (!is_rounded || self.module.results(user).is_empty()).then_some(stored)
            }
        }
    }

    pub(super) fn load(&mut self, load: Inst, access: Access) {
        let parts = self.simplified_access(load);
        let (ty, place) = (parts.ty, MemoryLocation::of(self.module, &parts));
        if self.may(Rewrites::MEMORY) {
            if let Some(key) = Key::of(self.module, &parts).filter(|_| access.is_plain()) {
                if let Some(value) = self.forwarded(load, key, &place, ty) {
                    return self.replace(load, value);
                }
                self.memory.record(key, load);
            } else {
                // It may see another invocation's store, and so must the loads after it.
                self.memory.writes.push(place);
            }
            self.memory.reads.push(place);
        }
        if !self.loops.is_empty() && place.modes().intersects(Modes::PUSH_CONSTANT | Modes::INPUT) {
            self.hoist(load, &self.module.operands(load));
        }
    }

    fn forwarded(&mut self, load: Inst, key: Key, place: &MemoryLocation, ty: Type) -> Option<Value> {
        if let Some(known) = self.last_access(key, place)
            && let Some(value) = self.contents(known.inst, load)
        {
            let (types, known_type) = (self.module.types(), self.module.type_of(value));
            if known_type == ty {
                return Some(value);
            }

            let size =
                |ty| Some(types.bits(ty) * types.lanes(ty)).filter(|_| self.target.computes_with(types, ty));
            let fits =
                size(ty).is_some_and(|bits| bits != 0 && bits % 8 == 0) && size(ty) == size(known_type);
            return fits.then(|| self.emit(load, AluOp::Bitcast, &[value], ty));
        }
        let Key::Pointer(pointer) = key else { return None };
        self.forwarded_part(load, pointer, place, ty)
    }

    /// Finds a load's value in an earlier access to a composite that contains the loaded location.
    fn forwarded_part(
        &mut self,
        load: Inst,
        pointer: Value,
        place: &MemoryLocation,
        ty: Type,
    ) -> Option<Value> {
        let mut steps = SmallVec::<[Inst; 4]>::new();
        let known = self.last_access(Key::Pointer(pointer), place).or_else(|| {
            let chain = DerefPath::ancestors(self.module, pointer).take(MAX_FORWARDED_STEPS);
            chain.take_while(|(_, op)| matches!(op, Op::DerefStruct(_) | Op::DerefArray)).find_map(
                |(step, _)| {
                    steps.push(step);
                    self.last_access(Key::Pointer(self.module.operand(step, 0)), place)
                },
            )
        })?;
        steps.reverse();
        let types = self.module.types();
        if types.holds_handle(ty) || !self.target.computes_with(types, ty) {
            return None;
        }
        if !(types.is_primitive(ty) || self.target.computes_with_all()) {
            return None;
        }
        if let Op::Copy(_, access) = self.module.op(known.inst) {
            return self.load_from_source(load, known, self.module.operand(known.inst, 1), access, &steps);
        }
        let whole = self.contents(known.inst, load)?;
        if let Some(indices) = self.fixed_indices(whole, &steps) {
            let precision = self.module.flags(load) & Flags::RELAXED;
            let extract = |value, (index, part)| {
                let flags = if part == ty { precision } else { Flags::empty() };
                self.emit_with(load, Op::Extract(index), &[value], part, flags)
            };
            return Some(indices.into_iter().fold(whole, extract));
        }
        // A local that is indexed by a computed value, and that holds a copy of constant memory.
        let (source, Op::Load(access)) = self.producer(whole)? else { return None };
        let source = self.module.operand(source, 0);
        let is_copy = place.modes() == Modes::FUNCTION
            && self.memory.aliases.constant_modes().contains(self.module.modes_of(source));
        is_copy.then(|| self.load_from_source(load, known, source, access, &steps)).flatten()
    }

    /// The index and the type that each step picks from a value, if all are constant and in range.
    fn fixed_indices(&self, whole: Value, steps: &[Inst]) -> Option<SmallVec<[(u32, Type); 4]>> {
        let types = self.module.types();
        let mut ty = self.module.type_of(whole);
        let index_of = |&step: &Inst| {
            let index = match self.module.op(step) {
                Op::DerefStruct(member) => member,
                _ => u32::try_from(self.module.as_signed(self.module.operand(step, 1))?).ok()?,
            };
            ty = types.part_count(ty).and(types.part(ty, index))?;
            Some((index, ty))
        };
        steps.iter().map(index_of).collect()
    }

    /// Loads from the source of a copy, by the steps that lead from its target to the load's place.
    fn load_from_source(
        &mut self,
        load: Inst,
        copy: Known,
        mut source: Value,
        access: Access,
        steps: &[Inst],
    ) -> Option<Value> {
        let ty = self.module.type_of(self.module.result(load));
        let special = Qualifiers::NON_UNIFORM | Qualifiers::NON_PRIVATE;

        let mut pointer = self.module.pointer_of(source)?;
        // An access by device address states an alignment, which is not known for the part.
        if !access.is_plain()
            || access.qualifiers.intersects(special)
            || pointer.modes.has(Mode::Global)
            || self.module.types().is_aggregate(ty)
            || DerefPath::if_short(self.module, source).is_none()
            || pointer.modes.has(Mode::PushConstant)
                && steps.iter().any(|&step| self.may_index_array_unevenly(step))
        {
            return None;
        }
        let original = MemoryLocation::pointee(self.module, source);
        if !self.is_untouched(&self.memory.writes, copy.writes, &original) {
            return None;
        }
        for &step in steps {
            let (op, mut operands) = (self.module.op(step), self.module.operands(step));
            let index = if let Op::DerefStruct(member) = op { member } else { 0 };
            pointer = pointer.to(self.module.types().part(pointer.pointee, index)?);
            operands[0] = source;
            let pointer_type = self.module.types_mut().intern(tepui_ir::TypeKind::Pointer(pointer));
            source = self.emit(load, op, &operands, pointer_type);
        }
        let declared = tepui_ir::Builder::before(self.module, load).declared_access(source);
        let is_shallow = self.emit_depth < super::MAX_REWRITES;
        let (op, precision) =
            (Op::Load(declared.with(access.qualifiers)), self.module.flags(load) & Flags::RELAXED);
        is_shallow.then(|| self.emit_with(load, op, &[source], ty, precision))
    }

    /// Whether a deref's index into an array may differ between invocations, which Vulkan forbids in push constants.
    fn may_index_array_unevenly(&self, step: Inst) -> bool {
        let module = &*self.module;
        module.op(step) == Op::DerefArray
            && !module.is_module_level(module.operand(step, 1))
            && module
                .pointer_of(module.operand(step, 0))
                .is_some_and(|array| module.types().is_aggregate(array.pointee))
    }

    pub(super) fn store(&mut self, store: Inst, access: Access) {
        let parts = self.simplified_access(store);
        let Some(value) = parts.data.filter(|_| self.may(Rewrites::MEMORY)) else { return };
        let (ty, place) = (parts.ty, MemoryLocation::of(self.module, &parts));
        let Some(key) = Key::of(self.module, &parts).filter(|_| access.is_plain()) else {
            // It may make earlier stores to its place available.
            self.memory.reads.push(place);
            return self.memory.writes.push(place);
        };
        let is_own = (Modes::FUNCTION | Modes::PRIVATE).contains(place.modes());
        let is_there = |known: Known| {
            // An output that was only ever read has still to be written.
            let is_store = self.module.results(known.inst).is_empty();
            (is_store || is_own) && self.contents(known.inst, store) == Some(value)
        };
        if (is_own && self.module.is_undef(value)) || self.last_access(key, &place).is_some_and(is_there) {
            self.outcome.changed = true;
            return self.module.remove(store);
        }
        self.memory.writes.push(place);
        if let Some(earlier) = self.memory.last_access(key) {
            self.remove_if_overwritten(earlier, store, &place);
        }
        if !self.module.types().is_scalar(ty) {
            for index in self.memory.stores.len().saturating_sub(OVERWRITE_WINDOW)..self.memory.stores.len() {
                let (earlier, earlier_type) = self.memory.stores[index];
                if earlier_type != ty {
                    self.remove_if_overwritten(earlier, store, &place);
                }
            }
        }
        let known = self.memory.record(key, store);
        self.memory.stores.push((known, ty));
    }

    fn remove_if_overwritten(&mut self, earlier: Known, store: Inst, place: &MemoryLocation) {
        let module = &*self.module;
        if !module.has_inst(earlier.inst) || module.parent(earlier.inst) != module.parent(store) {
            return;
        }
        let (Op::Store(access) | Op::StoreAt(_, access)) = module.op(earlier.inst) else { return };
        // A private store cannot stand in for one that other invocations are meant to see.
        let has_same_reach =
            module.op(store).access().is_some_and(|later| later.qualifiers.contains(access.qualifiers));
        let Some(parts) = MemoryAccess::of(module, earlier.inst) else { return };
        let old = MemoryLocation::of(module, &parts);
        if has_same_reach
            && matches!(self.compare(place, &old), Overlap::Equal | Overlap::Contains)
            && self.is_untouched(&self.memory.reads, earlier.reads, &old)
        {
            self.module.remove(earlier.inst);
            self.outcome.changed = true;
        }
    }

    /// Any instruction that has no rewrites of its own.
    pub(super) fn other(&mut self, inst: Inst) {
        let (op, effects) = (self.module.op(inst), self.module.effects(inst));
        // An earlier derivative of the same operands ran with at least the invocations that this one has.
        let is_derivative = match op {
            Op::Image(image) => {
                image.takes_derivatives() && effects.is_removable() && effects.reads.is_empty()
            }
            op => matches!(op, Op::Derivative(_)),
        };
        let is_pure = effects.traits & (Traits::PURE | Traits::CONVERGENT) == Traits::PURE;
        if (is_pure && effects.reads.is_empty() && effects.is_removable()) || is_derivative {
            return self.number(inst);
        }
        let mut touched = self.summaries.inst(self.module, inst);
        match op {
            Op::Copy(target, source) => {
                let [to, from] = [0, 1]
                    .map(|index| MemoryLocation::pointee(self.module, self.module.operand(inst, index)));
                self.memory.reads.push(from);
                self.memory.writes.push(to);
                let is_apart = self.compare(&to, &from) == Overlap::Disjoint;
                if !(target.is_plain() && source.is_plain()) {
                    self.memory.touch(Touched { reads: to.modes(), writes: from.modes() });
                } else if is_apart {
                    self.memory.record(Key::Pointer(self.module.operand(inst, 0)), inst);
                }
                return;
            }
            Op::Atomic(atomic) | Op::AtomicAt(_, atomic) => {
                let parts = self.simplified_access(inst);
                let place = MemoryLocation::of(self.module, &parts);

                self.memory.reads.push(place);
                self.memory.writes.push(place);
                let semantics = atomic.semantics | atomic.failure;
                let ordered = |holds| if holds { semantics.modes() } else { Modes::empty() };
                touched =
                    Touched { reads: ordered(semantics.releases()), writes: ordered(semantics.acquires()) };
            }
            _ if self.module.is_exit(inst) => self.memory.expose(),
            _ => {}
        }
        self.memory.touch(touched);
    }
}
