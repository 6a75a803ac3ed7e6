//! The rules on derefs and memory accesses, before and after lowering.

use crate::{Addressing, Atomic, AtomicOp, Error, Mode, Modes, Module, Op, Permission, Pointer, Site};
use crate::{Type, TypeKind, Types};

#[inline]
pub(crate) fn check(module: &Module, op: Op, operands: &[Type], results: &[Type]) -> Result<(), Error> {
    let types = module.types();
    if let Some(site) = op.site() {
        return check_lowered(module, op, site, operands, results);
    }
    let pointer = |ty| pointer(module, ty);
    let is_index = |ty| types.is_int(ty) && types.is_scalar(ty);
    match (op, operands, results) {
        (Op::DerefVar(variable), [], &[result]) => {
            ensure!(module.has_variable(variable), "the variable has been removed");
            let (result, variable) = (pointer(result)?, &module[variable]);
            ensure!(result.modes == variable.mode.into(), "a deref's mode must be its variable's");
            ensure!(result.pointee == variable.ty, "a deref must point to its variable's type");
        }
        (Op::DerefStruct(index), &[parent], &[child]) => {
            let parent = pointer(parent)?;
            let member = types.members(parent.pointee).get(index as usize);
            check_child(parent, pointer(child)?, member.map(|member| member.ty))?;
        }
        (Op::DerefArray, &[parent, index], &[child]) if is_index(index) => {
            let parent = pointer(parent)?;
            check_child(parent, pointer(child)?, types.element(parent.pointee))?;
        }
        (Op::DerefWildcard, &[parent], &[child]) => {
            let parent = pointer(parent)?;
            ensure!(types.length(parent.pointee).is_some(), "a wildcard needs an array that has a length");
            check_child(parent, pointer(child)?, types.element(parent.pointee))?;
        }
        (Op::DerefPtrAsArray, &[parent, index], &[child]) if is_index(index) => {
            let parent = pointer(parent)?;
            check_stride(module, parent)?;
            check_child(parent, pointer(child)?, Some(parent.pointee))?;
        }
        (Op::DerefCast(_), &[source], &[result]) => {
            let modes = pointer(result)?.modes;
            match types.as_pointer(source) {
                Some(source) => ensure!(source.modes.intersects(modes), "a cast must keep one of its modes"),
                None => {
                    ensure!(
                        has_address(module, modes) && is_address(types, source),
                        "it needs a device address"
                    )
                }
            }
        }
        (Op::PtrEqual, &[a, b], [Type::BOOL]) => {
            ensure!(pointer(a)?.modes.intersects(pointer(b)?.modes), "the pointers must share a mode");
        }
        (Op::PtrDiff, &[a, b], &[result]) if a == b && is_index(result) => check_stride(module, pointer(a)?)?,
        (Op::PtrToInt, &[source], &[result]) if is_address(types, result) => {
            ensure!(has_address(module, pointer(source)?.modes), "only a global pointer has an address");
        }
        (Op::ArrayLength, &[array], &[result]) if is_index(result) => {
            let is_runtime =
                matches!(types.kind(pointer(array)?.pointee), TypeKind::Array { length: None, .. });
            ensure!(is_runtime, "`array_length` takes a pointer to a runtime array");
        }
        (Op::Copy(..), &[target, source], []) => {
            let (target, source) = (writable(pointer(target)?)?, readable(pointer(source)?)?);
            ensure!(types.same_shape(target, source), "a copy's pointees must have one shape");
            ensure!(target != Type::VOID && !types.holds_runtime_array(target), "a copy needs a known size");
        }
        (Op::Atomic(atomic), &[target, ref data @ ..], _) => {
            let target = pointer(target)?;
            let ty = if atomic.op == AtomicOp::Load { readable(target)? } else { writable(target)? };
            check_atomic(types, atomic, ty, data, results)?;
        }
        (Op::ResourceIndex(variable), &[element], [Type::U32]) if is_index(element) => {
            let is_buffer =
                module.has_variable(variable) && matches!(module[variable].mode, Mode::Ubo | Mode::Ssbo);
            ensure!(is_buffer, "`resource_index` names a buffer variable");
        }
        (Op::BufferIndex, &[buffer], [Type::U32]) if types.as_pointer(buffer).is_some() => {}
        _ => ensure!(false, "the operands and results do not fit this operation"),
    }
    Ok(())
}

#[inline]
pub(super) fn check_load(module: &Module, source: Type, result: Type) -> Result<(), Error> {
    let pointee = readable(pointer(module, source)?)?;
    ensure!(module.types().bare(pointee) == result, "a load gives its pointee's bare type");
    Ok(())
}

#[inline]
pub(super) fn check_store(module: &Module, target: Type, value: Type) -> Result<(), Error> {
    let pointee = writable(pointer(module, target)?)?;
    ensure!(module.types().bare(pointee) == value, "a store takes its pointee's bare type");
    Ok(())
}

#[inline(always)]
fn pointer(module: &Module, ty: Type) -> Result<Pointer, Error> {
    let Some(pointer) = module.types().as_pointer(ty) else {
        return Err(Error::invalid("expected a pointer"));
    };
    let lowered = pointer.modes & module.properties().lowered;
    ensure!(lowered.is_empty(), "{lowered} memory has been lowered, so it is reached by address alone");
    Ok(pointer)
}

