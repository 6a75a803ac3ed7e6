//! Rewrites a kernel's work-group functions and asynchronous copies as loops, shared memory and barriers.
//!
//! ```text
//! %sum = #spv.GroupIAdd(2, %x)  =>  store @exchange[%own], %x
//!                                   barrier
//!                                   for %distance in 1, 2, 4, ... { add @exchange[%own - %distance], between barriers }
//!                                   %sum = load @exchange[%count - 1]
//!                                   barrier
//! ```
//!
//! Reductions, scans and votes are one inclusive scan, by Hillis and Steele's method, after which each work-item reads the
//! element that it wants. A work-group that is larger than the array scans in rounds, each of which starts from the last one's
//! total. A broadcast goes through the first element. In an asynchronous copy the work-items take the
//! elements in turn, and waiting for its event is a barrier. Events then say nothing, and become integers.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use tepui_ir::{
    AluOp, Argument, Barrier, Builder, BuiltIn, CLayouts, Error, Extent, Inst, Mode, Modes, Module, Op,
    Progress, Scan, Scope, Semantics, Subgroup, Type, Value, Values, Variable, VariableData,
};

use super::work_items::{linear_index, required_size, volume};
use crate::subgroup::identity;
use crate::util::extent::product;

/// How many work-items take part in one round of a scan, if the size of a work-group is not known.
const ROUND: u32 = 1024;

/// Replaces `work_group_reduce_add` and its kin, `async_work_group_copy` and `wait_group_events` with plain code.
///
/// The former take an element of shared memory for each work-item and each type. Unless every kernel requires the same
/// size, they take 1,024.
///
/// # Errors
///
/// If shared memory has been laid out already.
pub fn lower_workgroup_functions(module: &mut Module) -> Result<Progress, Error> {
    if !module.is_kernel() {
        return Ok(Progress::Unchanged);
    }
    let mut lowerer = Lowerer::default();
    let progress = module.try_rewrite(|b, inst| lowerer.lower(b, inst))?;
    let is_event =
        |module: &Module, ty| module.types().as_opaque(ty).is_some_and(|it| &*it.name == "spv.TypeEvent");
    if !module.value_types().any(|ty| is_event(module, ty)) {
        return Ok(progress);
    }
    module.retype(
        |module, ty| is_event(module, ty).then_some(Type::U64),
        |module, _, ty| module.const_zero(ty),
    );
    Ok(Progress::Changed)
}

#[derive(Default)]
struct Lowerer {
    built_ins: FxHashMap<BuiltIn, Variable>,
    /// The shared array through which values of each type are exchanged.
    arrays: FxHashMap<Type, Variable>,
}

impl Lowerer {
    fn lower(&mut self, b: &mut Builder<'_>, inst: Inst) -> Result<Option<Values>, Error> {
        let (Some(name), Op::Intrinsic(row)) =
            (b.intrinsic_name(inst).and_then(|it| it.strip_prefix("spv.Group")), b.op(inst))
        else {
            return Ok(None);
        };
        let (name, operands) = (name.to_ascii_lowercase(), b.operands(inst));
        let Some((_, operands)) = operands
            .split_first()
            .filter(|it| b.as_bits(*it.0).and_then(Scope::from_operand) == Some(Scope::Workgroup))
        else {
            return Ok(None);
        };
        let (types, ty) = (b.types(), b.results(inst).first().map(|&result| b.type_of(result)));
        let is_count = |value| types.is_int(b.type_of(value)) && types.is_scalar(b.type_of(value));
        let is_data = |value| Some(b.type_of(value)) == ty && types.is_primitive(b.type_of(value));
        let pointee = |value| b.pointer_of(value).map(|it| it.pointee).filter(|&it| it != Type::VOID);
        let value = match (&*name, operands, &b[row].arguments[..]) {
            ("waitevents", ..) if ty.is_none() => {
                synchronize(b, Semantics::CROSS_WORKGROUP);
                return Ok(Some(Values::new()));
            }
            ("asynccopy", &[target, source, count, stride, event], _)
                if pointee(target).is_some_and(|it| Some(it) == pointee(source))
                    && is_count(count)
                    && is_count(stride)
                    && Some(b.type_of(event)) == ty =>
            {
                self.copy(b, [target, source], count, stride).map(|()| event)?
            }
            ("all" | "any", &[vote], _) if is_data(vote) && ty == Some(Type::BOOL) => {
                let (number, op) =
                    (b.select(vote, 1u32, 0u32), if name == "all" { AluOp::UMin } else { AluOp::UMax });
                let agreed = self.scan(b, op, Scan::Reduce, number)?;
                b.ine(agreed, 0)
            }
            ("broadcast", &[value, id], _)
                if is_data(value) && types.is_int(b.type_of(id)) && types.lanes(b.type_of(id)) <= 3 =>
            {
                self.broadcast(b, value, id)?
            }
            (_, &[value], &[_, Argument::Literal(scan @ 0..=2), _]) if is_data(value) => {
                let fits = |op: &AluOp| {
                    Subgroup::COMBINERS.contains(op)
                        && name.starts_with('f') == types.is_float(b.type_of(value))
                };
                let Some(op) = AluOp::from_name(&name).filter(fits) else { return Ok(None) };
                self.scan(b, op, Scan::ALL[scan as usize], value)?
            }
            _ => return Ok(None),
        };
        Ok(Some(value.into()))
    }

