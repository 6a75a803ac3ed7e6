//! Arithmetic on sizes and offsets that may depend on specialization constants.
//!
//! A symbolic result is built at module level, from operations that `OpSpecConstantOp` allows.

use rustc_hash::FxHashMap;
use tepui_ir::{AluOp, Builder, Error, Extent, Mode, Module, Type, Value, Variable};

use tepui_ir::analysis::alignment_of;

pub(crate) fn sum(module: &mut Module, a: Extent, b: Extent) -> Result<Extent, Error> {
    match (a, b) {
        (Extent::Fixed(a), Extent::Fixed(b)) => a.checked_add(b).map(Extent::Fixed).ok_or_else(too_large),
        (Extent::Fixed(0), other) | (other, Extent::Fixed(0)) => Ok(other),
        _ => Ok(symbolic(module, AluOp::IAdd, a, b)),
    }
}

/// The product of two sizes, which may be an expression over specialization constants.
///
/// # Errors
///
/// If it is known to be 4 GiB or more.
pub fn product(module: &mut Module, a: Extent, b: Extent) -> Result<Extent, Error> {
    match (a, b) {
        (Extent::Fixed(a), Extent::Fixed(b)) => a.checked_mul(b).map(Extent::Fixed).ok_or_else(too_large),
        (Extent::Fixed(1), other) | (other, Extent::Fixed(1)) => Ok(other),
        _ => Ok(symbolic(module, AluOp::IMul, a, b)),
    }
}

pub(crate) fn greater(module: &mut Module, a: Extent, b: Extent) -> Extent {
    match (a, b) {
        (Extent::Fixed(a), Extent::Fixed(b)) => a.max(b).into(),
        (Extent::Fixed(0), other) | (other, Extent::Fixed(0)) => other,
        _ => {
            let (a, b) = (as_u32(module, a), as_u32(module, b));
            let mut builder = Builder::at_module_level(module);
            let is_less = builder.ult(a, b);
            Extent::Symbolic(builder.select(is_less, b, a))
        }
    }
}

/// `multiple` is a power of two.
pub(crate) fn round_up(module: &mut Module, extent: Extent, multiple: u32) -> Result<Extent, Error> {
    match extent {
        Extent::Fixed(bytes) => {
            bytes.checked_next_multiple_of(multiple).map(Extent::Fixed).ok_or_else(too_large)
        }
        _ if alignment_of(module, extent).bytes() >= multiple => Ok(extent),
        _ => {
            let past = sum(module, extent, (multiple - 1).into())?;
            Ok(symbolic(module, AluOp::IAnd, past, multiple.wrapping_neg().into()))
        }
    }
}

/// The offset just past a laid-out type's last byte of data. A runtime array counts as empty.
///
/// Unlike [`Types::size`](tepui_ir::Types::size), it may be an expression over specialization constants.
///
/// # Errors
///
/// If the type has no layout, or takes 4 GiB or more.
pub fn size_of(module: &mut Module, ty: Type) -> Result<Extent, Error> {
    measure(module, ty, &mut FxHashMap::default())
}

/// The bytes that the variables of a mode take in its one block, such as a workgroup's shared memory.
///
/// # Errors
///
/// If the mode has variables and [`assign_layout`](crate::assign_layout) has not placed them.
pub fn block_size(module: &mut Module, mode: Mode) -> Result<Extent, Error> {
    let mut size = Extent::Fixed(0);
    for variable in variables_of(module, mode) {
        module.properties().require_layout(mode.into())?;
        let (ty, offset) = (module[variable].ty, module[variable].offset.unwrap_or(0.into()));
        let bytes = size_of(module, ty)?;
        let end = sum(module, offset, bytes)?;
        size = greater(module, size, end);
    }
    // The last variable owns the rest of its last word, as the others do.
    if mode == Mode::PushConstant { Ok(size) } else { round_up(module, size, crate::memory::layout::WORD) }
}

/// The variables of a mode. For `function` those are the locals of every function.
pub(crate) fn variables_of(module: &Module, mode: Mode) -> Vec<Variable> {
    if mode == Mode::Function {
        return module.functions().into_iter().flat_map(|f| module[f].locals().iter().copied()).collect();
    }
    module.variables().filter(|(_, data)| data.mode == mode).map(|(variable, _)| variable).collect()
}

/// `inner_structs` keeps this linear where nested structs name one type many times.
fn measure(
    module: &mut Module,
    ty: Type,
    inner_structs: &mut FxHashMap<Type, Extent>,
) -> Result<Extent, Error> {
    let inner = |module: &mut Module, ty, known: &mut FxHashMap<Type, Extent>| {
        if module.types().as_struct(ty).is_none() {
            return measure(module, ty, known);
        }
        if let Some(&size) = known.get(&ty) {
            return Ok(size);
        }
        measure(module, ty, known).inspect(|&size| _ = known.insert(ty, size))
    };
    let types = module.types();
    if let Some(count) = types.as_struct(ty).map(|definition| definition.members.len()) {
        let mut size = Extent::Fixed(0);
        for index in 0..count {
            let member = &module.types().members(ty)[index];
            let (member, offset) = (member.ty, member.offset.ok_or_else(|| no_layout(module, ty))?);
            let bytes = inner(module, member, inner_structs)?;
            let end = sum(module, offset, bytes)?;
            size = greater(module, size, end);
        }
        return Ok(size);
    }
    let Some(element) = types.element(ty) else {
        return types.scalar_size(ty).map(Extent::Fixed).ok_or_else(|| no_layout(module, ty));
    };
    let stride = types.stride(ty).ok_or_else(|| no_layout(module, ty))?;
    let last = match types.length(ty) {
        None | Some(Extent::Fixed(0)) => return Ok(0.into()),
        Some(Extent::Fixed(length)) => Extent::Fixed(length - 1),
        Some(length) => symbolic(module, AluOp::ISub, length, 1.into()),
    };
    let (start, bytes) = (product(module, last, stride)?, inner(module, element, inner_structs)?);
    sum(module, start, bytes)
}

fn symbolic(module: &mut Module, op: AluOp, a: Extent, b: Extent) -> Extent {
    let operands = [a, b].map(|extent| as_32_bits(module, extent));
    Extent::Symbolic(Builder::at_module_level(module).typed(op, &operands, Type::U32))
}

fn as_32_bits(module: &mut Module, extent: Extent) -> Value {
    let value = module.extent_value(extent);
    if module.types().bits(module.type_of(value)) == 32 {
        return value;
    }
    // SPIR-V before 1.4 has no unsigned conversion of a specialization constant.
    Builder::at_module_level(module).sconvert(value, Type::U32)
}

fn as_u32(module: &mut Module, extent: Extent) -> Value {
    let value = as_32_bits(module, extent);
    if module.type_of(value) == Type::U32 {
        return value;
    }
    // Nor has it a bitcast, but a sum may take either signedness.
    let zero = module.const_u32(0);
    Builder::at_module_level(module).typed(AluOp::IAdd, &[value, zero], Type::U32)
}

#[cold]
pub(crate) fn no_layout(module: &Module, ty: Type) -> Error {
    Error::unsupported(format!("{} has no layout in memory", module.types().display(ty)))
}

#[cold]
fn too_large() -> Error {
    Error::unsupported("a block of 4 GiB or more")
}
