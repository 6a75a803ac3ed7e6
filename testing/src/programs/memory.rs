//! Pointers, and the accesses through them.

use tepui_ir::{
    Alignment, Atomic, AtomicOp, Barrier, Builder, Flags, Mode, Modes, Op, Scope, Semantics, Type, Value,
    Variable,
};

use super::declarations::{COUNTERS, WORKGROUP_SIZE, random_integer};
use super::{Features, Generator};

/// One step down from a record. It fits a record of any layout.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Part(u32),
    Index(Value),
    Wildcard,
}

/// What a path may index arrays with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Indices {
    Any,
    /// Only values that are dynamically uniform, as the push constants demand.
    Uniform,
    Wildcards,
}

pub(super) fn follow(b: &mut Builder<'_>, root: Value, path: &[Step]) -> Value {
    path.iter().fold(root, |parent, &step| match step {
        Step::Part(index) => b.deref_part(parent, index),
        Step::Index(index) => b.deref_array(parent, index),
        Step::Wildcard => b.deref_wildcard(parent),
    })
}

fn reach(b: &mut Builder<'_>, variable: Variable, path: &[Step]) -> Value {
    let root = b.deref_var(variable);
    follow(b, root, path)
}

pub(super) fn pointee(b: &Builder<'_>, pointer: Value) -> Type {
    b.types().bare(b.pointer_of(pointer).expect("it is a pointer").pointee)
}

impl Generator {
    pub(super) fn id(&mut self, b: &mut Builder<'_>) -> Value {
        let is_vector = b.types().is_vector(b[self.declared.id].ty);
        let x = reach(b, self.declared.id, &[Step::Part(0)][..is_vector.into()]);
        b.load(x)
    }

    /// The invocation's index in the dispatch, which every function loads first.
    fn own(&self) -> Step {
        Step::Index(self.scope.values[0])
    }

    /// The invocation's own element in either buffer of a pair.
    fn own_item(&mut self, b: &mut Builder<'_>, pair: Variable) -> Value {
        let buffer = self.descriptor_index(b);
        reach(b, pair, &[Step::Index(buffer), Step::Part(0), self.own()])
    }

    /// An index into a pair of descriptors.
    pub(super) fn descriptor_index(&mut self, b: &mut Builder<'_>) -> Value {
        match self.rng.u8(..6) {
            0 if self.has(Features::DESCRIPTOR_ARRAYS) => self.uniform_below(b, 2),
            1 if self.has(Features::DESCRIPTOR_ARRAYS) => {
                let index = self.below(b, 2);
                b.set_value_flags(index, Flags::NON_UNIFORM);
                index
            }
            _ => b.const_u32(self.rng.u32(..2)),
        }
    }

    fn uniform_below(&mut self, b: &mut Builder<'_>, end: u32) -> Value {
        let number = reach(b, self.declared.push_constants, &[Step::Part(0)]);
        let number = b.load(number);
        b.umod(number, end)
    }

    pub(super) fn bound_record(&mut self, b: &mut Builder<'_>) -> Value {
        self.own_item(b, self.declared.records)
    }

    fn remote_record(&mut self, b: &mut Builder<'_>) -> Value {
        let holder = reach(b, self.declared.constants, &[Step::Part(1)]);
        let mut first = b.load(holder);
        if self.one_in(3) {
            let (pointer, halves) = (b.pointer_of(first), b.types_mut().vector(Type::U32, 2));
            let address =
                b.typed(Op::PtrToInt, &[first], if self.has(Features::WIDTHS) { Type::U64 } else { halves });
            first = b.deref_cast(address, pointer.expect("it is a pointer"), Alignment::new(8, 0));
        }
        if self.one_in(4) {
            let same = b.pointer_of(first).expect("it is a pointer");
            first = b.deref_cast(first, same, Alignment::default());
        }
        b.deref_ptr_as_array(first, self.scope.values[0])
    }