    /// A built-in of three axes, in 32 bits.
    fn axes(&mut self, b: &mut Builder<'_>, built_in: BuiltIn) -> Value {
        let variable = *self.built_ins.entry(built_in).or_insert_with(|| {
            let has_axes = |data: &VariableData| b.types().is_int(data.ty) && b.types().lanes(data.ty) == 3;
            let declared =
                b.variables().find(|it| it.1.attributes.built_in == Some(built_in) && has_axes(it.1));
            declared.map(|it| it.0).unwrap_or_else(|| {
                let size = b.types().size_type();
                let ty = b.types_mut().vector(size, 3);
                b.add_variable(VariableData::new("", Mode::Input, ty).built_in(built_in))
            })
        });
        let (pointer, words) = (b.deref_var(variable), b.types_mut().vector(Type::U32, 3));
        let value = b.load(pointer);
        b.zero_extend(value, words)
    }

    /// This work-item's index in its work-group, and how many there are.
    fn index_and_count(&mut self, b: &mut Builder<'_>) -> (Value, Value) {
        let [id, size] = [BuiltIn::LocalInvocationId, BuiltIn::WorkgroupSize].map(|it| self.axes(b, it));
        (linear_index(b, id, size), volume(b, size))
    }

    /// A pointer to the shared array for values of a type.
    fn array(&mut self, b: &mut Builder<'_>, ty: Type) -> Result<Value, Error> {
        if b.properties().laid_out.has(Mode::Shared) {
            return Err(Error::invalid("work-group functions are lowered before shared memory is laid out"));
        }
        if let Entry::Vacant(slot) = self.arrays.entry(ty) {
            let length = match required_size(b) {
                Some(size) => size.into_iter().try_fold(Extent::Fixed(1), |all, count| {
                    let count = b.extent(count);
                    product(b, all, count)
                })?,
                None => ROUND.into(),
            };
            let stride = CLayouts::default().of(b.types(), ty)?.size;
            let array = b.types_mut().strided_array(ty, Some(length), stride);
            slot.insert(b.add_variable(VariableData::new("exchange", Mode::Shared, array)));
        }
        Ok(b.deref_var(self.arrays[&ty]))
    }

    fn scan(&mut self, b: &mut Builder<'_>, op: AluOp, scan: Scan, value: Value) -> Result<Value, Error> {
        let ((own, count), ty) = (self.index_and_count(b), b.type_of(value));
        let (array, nothing) = (self.array(b, ty)?, identity(b, op, ty)?);
        if required_size(b).is_some() {
            return Ok(Round { array, own, count, takes_part: None }.scan(b, op, scan, value, nothing).0);
        }
        let start = b.const_u32(0);
        Ok(b.loop_(&[start, nothing, nothing], |b, construct, current| {
            let (start, before, result) = (current[0], current[1], current[2]);
            let (index, left) = (b.isub(own, start), b.isub(count, start));
            let takes_part = b.ult(index, ROUND);
            let (own, count) = (b.select(takes_part, index, 0u32), b.umin(left, ROUND));
            let (is_first, is_later_round) = (b.ieq(index, 0), b.ine(start, 0));
            let (continues, continued) = (b.and(is_first, is_later_round), b.value(op, &[before, value]));
            let value = b.select(continues, continued, value);
            let round = Round { array, own, count, takes_part: Some(takes_part) };
            let (new, total) = round.scan(b, op, scan, value, before);
            let result = if scan == Scan::Reduce { total } else { b.select(takes_part, new, result) };
            let is_done = b.ule(left, ROUND);
            b.if_(is_done, |b| b.break_(construct, &[result]));
            [b.iadd(start, ROUND), total, result]
        })[0])
    }

