//! The interface of a compute shader that was a kernel: its specialization constants, arguments and built-ins.

use rustc_hash::FxHashMap;
use tepui_ir::{
    Addressing, Alignment, Argument, Builder, BuiltIn, CLayouts, Decoration, DecorationKind, Error, Extent,
    Member, Mode, Modes, Module, Op, Qualifiers, SiteData, StructType, Type, TypeKind, Value, Variable,
    VariableData,
};

use crate::kernel::{KernelArgument, KernelArguments};
use crate::{AddressFormats, lower_explicit_io};

/// The size of `long16`. A local argument is aligned to this, since it may be cast to any type.
const WIDEST_TYPE: u32 = 128;

/// The specialization constants that are added after those of the workgroup's size and the kernel's own.
pub(super) struct SpecIds {
    pub(super) work_dim: u32,
    pub(super) first_local: u32,
}

impl SpecIds {
    pub(super) fn of(module: &Module) -> Result<Self, Error> {
        let mut last = 2;
        for inst in module.insts(module.globals()) {
            match module.op(inst) {
                Op::SpecConstant(id @ 0..=2) => {
                    return Err(Error::invalid(format!(
                        "specialization constant {id} is a size of the workgroup on Vulkan; give the kernel's own a value"
                    )));
                }
                Op::SpecConstant(id) => last = last.max(id),
                _ => {}
            }
        }
        let first_local =
            last.checked_add(2).ok_or_else(|| Error::unsupported("so high a specialization id"))?;
        Ok(Self { work_dim: last + 1, first_local })
    }
}

fn spec_constant(module: &mut Module, id: u32, default: u32, name: &str) -> Value {
    let constant = Builder::at_module_level(module).spec_constant(id, default);
    module.set_name(constant, name);
    constant
}

/// The defaults are the size that the kernel requires, or else 1.
pub(super) fn declare_workgroup_size(module: &mut Module) {
    let required = module.entry_points()[0].workgroup_size;
    let size = [(0, "x"), (1, "y"), (2, "z")].map(|(axis, name)| {
        let default = required.and_then(|size| module.as_bits(size[axis])).unwrap_or(1);
        spec_constant(module, axis as u32, default as u32, &format!("workgroup_size_{name}"))
    });
    let entry = &mut module.entry_points_mut()[0];
    (entry.workgroup_size, entry.workgroup_size_by_id) = (Some(size), false);
}

/// Replaces each local parameter with a shared variable of as many bytes as its specialization constant says.
pub(super) fn declare_local_arguments(module: &mut Module, block: &KernelArguments) {
    let body = module[module.entry_points()[0].function].body();
    for (parameter, argument) in module.parameters(body).to_vec().into_iter().zip(&block.arguments) {
        let (&KernelArgument::Local { spec_id }, Some(pointer)) = (argument, module.pointer_of(parameter))
        else {
            continue;
        };
        let size = spec_constant(module, spec_id, WIDEST_TYPE, "");
        let bytes = module.types_mut().strided_array(Type::U8, Some(Extent::Symbolic(size)), 1);
        let mut data = VariableData::new(module.name(parameter).clone(), Mode::Shared, bytes);
        let arguments = vec![Argument::Literal(WIDEST_TYPE)];
        data.attributes.decorations.push(Decoration { kind: DecorationKind::Alignment, arguments });
        let (variable, start) = (module.add_variable(data), module.start_of(body));
        let b = &mut Builder::new(module, start);
        let whole = b.deref_var(variable);
        let cast = b.deref_cast(whole, pointer, Alignment::default());
        module.replace_value(parameter, cast);
    }
    module.retain_parameters(body, |index| !matches!(block.arguments[index], KernelArgument::Local { .. }));
}