    /// The shared record of the invocation that many further on in the workgroup.
    fn shared_record(&mut self, b: &mut Builder<'_>, shared: Variable, distance: u32) -> Value {
        let id = b.iadd(self.scope.values[0], distance);
        let index = b.umod(id, WORKGROUP_SIZE);
        reach(b, shared, &[Step::Index(index)])
    }

    fn writable_record(&mut self, b: &mut Builder<'_>) -> Value {
        match (self.rng.u8(..8), self.declared.shared) {
            (0, _) => b.deref_var(self.declared.private),
            (1 | 2, _) => self.local_record(),
            (3, Some(shared)) => self.shared_record(b, shared, 0),
            (4 | 5, _) if self.has(Features::DEVICE_ADDRESSES) => self.remote_record(b),
            _ => self.bound_record(b),
        }
    }

    pub(super) fn local_record(&mut self) -> Value {
        self.scope.locals[self.rng.usize(..self.scope.locals.len())]
    }

    fn readable_record(&mut self, b: &mut Builder<'_>) -> Value {
        if !self.one_in(5) {
            return self.writable_record(b);
        }
        let step = self.step(b, 2, false);
        reach(b, self.declared.constants, &[Step::Part(0), step])
    }

    fn step(&mut self, b: &mut Builder<'_>, count: u32, is_member: bool) -> Step {
        if is_member {
            // The first member is only a word.
            return Step::Part(self.rng.u32(..count).max(self.rng.u32(..count)));
        }
        if self.one_in(2) {
            return Step::Part(self.rng.u32(..count));
        }
        let (index, ty) = (self.below(b, count), random_integer(&mut self.rng, self.features));
        Step::Index(if count <= 127 { b.zero_extend(index, ty) } else { index })
    }

    /// A way down from `ty`, which stops at each level one time in `patience`.
    fn path(&mut self, b: &mut Builder<'_>, mut ty: Type, patience: u32, indices: Indices) -> Vec<Step> {
        let mut path = Vec::new();
        while let Some(count) = b.types().part_count(ty).filter(|_| !self.one_in(patience)) {
            let is_member = b.types().as_struct(ty).is_some();
            let is_array = b.types().is_aggregate(ty) && !is_member;
            let step = match indices {
                Indices::Wildcards if is_array => Step::Wildcard,
                Indices::Uniform if is_array => Step::Index(self.uniform_below(b, count)),
                _ => self.step(b, count, is_member),
            };
            let index = if let Step::Part(index) = step { index } else { 0 };
            ty = b.types().part(ty, index).expect("it has that part");
            path.push(step);
        }
        path
    }

    /// A way down to a vector or a scalar.
    pub(super) fn path_to_primitive(
        &mut self,
        b: &mut Builder<'_>,
        mut ty: Type,
        indices: Indices,
    ) -> Vec<Step> {
        let mut path = self.path(b, ty, u32::MAX, indices);
        for at in 0..path.len() {
            if b.types().is_vector(ty) && self.one_in(2) {
                path.truncate(at);
                break;
            }
            let index = if let Step::Part(index) = path[at] { index } else { 0 };
            ty = b.types().part(ty, index).expect("it has that part");
        }
        path
    }