    fn broadcast(&mut self, b: &mut Builder<'_>, value: Value, id: Value) -> Result<Value, Error> {
        let (own, array) = (self.axes(b, BuiltIn::LocalInvocationId), self.array(b, b.type_of(value))?);
        let (element, lanes) = (b.deref_array(array, 0u32), b.types().lanes(b.type_of(id)));
        let mut is_source = b.const_bool(true);
        for axis in 0..3 {
            let wanted = match lanes {
                _ if axis >= lanes => b.const_u32(0),
                1 => id,
                _ => b.part(id, axis),
            };
            let (wanted, own) = (b.zero_extend(wanted, Type::U32), b.part(own, axis));
            let agrees = b.ieq(own, wanted);
            is_source = b.and(is_source, agrees);
        }
        b.if_(is_source, |b| b.store(element, value));
        synchronize(b, Semantics::empty());
        let received = b.load(element);
        synchronize(b, Semantics::empty());
        Ok(received)
    }

    /// Copies `count` elements. They are `stride` elements apart at the end that is not in shared memory.
    fn copy(
        &mut self,
        b: &mut Builder<'_>,
        ends: [Value; 2],
        count: Value,
        stride: Value,
    ) -> Result<(), Error> {
        let ((own, step), ty) = (self.index_and_count(b), b.type_of(count));
        let [own, step, stride] = [own, step, stride].map(|number| b.zero_extend(number, ty));
        let pointers = ends.map(|end| b.pointer_of(end).expect("the ends are pointers"));
        // OpenCL copies a vector of three as one of four.
        let element = match pointers[0].pointee {
            vector if b.types().is_vector(vector) && b.types().lanes(vector) == 3 => {
                let lane = b.types().scalar(vector);
                b.types_mut().vector(lane, 4)
            }
            other => other,
        };
        let pointers = pointers.map(|pointer| pointer.to(element));
        let layout = CLayouts::default().of(b.types(), element)?;
        let alignment = tepui_ir::Alignment::new(layout.alignment, 0);
        b.loop_(&[own], |b, construct, current| {
            let is_done = b.uge(current[0], count);
            b.if_(is_done, |b| b.break_(construct, &[]));
            let [target, source] = [0, 1].map(|end| {
                let index = if pointers[end].modes == Modes::SHARED {
                    current[0]
                } else {
                    b.imul(current[0], stride)
                };
                let elements =
                    b.deref_cast(ends[end], pointers[end].with_stride(Some(layout.size)), alignment);
                b.deref_ptr_as_array(elements, index)
            });
            b.copy(target, source);
            b.iadd(current[0], step)
        });
        Ok(())
    }
}

/// The work-items that scan together through one array. The others only pass the barriers.
struct Round {
    array: Value,
    /// This work-item's element.
    own: Value,
    count: Value,
    takes_part: Option<Value>,
}

impl Round {
    /// This work-item's result and the total. `before` is the first work-item's result in an exclusive scan.
    fn scan(
        &self,
        b: &mut Builder<'_>,
        op: AluOp,
        scan: Scan,
        value: Value,
        before: Value,
    ) -> (Value, Value) {
        let one = b.const_u32(1);
        let inclusive = b.loop_(&[one, value], |b, construct, current| {
            let (distance, so_far) = (current[0], current[1]);
            self.publish(b, so_far);
            let is_done = b.uge(distance, self.count);
            b.if_(is_done, |b| b.break_(construct, &[so_far]));
            let (earlier, exists) = self.look_back(b, self.own, distance);
            synchronize(b, Semantics::empty());
            let combined = b.value(op, &[earlier, so_far]);
            [b.shl(distance, 1), b.select(exists, combined, so_far)]
        })[0];
        let total = self.look_back(b, self.count, one).0;
        let result = match scan {
            Scan::Reduce => total,
            Scan::Exclusive => {
                let (earlier, exists) = self.look_back(b, self.own, one);
                b.select(exists, earlier, before)
            }
            _ => inclusive,
        };
        synchronize(b, Semantics::empty());
        (result, total)
    }

    fn publish(&self, b: &mut Builder<'_>, value: Value) {
        let element = b.deref_array(self.array, self.own);
        match self.takes_part {
            Some(takes_part) => b.if_(takes_part, |b| b.store(element, value)),
            None => b.store(element, value),
        }
        synchronize(b, Semantics::empty());
    }

    /// The element that far before `from`, or else the first, and whether there is one.
    fn look_back(&self, b: &mut Builder<'_>, from: Value, distance: Value) -> (Value, Value) {
        let clamped = b.umax(from, distance);
        let index = b.isub(clamped, distance);
        let element = b.deref_array(self.array, index);
        (b.load(element), b.uge(from, distance))
    }
}

/// A barrier for the work-group that orders shared memory, and this other memory.
fn synchronize(b: &mut Builder<'_>, other: Semantics) {
    let semantics = Semantics::ACQUIRE_RELEASE | Semantics::SHARED | other;
    b.barrier(Barrier::new(Some(Scope::Workgroup), Scope::Workgroup, semantics));
}
