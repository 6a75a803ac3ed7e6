//! Lowers `OpCopyMemorySized` to a copy of integers, which are as wide as the size and the two addresses allow.

use tepui_ir::{
    Alignment, Argument, Builder, Capability as C, Error, Inst, Modes, Module, Op, Qualifiers, Type, TypeKind,
};

use super::Lowerer;
use super::aggregate::CopyEnd;
use tepui_ir::analysis::alignment_of;

/// The bits of SPIR-V's memory operands that a copy may have here.
const VOLATILE: u32 = 1;
const ALIGNED: u32 = 2;
const NON_TEMPORAL: u32 = 4;
const NON_PRIVATE: u32 = 32;

impl Lowerer<'_> {
    /// Whether the instruction is a sized copy, and both of its ends are being lowered.
    pub(super) fn is_sized_copy(&self, module: &Module, inst: Inst) -> bool {
        module.intrinsic_name(inst) == Some("spv.CopyMemorySized")
            && matches!(module.operands(inst)[..], [target, source, size, ..]
                if self.is_chosen(module, target)
                    && self.is_chosen(module, source)
                    && module.types().is_int(module.type_of(size))
                    && module.types().is_scalar(module.type_of(size)))
    }

    pub(super) fn lower_sized_copy(&mut self, b: &mut Builder<'_>, inst: Inst) -> Result<(), Error> {
        let (operands, (mut stated, alignments)) = (b.operands(inst), memory_operands(b, inst)?);
        stated.set(Qualifiers::NON_UNIFORM, b.is_non_uniform(inst));
        let (pointers, size) = ([operands[0], operands[1]], operands[2]);
        let mut lowered = [self.resolve(b, pointers[0])?, self.resolve(b, pointers[1])?];
        for (lowered, alignment) in lowered.iter_mut().zip(alignments).filter(|_| self.kernel.is_some()) {
            lowered.alignment = lowered.alignment.best(alignment);
        }
        let accesses =
            pointers.map(|pointer| b.declared_access(pointer).with(stated | b.covered_qualifiers(pointer)));

        let known = lowered.iter().map(|lowered| lowered.alignment).chain([alignment_of(b, b.extent(size))]);
        let promised = narrowest_access(b, lowered[0].modes).max(narrowest_access(b, lowered[1].modes));
        let bytes = known.map(|alignment| alignment.bytes()).fold(4, u32::min).max(promised);
        let element = b.types_mut().intern(TypeKind::Int { bits: 8 * bytes, signed: false });
        lowered.iter_mut().for_each(|lowered| lowered.members = None);

        let ends =
            |lowered: [_; 2], ty: Type| [0, 1].map(|end| CopyEnd::Lowered(lowered[end], ty, accesses[end]));
        match b.as_bits(size).and_then(|size| u32::try_from(size).ok()) {
            Some(size) if size % bytes != 0 => {
                return Err(Error::invalid(format!(
                    "this memory cannot be copied in less than {bytes} bytes"
                )));
            }
            Some(0) => {}
            Some(size) => {
                let (length, stride) = (Some((size / bytes).into()), Some(bytes.into()));
                let [target, source] =
                    ends(lowered, b.types_mut().intern(TypeKind::Array { element, length, stride }));
                self.copy(b, &target, &source)?;
            }
            None => {
                let (count, mut outcome) = (b.ushr(size, bytes.trailing_zeros()), Ok(()));
                b.for_each_index(count, |b, index| {
                    let [target, source] =
                        ends(lowered.map(|lowered| lowered.plus_strides(b, index, bytes.into())), element);
                    outcome = self.copy(b, &target, &source);
                });
                outcome?;
            }
        }
        b.remove(inst);
        Ok(())
    }
}

/// The qualifiers that the copy states for either end, which are safe to apply to both, and each end's alignment.
fn memory_operands(module: &Module, copy: Inst) -> Result<(Qualifiers, [Alignment; 2]), Error> {
    let Op::Intrinsic(row) = module.op(copy) else { return Ok(Default::default()) };
    let (mut alignments, mut first_end) = ([Alignment::default(); 2], 0);
    let (mut arguments, mut qualifiers) = (module[row].arguments.iter().skip(3), Qualifiers::empty());
    while let Some(&Argument::Literal(mask)) = arguments.next() {
        if mask & !(VOLATILE | ALIGNED | NON_TEMPORAL | NON_PRIVATE) != 0 {
            return Err(Error::unsupported(
                "lowering an OpCopyMemorySized that makes memory available or visible",
            ));
        }
        // The first mask holds for both ends, unless there is a second for the source.
        alignments[first_end..].fill(match (mask & ALIGNED != 0).then(|| arguments.next()).flatten() {
            Some(&Argument::Literal(bytes @ 1..)) => Alignment::new(bytes, 0),
            _ => Alignment::default(),
        });
        first_end = 1;
        let bits = [
            (VOLATILE, Qualifiers::VOLATILE),
            (NON_TEMPORAL, Qualifiers::NON_TEMPORAL),
            (NON_PRIVATE, Qualifiers::NON_PRIVATE),
        ];
        qualifiers.extend(bits.iter().filter(|(bit, _)| mask & bit != 0).map(|&(_, qualifier)| qualifier));
    }
    Ok((qualifiers, alignments))
}

/// The bytes in the narrowest access that the module may make to this memory. Vulkan holds a copy to multiples of it.
fn narrowest_access(module: &Module, modes: Modes) -> u32 {
    let [eight, sixteen] = match modes {
        _ if module.is_kernel() => return 1,
        Modes::UBO => [C::UniformAndStorageBuffer8BitAccess, C::UniformAndStorageBuffer16BitAccess],
        Modes::PUSH_CONSTANT => [C::StoragePushConstant8, C::StoragePushConstant16],
        Modes::SHARED => {
            [C::WorkgroupMemoryExplicitLayout8BitAccessKHR, C::WorkgroupMemoryExplicitLayout16BitAccessKHR]
        }
        _ => [C::StorageBuffer8BitAccess, C::StorageBuffer16BitAccess],
    };
    let allowed = [(eight, 1), (sixteen, 2)].into_iter().find(|&(it, _)| module.environment().enables(it));
    allowed.map_or(4, |(_, bytes)| bytes)
}
