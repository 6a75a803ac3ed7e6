//! The rules on types, constants, variables and entry points.

use super::instruction::check_value_type;
use crate::{Argument, Constant, EntryPoint, Error, Extent, Mode, Modes, Module, SideTable, Type, TypeKind};
use crate::{Value, Variable, limits};

pub(super) fn check(module: &Module, types: &mut TypeChecker) -> Result<(), Error> {
    ensure!(module.is_kernel() || module.types().pointer_bits() == 64, "only kernels have 32-bit pointers");
    ensure!(
        !module.is_kernel() || module.environment().has(crate::Capability::Kernel),
        "the OpenCL memory model needs the Kernel capability"
    );
    let locals =
        module.functions().into_iter().flat_map(|function| module[function].locals().iter().copied());
    for variable in module.variables().map(|(variable, _)| variable).chain(locals) {
        let data = &module[variable];
        let mut check = || {
            types.check(module, data.ty)?;
            check_variable(module, variable)?;
            data.initializer.iter().try_for_each(|&value| types.check_constant(module, value))?;
            data.attributes.decorations.iter().try_for_each(|d| types.check_arguments(module, &d.arguments))
        };
        check().map_err(|error| error.at(format!("variable {:?}", data.name)))?;
    }
    for entry in module.entry_points() {
        check_entry_point(module, entry)
            .and_then(|()| {
                entry.modes.iter().try_for_each(|mode| types.check_arguments(module, &mode.arguments))
            })
            .map_err(|error| error.at(format!("entry point {:?}", entry.name)))?;
    }
    Ok(())
}

/// Checks each type and constant that is in use, once.
#[derive(Default)]
pub(super) struct TypeChecker {
    types: SideTable<Type, bool>,
    constants: SideTable<Value, bool>,
}

impl TypeChecker {
    pub(super) fn check(&mut self, module: &Module, ty: Type) -> Result<(), Error> {
        if self.types[ty] {
            return Ok(());
        }
        let types = module.types();
        let mut pending = vec![ty];
        while let Some(ty) = pending.pop() {
            if !std::mem::replace(&mut self.types[ty], true) {
                check_type(module, ty)?;
                let is_open = types.as_image(ty).is_some_and(|image| image.texel == Type::VOID);
                ensure!(!is_open || module.is_kernel(), "an image's texels are scalars, except in a kernel");
                pending.extend(types.element(ty));
                pending.extend(types.as_pointer(ty).map(|pointer| pointer.pointee));
                pending.extend(types.members(ty).iter().map(|member| member.ty));
            }
        }
        Ok(())
    }

    pub(super) fn check_constant(&mut self, module: &Module, value: Value) -> Result<(), Error> {
        let Some(constant) = module.constant(value) else { return Ok(()) };
        if std::mem::replace(&mut self.constants[value], true) {
            return Ok(());
        }
        let (types, ty) = (module.types(), module.type_of(value));
        self.check(module, ty)?;
        check_value_type(types, ty)?;
        let fits = match constant {
            Constant::Scalar(_) | Constant::Wide(_) => types.is_scalar(ty),
            Constant::Composite(parts) => {
                let is_part = |(&part, index)| {
                    module.constant(part).is_some() && types.part(ty, index) == Some(module.type_of(part))
                };
                types.part_count(ty) == Some(parts.len() as u32)
                    && parts.iter().zip(0..).all(is_part)
                    && parts.iter().try_for_each(|&part| self.check_constant(module, part)).map(|()| true)?
            }
            Constant::Zero | Constant::Undef => true,
        };
        ensure!(fits, "a constant does not fit its type, {}", types.display(ty));
        Ok(())
    }

    pub(super) fn check_arguments(&mut self, module: &Module, arguments: &[Argument]) -> Result<(), Error> {
        for argument in arguments {
            check_argument(module, argument)?;
            if let Argument::Type(ty) = *argument {
                self.check(module, ty)?;
            }
        }
        Ok(())
    }
}