    fn place(&mut self, b: &mut Builder<'_>, writes: bool) -> Value {
        let may_use = |&variable: &Variable| !(writes && matches!(b[variable].mode, Mode::Ubo | Mode::Input));
        let small: Vec<_> = self.scope.small.iter().copied().filter(may_use).collect();
        let mut indices = Indices::Any;
        let root = match (self.rng.u8(..13), self.declared.words) {
            (0..3, _) => return self.scope.leaves[self.rng.usize(..self.scope.leaves.len())],
            // The words of a record are too long to take whole.
            (3 | 4, Some(words)) => {
                let words = self.own_item(b, words);
                let count = b.types().part_count(pointee(b, words)).expect("the array has a length");
                let step = self.step(b, count, false);
                follow(b, words, &[step])
            }
            (5, _) if !writes => {
                indices = Indices::Uniform;
                reach(b, self.declared.push_constants, &[Step::Part(1)])
            }
            (6..10, _) if !small.is_empty() => {
                let variable = self.any(&small);
                self.own_part(b, variable)
            }
            _ if writes => self.writable_record(b),
            _ => self.readable_record(b),
        };
        let path = self.path(b, pointee(b, root), 6, indices);
        let place = follow(b, root, &path);
        // Coming back to a place is what gives forwarding and aliasing something to get wrong.
        if b.types().is_primitive(pointee(b, place)) && !b.modes_of(place).intersects(Modes::READ_ONLY) {
            self.scope.leaves.push(place);
        }
        place
    }

    pub(super) fn access(&mut self, b: &mut Builder<'_>) {
        match self.rng.u8(..18) {
            0 | 1 => self.copy(b),
            2 | 5 if self.has(Features::ATOMICS) => self.atomic(b),
            6 if self.has(Features::PARTIAL_LOCALS) => self.partial_local(b),
            7 | 8 if self.has(Features::NARROW_STORAGE) => self.narrow_access(b),
            9 if self.has(Features::IMAGES) => {
                self.image_accesses(b, self.declared.images.expect("it has images"))
            }
            3 if self.has(Features::VARIABLE_POINTERS) => self.variable_pointer(b),
            4 if self.one_in(3) => {
                let buffer = self.descriptor_index(b);
                let items = reach(b, self.declared.records, &[Step::Index(buffer), Step::Part(0)]);
                let length = b.array_length(items);
                self.keep(b, length);
            }
            _ if self.one_in(2) => {
                let place = self.place(b, true);
                let value = self.value(b, pointee(b, place));
                b.store(place, value);
            }
            _ => {
                let place = self.place(b, false);
                let value = b.load(place);
                self.keep(b, value);
            }
        }
    }

    /// The two ends are the same bytes or share none.
    fn copy(&mut self, b: &mut Builder<'_>) {
        let wildcards = self.has(Features::WILDCARDS) && !self.one_in(3);
        let (patience, indices) = if wildcards { (12, Indices::Wildcards) } else { (3, Indices::Any) };
        let path = self.path(b, self.declared.record, patience, indices);
        let [target, source] =
            [self.writable_record(b), self.readable_record(b)].map(|root| follow(b, root, &path));
        b.copy(target, source);
    }

    fn atomic(&mut self, b: &mut Builder<'_>) {
        use AtomicOp::*;
        let relaxed = |op| Atomic::new(op, Scope::Device, Semantics::empty());
        if self.one_in(4) {
            let data = self.value(b, Type::U32);
            // These commute, so the order of the invocations does not show.
            let index = self.rng.u32(..COUNTERS);
            let counter = reach(b, self.declared.results, &[Step::Part(0), Step::Part(index)]);
            b.atomic(relaxed([IAdd, UMax, SMin, IXor][index as usize]), counter, &[data]);
            return;
        }
        let is_shared = |&variable: &Variable| matches!(b[variable].mode, Mode::Ssbo | Mode::Shared);
        let small: Vec<_> =
            self.scope.small.iter().chain(&self.declared.narrow).copied().filter(is_shared).collect();
        let root = match small.is_empty() || self.one_in(2) {
            true => self.writable_record(b),
            false => {
                let variable = self.any(&small);
                self.own_part(b, variable)
            }
        };
        if b.modes_of(root).intersects(Modes::FUNCTION | Modes::PRIVATE) {
            return;
        }
        // Any integer of 32 or 64 bits will do, even a lane of a vector.
        for _ in 0..4 {
            let path = self.path(b, pointee(b, root), u32::MAX, Indices::Any);
            let place = follow(b, root, &path);
            let ty = pointee(b, place);
            let widest = if self.has(Features::WIDE_ATOMICS) { 64 } else { 32 };
            if b.types().is_int(ty) && (32..=widest).contains(&b.types().bits(ty)) {
                let op = self.any(&[IAdd, ISub, IOr, UMin, Exchange, CompareExchange]);
                let data: Vec<_> = (0..op.data_count()).map(|_| self.value(b, ty)).collect();
                let old = b.atomic(relaxed(op), place, &data)[0];
                return self.keep(b, old);
            }
        }
    }

