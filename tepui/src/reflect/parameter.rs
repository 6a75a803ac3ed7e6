//! Describes the parameters of an OpenCL kernel.

use super::Image;
use super::layout::{Describer, Layout, name_of};
use crate::Module;
use crate::ir::{self, CLayouts, ImageUsage, Modes, ParameterAttribute, Permission, Type, TypeKind, Value};

reflected! {
    /// A parameter of a kernel.
    pub struct Parameter {
        /// Its name, which is empty unless the compiler has recorded it.
        pub name: String,
        /// What the application passes.
        pub kind: ParameterKind,
        /// The type of that as IR text writes it, without its layout.
        pub ty: String,
        /// Where the argument's data lies.
        pub address_space: Option<AddressSpace>,
        /// The size and the alignment of a value, or of a pointer itself.
        pub storage: Option<ir::CLayout>,
        /// The parts of a value.
        pub layout: Option<Layout>,
        /// What a pointer points to.
        pub pointee: Option<Pointee>,
        /// Whether it is a `restrict` pointer.
        pub restrict: bool,
        /// What an image must be like.
        pub image: Option<Image>,
        /// What the kernel may do to an image.
        pub access: Option<Permission>,
    }

    /// What a [`Parameter`] takes.
    #[derive(Copy)]
    pub enum ParameterKind {
        /// A buffer, or an amount of local memory.
        Pointer,
        /// A number, a vector or a struct.
        Value,
        /// An image.
        Image,
        /// A sampler.
        Sampler,
        /// Something from an extension.
        Other,
    }

    /// An address space of OpenCL C.
    #[derive(Copy)]
    pub enum AddressSpace {
        /// That of buffers and images.
        Global,
        /// That of buffers which are only read.
        Constant,
        /// A work-group's.
        Local,
        /// A work-item's, where values and samplers are.
        Private,
    }

    /// What a kernel's parameter points to.
    pub struct Pointee {
        /// Its type, as IR text writes it.
        pub ty: String,
        /// Its size and its alignment, or `None` if it is opaque.
        pub storage: Option<ir::CLayout>,
    }
}

pub(super) fn describe(
    module: &Module,
    parameter: Value,
    c_layouts: &mut CLayouts,
    describer: &mut Describer<'_>,
) -> Result<Parameter, ir::Error> {
    let (types, declared, modes) = (module.types(), module.type_of(parameter), module.modes_of(parameter));
    let ty = match types.as_pointer(declared) {
        // A struct is passed as a pointer to a private copy.
        Some(pointer) if modes == Modes::FUNCTION => pointer.pointee,
        _ => types.stripped_from(declared).unwrap_or(declared),
    };
    let (kind, address_space) = match (types.kind(ty), modes) {
        (TypeKind::Pointer(_), Modes::GLOBAL) => (ParameterKind::Pointer, Some(AddressSpace::Global)),
        (TypeKind::Pointer(_), Modes::CONSTANT) => (ParameterKind::Pointer, Some(AddressSpace::Constant)),
        (TypeKind::Pointer(_), Modes::SHARED) => (ParameterKind::Pointer, Some(AddressSpace::Local)),
        (TypeKind::Pointer(_), _) => (ParameterKind::Pointer, None),
        (TypeKind::Image(_), _) => (ParameterKind::Image, Some(AddressSpace::Global)),
        (TypeKind::Sampler { .. }, _) => (ParameterKind::Sampler, Some(AddressSpace::Private)),
        _ if types.holds_handle(ty) => (ParameterKind::Other, None),
        _ => (ParameterKind::Value, Some(AddressSpace::Private)),
    };
    let mut storage = |ty: Type| c_layouts.of(types, ty).ok().filter(|it| it.size != 0);
    let (name, type_name) = (module.name(parameter).to_string(), name_of(types, ty));
    describer.spend(name.len() + 2 * type_name.len())?;
    let image = types.as_image(ty);
    Ok(Parameter {
        name,
        kind,
        ty: type_name,
        address_space,
        storage: storage(ty).filter(|_| matches!(kind, ParameterKind::Pointer | ParameterKind::Value)),
        layout: (kind == ParameterKind::Value).then(|| describer.describe_whole(ty)).transpose()?,
        pointee: types
            .as_pointer(ty)
            .map(|it| Pointee { ty: name_of(types, it.pointee), storage: storage(it.pointee) }),
        restrict: module.has_attribute(parameter, ParameterAttribute::NoAlias),
        image: image.map(|image| Image::of(types, image)),
        access: image.map(|image| match image.usage {
            ImageUsage::Storage(permission) => permission,
            _ => Permission::Read,
        }),
    })
}