fn check_argument(module: &Module, argument: &Argument) -> Result<(), Error> {
    match *argument {
        Argument::Value(value) => ensure!(is_module_level(module, value), "an argument must be module-level"),
        Argument::Variable(variable) => ensure!(module.has_variable(variable), "it names a removed variable"),
        Argument::Function(function) => ensure!(module.has_function(function), "it names a removed function"),
        _ => {}
    }
    Ok(())
}

/// A value in a type must be made of numbers. A value of any other type could chain types together beyond the limit
/// on nesting.
fn check_argument_of_type(module: &Module, argument: &Argument) -> Result<(), Error> {
    check_argument(module, argument)?;
    if let Argument::Value(value) = *argument {
        let (types, ty) = (module.types(), module.type_of(value));
        let is_numbers =
            types.is_primitive(types.element(ty).filter(|_| types.is_aggregate(ty)).unwrap_or(ty));
        ensure!(is_numbers, "a value in a type is a scalar, a vector or an array of those");
    }
    Ok(())
}

/// Declarations are not forwarded as operands are, so they must not name a replaced value.
fn is_module_level(module: &Module, value: Value) -> bool {
    module.has_value(value) && module.resolve(value) == value && module.is_module_level(value)
}

fn check_extent(module: &Module, extent: Option<Extent>) -> Result<(), Error> {
    if let Some(Extent::Symbolic(value)) = extent {
        let is_integer = |ty| module.types().is_int(ty) && module.types().is_scalar(ty);
        let fits = is_module_level(module, value) && is_integer(module.type_of(value));
        ensure!(fits, "a length, stride or offset must be a module-level integer");
    }
    Ok(())
}

pub(super) fn check_type(module: &Module, ty: Type) -> Result<(), Error> {
    let types = module.types();
    ensure!(types.depth(ty) <= limits::TYPE_DEPTH, "types nest more than {} deep", limits::TYPE_DEPTH);
    ensure!(types.is_defined(ty), "a struct is used before it is defined");
    match types.kind(ty) {
        TypeKind::Int { bits, .. } => {
            ensure!((1..=limits::INTEGER_BITS).contains(&bits), "an integer has 1 to 256 bits, not {bits}");
        }
        TypeKind::Vector { element, lanes, .. } => {
            ensure!(types.is_scalar(element), "a vector's lanes must be scalars");
            ensure!((1..=limits::VECTOR_LANES).contains(&lanes), "a vector has 1 to 64 lanes, not {lanes}");
        }
        TypeKind::Matrix { column, columns, .. } => {
            let is_column = types.is_vector(column) && types.is_float(column) && types.is_bare(column);
            ensure!(is_column, "a matrix's columns must be vectors of floats");
            let fits = [columns, types.lanes(column)].iter().all(|count| (2..=4).contains(count));
            ensure!(fits, "a matrix has 2 to 4 rows and columns");
        }
        TypeKind::Array { element, length, stride } => {
            ensure!(element != Type::VOID, "an array cannot hold `void`");
            ensure!(length != Some(Extent::Fixed(0)), "an array cannot be empty");
            check_extent(module, length)?;
            check_extent(module, stride)?;
        }
        TypeKind::Struct { .. } => {
            for member in types.members(ty) {
                ensure!(member.ty != Type::VOID, "a struct cannot hold `void`");
                check_extent(module, member.offset)?;
            }
            let own = types.as_struct(ty).into_iter().flat_map(|definition| &definition.decorations);
            let of_members = types.members(ty).iter().flat_map(|member| &member.attributes.decorations);
            for argument in own.chain(of_members).flat_map(|decoration| &decoration.arguments) {
                ensure!(!matches!(argument, Argument::Type(_)), "a struct's decorations name no type");
                check_argument_of_type(module, argument)?;
            }
            let member_types = |ty| types.members(ty).iter().map(|member| types.bare(member.ty));
            let bare = types.bare(ty);
            let agrees = types.as_struct(bare).is_some() && member_types(ty).eq(member_types(bare));
            ensure!(agrees && types.is_bare(bare), "a struct's bare form must have the same members");
        }
        TypeKind::Pointer(pointer) => ensure!(!pointer.modes.is_empty(), "a pointer needs a mode"),
        TypeKind::Image(image) => {
            ensure!(
                image.texel == Type::VOID || types.is_scalar(image.texel),
                "an image's texels are scalars"
            );
        }
        TypeKind::SampledImage(image) => {
            ensure!(matches!(types.kind(image), TypeKind::Image(_)), "a sampled image holds an image");
        }
        _ => {
            let mut arguments = types.as_opaque(ty).into_iter().flat_map(|opaque| &opaque.arguments);
            arguments.try_for_each(|argument| check_argument_of_type(module, argument))?;
        }
    }
    Ok(())
}