#[inline]
fn check_child(parent: Pointer, child: Pointer, pointee: Option<Type>) -> Result<(), Error> {
    ensure!(pointee.is_some(), "its parent does not point to a type that has such a part");
    ensure!(pointee == Some(child.pointee), "a deref must point to the type of the part that it picks");
    ensure!(child.modes == parent.modes, "a deref's modes must agree with its parent's");
    ensure!(child.permission == parent.permission, "a deref's permission must be its parent's");
    Ok(())
}

fn check_stride(module: &Module, pointer: Pointer) -> Result<(), Error> {
    let needs_stride =
        module.is_kernel() || pointer.modes.intersects(Modes::EXTERNAL | module.properties().laid_out);
    ensure!(
        pointer.stride.is_some() || !needs_stride,
        "stepping a pointer into laid-out memory needs a stride"
    );
    Ok(())
}

#[inline]
fn readable(pointer: Pointer) -> Result<Type, Error> {
    ensure!(pointer.permission != Permission::Write, "the pointer may only be written through");
    Ok(pointer.pointee)
}

#[inline]
fn writable(pointer: Pointer) -> Result<Type, Error> {
    ensure!(pointer.permission != Permission::Read, "the pointer may only be read through");
    check_writable(pointer.modes)?;
    Ok(pointer.pointee)
}

#[inline]
fn check_writable(modes: Modes) -> Result<(), Error> {
    ensure!(!modes.intersects(Modes::READ_ONLY), "{} memory cannot be stored to", modes & Modes::READ_ONLY);
    Ok(())
}

fn has_address(module: &Module, modes: Modes) -> bool {
    modes.has(Mode::Global) || module.is_kernel()
}

fn is_address(types: &Types, ty: Type) -> bool {
    types.is_int(ty) && (types.is_scalar(ty) || (types.lanes(ty), types.bits(ty)) == (2, 32))
}

fn check_atomic(
    types: &Types,
    atomic: Atomic,
    ty: Type,
    data: &[Type],
    results: &[Type],
) -> Result<(), Error> {
    use AtomicOp::*;
    let fits = match atomic.op {
        Load | Store | Exchange => types.is_int(ty) || types.is_float(ty),
        FAdd | FMin | FMax => types.is_float(ty),
        _ => types.is_int(ty) && types.is_scalar(ty),
    };
    ensure!(fits, "an atomic `{}` cannot work on {}", atomic.op, types.display(ty));
    let counts = (atomic.op.data_count(), usize::from(atomic.op != Store));
    ensure!((data.len(), results.len()) == counts, "an atomic `{}` takes {} values", atomic.op, counts.0);
    ensure!(data.iter().chain(results).all(|&other| other == ty), "an atomic takes and gives one type");
    Ok(())
}

fn check_lowered(
    module: &Module,
    op: Op,
    site: Site,
    operands: &[Type],
    results: &[Type],
) -> Result<(), Error> {
    let (types, site) = (module.types(), &module[site]);
    let belongs = |&variable: &_| module.has_variable(variable) && module[variable].mode == site.mode;
    ensure!(site.variables.iter().all(belongs), "a site's variables must exist, in the site's mode");
    let is_offset = |ty| types.is_int(ty) && types.is_scalar(ty);
    let is_name = |ty| types.scalar(ty) == Type::U32 && types.lanes(ty) <= 2;
    let rest = match (op, site.addressing, operands) {
        (Op::BufferSize(_, granule), Addressing::Indexed, &[name])
            if is_name(name) && granule.is_power_of_two() =>
        {
            ensure!(matches!(*results, [size] if is_offset(size)), "`buffer_size` gives one integer");
            return Ok(());
        }
        (_, Addressing::Offset, &[offset, ref rest @ ..]) if is_offset(offset) => rest,
        (_, Addressing::Indexed, &[name, offset, ref rest @ ..]) if is_name(name) && is_offset(offset) => {
            rest
        }
        (_, Addressing::Global, &[address, ref rest @ ..]) if is_address(types, address) => rest,
        _ => return Err(Error::invalid(format!("its first operands are no `{}` address", site.addressing))),
    };
    let is_data = |ty| {
        (types.is_primitive(ty) && !types.is_bool(ty))
            || types.as_pointer(ty).is_some_and(|p| p.modes == Modes::GLOBAL)
    };
    match (op, rest, results) {
        (Op::LoadAt(..), [], &[ty]) if is_data(ty) => Ok(()),
        (Op::StoreAt(..), &[ty], []) if is_data(ty) => check_writable(site.mode.into()),
        (Op::PointerAt(..), [], &[ty])
            if types.as_pointer(ty).is_some_and(|p| p.modes == site.mode.into()) =>
        {
            Ok(())
        }
        (Op::AtomicAt(_, atomic), _, _) => {
            let ty = rest.iter().chain(results).next().copied().unwrap_or(Type::VOID);
            check_atomic(types, atomic, ty, rest, results)?;
            if atomic.op == AtomicOp::Load { Ok(()) } else { check_writable(site.mode.into()) }
        }
        _ => Err(Error::invalid("a lowered access moves one number, vector of numbers or device address")),
    }
}
