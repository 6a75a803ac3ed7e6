//! Zeroes shared memory at the start of each workgroup. For 15 words and 4 invocations:
//!
//! ```text
//! fn @main() {  =>  fn @main() {
//!   ...               ^zero: loop (%i = %local_invocation_index) {
//! }                     if (uge %i, 15) { break ^zero }
//!                       store (deref.array %words, %i), 0
//!                       continue ^zero, (iadd %i, 4)
//!                     }
//!                     barrier
//!                     ...
//!                   }
//! ```
//!
//! Each variable is taken apart into parts that hold no array. Each part gets one loop, which numbers its instances
//! across all the arrays around it. An invocation starts at its own index and steps by the size of the workgroup. One
//! barrier follows the last loop.

use std::collections::BTreeSet;

use tepui_ir::analysis::CallGraph;
use tepui_ir::{
    Access, Barrier, Builder, BuiltIn, Error, Function, GrowthLimit, MemoryModel, Mode, Modes, Module, Op,
    Progress, Qualifiers, Scope, Semantics, SideTable, Type, TypeKind, Types, Value, Variable,
};

use crate::util::entry_work::check_entry_work;
use crate::util::index_input::IndexInput;
use crate::{AddressFormats, lower_explicit_io};

/// Makes each entry point start by zeroing the shared variables that it uses.
///
/// Their initializers, which only some devices accept, are removed. If shared memory is lowered already,
/// the new stores have 32-bit offsets.
///
/// # Errors
///
/// If an entry point that uses shared memory has no workgroup size, or shared memory is lowered and an
/// intrinsic has a pointer into it.
pub fn zero_shared_memory(module: &mut Module) -> Result<Progress, Error> {
    // Some of it comes with the arguments, in sizes that are not known here.
    if module.is_kernel() {
        return Err(Error::unsupported("zeroing an OpenCL kernel's local memory"));
    }
    module.require_whole_program()?;
    let (calls, mut growth) = (CallGraph::new(module), GrowthLimit::of(module));
    check_entry_work(module, &calls)?;
    let mut work: Vec<(Function, [Value; 3], BTreeSet<Variable>)> = Vec::new();
    let mut sizes = SideTable::<Function, Option<[Value; 3]>>::new();
    for entry in module.entry_points() {
        let functions = calls.callees_first([entry.function])?;
        let code = functions.iter().flat_map(|&function| module.insts_within(module[function].body()));
        let mut variables = BTreeSet::new();
        for op in code.map(|inst| module.op(inst)) {
            variables.extend(if let Op::DerefVar(variable) = op { Some(variable) } else { None });
            variables.extend(op.site().iter().flat_map(|&site| &module[site].variables));
        }
        variables.retain(|&variable| module[variable].mode == Mode::Shared);
        if variables.is_empty() {
            continue;
        }
        growth.spend(module, variables.len())?;
        let place = || format!("entry point {:?}", entry.name);
        let size =
            entry.workgroup_size.ok_or_else(|| Error::invalid("it has no workgroup size").at(place()))?;
        match sizes[entry.function].replace(size) {
            None => work.push((entry.function, size, variables)),
            Some(other) if other == size => {}
            Some(_) => return Err(Error::unsupported("one function with two workgroup sizes").at(place())),
        }
    }
    for (function, size, variables) in &work {
        let start = module.start_of(module[*function].body());
        zero(&mut Builder::new(module, start), *size, variables, &mut growth)?;
    }
    if !work.is_empty() && module.properties().lowered.has(Mode::Shared) {
        module.properties_mut().lowered -= Modes::SHARED;
        lower_explicit_io(module, &AddressFormats::plain(Modes::SHARED))?;
    }
    Ok((!work.is_empty()).into())
}

