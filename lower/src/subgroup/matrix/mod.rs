//! Lowers the cooperative matrices of `SPV_KHR_cooperative_matrix` to arrays, scalar arithmetic and shuffles. For a 4 by 4
//! matrix in a subgroup of 8:
//!
//! ```text
//! %sum: opaque<matrix> = #spv.FAdd(%a, %b)  =>  %0 = fadd (extract %a, 0), (extract %b, 0)
//!                                               %1 = fadd (extract %a, 1), (extract %b, 1)
//!                                               %sum: array<f32, 2> = construct %0, %1
//! ```
//!
//! The components are [dealt out](distribution) to the invocations, and each holds its share as an array. Each intrinsic is
//! decoded while types still tell the shapes, and then replaced with straight code that indexes those arrays by constants
//! alone, so that they can live in registers. Last, the types are swapped for the arrays throughout the module. That is all
//! that locals, phis, parameters and accesses to single components need.

mod decode;
mod distribution;
mod memory;
mod multiply;

use rustc_hash::FxHashMap;
use tepui_ir::{
    AluOp, Builder, BuiltIn, Capability, Error, GrowthLimit, Inst, Module, Op, Progress, Type, Value, Values,
};

use super::check_size;
use crate::util::index_input::IndexInput;
use decode::{Operation, Shape, is_matrix};
use distribution::Distribution;

/// Whether any code or declaration has a cooperative matrix, of any extension.
pub fn has_cooperative_matrices(module: &Module) -> bool {
    !matrix_types(module).is_empty()
}

/// Replaces each cooperative matrix with an array in every invocation of a subgroup of this `size`, and its operations with
/// scalar arithmetic, plain accesses and shuffles.
///
/// Run it before the optimizer, which can then unroll the loops over a matrix's length and keep the arrays out of memory.
/// As Vulkan demands, `size` must divide the workgroup's width. Floats are multiplied and summed in at least 32 bits.
///
/// # Errors
///
/// If `size` is not a power of two up to 128, a shape or a layout is still a specialization constant, or the module has
/// what `SPV_KHR_cooperative_matrix` lacks at subgroup scope. The error names it.
pub fn lower_cooperative_matrices(module: &mut Module, size: u32) -> Result<Progress, Error> {
    module.require_whole_program()?;
    check_size(size)?;
    let types = matrix_types(module);
    if types.is_empty() {
        return Ok(Progress::Unchanged);
    }
    let mut operations = Vec::new();
    for inst in module.insts(module.globals()).chain(module.all_insts()) {
        let decoded = Operation::of(module, inst, size).map_err(|error| module.error_at(inst, error))?;
        operations.extend(decoded.map(|operation| (inst, operation)));
    }
    let mut arrays = FxHashMap::default();
    for ty in types {
        let shape = Shape::of(module, ty).map_err(|error| error.at(module.types().display(ty)))?;
        arrays.insert(ty, shape.array(module, size));
    }

    let mut own_index = IndexInput::new(module, BuiltIn::SubgroupLocalInvocationId, "subgroup_index");
    let mut growth = GrowthLimit::of(module);
    for (inst, operation) in operations {
        let b = &mut Builder::before(module, inst);
        let result = replacement(&mut Distribution::new(b, size, &mut own_index, growth), inst, operation);
        let result = result.map_err(|error| module.error_at(inst, error))?;
        // A splat makes one instruction, however many components it lists.
        let components =
            result.and_then(|it| module.producer(it)).filter(|&it| module.op(it) == Op::Construct);
        let count = components.map_or(0, |construct| module.operand_count(construct));
        growth
            .spend(module, count / OPERANDS_PER_INSTRUCTION)
            .map_err(|error| module.error_at(inst, error))?;
        module.replace(inst, result.as_slice());
    }
    module.retype(|_, ty| arrays.get(&ty).copied(), |module, _, array| module.const_zero(array));

    let environment = module.environment_mut();
    environment.capabilities.retain(|capability| !MATRIX_CAPABILITIES.contains(capability));
    environment.extensions.retain(|name| &**name != "SPV_KHR_cooperative_matrix");
    // The entry points' float modes hold for the new arithmetic.
    module.infer_flags();
    Ok(Progress::Changed)
}

/// How many operands count as one instruction against the limit on growth.
const OPERANDS_PER_INSTRUCTION: usize = 8;

/// The capabilities that nothing needs once the matrices are gone.
const MATRIX_CAPABILITIES: [Capability; 3] = [
    Capability::CooperativeMatrixKHR,
    Capability::BFloat16CooperativeMatrixKHR,
    Capability::Float8CooperativeMatrixEXT,
];

fn matrix_types(module: &Module) -> Vec<Type> {
    // The table of types is short, but also holds those that are no longer used.
    if !module.types().iter().any(|ty| is_matrix(module, ty)) {
        return Vec::new();
    }
    module.used_types().into_iter().filter(|&ty| is_matrix(module, ty)).collect()
}

fn replacement(d: &mut Distribution, inst: Inst, operation: Operation) -> Result<Option<Value>, Error> {
    let operands = d.b.operands(inst);
    let (shape, components) = match operation {
        Operation::Length(shape) => {
            let ty = d.b.type_of(d.b.result(inst));
            return Ok(Some(d.b.const_bits(ty, shape.length(d.size).into())));
        }
        Operation::PastTheEnd if matches!(d.b.op(inst), Op::Insert(_)) => return Ok(Some(operands[0])),
        Operation::PastTheEnd => {
            let ty = d.b.type_of(d.b.result(inst));
            return Ok(Some(d.b.undef(ty)));
        }
        Operation::Store(transfer) => {
            return transfer.store(d, operands[0], operands[1], operands[3]).map(|()| None);
        }
        Operation::Load(transfer) => (transfer.shape, transfer.load(d, operands[0], operands[2])?),
        Operation::MultiplyAdd(product) => {
            (product.result, product.build(d, [operands[0], operands[1], operands[2]])?)
        }
        Operation::Splat(shape) => (shape, (0..shape.length(d.size)).map(|_| operands[0]).collect()),
        Operation::ComponentWise(op, shape) => (shape, component_wise(d, inst, op, shape)?),
    };
    let array = shape.array(d.b, d.size);
    let is_constant = components.iter().all(|&component| d.b.constant(component).is_some());
    Ok(Some(if is_constant {
        d.b.const_composite(array, &components)
    } else {
        d.b.construct(array, &components)
    }))
}

/// Each copy is the same operation on the same numbers, so it keeps all the flags and decorations.
fn component_wise(d: &mut Distribution, inst: Inst, op: AluOp, shape: Shape) -> Result<Values, Error> {
    let (operands, flags) = (d.b.operands(inst), d.b.flags(inst));
    let decorations = d.b.decorations(d.b.result(inst)).to_vec();
    let slots = 0..shape.length(d.size);
    let component = |slot| {
        d.check_growth()?;
        let b = &mut *d.b;
        let scalar = |&operand: &Value| {
            if b.types().is_scalar(b.type_of(operand)) { operand } else { b.part(operand, slot) }
        };
        let scalars: Values = operands.iter().map(scalar).collect();
        let result = b.typed(op, &scalars, shape.component);
        b.set_value_flags(result, flags);
        decorations.iter().for_each(|decoration| b.decorate(result, decoration.clone()));
        Ok(result)
    };
    slots.map(component).collect()
}
