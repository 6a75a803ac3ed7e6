//! Makes a Vulkan compute shader of an OpenCL kernel.
//!
//! ```text
//! entry kernel "scale" @scale                     var @arguments: ssbo $Arguments [binding(0, 0)]
//! fn @scale(%data: ptr<global, f32>) {        =>  entry compute "scale" @scale [workgroup_size(@x, @y, @z)]
//!   store %data, 1.0                              fn @scale() {
//! }                                                 %data: u64 = load_at indexed ssbo(@arguments) %buffer, 0
//!                                                   store_at global global %data, 1.0
//! ```
//!
//! Vulkan's pointers cannot be cast, so all of the kernel's memory is [lowered](crate::lower_explicit_io) to addresses and
//! offsets, which the writer turns into device addresses and flat arrays. Before that, what only OpenCL has is expanded,
//! and each local argument becomes a shared variable. After it, the other arguments come from a buffer ([`interface`]),
//! constant data moves to a private array, and accesses and barriers are fitted to Vulkan's rules ([`memory`]).

mod interface;
mod memory;

use tepui_ir::{
    AluOp, Argument, DecorationKind, Error, FastMath, Flags, FunctionHints, Inst, MemoryModel, Mode, Module,
    Op, Progress, Rounding, Stage, Type, Version,
};

use super::{KernelArguments, separate_entry_functions};
use crate::memory::address::KERNEL_MODES;
use crate::util::extent::variables_of;
use crate::{AddressFormats, LayoutRules, assign_layout, lower_explicit_io};
use interface::SpecIds;

/// The number of `printf` in `OpenCL.std`.
const PRINTF: u32 = 184;

/// Turns a module's one kernel into a compute shader of this version of SPIR-V. A module of shaders stays as it is.
///
/// - Specialization constants 0, 1 and 2 are the size of a workgroup.
/// - A storage buffer at set 0, binding 0 holds the arguments, as [`KernelArguments::of_compute_shader`] tells.
/// - The size of each local argument is a specialization constant, and so is `get_work_dim`, under the name `work_dim`.
/// - The global offset is 0.
///
/// # Errors
///
/// Unless there is one kernel, with 64-bit pointers, and the version is 1.4 or later. Also if it uses images, samplers,
/// `printf`, variables in global memory, or the specialization constants 0 to 2.
pub fn kernel_to_compute_shader(module: &mut Module, version: Version) -> Result<Progress, Error> {
    if !module.is_kernel() {
        return Ok(Progress::Unchanged);
    }
    check_module(module, version)?;
    let spec_ids = SpecIds::of(module)?;
    interface::declare_workgroup_size(module);
    super::lower_workgroup_functions(module)?;
    super::lower_work_item_functions(module)?;
    crate::expand_opencl_std(module, &[])?;
    super::expand_directed_conversions(module);
    module.infer_flags();

    separate_entry_functions(module);
    let block = KernelArguments::lay_out(module, &module.entry_points()[0], spec_ids.first_local)?;
    interface::declare_local_arguments(module, &block);
    for inst in module.all_insts() {
        check_operation(module, inst).map_err(|error| module.error_at(inst, error))?;
    }
    assign_layout(module, KERNEL_MODES, &LayoutRules::scalar())?;
    lower_explicit_io(module, &AddressFormats::plain(KERNEL_MODES))?;
    memory::fit_accesses(module)?;
    memory::move_constant_data(module)?;

    become_shader(module, version);
    interface::read_arguments(module, &block)?;
    interface::declare_built_ins(module, spec_ids.work_dim);
    memory::fit_synchronization(module)?;
    Ok(Progress::Changed)
}

fn check_module(module: &Module, version: Version) -> Result<(), Error> {
    module.require_whole_program()?;
    let count = module.entry_points().len();
    if count != 1 {
        let names: Vec<_> =
            module.entry_points().iter().take(16).map(|it| format!(" `{}`", it.name)).collect();
        return Err(Error::invalid(format!(
            "a compute shader is made of one kernel, and there are {count}; choose the entry point with --entry:{}",
            names.join(",")
        )));
    }
    let cause = match variables_of(module, Mode::Global).first() {
        _ if version < Version(1, 4) => {
            format!("a kernel as a compute shader of SPIR-V {version}; it needs 1.4")
        }
        _ if module.types().pointer_bits() != 64 => {
            "a kernel with 32-bit pointers on Vulkan, whose device addresses have 64 bits".into()
        }
        _ if !module.properties().laid_out.is_empty() => {
            "a compute shader from a kernel that is laid out already".into()
        }
        Some(&variable) => {
            format!("the program-scope `global` variable {:?} on Vulkan", module[variable].name)
        }
        None => return Ok(()),
    };
    Err(Error::unsupported(cause))
}

/// Refuses what is still OpenCL's own, unless lowering memory removes it.
fn check_operation(module: &Module, inst: Inst) -> Result<(), Error> {
    let what = match module.op(inst) {
        Op::Image(_) => "a kernel's images".into(),
        Op::Intrinsic(row) => match (&*module[row].name, module[row].arguments.first()) {
            ("spv.CopyMemorySized" | "spv.GenericCastToPtrExplicit" | "spv.GenericPtrMemSemantics", _) => {
                return Ok(());
            }
            _ if module[row].is_non_semantic() => return Ok(()),
            ("ext.OpenCL.std", Some(Argument::Literal(PRINTF))) => "`printf` of OpenCL.std".into(),
            (name, _) => format!("a kernel's `{name}`"),
        },
        _ => return Ok(()),
    };
    Err(Error::unsupported(format!("{what} on Vulkan")))
}

/// Removes all that marks the module as OpenCL's. It states no capability afterwards, so the writer works them out.
fn become_shader(module: &mut Module, version: Version) {
    use DecorationKind as Kind;
    let environment = module.environment_mut();
    (environment.version, environment.memory_model) = (version, MemoryModel::Glsl450);
    environment.capabilities.clear();
    environment.extensions.clear();
    let entry = &mut module.entry_points_mut()[0];
    entry.stage = Stage::GLCompute;
    entry.modes.clear();
    for variable in KERNEL_MODES.modes().flat_map(|mode| variables_of(module, mode)).collect::<Vec<_>>() {
        module[variable].attributes = Default::default();
    }
    for function in module.functions() {
        module[function].hints -= FunctionHints::DONT_OPTIMIZE;
        module[function].decorations.retain(|it| it.kind != Kind::FuncParamAttr);
        for parameter in module.parameters(module[function].body()).to_vec() {
            module.retain_decorations(parameter, |_| false);
        }
    }
    let mut walk = module.walk();
    while let Some(inst) = walk.next(module) {
        if module.computes_floats(inst) {
            module.set_flags(inst, shader_flags(module, inst));
        }
    }
}

/// With no float controls, a shader's instruction is either exact or free, and only a conversion to `f16` has a mode.
fn shader_flags(module: &Module, inst: Inst) -> Flags {
    let old = module.flags(inst);
    let mut flags = old.with_fast_math(FastMath::empty());
    flags.set(Flags::EXACT, !old.fast_math().is_all());
    let gives_halves = module.op(inst) == AluOp::FConvert.into()
        && module.types().scalar(module.type_of(module.result(inst))) == Type::F16;
    if flags.rounding() == Some(Rounding::NearestEven) && !gives_halves {
        flags.with_rounding(None)
    } else {
        flags
    }
}
