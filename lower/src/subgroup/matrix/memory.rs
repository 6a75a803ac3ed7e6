//! Loads and stores.
//!
//! In memory a matrix is a list of *lines*: its rows, or its columns. The pointer is to an element of an array, and the
//! stride counts those elements from one line to the next. They need not have the components' type: a matrix of `f16` is
//! often kept in an array of `vec4<u32>`.
//!
//! Each invocation accesses its own components, in *units* of the array's scalar type, so that no pointer is cast. A
//! component may take several units, or share one. Two invocations must not store to one unit, so where components share
//! them, it is the units that are dealt out, and each invocation first fetches the components of its own.

use tepui_ir::{
    Access, Alignment, AluOp, Argument, DeviceAddress, DeviceBase, Error, Inst, IntrinsicData, Modes, Module,
    Op, Qualifiers, Scope, Site, Type, Value, Values,
};

use super::decode::{Shape, fixed, malformed};
use super::distribution::{Distribution, Index};

/// A load or a store.
pub(super) struct Transfer {
    pub(super) shape: Shape,
    by_columns: bool,
    /// The type of the array's elements.
    element: Type,
    /// What its memory operands state.
    access: Access,
}

impl Transfer {
    /// `layout` is the index of that operand. The pointer comes first, and the stride and the memory operands follow it.
    pub(super) fn of(
        module: &Module,
        inst: Inst,
        row: &IntrinsicData,
        shape: Shape,
        layout: usize,
    ) -> Result<Self, Error> {
        let (types, operands) = (module.types(), module.operands(inst));
        let Some((&[layout_operand, stride], scopes)) =
            operands.get(layout..).and_then(<[_]>::split_first_chunk)
        else {
            return Err(malformed());
        };
        let element = module.pointer_of(operands[0]).ok_or_else(malformed)?.pointee;
        if !types.is_int(module.type_of(stride)) || !types.is_scalar(module.type_of(stride)) {
            return Err(malformed());
        }
        let by_columns = match fixed(module, layout_operand)? {
            number @ 0..=1 => number == 1,
            other => return Err(Error::unsupported(format!("the cooperative matrix layout {other}"))),
        };
        let is_whole_bytes =
            |ty| matches!(types.bits(ty), 8 | 16 | 32 | 64) && types.lanes(ty).is_power_of_two();
        if !is_whole_bytes(shape.component)
            || !is_whole_bytes(element)
            || is_padded(module, operands[0], element)
        {
            let [component, element] = [shape.component, element].map(|ty| types.display(ty));
            return Err(Error::unsupported(format!(
                "a cooperative matrix of {component} at a pointer to {element}: it needs whole bytes in a packed array"
            )));
        }
        let mut access = stated_access(module, &row.arguments[layout + 2..], scopes)?;
        access.qualifiers.set(Qualifiers::NON_UNIFORM, module.is_non_uniform(inst));
        Ok(Self { shape, by_columns, element, access })
    }

    pub(super) fn load(&self, d: &mut Distribution, pointer: Value, stride: Value) -> Result<Values, Error> {
        let (memory, component) = (Memory::new(d, self, pointer, stride), self.shape.component);
        let (units_each, per_unit) = memory.ratios(d, component);
        let slots = 0..self.shape.length(d.size);
        let load = |slot| {
            d.check_growth()?;
            let (line, position) = self.locate(d, slot);
            let (unit, lane) = d.divide(position, per_unit);
            let first = d.times(unit, units_each);
            let units: Values =
                (0..units_each).map(|index| memory.load(d, line, first.plus(index))).collect();
            let bits = if units_each == 1 { units[0] } else { d.b.vector(&units) };
            let ty = d.b.types_mut().scalar_or_vector(component, per_unit);
            let components = d.b.reinterpret(bits, ty);
            Ok(match lane.as_constant() {
                _ if per_unit == 1 => components,
                Some(lane) => d.b.extract(components, lane),
                None => {
                    let lane = d.value(lane);
                    d.b.lane_at(components, lane)
                }
            })
        };
        slots.map(load).collect()
    }

    pub(super) fn store(
        &self,
        d: &mut Distribution,
        pointer: Value,
        matrix: Value,
        stride: Value,
    ) -> Result<(), Error> {
        let memory = Memory::new(d, self, pointer, stride);
        let slots: Values = (0..self.shape.length(d.size)).map(|slot| d.b.part(matrix, slot)).collect();
        let (units_each, per_unit) = memory.ratios(d, self.shape.component);
        if per_unit > 1 {
            return self.store_shared_units(d, &memory, &slots, per_unit);
        }
        let ty = d.b.types_mut().scalar_or_vector(memory.unit, units_each);
        for (slot, &component) in (0..).zip(&slots) {
            d.check_growth()?;
            let ((line, position), units) = (self.locate(d, slot), d.b.reinterpret(component, ty));
            let (first, is_original) =
                (d.times(position, units_each), d.is_original(slot, self.shape.count()));
            for index in 0..units_each {
                let unit = if units_each == 1 { units } else { d.b.extract(units, index) };
                memory.store(d, line, first.plus(index), unit, is_original);
            }
        }
        Ok(())
    }

