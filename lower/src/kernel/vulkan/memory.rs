//! Fits a lowered kernel's accesses, atomics and barriers to Vulkan.

use tepui_ir::{
    Addressing, AtomicOp, Error, Mode, Modes, Module, Op, Qualifiers, Scope, Semantics, Type, VariableData,
};

use crate::{AccessShape, constant_data, split_accesses};

/// The most lanes in one of Vulkan's vectors.
const MOST_LANES: u32 = 4;

/// Splits each access into scalars that it is aligned to, and reads constant data as single words.
pub(super) fn fit_accesses(module: &mut Module) -> Result<(), Error> {
    let policy = |module: &Module, request: &crate::AccessRequest| {
        let scalar = match request.alignment.bytes().min(request.bytes) {
            _ if is_constant_data(module, request.site) => return AccessShape::new(Type::U32, 1),
            bytes if bytes >= module.types().packed_size(request.scalar) => request.scalar,
            1 => Type::U8,
            2 | 3 => Type::U16,
            _ => Type::U32,
        };
        AccessShape::new(scalar, MOST_LANES)
    };
    split_accesses(module, policy).map(drop)
}

fn is_constant_data(module: &Module, site: tepui_ir::Site) -> bool {
    (module[site].mode, module[site].addressing) == (Mode::Constant, Addressing::Offset)
}

/// Makes the block of constant data one private array of words, which a driver sees is never written.
pub(super) fn move_constant_data(module: &mut Module) -> Result<(), Error> {
    let (bytes, mut table) = (constant_data(module)?, None);
    module.rewrite(|b, inst| {
        let Op::LoadAt(site, _) = b.op(inst) else { return None };
        is_constant_data(b, site).then_some(())?;
        let table = *table.get_or_insert_with(|| {
            let words = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
            // An array cannot be empty.
            let words: Vec<_> =
                words.chain(bytes.is_empty().then_some(0)).map(|word| b.const_u32(word)).collect();
            let ty = b.types_mut().array(Type::U32, words.len() as u32);
            let mut data = VariableData::new("constant_data", Mode::Private, ty);
            data.initializer = Some(b.const_composite(ty, &words));
            b.add_variable(data)
        });
        let (words, offset) = (b.deref_var(table), b.operand(inst, 0));
        let index = b.ushr(offset, 2);
        let word = b.deref_array(words, index);
        Some(b.load(word))
    });
    module.retain_variables(|_, data| data.mode != Mode::Constant);
    let properties = module.properties_mut();
    properties.lowered -= Modes::CONSTANT;
    properties.laid_out -= Modes::CONSTANT;
    Ok(())
}

/// Gives atomics and barriers the scopes and semantics that Vulkan has. If any of them orders global memory, every access
/// to that becomes coherent, since Vulkan orders no others between invocations.
pub(super) fn fit_synchronization(module: &mut Module) -> Result<(), Error> {
    let (mut ordered, mut walk) = (Semantics::empty(), module.walk());
    while let Some(inst) = walk.next(module) {
        match module.op(inst) {
            Op::Barrier(mut barrier) => {
                barrier.scope = barrier.scope.min(Scope::Device);
                barrier.semantics =
                    semantics_of(barrier.semantics, barrier.scope, Semantics::ACQUIRE_RELEASE);
                ordered |= barrier.semantics;
                if barrier.execution.is_none() && barrier.semantics.is_empty() {
                    module.remove(inst);
                } else {
                    module.set_op(inst, Op::Barrier(barrier));
                }
            }
            Op::AtomicAt(site, _) if module[site].mode == Mode::Function => {
                return Err(
                    module.error_at(inst, Error::unsupported("an atomic in private memory on Vulkan"))
                );
            }
            Op::AtomicAt(site, mut atomic) => {
                // Compilers give the atomics of OpenCL 1.2 the scope of a work-group, though they hold across the device.
                atomic.scope =
                    if module[site].mode == Mode::Global { Scope::Device } else { Scope::Workgroup };
                let most = match atomic.op {
                    AtomicOp::Load => Semantics::ACQUIRE,
                    AtomicOp::Store => Semantics::RELEASE,
                    _ => Semantics::ACQUIRE_RELEASE,
                };
                atomic.semantics = semantics_of(atomic.semantics | atomic.failure, atomic.scope, most);
                atomic.failure = semantics_of(atomic.failure, atomic.scope, Semantics::ACQUIRE);
                ordered |= atomic.semantics;
                module.set_op(inst, Op::AtomicAt(site, atomic));
            }
            _ => {}
        }
    }
    let mut walk = module.walk();
    while let Some(inst) = walk.next(module).filter(|_| ordered.contains(Semantics::BUFFER)) {
        if let op @ (Op::LoadAt(site, access) | Op::StoreAt(site, access)) = module.op(inst)
            && module[site].mode == Mode::Global
        {
            module.set_op(inst, op.with_access(access.with(Qualifiers::COHERENT)));
        }
    }
    Ok(())
}

/// Vulkan's form of some semantics, with no more ordering than `most`. It has both an ordering and memory, or neither.
fn semantics_of(old: Semantics, scope: Scope, most: Semantics) -> Semantics {
    let ordering = match (old.acquires() && most.acquires(), old.releases() && most.releases()) {
        (true, true) => Semantics::ACQUIRE_RELEASE,
        (true, false) => Semantics::ACQUIRE,
        (false, true) => Semantics::RELEASE,
        (false, false) => return Semantics::empty(),
    };
    let mut memory = old & Semantics::SHARED;
    memory.set(Semantics::BUFFER, old.modes().has(Mode::Global));
    if memory.is_empty() || scope == Scope::Invocation { Semantics::empty() } else { ordering | memory }
}
