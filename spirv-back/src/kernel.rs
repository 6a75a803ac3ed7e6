//! Where a module of OpenCL kernels is written otherwise than one of shaders.
//!
//! Its integers have no sign, its pointers can be cast freely, and its layout is not written at all: the consumer
//! lays types out as OpenCL C does. So the writer checks that the IR's offsets and strides are the ones that this gives.

use rspirv::spirv::{AddressingModel, Op as Opcode};
use tepui_ir::{
    AluOp, Capability, DecorationKind, Dimension, Error, Extent, FastMath, Flags, ImageType, ImageUsage,
    InstView, Modes, Module, Op, Permission, Pointer, Scan, StructType, Subgroup, Type, TypeKind, Version,
};
use tepui_spirv::enumerants::KERNEL_CLASSES;
use tepui_spirv::{grammar, ops};

use crate::annotations::Target;
use crate::section::{Id, Words};
use crate::writer::{Result, Writer};

/// Whether a kernel's SPIR-V has all of the module's widths and lengths of vector.
pub(crate) fn has_types_of(module: &Module) -> bool {
    let has_type = |ty| match module.types().kind(ty) {
        TypeKind::Int { bits, .. } => matches!(bits, 8 | 16 | 32 | 64),
        TypeKind::Vector { lanes, .. } => (2..=16).contains(&lanes),
        _ => true,
    };
    module.types().iter().all(has_type) || module.used_types().into_iter().all(has_type)
}

/// Whether a kernel, unlike a shader, may use the opcode in an `OpSpecConstantOp`.
pub(crate) fn is_spec_constant_op(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, ConvertFToS | ConvertSToF | ConvertFToU | ConvertUToF | UConvert | Bitcast)
        || matches!(opcode, ConvertPtrToU | ConvertUToPtr | GenericCastToPtr | PtrCastToGeneric)
        || matches!(opcode, FNegate | FAdd | FSub | FMul | FDiv | FRem | FMod)
        || matches!(opcode, AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain)
}