    fn store_shared_units(
        &self,
        d: &mut Distribution,
        memory: &Memory,
        slots: &[Value],
        per_unit: u32,
    ) -> Result<(), Error> {
        let Shape { rows, columns, .. } = self.shape;
        let (line_length, count) =
            (if self.by_columns { rows } else { columns }, self.shape.count() / per_unit);
        if !line_length.is_multiple_of(per_unit) {
            return Err(Error::unsupported(
                "storing a cooperative matrix whose lines end within a scalar of the array",
            ));
        }
        for slot in 0..count.div_ceil(d.size) {
            let number = d.dealt(slot, count);
            let (line, unit) = d.divide(number, line_length / per_unit);
            // The number of the unit's first component, and the step to the next.
            let (first, step) = if self.by_columns {
                let row_start = d.times(unit, per_unit * columns);
                (d.sum(row_start, line), columns)
            } else {
                (d.times(number, per_unit), 1)
            };
            let components = (0..per_unit).map(|index| d.fetch(slots, first.plus(index * step)));
            let components: Values = components.collect::<Result<_, _>>()?;
            let components = d.b.vector(&components);
            let (bits, is_original) = (d.b.bitcast(components, memory.unit), d.is_original(slot, count));
            memory.store(d, line, unit, bits, is_original);
        }
        Ok(())
    }

    /// The line of the component that this invocation holds at a slot, and its position in that line.
    fn locate(&self, d: &mut Distribution, slot: u32) -> (Index, Index) {
        let number = d.dealt(slot, self.shape.count());
        let (row, column) = d.divide(number, self.shape.columns);
        if self.by_columns { (column, row) } else { (row, column) }
    }
}

/// Whether the pointer is into an array that has gaps between its elements.
fn is_padded(module: &Module, pointer: Value, element: Type) -> bool {
    let Some((Op::DerefArray, operands)) = module.produced_by(pointer) else { return false };
    let stride = module.pointer_of(operands[0]).and_then(|array| module.types().stride(array.pointee));
    stride.is_some_and(|stride| stride.fixed() != Some(module.types().packed_size(element)))
}

/// Reads SPIR-V's memory operands: a mask, then an alignment if that has `Aligned`, then a scope if it needs one.
fn stated_access(module: &Module, arguments: &[Argument], scopes: &[Value]) -> Result<Access, Error> {
    const ALIGNED: u32 = 0x2;
    const QUALIFIERS: [(u32, Qualifiers); 5] = [
        (0x1, Qualifiers::VOLATILE),
        (0x4, Qualifiers::NON_TEMPORAL),
        (0x8, Qualifiers::MAKE_AVAILABLE),
        (0x10, Qualifiers::MAKE_VISIBLE),
        (0x20, Qualifiers::NON_PRIVATE),
    ];
    let mut access = Access::default();
    let mask = match arguments.first() {
        None => return Ok(access),
        Some(&Argument::Literal(mask)) => mask,
        Some(_) => return Err(malformed()),
    };
    let unknown = || Error::unsupported(format!("the memory operands {mask:#x} of a cooperative matrix"));
    if QUALIFIERS.iter().fold(mask & !ALIGNED, |rest, (bit, _)| rest & !bit) != 0 {
        return Err(unknown());
    }
    access.qualifiers = QUALIFIERS.iter().filter(|(bit, _)| mask & bit != 0).map(|row| row.1).collect();
    match *scopes {
        [] => {}
        [scope] => access.scope = Scope::from_operand(fixed(module, scope)?).ok_or_else(unknown)?,
        _ => return Err(unknown()),
    }
    Ok(access)
}

/// What the elements of the array are reached from.
enum Start {
    /// The array, and the index of the first element.
    Array(Value, Value),
    /// A pointer to the first element, which can be stepped.
    Pointer(Value),
    /// The site and the address of a `pointer_at`.
    Lowered(Site, Values),
}

/// Builds the accesses to single units.
struct Memory {
    start: Start,
    stride: Value,
    element: Type,
    unit: Type,
    access: Access,
}

