//! Asks the legalizer for what SPIR-V needs.
//!
//! A module that was read from SPIR-V is legal already, so a quick check of each type and instruction comes first,
//! and the legalizer runs only if that fails. The check may reject a legal module, which costs only time, but it
//! never accepts an illegal one.

use tepui_ir::{
    AluOp, Capability, Error, InstView, Modes, Module, Op, Progress, StorageOnlyTypes, Type, TypeKind, Types,
    Value, limits,
};
use tepui_lower::internal::is_spec_op;
use tepui_lower::{Features, Target, legalize};

use crate::lookahead::Lookahead;
use crate::module::states_its_needs;
use crate::prepare::restrictions::meet_restrictions;

/// Rewrites the operations and types that SPIR-V lacks.
///
/// A module that declares or implies `Shader` is also held to the integer widths that it declares, so that lowering
/// costs it no new capability. One that does not is taken to have them all.
///
/// # Errors
///
/// If the module has an operation that SPIR-V has no way to compute.
pub fn legalize_for_spirv(module: &mut Module) -> Result<Progress, Error> {
    Ok(legalize_and_look_ahead(module)?.0)
}

/// Legalizes the module and returns its [`Lookahead`]. For a module that is legal already, one walk does both.
pub(super) fn legalize_and_look_ahead(module: &mut Module) -> Result<(Progress, Box<Lookahead>), Error> {
    let is_held_to_widths = states_its_needs(module.environment());
    let mut progress = if is_held_to_widths || module.is_kernel() {
        Progress::Unchanged
    } else {
        meet_restrictions(module)?
    };
    let device = Device::of(module, is_held_to_widths);
    let mut lookahead = Lookahead::of(module);
    let has_widths = || module.views_in_any_order().all(|inst| device.has_widths_of(module, inst));
    if lookahead.has_illegal_ops
        || !(module.is_kernel() && crate::kernel::has_types_of(module) || device.has_declarations_of(module))
        || device.may_lack_widths(module) && !has_widths()
    {
        progress |= legalize(module, &Target::new(device.features).with_max_lanes(device.max_lanes))?;
        lookahead.renew(module);
    }
    Ok((progress, lookahead))
}

struct Device {
    features: Features,
    max_lanes: u32,
}

impl Device {
    fn of(module: &Module, is_held_to_widths: bool) -> Self {
        use Capability as C;
        let has = |capability| module.environment().enables(capability);
        let mut features = Features::SPIRV;
        if is_held_to_widths {
            features.set(Features::WIDEN_INT8, !has(C::Int8));
            features.set(Features::WIDEN_INT16, !has(C::Int16));
            features.set(Features::SPLIT_INT64_MEMORY, !has(C::Int64));
        }
        let max_lanes = if has(C::LongVectorEXT) {
            limits::VECTOR_LANES
        } else if module.is_kernel() {
            16
        } else {
            4
        };
        Self { features, max_lanes }
    }

    /// Whether any value may have a width that the module has not declared. Most modules have none.
    fn may_lack_widths(&self, module: &Module) -> bool {
        // The widths in question are powers of two, so their union tells which may occur.
        let types = module.types();
        let widths = module.value_types().fold(0, |widths, ty| widths | types.bits(ty));
        [Type::U8, Type::U16, Type::U64]
            .into_iter()
            .any(|ty| widths & types.bits(ty) != 0 && !self.lacking(types, ty).is_empty())
    }

    fn has_declarations_of(&self, module: &Module) -> bool {
        let types = module.types();
        let has_type = |ty| self.has_type(types, ty);
        // A type that nothing has any more must not change what is written.
        (types.iter().all(has_type) || module.used_types().into_iter().all(has_type))
            && module.variables().all(|(_, data)| self.stores(types, data.ty))
            && module.iter_functions().all(|function| {
                self.computes_on(module, module.parameters(module[function].body()))
                    && self.lacking(types, module[function].return_type).is_empty()
            })
            && module.insts(module.globals()).all(|inst| is_spec_op(module, inst))
    }

    /// A phi or a parameter needs its width even if it is only ever given constants, and then converted.
    fn computes_on(&self, module: &Module, values: &[Value]) -> bool {
        values.iter().all(|&value| self.lacking(module.types(), module.type_of(value)).is_empty())
    }