impl Writer<'_> {
    pub(crate) fn kernel_addressing(&self) -> AddressingModel {
        if self.module.types().pointer_bits() == 32 {
            AddressingModel::Physical32
        } else {
            AddressingModel::Physical64
        }
    }

    pub(crate) fn kernel_storage_class(&mut self, modes: Modes) -> Result<u32> {
        // A pointer that has been narrowed to two of the generic modes is still generic.
        let Some(&(modes, class)) = KERNEL_CLASSES.iter().find(|row| row.0.contains(modes)) else {
            return Err(Error::unsupported(format!("a pointer into {modes} memory in a kernel")));
        };
        if modes == Modes::GENERIC {
            self.requirements.capability(Capability::GenericPointer);
        }
        Ok(class as u32)
    }

    pub(crate) fn check_c_offsets(&mut self, ty: Type, definition: &StructType) -> Result<()> {
        let mut agrees = true;
        self.layouts.place_members(self.module.types(), definition, |index, offset| {
            agrees &= definition.members[index].offset.is_none_or(|stated| stated == offset.into());
        })?;
        if agrees { Ok(()) } else { Err(self.foreign_layout("the offsets of", ty)) }
    }

    pub(crate) fn check_c_stride(&mut self, element: Type, stride: Option<Extent>) -> Result<()> {
        match stride {
            Some(stride) if stride != self.layouts.of(self.module.types(), element)?.size.into() => {
                Err(self.foreign_layout("this stride for", element))
            }
            _ => Ok(()),
        }
    }

    fn foreign_layout(&self, what: &str, ty: Type) -> Error {
        Error::unsupported(format!(
            "{what} {} in a kernel, where layout follows OpenCL C",
            self.module.types().display(ty)
        ))
    }

    pub(crate) fn long_kernel_vector(&mut self, element: Id, lanes: u32) -> Result<Id> {
        if !matches!(lanes, 8 | 16) {
            return Err(Error::unsupported(format!("a vector of {lanes} lanes in a kernel")));
        }
        self.requirements.capability(Capability::Vector16);
        Ok(self.intern(Opcode::TypeVector, &[element, lanes]))
    }

    /// The scalars that a vector is built from. SPIR-V allows shorter vectors too, but llvm-spirv, with which most
    /// drivers read kernels, does not.
    pub(crate) fn lanes_of_parts(&mut self, construct: InstView) -> Result<Words> {
        let (types, mut lanes) = (self.module.types(), Words::new());
        for part in construct.iter_operands() {
            let (id, ty) = (self.value(part)?, self.module.type_of(part));
            if !types.is_vector(ty) {
                lanes.push(id);
                continue;
            }
            for lane in 0..types.lanes(ty) {
                lanes.push(self.emit_typed(Opcode::CompositeExtract, types.scalar(ty), &[id, lane])?);
            }
        }
        Ok(lanes)
    }

    /// Declares an image from the operands that it would have in a shader.
    pub(crate) fn kernel_image_type(&mut self, image: ImageType, operands: [u32; 7]) -> Id {
        const SAMPLED: usize = 5;
        let (access, capability) = match image.usage {
            ImageUsage::Storage(Permission::Write) => (1, Capability::ImageBasic),
            ImageUsage::Storage(Permission::ReadWrite) => (2, Capability::ImageReadWrite),
            _ => (0, Capability::ImageBasic),
        };
        self.requirements.capability(capability);
        match image.dimension {
            Dimension::D1 => self.requirements.capability(Capability::Sampled1D),
            Dimension::Buffer => self.requirements.capability(Capability::SampledBuffer),
            _ => {}
        }
        let mut operands = Words::from_slice(&operands);
        operands[SAMPLED] = 0;
        operands.push(access);
        self.intern(Opcode::TypeImage, &operands)
    }

    /// Casts a pointer. One instruction changes its pointee or its storage class, but not both.
    pub(crate) fn kernel_cast(&mut self, mut id: Id, from: Pointer, to: Pointer) -> Result<Id> {
        let (old, retyped, new) =
            (self.pointer_type(from)?, self.pointer_type(from.to(to.pointee))?, self.pointer_type(to)?);
        if retyped != old {
            id = self.emit(Opcode::Bitcast, retyped, &[id])?;
        }
        if new == retyped {
            return Ok(id);
        }
        let widens = to.modes.single().is_none();
        self.emit(if widens { Opcode::PtrCastToGeneric } else { Opcode::GenericCastToPtr }, new, &[id])
    }

    /// Writes a `ptr_equal` or a `ptr_diff`. Before SPIR-V 1.4 those are arithmetic on addresses.
    pub(crate) fn compare_addresses(&mut self, inst: InstView) -> Result<Id> {
        let (module, is_difference) = (self.module, *inst.op() == Op::PtrDiff);
        let pointers = [0, 1].map(|index| module.pointer_of(inst.operand(index)));
        let [Some(a), Some(b)] = pointers else { return Err(Error::invalid("expected a pointer")) };
        let (mut ids, common) = (self.values(&inst.operands())?, Pointer::new(a.modes | b.modes, a.pointee));
        for (id, own) in ids.iter_mut().zip([a, b]) {
            *id = self.kernel_cast(*id, own, common)?;
        }
        if module.environment().version >= Version(1, 4) {
            if is_difference {
                self.check_c_stride(a.pointee, a.stride.map(Into::into))?;
            }
            return self.emit_typed(
                if is_difference { Opcode::PtrDiff } else { Opcode::PtrEqual },
                inst.result_type(),
                &ids,
            );
        }
        let address = module.types().size_type();
        for id in &mut ids {
            *id = self.emit_typed(Opcode::ConvertPtrToU, address, &[*id])?;
        }
        if !is_difference {
            return self.emit_typed(Opcode::IEqual, Type::BOOL, &ids);
        }
        let (bytes, stride) = (
            self.emit_typed(Opcode::ISub, address, &ids)?,
            self.scalar(address, a.stride.unwrap_or(1).into())?,
        );
        let count = self.emit_typed(Opcode::SDiv, address, &[bytes, stride])?;
        if module.types().bits(inst.result_type()) == module.types().pointer_bits() {
            return Ok(count);
        }
        self.emit_typed(Opcode::SConvert, inst.result_type(), &[count])
    }

    /// The opcode of a subgroup operation. A kernel that declares `Groups`, and not what `opcode` needs, has only
    /// operations that the whole subgroup reaches.
    pub(crate) fn whole_group_opcode(&self, subgroup: Subgroup, opcode: Opcode) -> Opcode {
        let declares = |capability| self.module.environment().enables(capability);
        let has_own = || grammar::of(opcode as u32).is_some_and(|row| row.capabilities().any(declares));
        match subgroup {
            _ if !self.module.is_kernel() || !declares(Capability::Groups) || has_own() => None,
            Subgroup::Basic(op) => ops::group_vote_opcode(op),
            Subgroup::Combine(op, scan) if scan != Scan::Clustered => ops::group_opcode(op),
            _ => None,
        }
        .unwrap_or(opcode)
    }

    /// A kernel's floats are exact unless they are decorated, so a permission that has no place can be left out.
    pub(crate) fn decorate_kernel_floats(&mut self, inst: InstView, id: Id, flags: Flags) -> Result<()> {
        use AluOp::*;
        const FAST: u32 = 0x10;
        let allowed = flags.fast_math();
        let mask = if allowed.is_all() {
            FAST
        } else {
            (allowed - (FastMath::ALGEBRAIC - FastMath::RECIPROCAL)).to_spirv()
        };
        if mask != 0
            && flags.contains(Flags::EXACT)
            && matches!(inst.op(), Op::Alu(FAdd | FSub | FMul | FDiv | FRem | FMod))
        {
            self.decorate(Target::Whole(id), DecorationKind::FPFastMathMode, [mask]);
        }
        let implied = self.float_controls.implied(self.module, inst.inst);
        match (crate::prepare::rounding::own_rounding(flags, implied), inst.op()) {
            (None, _) => {}
            (Some(mode), Op::Alu(FConvert | UToF | SToF) | Op::Intrinsic(_)) => {
                self.decorate(Target::Whole(id), DecorationKind::FPRoundingMode, [mode as u32]);
            }
            _ => return Err(Error::unsupported("a rounding mode on anything but a conversion in a kernel")),
        }
        Ok(())
    }
}
