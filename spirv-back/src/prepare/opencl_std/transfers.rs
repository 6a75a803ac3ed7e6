//! Turns the accesses that `vloadn`, `vstoren` and their forms for halves were read as back into those instructions.
//!
//! ```text
//! %first = deref.ptr_as_array %p, (imul %i, 4)
//! %halves = load (deref.cast %first)            =>  %floats = ext.OpenCL.std vload_halfn %i, %p, 4
//! %floats = fconvert %halves
//! ```
//!
//! OpenCL lets a device assume that a vector in memory is aligned to its size, and a device without `Float16` can reach
//! halves in no other way. The code is shorter too.

use tepui_ir::analysis::Uses;
use tepui_ir::{Access, Alignment, AluOp, Builder, Capability, Inst, Module, Op, Progress, Rounding};
use tepui_ir::{Type, Value};
use tepui_spirv::opencl::Instruction as Cl;
use tepui_spirv::opencl::is_opencl_number;

use super::declare;

/// An access that is to become one of the instructions.
struct Transfer {
    inst: Inst,
    /// The type in memory.
    ty: Type,
    /// The conversions of what a load of halves gives, or the one that gives what is stored.
    conversions: Vec<Inst>,
}

pub(super) fn select_transfers(module: &mut Module) -> Progress {
    let mut uses = None;
    let transfers: Vec<_> = module.all_insts().filter_map(|inst| transfer(module, inst, &mut uses)).collect();
    for Transfer { inst, ty, conversions } in &transfers {
        let b = &mut Builder::before(module, *inst);
        let old_operands = b.operands(*inst);
        let address = address(b, old_operands[0], *ty);
        match old_operands.get(1) {
            Some(&data) => store(b, address, data, conversions.first().copied()),
            None => load(b, address, *inst, conversions),
        }
        // Each operand's use is counted before it goes.
        let unused = old_operands.iter().filter(|&&value| b.has_one_use(value)).copied().collect();
        b.remove(*inst);
        remove_unused(b, unused);
    }
    module.drop_use_counts();
    // A pass may have taken halves out of memory, as when it forwards a store to a load.
    let gives_halves = |inst| module.results(inst).iter().any(|&it| is_half(module, module.type_of(it)));
    let needs_halves = !module.environment().enables(Capability::Float16)
        && module.value_types().any(|ty| is_half(module, ty))
        && module.views_in_any_order().any(|view| gives_halves(view.inst));
    module.environment_mut().capabilities.extend(needs_halves.then_some(Capability::Float16));
    (needs_halves || !transfers.is_empty()).into()
}

fn is_half(module: &Module, ty: Type) -> bool {
    module.types().scalar(ty) == Type::F16
}

fn transfer<'m>(module: &'m Module, inst: Inst, uses: &mut Option<Uses<'m>>) -> Option<Transfer> {
    let (access, data) = match module.op(inst) {
        Op::Load(access) => (access, module.result(inst)),
        Op::Store(access) => (access, module.operand(inst, 1)),
        _ => return None,
    };
    let (types, ty) = (module.types(), module.type_of(data));
    let size = types.bits(ty) / 8;
    // The instructions have no memory operands, and need the alignment of one lane.
    let is_plain = access.aligned(Alignment::default()) == Access::default();
    if !is_opencl_number(types, ty) || !is_plain || access.alignment.bytes() < size {
        return None;
    }
    if is_half(module, ty) {
        let conversions: Vec<_> = match module.op(inst) {
            Op::Load(_) => uses.get_or_insert_with(|| Uses::new(module)).of(data).map(|it| it.inst).collect(),
            _ => module.producer(data).into_iter().collect(),
        };
        let converts = |&inst: &Inst| {
            let is_wide = |value| matches!(types.scalar(module.type_of(value)), Type::F32 | Type::F64);
            module.op(inst) == Op::Alu(AluOp::FConvert)
                && (is_wide(module.operand(inst, 0)) || is_wide(module.result(inst)))
        };
        if !conversions.is_empty() && conversions.iter().all(converts) {
            return Some(Transfer { inst, ty, conversions });
        }
    }
    let is_from_lanes = lane_pointer(module, module.operand(inst, 0), ty).is_some();
    let is_unaligned = access.alignment.bytes() < size * types.lanes(ty).next_power_of_two();
    (is_from_lanes && is_unaligned).then(|| Transfer { inst, ty, conversions: Vec::new() })
}