    /// A pointer to a word that is chosen at run time. SPIR-V has none to what holds a matrix.
    fn variable_pointer(&mut self, b: &mut Builder<'_>) {
        let (may_vary, buffer) = (self.has(Features::DESCRIPTOR_ARRAYS) && self.one_in(2), self.rng.u32(..2));
        let [first, second] = [(); 2].map(|()| {
            let buffer = if may_vary { self.descriptor_index(b) } else { b.const_u32(buffer) };
            let (pair, word) = match self.declared.words.filter(|_| self.one_in(2)) {
                Some(words) => (words, self.step(b, 2, false)),
                None => (self.declared.records, Step::Part(0)),
            };
            reach(b, pair, &[Step::Index(buffer), Step::Part(0), self.own(), word])
        });
        let condition = self.condition(b);
        let chosen = match self.rng.u8(..3) {
            0 => b.select(condition, first, second),
            1 => b.if_else(condition, |_| first, |_| second)[0],
            _ => {
                let ty = b.types_mut().pointer(Mode::Ssbo, Type::U32);
                let holder = b.local("pointer", ty);
                b.store(holder, first);
                b.if_(condition, |b| b.store(holder, second));
                b.load(holder)
            }
        };
        if may_vary {
            b.set_value_flags(chosen, Flags::NON_UNIFORM);
        }
        let old = b.load(chosen);
        self.keep(b, old);
        let new = self.value(b, Type::U32);
        b.store(chosen, new);
        self.scope.leaves.push(chosen);
    }

    pub(super) fn fill_own_records(&mut self, b: &mut Builder<'_>) {
        let private = b.deref_var(self.declared.private);
        let shared = self.declared.shared.map(|shared| self.shared_record(b, shared, 0));
        for target in shared.into_iter().chain([private]) {
            let source = self.bound_record(b);
            b.copy(target, source);
        }
    }

    /// Reads a neighbour's shared record. Every invocation must get here.
    pub(super) fn exchange(&mut self, b: &mut Builder<'_>) {
        let Some(shared) = self.declared.shared else { return };
        let semantics = Semantics::ACQUIRE_RELEASE | Semantics::SHARED;
        let barrier = Barrier::new(Some(Scope::Workgroup), Scope::Workgroup, semantics);
        b.barrier(barrier);
        let distance = self.rng.u32(..3);
        let (record, path) =
            (self.shared_record(b, shared, distance), self.path(b, self.declared.record, 4, Indices::Any));
        let place = follow(b, record, &path);
        let value = b.load(place);
        self.keep(b, value);
        b.barrier(barrier);
    }

    /// Makes what the invocation kept to itself part of the results.
    pub(super) fn publish(&mut self, b: &mut Builder<'_>) {
        let private = b.deref_var(self.declared.private);
        let mut roots = vec![private, self.local_record(), self.scope.leaves[0]];
        for variable in self.scope.small.clone() {
            if matches!(b[variable].mode, Mode::Function | Mode::Private | Mode::Shared) {
                roots.push(self.own_part(b, variable));
            }
        }
        for root in roots {
            let whole = b.load(root);
            (0..3).for_each(|_| self.observe(b, whole));
        }
        let target = reach(b, self.declared.results, &[Step::Part(1), self.own()]);
        let digest = b.deref_var(self.declared.digest);
        b.copy(target, digest);
    }
}
