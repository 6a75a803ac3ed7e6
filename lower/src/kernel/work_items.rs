//! Computes a kernel's work-item functions from the 32-bit system values that a GPU has.
//!
//! ```text
//! %id: vec3<u64> = load (deref.var @global_id)  =>  %group: vec3<u64> = uconvert (system_value WorkgroupId)
//!                                                   %size: vec3<u64> = uconvert (system_value WorkgroupSize)
//!                                                   %local: vec3<u64> = uconvert (system_value LocalInvocationId)
//!                                                   %id = %group * %size + %local + system_value GlobalOffset
//! ```
//!
//! Each built-in first becomes a system value of its declared type, and then a formula at that width. All work-groups
//! are taken to have one size.

use tepui_ir::{Builder, BuiltIn, Error, Module, Op, Progress, Type, Value};

use crate::lower_system_values;

/// Replaces a kernel's built-in inputs with formulas over system values.
///
/// What is left is `GlobalOffset`, as a vector of `size_t`; `WorkDim` and `SubgroupMaxSize`; and 32-bit system values that
/// a compute shader has too.
///
/// # Errors
///
/// If a built-in has a type that OpenCL does not give it.
pub fn lower_work_item_functions(module: &mut Module) -> Result<Progress, Error> {
    if !module.is_kernel() {
        return Ok(Progress::Unchanged);
    }
    let progress = lower_system_values(module, &[])?;
    let required_size = required_size(module);
    let rewritten = module.try_rewrite(|b, inst| {
        let Op::SystemValue(built_in) = b.op(inst) else { return Ok(None) };
        let ty = b.type_of(b.result(inst));
        let is_final = match built_in {
            BuiltIn::WorkgroupSize if required_size.is_some() => false,
            _ => own_type(b, built_in) == Some(ty),
        };
        if is_final || (BuiltIn::SubgroupEqMask..=BuiltIn::SubgroupLtMask).contains(&built_in) {
            return Ok(None);
        }
        let formulas = Formulas { required_size, scalar: b.types().scalar(ty) };
        let value = b.types().is_int(ty).then(|| formulas.value(b, built_in)).flatten();
        let value = value.filter(|&value| b.type_of(value) == ty);
        value
            .map(Some)
            .ok_or_else(|| Error::unsupported(format!("{built_in} as {} in a kernel", b.types().display(ty))))
    })?;
    Ok(progress | rewritten)
}

/// The size of a work-group, if every kernel requires the same one.
pub(super) fn required_size(module: &Module) -> Option<[Value; 3]> {
    let mut sizes = module.entry_points().iter().map(|entry| entry.workgroup_size);
    sizes.next()?.filter(|&first| sizes.all(|other| other == Some(first)))
}

/// The type of a system value that stays.
fn own_type(module: &mut Module, built_in: BuiltIn) -> Option<Type> {
    use BuiltIn as B;
    let (size, types) = (module.types().size_type(), module.types_mut());
    Some(match built_in {
        B::GlobalOffset => types.vector(size, 3),
        B::WorkgroupId | B::LocalInvocationId | B::NumWorkgroups | B::WorkgroupSize => {
            types.vector(Type::U32, 3)
        }
        B::WorkDim | B::SubgroupMaxSize | B::SubgroupId | B::SubgroupLocalInvocationId | B::NumSubgroups => {
            Type::U32
        }
        _ => return None,
    })
}

struct Formulas {
    required_size: Option<[Value; 3]>,
    /// The integer that they compute in.
    scalar: Type,
}

impl Formulas {
    fn value(&self, b: &mut Builder<'_>, built_in: BuiltIn) -> Option<Value> {
        use BuiltIn as B;
        Some(match built_in {
            B::WorkgroupSize if self.required_size.is_some() => {
                let axes = self.required_size?.map(|count| b.zero_extend(count, self.scalar));
                b.vector(&axes)
            }
            B::EnqueuedWorkgroupSize => self.value(b, B::WorkgroupSize)?,
            B::NumEnqueuedSubgroups => self.value(b, B::NumSubgroups)?,
            B::GlobalSize => {
                let (groups, size) = (self.value(b, B::NumWorkgroups)?, self.value(b, B::WorkgroupSize)?);
                b.imul(groups, size)
            }
            B::GlobalInvocationId => {
                let (id, offset) = (self.id_in_range(b)?, self.value(b, B::GlobalOffset)?);
                b.iadd(id, offset)
            }
            B::GlobalLinearId => {
                let (id, size) = (self.id_in_range(b)?, self.value(b, B::GlobalSize)?);
                linear_index(b, id, size)
            }
            B::LocalInvocationIndex => {
                let (id, size) = (self.value(b, B::LocalInvocationId)?, self.value(b, B::WorkgroupSize)?);
                linear_index(b, id, size)
            }
            // The last subgroup has only the work-items that are left.
            B::SubgroupSize => {
                let (size, most) = (self.value(b, B::WorkgroupSize)?, self.value(b, B::SubgroupMaxSize)?);
                let (all, id) = (volume(b, size), self.value(b, B::SubgroupId)?);
                let before = b.imul(id, most);
                let left = b.isub(all, before);
                b.umin(left, most)
            }
            _ => {
                let own = own_type(b, built_in)?;
                let (value, ty) = (
                    b.typed(Op::SystemValue(built_in), &[], own),
                    b.types_mut().with_scalar(own, self.scalar),
                );
                b.zero_extend(value, ty)
            }
        })
    }

    /// The global id, less the global offset.
    fn id_in_range(&self, b: &mut Builder<'_>) -> Option<Value> {
        let (group, size) = (self.value(b, BuiltIn::WorkgroupId)?, self.value(b, BuiltIn::WorkgroupSize)?);
        let (first, local) = (b.imul(group, size), self.value(b, BuiltIn::LocalInvocationId)?);
        Some(b.iadd(first, local))
    }
}

/// The place of a point in a grid of three axes, where x changes fastest.
pub(super) fn linear_index(b: &mut Builder<'_>, point: Value, size: Value) -> Value {
    [1, 0].into_iter().fold(b.part(point, 2), |outer, axis| {
        let (count, own) = (b.part(size, axis), b.part(point, axis));
        let before = b.imul(outer, count);
        b.iadd(before, own)
    })
}

/// The number of points in such a grid.
pub(super) fn volume(b: &mut Builder<'_>, size: Value) -> Value {
    let [width, height, depth] = [0, 1, 2].map(|axis| b.part(size, axis));
    let layer = b.imul(width, height);
    b.imul(layer, depth)
}