pub(super) fn check_variable(module: &Module, variable: Variable) -> Result<(), Error> {
    let (types, data) = (module.types(), &module[variable]);
    let mode = data.mode;
    let has_variables = mode != Mode::Image && (mode != Mode::Global || module.is_kernel());
    ensure!(has_variables, "{mode} memory has no variables");
    check_extent(module, data.offset)?;
    super::linkage::check_variable(module, data)?;
    let is_own_memory = matches!(mode, Mode::Function | Mode::Private | Mode::Shared | Mode::Constant);
    ensure!(!is_own_memory || data.binding.is_none(), "a {mode} variable has no binding");
    if Modes::EXTERNAL.has(mode) && mode != Mode::Global && data.ty != Type::VOID {
        let is_descriptor_array =
            matches!(mode, Mode::Ubo | Mode::Ssbo) && types.as_struct(data.ty).is_none();
        let block = if is_descriptor_array { types.element(data.ty) } else { Some(data.ty) };
        let fits = block.is_some_and(|block| types.is_block(block) && types.has_layout(block));
        ensure!(fits, "a {mode} variable holds a block with a layout, not {}", types.display(data.ty));
    } else if module.properties().laid_out.has(mode) {
        ensure!(
            types.has_layout(data.ty) && data.offset.is_some(),
            "{mode} memory is laid out, and this is not"
        );
    } else if module.is_kernel() {
        check_value_type(types, types.bare(data.ty))?;
    } else if matches!(mode, Mode::Function | Mode::Private | Mode::Constant) {
        check_value_type(types, data.ty)?;
    }
    // A kernel's constants may hold addresses, or come from another module.
    let has_contents = module.is_kernel()
        || data.initializer.is_some_and(|it| module.has_value(it) && module.constant(it).is_some());
    ensure!(
        mode != Mode::Constant || has_contents || data.is_imported(),
        "a constant variable has a constant as its initializer"
    );
    if let Some(initializer) = data.initializer {
        ensure!(mode != Mode::Function, "a local is initialized by a store");
        let fits = is_module_level(module, initializer) && module.type_of(initializer) == types.bare(data.ty);
        ensure!(fits, "an initializer is a module-level value of the variable's type");
    }
    Ok(())
}

pub(super) fn check_entry_point(module: &Module, entry: &EntryPoint) -> Result<(), Error> {
    ensure!(module.has_function(entry.function), "its function has been removed");
    let function = &module[entry.function];
    ensure!(!function.is_imported(), "an entry point cannot be imported");
    let is_kernel = entry.stage == crate::Stage::Kernel;
    ensure!(
        is_kernel == module.is_kernel(),
        "kernels, and no other entry points, go with the OpenCL memory model"
    );
    let takes_nothing = module.parameters(function.body()).is_empty();
    ensure!(function.return_type == Type::VOID || !is_kernel, "a kernel returns nothing");
    ensure!(
        is_kernel || function.return_type == Type::VOID && takes_nothing,
        "an entry point takes and returns nothing"
    );
    let is_global =
        |&variable: &Variable| module.has_variable(variable) && module[variable].mode != Mode::Function;
    ensure!(entry.interface.iter().all(is_global), "an interface lists module-level variables");
    ensure!(
        !entry.sample_shading || entry.stage == crate::Stage::Fragment,
        "only a fragment shader has samples"
    );
    for &size in entry.workgroup_size.iter().flatten() {
        let fits = is_module_level(module, size) && matches!(module.type_of(size), Type::U32 | Type::I32);
        ensure!(fits, "a workgroup size is a module-level 32-bit integer");
    }
    Ok(())
}