/// Replaces the parameters of a lowered kernel with loads from the buffer of arguments.
pub(super) fn read_arguments(module: &mut Module, block: &KernelArguments) -> Result<(), Error> {
    let body = module[module.entry_points()[0].function].body();
    let places = block.arguments.iter().filter_map(|argument| match *argument {
        KernelArgument::Pointer { offset, size } | KernelArgument::Value { offset, size } => {
            Some((offset, size))
        }
        KernelArgument::Local { .. } => None,
    });
    let parameters: Vec<_> = module.parameters(body).iter().copied().zip(places).collect();
    let words = module.types_mut().strided_array(Type::U32, Some((block.size / 4).into()), 4);
    let ty =
        module.types_mut().add_struct(StructType::block("Arguments", vec![Member::new("", words).at(0)]));
    let mut data = VariableData::new("arguments", Mode::Ssbo, ty).bound_at(0, 0);
    data.attributes.qualifiers = Qualifiers::NON_WRITABLE | Qualifiers::RESTRICT;
    data.attributes.decorations.push(block.to_decoration());
    let buffer = module.add_variable(data);
    module.entry_points_mut()[0].interface.push(buffer);

    let (start, mut addresses) = (module.start_of(body), FxHashMap::default());
    let b = &mut Builder::new(module, start);
    for (parameter, (offset, _)) in parameters {
        let (modes, ty) = (b.modes_of(parameter), b.type_of(parameter));
        // The address of a struct is its offset in the buffer.
        let value = match modes {
            Modes::FUNCTION => b.const_bits(Type::U64, offset.into()),
            _ => load_argument(b, buffer, offset, if modes.is_empty() { ty } else { Type::U64 })?,
        };
        if modes.is_empty() {
            b.replace_value(parameter, value);
        } else {
            addresses.insert(parameter, value);
        }
    }
    // Lowering began the function by asking for each pointer's address.
    module.rewrite(|b, inst| addresses.get(&b.operands_if::<1>(inst, Op::PtrToInt)?[0]).copied());
    module.retain_parameters(body, |_| false);
    lower_explicit_io(module, &AddressFormats::plain(Modes::SSBO))?;
    redirect_argument_accesses(module, buffer);
    Ok(())
}

fn load_argument(b: &mut Builder<'_>, buffer: Variable, offset: u32, ty: Type) -> Result<Value, Error> {
    let member = Member::new("", with_c_layout(b, ty)?).at(offset);
    let view = b.types_mut().add_struct(StructType::new("", vec![member]));
    let whole = b.deref_var(buffer);
    let cast = b.deref_cast(whole, tepui_ir::Pointer::new(Mode::Ssbo, view), Alignment::default());
    let place = b.deref_struct(cast, 0);
    Ok(b.load(place))
}

/// The laid-out type whose values have this type.
fn with_c_layout(module: &mut Module, ty: Type) -> Result<Type, Error> {
    let TypeKind::Array { element, length, .. } = module.types().kind(ty) else {
        return Ok(module.types().stripped_from(ty).unwrap_or(ty));
    };
    let element = with_c_layout(module, element)?;
    let stride = CLayouts::default().of(module.types(), element)?.size;
    Ok(module.types_mut().strided_array(element, length, stride))
}

/// Makes the loads from a struct argument read the buffer, and those from a `constant` argument global memory.
fn redirect_argument_accesses(module: &mut Module, buffer: Variable) {
    let mut walk = module.walk();
    while let Some(inst) = walk.next(module) {
        let Op::LoadAt(site, access) = module.op(inst) else { continue };
        let b = &mut Builder::before(module, inst);
        let site = match (b[site].addressing, b[site].mode) {
            (Addressing::Global, Mode::Constant) => {
                SiteData::new(Mode::Global, Addressing::Global, Vec::new())
            }
            (Addressing::Global, Mode::Function) => {
                let (first, address) = (b.const_u32(0), b.operand(inst, 0));
                let operands =
                    [b.value(Op::ResourceIndex(buffer), &[first]), b.zero_extend(address, Type::U32)];
                b.set_operands(inst, &operands);
                SiteData::new(Mode::Ssbo, Addressing::Indexed, vec![buffer])
            }
            _ => continue,
        };
        let site = b.site(site);
        b.set_op(inst, Op::LoadAt(site, access));
    }
}

/// Replaces each system value with a load of Vulkan's built-in, or with a constant where Vulkan has none.
pub(super) fn declare_built_ins(module: &mut Module, work_dim_id: u32) {
    let (mut variables, mut work_dim) = (FxHashMap::default(), None);
    module.rewrite(|b, inst| {
        let Op::SystemValue(built_in) = b.op(inst) else { return None };
        let ty = b.type_of(b.result(inst));
        let built_in = match built_in {
            BuiltIn::GlobalOffset => return Some(b.const_zero(ty)),
            BuiltIn::WorkDim => {
                return Some(*work_dim.get_or_insert_with(|| spec_constant(b, work_dim_id, 3, "work_dim")));
            }
            BuiltIn::SubgroupMaxSize => BuiltIn::SubgroupSize,
            other => other,
        };
        let declare = || b.add_variable(VariableData::new("", Mode::Input, ty).built_in(built_in));
        let variable = *variables.entry(built_in).or_insert_with(declare);
        let pointer = b.deref_var(variable);
        Some(b.load(pointer))
    });
}