fn zero(
    b: &mut Builder<'_>,
    size: [Value; 3],
    variables: &BTreeSet<Variable>,
    growth: &mut GrowthLimit,
) -> Result<(), Error> {
    let [x, y, z] = size.map(|extent| b.zero_extend(extent, Type::U32));
    let invocations = times(b, x, y);
    let invocations = times(b, invocations, z);
    let own = IndexInput::new(b, BuiltIn::LocalInvocationIndex, "local_index").read(b);
    let (mut access, mut semantics) = (Access::default(), Semantics::ACQUIRE_RELEASE | Semantics::SHARED);
    if b.environment().memory_model == MemoryModel::Vulkan {
        access = access.with(Qualifiers::NON_PRIVATE);
        semantics |= Semantics::MAKE_AVAILABLE | Semantics::MAKE_VISIBLE;
    }
    for &variable in variables {
        b[variable].initializer = None;
        let (ty, root) = (b[variable].ty, b.deref_var(variable));
        if ty == Type::VOID {
            return Err(Error::unsupported("zeroing untyped shared memory"));
        }
        growth
            .visit_members(b, ty)
            .and_then(|()| {
                Zeroer { root, own, invocations, access, path: Vec::new(), growth: *growth }.visit(b, ty)
            })
            .map_err(|error| error.at(format!("variable {:?}", b[variable].name)))?;
    }
    b.barrier(Barrier::new(Some(Scope::Workgroup), Scope::Workgroup, semantics));
    Ok(())
}

fn times(b: &mut Builder<'_>, x: Value, y: Value) -> Value {
    match (b.as_bits(x), b.as_bits(y)) {
        (Some(x), Some(y)) => b.const_bits(Type::U32, x.wrapping_mul(y)),
        _ => b.imul(x, y),
    }
}

#[derive(Clone, Copy)]
enum PathStep {
    Member(u32),
    /// Into an array of this length.
    Element(Value),
}

struct Zeroer {
    root: Value,
    own: Value,
    invocations: Value,
    access: Access,
    path: Vec<PathStep>,
    growth: GrowthLimit,
}

fn holds_array(types: &Types, ty: Type) -> bool {
    matches!(types.kind(ty), TypeKind::Array { .. })
        || types.members(ty).iter().any(|member| holds_array(types, member.ty))
}

impl Zeroer {
    fn visit(&mut self, b: &mut Builder<'_>, ty: Type) -> Result<(), Error> {
        let parts: Vec<(PathStep, Type)> = match b.types().kind(ty) {
            TypeKind::Array { element, length: Some(length), .. } => {
                let length = b.extent_value(length);
                vec![(PathStep::Element(b.zero_extend(length, Type::U32)), element)]
            }
            _ if holds_array(b.types(), ty) => (0..)
                .map(PathStep::Member)
                .zip(b.types().members(ty).iter().map(|member| member.ty))
                .collect(),
            _ => {
                self.store_zeros(b, ty);
                return self.growth.check(b);
            }
        };
        for (step, part) in parts {
            self.path.push(step);
            self.visit(b, part)?;
            self.path.pop();
        }
        Ok(())
    }

    fn store_zeros(&self, b: &mut Builder<'_>, ty: Type) {
        let lengths = self
            .path
            .iter()
            .filter_map(|&step| if let PathStep::Element(length) = step { Some(length) } else { None });
        let depth = lengths.clone().count();
        let count = lengths.clone().reduce(|x, y| times(b, x, y)).unwrap_or_else(|| b.const_u32(1));
        b.loop_(&[self.own], |b, construct, current| {
            let is_done = b.uge(current[0], count);
            b.if_(is_done, |b| b.break_(construct, &[]));
            // The innermost index moves fastest, so that neighbouring invocations store side by side.
            let (mut rest, mut indices) = (current[0], Vec::new());
            for length in lengths.rev().take(depth.saturating_sub(1)) {
                indices.push(b.umod(rest, length));
                rest = b.udiv(rest, length);
            }
            indices.push(rest);
            let pointer = self.path.iter().fold(self.root, |pointer, step| match *step {
                PathStep::Member(index) => b.deref_struct(pointer, index),
                PathStep::Element(_) => b.deref_array(pointer, indices.pop().unwrap_or(rest)),
            });
            let bare = b.types().bare(ty);
            let zero = b.const_zero(bare);
            b.store_with(pointer, zero, self.access);
            b.iadd(current[0], self.invocations)
        });
    }
}
