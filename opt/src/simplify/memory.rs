//! Forwards stores, copies and loads to later loads, and removes dead stores.
//!
//! ```text
//! store %p, 1
//! store %p, %x   =>   store %p, %x
//! %r = load %p
//! return %r           return %x
//! ```
//!
//! A table maps each location to its last access. A store does not search the table for the entries that it
//! invalidates. Instead every write is appended to a log, and a load that finds an entry asks alias analysis
//! about the writes logged since. Reads have a log of their own, which tells whether a store may have been
//! read before it is overwritten. Either check gives up after [`WINDOW`] entries.
//!
//! The logs are in program order, so in the second side of a branch they also hold the accesses of the first.
//! That is conservative. Before a loop's body is walked, all that the loop may read or write is logged, to
//! stand for earlier iterations.

use smallvec::SmallVec;
use tepui_ir::analysis::{DerefPath, MemoryAccess, MemoryLocation, Overlap};
use tepui_ir::{Access, AluOp, Flags, Inst, Mode, Modes, Op, Qualifiers, Traits, Type, Value};

use super::memory_state::{AccessLog, LocationKey, RecordedAccess};
use super::mod_ref::ModRef;
use super::{Rewrites, Simplifier};
use crate::tables::contents_of;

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
        self.tables.memory.aliases.compare(self.module, a, b)
    }

    fn has_no_alias_since(&self, log: &AccessLog, time: u32, location: &MemoryLocation) -> bool {
        let entries = log.since(time, location.modes());
        // The copies of an unrolled loop can hold thousands of accesses to locals, which SSA form is about to remove.
        let awaits_ssa = self.outcome.may_have_freed_locals && location.modes() == Modes::FUNCTION;
        entries.len() <= if awaits_ssa { 2 } else { WINDOW }
            && entries.iter().rev().all(|entry| self.compare(entry, location) == Overlap::Disjoint)
    }

    /// The last access to `key`, if it dominates the current instruction and nothing may have written `location`
    /// since. `location` is all or part of what `key` names.
    #[inline]
    fn last_access(&self, key: LocationKey, location: &MemoryLocation) -> Option<RecordedAccess> {
        let recorded = self.tables.memory.last_access(key)?;
        (self.is_available(recorded.inst)
            && self.has_no_alias_since(&self.tables.memory.writes, recorded.writes, location))
        .then_some(recorded)
    }

    /// The value that an earlier load read or an earlier store wrote, if `user` may take it. A relaxed load may
    /// have lost bits that `user` needs.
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

    #[inline(never)]
    pub(super) fn load(&mut self, load: Inst, access: Access) {
        let parts = self.simplified_access(load);
        let (ty, location) = (parts.ty, MemoryLocation::of(self.module, &parts));
        if location.modes() == Modes::INPUT && ty == Type::U32 && self.fold_built_in(load) {
            return;
        }
        if (Modes::PRIVATE | Modes::CONSTANT).contains(location.modes())
            && access.is_plain()
            && let Some(value) = self.read_table(load)
        {
            return self.replace(load, value);
        }
        if self.may(Rewrites::MEMORY) {
            if let Some(key) = LocationKey::of(self.module, &parts).filter(|_| access.is_plain()) {
                if let Some(value) = self.forwarded(load, key, &location, ty) {
                    return self.replace(load, value);
                }
                self.tables.memory.record(key, load);
            } else {
                // A volatile or coherent load may see another invocation's store, and then so must later loads.
                // Logging a write stops older values from being forwarded to them.
                self.tables.memory.writes.push(location);
            }
            self.tables.memory.reads.push(location);
        }
        if location.modes().intersects(Modes::PUSH_CONSTANT | Modes::INPUT) {
            self.hoist(load);
        }
    }

    /// The constant that a load gives, if it reads a [table](crate::tables) by constant indices.
    #[inline(never)]
    fn read_table(&mut self, load: Inst) -> Option<Value> {
        let path = DerefPath::if_short(self.module, self.module.operand(load, 0))?;
        let contents =
            contents_of(&self.module[path.variable()?]).filter(|_| self.may(Rewrites::CONSTANTS))?;
        let is_plain_step =
            |&step: &Inst| matches!(self.module.op(step), Op::DerefStruct(_) | Op::DerefArray);
        let steps = Some(path.steps()).filter(|steps| steps.iter().all(is_plain_step))?;
        let indices = self.constant_indices(contents, steps)?;
        drop(path);
        let part = indices
            .into_iter()
            .try_fold(contents, |whole, (index, _)| self.module.const_part(whole, index))?;
        // A local that this is stored to may now be a table itself.
        self.outcome.may_have_freed_locals |=
            self.has_locals && self.module.types().is_aggregate(self.module.type_of(part));
        Some(part).filter(|&part| self.module.type_of(part) == self.module.type_of(self.module.result(load)))
    }

    fn forwarded(
        &mut self,
        load: Inst,
        key: LocationKey,
        location: &MemoryLocation,
        ty: Type,
    ) -> Option<Value> {
        if let Some(recorded) = self.last_access(key, location)
            && let Some(value) = self.contents(recorded.inst, load)
        {
            let (types, recorded_type) = (self.module.types(), self.module.type_of(value));
            if recorded_type == ty {
                return Some(value);
            }

            let size =
                |ty| Some(types.bits(ty) * types.lanes(ty)).filter(|_| self.arithmetic.supports(types, ty));
            let fits =
                size(ty).is_some_and(|bits| bits != 0 && bits % 8 == 0) && size(ty) == size(recorded_type);
            return fits.then(|| self.emit(load, AluOp::Bitcast, &[value], ty));
        }
        let LocationKey::Pointer(pointer) = key else { return None };
        self.forwarded_part(load, pointer, location, ty)
    }

    /// Finds a load's value in an earlier access to a composite that contains the loaded location.
    fn forwarded_part(
        &mut self,
        load: Inst,
        pointer: Value,
        location: &MemoryLocation,
        ty: Type,
    ) -> Option<Value> {
        let mut steps = SmallVec::<[Inst; 4]>::new();
        let recorded = self.last_access(LocationKey::Pointer(pointer), location).or_else(|| {
            let chain = DerefPath::ancestors(self.module, pointer).take(MAX_FORWARDED_STEPS);
            chain.take_while(|(_, op)| matches!(op, Op::DerefStruct(_) | Op::DerefArray)).find_map(
                |(step, _)| {
                    steps.push(step);
                    self.last_access(LocationKey::Pointer(self.module.operand(step, 0)), location)
                },
            )
        })?;
        steps.reverse();
        let types = self.module.types();
        if types.holds_handle(ty) || !self.arithmetic.supports(types, ty) {
            return None;
        }
        if !(types.is_primitive(ty) || self.arithmetic.supports_all()) {
            return None;
        }
        if let Op::Copy(_, access) = self.module.op(recorded.inst) {
            return self.load_from_source(
                load,
                recorded,
                self.module.operand(recorded.inst, 1),
                access,
                (&[], &steps),
            );
        }
        let whole = self.contents(recorded.inst, load)?;
        if let Some(indices) = self.constant_indices(whole, &steps) {
            let precision = self.module.flags(load) & Flags::RELAXED;
            let extract = |value, (index, part)| {
                let flags = if part == ty { precision } else { Flags::empty() };
                self.emit_with(load, Op::Extract(index), &[value], part, flags)
            };
            return Some(indices.into_iter().fold(whole, extract));
        }
        // A computed index cannot be an `extract`. But if this is a local that holds a copy of constant memory, the
        // load can read that memory instead.
        let (mut parts, mut producer) = (SmallVec::<[u32; 4]>::new(), self.producer(whole)?);
        while let (extract, Op::Extract(index)) = producer
            && parts.len() < MAX_FORWARDED_STEPS
        {
            parts.insert(0, index);
            producer = self.producer(self.module.operand(extract, 0))?;
        }
        let (source, Op::Load(access)) = producer else { return None };
        let source = self.module.operand(source, 0);
        let is_copy = location.modes() == Modes::FUNCTION
            && self.tables.memory.aliases.constant_modes().contains(self.module.modes_of(source));
        is_copy.then(|| self.load_from_source(load, recorded, source, access, (&parts, &steps))).flatten()
    }

    /// The index and the type that each step picks from a value, if all are constant and in range.
    #[inline(never)]
    fn constant_indices(&self, whole: Value, steps: &[Inst]) -> Option<SmallVec<[(u32, Type); 4]>> {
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

    /// Replaces a load from the target of a copy by one from its source. `parts` lead from the source to what was
    /// copied, and `steps` from the target to what is loaded.
    #[inline(never)]
    fn load_from_source(
        &mut self,
        load: Inst,
        copy: RecordedAccess,
        mut source: Value,
        access: Access,
        (parts, steps): (&[u32], &[Inst]),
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
            || steps.iter().any(|&step| self.module.may_leave_array(step))
            || pointer.modes.has(Mode::PushConstant)
                && steps.iter().any(|&step| self.may_index_array_non_uniformly(step))
        {
            return None;
        }
        let original = MemoryLocation::pointee(self.module, source);
        if !self.has_no_alias_since(&self.tables.memory.writes, copy.writes, &original) {
            return None;
        }
        for position in 0..parts.len() + steps.len() {
            let (op, mut operands) = match parts.get(position) {
                Some(&member) if self.module.types().as_struct(pointer.pointee).is_some() => {
                    (Op::DerefStruct(member), source.into())
                }
                Some(&element) => (Op::DerefArray, [source, self.module.const_u32(element)].into()),
                None => {
                    let step = steps[position - parts.len()];
                    (self.module.op(step), self.module.operands(step))
                }
            };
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
    fn may_index_array_non_uniformly(&self, step: Inst) -> bool {
        let module = &*self.module;
        module.op(step) == Op::DerefArray
            && !module.is_module_level(module.operand(step, 1))
            && module
                .pointer_of(module.operand(step, 0))
                .is_some_and(|array| module.types().is_aggregate(array.pointee))
    }

    #[inline(never)]
    pub(super) fn store(&mut self, store: Inst, access: Access) {
        let parts = self.simplified_access(store);
        let Some(value) = parts.data.filter(|_| self.may(Rewrites::MEMORY)) else { return };
        let (ty, location) = (parts.ty, MemoryLocation::of(self.module, &parts));
        let Some(key) = LocationKey::of(self.module, &parts).filter(|_| access.is_plain()) else {
            // Such a store may publish earlier stores to its location to other invocations, so it counts as a read
            // of them too.
            self.tables.memory.reads.push(location);
            return self.tables.memory.writes.push(location);
        };
        let is_private = (Modes::FUNCTION | Modes::PRIVATE).contains(location.modes());
        let holds_value = |recorded: RecordedAccess| {
            // A store of the value that was just loaded is redundant only in private memory: an output, say, must
            // still be written.
            let is_store = self.module.results(recorded.inst).is_empty();
            (is_store || is_private) && self.contents(recorded.inst, store) == Some(value)
        };
        if (is_private && self.module.is_undef(value))
            || self.last_access(key, &location).is_some_and(holds_value)
        {
            self.outcome.changed = true;
            return self.module.remove(store);
        }
        self.tables.memory.writes.push(location);
        if let Some(earlier) = self.tables.memory.last_access(key) {
            self.remove_if_overwritten(earlier, store, &location);
        }
        if !self.module.types().is_scalar(ty) {
            for index in self.tables.memory.stores.len().saturating_sub(OVERWRITE_WINDOW)
                ..self.tables.memory.stores.len()
            {
                let (earlier, earlier_type) = self.tables.memory.stores[index];
                if earlier_type != ty {
                    self.remove_if_overwritten(earlier, store, &location);
                }
            }
        }
        let recorded = self.tables.memory.record(key, store);
        self.tables.memory.stores.push((recorded, ty));
    }

    fn remove_if_overwritten(&mut self, earlier: RecordedAccess, store: Inst, location: &MemoryLocation) {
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
            && matches!(self.compare(location, &old), Overlap::Equal | Overlap::Contains)
            && self.has_no_alias_since(&self.tables.memory.reads, earlier.reads, &old)
        {
            self.module.remove(earlier.inst);
            self.outcome.changed = true;
        }
    }

    /// Handles an instruction that has no rewrites of its own: numbers it if it is pure, and otherwise logs its
    /// effects on memory.
    #[inline(never)]
    pub(super) fn other(&mut self, inst: Inst) {
        if let Op::Image(image) = self.module.op(inst) {
            self.fold_texel_offset(inst, image);
        }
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
        let mut mod_ref = self.summaries.inst(self.module, inst);
        match op {
            Op::Copy(target, source) => {
                let [to, from] = [0, 1]
                    .map(|index| MemoryLocation::pointee(self.module, self.module.operand(inst, index)));
                self.tables.memory.reads.push(from);
                self.tables.memory.writes.push(to);
                let is_apart = self.compare(&to, &from) == Overlap::Disjoint;
                if !(target.is_plain() && source.is_plain()) {
                    self.tables.memory.log_mod_ref(ModRef { reads: to.modes(), writes: from.modes() });
                } else if is_apart {
                    self.tables.memory.record(LocationKey::Pointer(self.module.operand(inst, 0)), inst);
                }
                return;
            }
            Op::Atomic(atomic) | Op::AtomicAt(_, atomic) => {
                let parts = self.simplified_access(inst);
                let location = MemoryLocation::of(self.module, &parts);

                self.tables.memory.reads.push(location);
                self.tables.memory.writes.push(location);
                let semantics = atomic.semantics | atomic.failure;
                let ordered = |holds| if holds { semantics.modes() } else { Modes::empty() };
                mod_ref =
                    ModRef { reads: ordered(semantics.releases()), writes: ordered(semantics.acquires()) };
            }
            _ if self.module.is_exit(inst) => self.tables.memory.log_exit(),
            _ => {}
        }
        self.tables.memory.log_mod_ref(mod_ref);
    }
}