/// The pointer to one lane of `ty` that a pointer was cast from.
fn lane_pointer(module: &Module, pointer: Value, ty: Type) -> Option<Value> {
    let (Op::DerefCast(_), source) = module.produced_by(pointer)? else { return None };
    (module.pointer_of(source[0])?.pointee == module.types().scalar(ty)).then_some(source[0])
}

/// The instructions' offset, which counts whole vectors, and their pointer to a lane.
fn address(b: &mut Builder<'_>, place: Value, ty: Type) -> [Value; 2] {
    let (lane, lanes) = (b.types().scalar(ty), b.types().lanes(ty));
    let size_type = b.types().size_type();
    let pointer = b.pointer_of(place).expect("an access has a pointer");
    let first = match lane_pointer(b, place, ty) {
        Some(first) => first,
        None if pointer.pointee == lane => place,
        None => b.deref_cast(place, pointer.to(lane), Alignment::default()),
    };
    let stepped = |b: &Builder<'_>| {
        let (Op::DerefPtrAsArray, step) = b.produced_by(first)? else { return None };
        let is_dense = b.pointer_of(first)?.stride.is_none_or(|stride| stride == b.types().bits(lane) / 8);
        let times = |op, factor: u32| {
            b.match_alu(step[1], op).filter(|&[_, it]| b.as_bits(it) == Some(factor.into())).map(|[it, _]| it)
        };
        let offset = match lanes {
            1 => step[1],
            3 => times(AluOp::IMul, lanes)?,
            _ => times(AluOp::IMul, lanes).or_else(|| times(AluOp::Shl, lanes.ilog2()))?,
        };
        (is_dense && b.types().bits(b.type_of(offset)) == b.types().bits(size_type))
            .then_some([offset, step[0]])
    };
    stepped(b).unwrap_or_else(|| [b.const_zero(size_type), first])
}

fn load(b: &mut Builder<'_>, address: [Value; 2], inst: Inst, conversions: &[Inst]) {
    let (old, ty) = (b.result(inst), b.type_of(b.result(inst)));
    let lanes = b.types().is_vector(ty).then(|| b.types().lanes(ty));
    if conversions.is_empty() {
        let op = declare(b, Cl::vloadn, &address, lanes);
        let new = b.typed(op, &address, ty);
        return b.replace_value(old, new);
    }
    let op = declare(b, if lanes.is_some() { Cl::vload_halfn } else { Cl::vload_half }, &address, lanes);
    let floats = b.types_mut().with_scalar(ty, Type::F32);
    let new = b.typed(op, &address, floats);
    for &conversion in conversions {
        if b.type_of(b.result(conversion)) == floats {
            b.replace(conversion, &[new]);
        } else {
            b.set_operand(conversion, 0, new);
        }
    }
}

fn store(b: &mut Builder<'_>, [offset, pointer]: [Value; 2], data: Value, conversion: Option<Inst>) {
    let directed = [Rounding::TowardZero, Rounding::Up, Rounding::Down];
    let rounding =
        conversion.and_then(|inst| b.flags(inst).rounding()).filter(|mode| directed.contains(mode));
    let instruction = match (b.types().is_vector(b.type_of(data)), rounding) {
        _ if conversion.is_none() => Cl::vstoren,
        (false, None) => Cl::vstore_half,
        (false, Some(_)) => Cl::vstore_half_r,
        (true, None) => Cl::vstore_halfn,
        (true, Some(_)) => Cl::vstore_halfn_r,
    };
    let operands = [conversion.map_or(data, |inst| b.operand(inst, 0)), offset, pointer];
    let op = declare(b, instruction, &operands, rounding.map(|mode| mode as u32));
    b.inst(op, &operands, &[]);
}

/// Removes the casts, steps, products and conversions that gave these values, which nothing uses now.
fn remove_unused(module: &mut Module, mut unused: Vec<Value>) {
    use AluOp::{FConvert, IMul, Shl};
    while let Some(value) = unused.pop() {
        let is_part = |&inst: &Inst| {
            matches!(module.op(inst), Op::DerefCast(_) | Op::DerefPtrAsArray | Op::Alu(IMul | Shl | FConvert))
        };
        if let Some(inst) = module.producer(value).filter(|_| !module.is_module_level(value)).filter(is_part)
        {
            unused.extend(module.iter_operands(inst).filter(|&operand| module.has_one_use(operand)));
            module.remove(inst);
        }
    }
}