impl Memory {
    fn new(d: &mut Distribution, transfer: &Transfer, pointer: Value, stride: Value) -> Self {
        let (b, element) = (&mut *d.b, transfer.element);
        let (mut unit, mut access) =
            (b.types().scalar(element), transfer.access.with(b.declared_access(pointer).qualifiers));
        let start = match b.produced_by(pointer) {
            Some((Op::DerefArray, operands)) => {
                let ty = if b.types().bits(b.type_of(operands[1])) > 32 { Type::U64 } else { Type::U32 };
                Start::Array(operands[0], b.sign_extend(operands[1], ty))
            }
            // An address has no type, so any component can be accessed by itself.
            Some((Op::PointerAt(site, stated), address)) => {
                (unit, access) = (transfer.shape.component, access.with(stated.qualifiers));
                Start::Lowered(site, address)
            }
            // The pointer's own stride is ignored.
            _ => Start::Pointer(match b.pointer_of(pointer) {
                Some(ty) if ty.modes.intersects(Modes::EXTERNAL | b.properties().laid_out) => {
                    let packed = ty.with_stride(Some(b.types().packed_size(element)));
                    if packed == ty { pointer } else { b.deref_cast(pointer, packed, Alignment::default()) }
                }
                _ => pointer,
            }),
        };
        if matches!(start, Start::Lowered(..)) || b.modes_of(pointer).intersects(Modes::GLOBAL) {
            access.alignment = Alignment::new(b.types().packed_size(unit), 0);
        }
        Self { start, stride: b.zero_extend(stride, Type::U32), element, unit, access }
    }

    /// The units in a component, and the components in a unit. One of them is 1.
    fn ratios(&self, d: &Distribution, component: Type) -> (u32, u32) {
        let [component, unit] = [component, self.unit].map(|ty| d.b.types().bits(ty));
        (component.div_ceil(unit), unit.div_ceil(component))
    }

    fn load(&self, d: &mut Distribution, line: Index, unit: Index) -> Value {
        let op = match self.start {
            Start::Lowered(site, _) => Op::LoadAt(site, self.access),
            _ => Op::Load(self.access),
        };
        let address = self.address(d, line, unit);
        d.b.typed(op, &address, self.unit)
    }

    fn store(&self, d: &mut Distribution, line: Index, unit: Index, value: Value, condition: Option<Value>) {
        let op = match self.start {
            Start::Lowered(site, _) => Op::StoreAt(site, self.access),
            _ => Op::Store(self.access),
        };
        let mut operands = self.address(d, line, unit);
        operands.push(value);
        match condition {
            Some(condition) => d.b.if_(condition, |b| _ = b.inst(op, &operands, &[])),
            None => _ = d.b.inst(op, &operands, &[]),
        }
    }

    /// The operands by which an access finds a unit of a line.
    fn address(&self, d: &mut Distribution, line: Index, unit: Index) -> Values {
        let (element_size, unit_size) =
            (d.b.types().packed_size(self.element), d.b.types().packed_size(self.unit));
        let line = d.value(line);
        let line_start = d.once(AluOp::IMul.into(), [line, self.stride]);
        let (element, lane) = match self.start {
            Start::Array(array, first) => {
                let (index, lane) = self.element_and_lane(d, line_start, unit);
                let index = d.b.zero_extend(index, d.b.type_of(first));
                let index = d.b.iadd(first, index);
                (d.b.deref_array(array, index), lane)
            }
            Start::Pointer(first) => {
                let (index, lane) = self.element_and_lane(d, line_start, unit);
                (d.b.deref_ptr_as_array(first, index), lane)
            }
            Start::Lowered(_, ref address) => {
                let within = d.times(unit, unit_size);
                let (within, line_start) = (d.value(within), d.b.imul(line_start, element_size));
                let bytes = d.b.iadd(line_start, within);
                return advanced(d, address, bytes);
            }
        };
        lane.map_or(element, |lane| d.b.deref_array(element, lane)).into()
    }

    /// A unit's element, counted from the first, and its lane if the elements are vectors.
    fn element_and_lane(
        &self,
        d: &mut Distribution,
        line_start: Value,
        unit: Index,
    ) -> (Value, Option<Value>) {
        let (within, lane) = d.divide(unit, d.b.types().lanes(self.element));
        let within = d.value(within);
        (d.b.iadd(line_start, within), (self.element != self.unit).then(|| d.value(lane)))
    }
}

fn advanced(d: &mut Distribution, address: &[Value], bytes: Value) -> Values {
    let (b, mut address, last) = (&mut *d.b, Values::from(address), address.len() - 1);
    let ty = b.type_of(address[last]);
    address[last] = if b.types().is_vector(ty) {
        DeviceAddress { base: DeviceBase::Whole(address[last]), offset: Some(bytes), constant: 0 }.build(b)
    } else {
        let bytes = b.zero_extend(bytes, ty);
        b.iadd(address[last], bytes)
    };
    address
}