    /// Whether memory can hold the scalar or vector. The narrow widths need only a capability for storage.
    #[inline]
    fn stores(&self, types: &Types, ty: Type) -> bool {
        types.bits(ty) != 64 || self.lacking(types, ty).is_empty()
    }

    #[inline]
    fn has_type(&self, types: &Types, ty: Type) -> bool {
        // Lowering may leave a device address as a 64-bit integer in memory that nothing accesses.
        let holds = |part, is_laid_out| self.stores(types, part) && !(is_laid_out && types.is_bool(part));
        match types.kind(ty) {
            TypeKind::Int { bits, .. } => matches!(bits, 8 | 16 | 32 | 64),
            TypeKind::Vector { lanes, .. } => (2..=self.max_lanes).contains(&lanes),
            TypeKind::Array { element, stride, .. } => holds(element, stride.is_some()),
            TypeKind::Pointer(to) => !(to.modes.intersects(Modes::EXTERNAL) && types.is_bool(to.pointee)),
            TypeKind::Struct { .. } => {
                types.members(ty).iter().all(|member| holds(member.ty, member.offset.is_some()))
            }
            _ => true,
        }
    }

    fn has_widths_of(&self, module: &Module, inst: InstView) -> bool {
        let stores = |ty| self.stores(module.types(), ty);
        match *inst.op() {
            Op::Alu(op) => self.has_widths_of_alu(module, inst, op),
            Op::DerefVar(_) | Op::DerefStruct(_) => true,
            Op::DerefArray | Op::DerefPtrAsArray => {
                self.lacking(module.types(), inst.operand_type(1)).is_empty()
            }
            Op::DerefCast(_) => stores(inst.operand_type(0)),
            Op::Store(_) => stores(inst.operand_type(1)),
            Op::If | Op::Block => self.computes_on(module, inst.results()),
            Op::Loop | Op::Switch => {
                self.computes_on(module, inst.results())
                    && self.computes_on(module, &module.operands(inst.inst))
            }
            _ => inst.results().iter().all(|&result| stores(module.type_of(result))),
        }
    }

    fn has_widths_of_alu(&self, module: &Module, inst: InstView, op: AluOp) -> bool {
        use AluOp::*;
        let (types, from, to) = (module.types(), inst.operand_type(0), inst.result_type());
        let lacking = self.lacking(types, from) | self.lacking(types, to);
        match op {
            // Types that can only be stored can still be converted, but have no constants.
            UConvert | SConvert => {
                let converts = |ty| {
                    self.lacking(types, ty).is_empty()
                        || StorageOnlyTypes::of(module.environment()).has(types, ty)
                };
                lacking.is_empty()
                    || converts(from)
                        && converts(to)
                        && (self.lacking(types, from).is_empty()
                            || module.constant(inst.operand(0)).is_none())
            }
            _ => lacking.is_empty(),
        }
    }

    /// The feature that takes out the type's width, if the module has not declared it.
    #[inline]
    fn lacking(&self, types: &Types, ty: Type) -> Features {
        let feature = match types.bits(ty) {
            8 => Features::WIDEN_INT8,
            16 => Features::WIDEN_INT16,
            64 => Features::SPLIT_INT64_MEMORY,
            _ => return Features::empty(),
        };
        if types.is_int(ty) { self.features & feature } else { Features::empty() }
    }
}

#[inline(always)]
pub(crate) fn has_alu(module: &Module, inst: InstView, op: AluOp) -> bool {
    let (types, from) = (module.types(), inst.operand_type(0));
    let has_opcode = match op {
        // With no implicit splat the types agree.
        AluOp::FAdd | AluOp::FSub | AluOp::FMul | AluOp::FDiv => return from == inst.operand_type(1),
        AluOp::Bitcast => types.bits(from) > 1 && types.bits(inst.result_type()) > 1,
        AluOp::Any | AluOp::All | AluOp::Dot => types.is_vector(from),
        AluOp::BitCount if module.is_kernel() => true,
        _ => tepui_spirv::ops::has_alu(op, types.bits(from)),
    };
    has_opcode && !inst.has_implicit_splat()
}
