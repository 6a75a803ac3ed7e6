//! Image operations, derivatives and subgroup operations.

use rspirv::spirv::Op as Opcode;
use tepui_ir::{
    AluOp, Capability, Derivative, Error, Image, ImageOp, InstView, Modes, Op, Scan, Scope, Subgroup,
    TypeKind,
};
use tepui_spirv::ops;

use crate::section::{Id, Words};
use crate::writer::{Result, Writer};

impl Writer<'_> {
    /// Whether an instruction gives an image or a sampler that can be had again anywhere.
    #[inline]
    pub(crate) fn is_made_at_each_use(&self, inst: InstView) -> bool {
        match inst.op() {
            Op::Load(_) => {
                let kind = self.module.types().kind(inst.result_type());
                matches!(kind, TypeKind::Image(_) | TypeKind::Sampler { .. } | TypeKind::SampledImage(_))
                    && self.module.modes_of(inst.operand(0)) == Modes::UNIFORM
            }
            op => matches!(op, Op::SampledImage | Op::ImageOf),
        }
    }

    /// The id of such a handle in the current block. SPIR-V wants one loaded, and combined, in the block that uses it.
    pub(crate) fn handle(&mut self, inst: InstView) -> Result<Id> {
        if let Some(&(id, _)) =
            self.flow.handles.get(&inst.inst).filter(|&&(_, block)| block == self.flow.block)
        {
            return Ok(id);
        }
        let id = match *inst.op() {
            Op::Load(access) => self.load_from(inst.operand(0), access)?.0,
            op => {
                let (opcode, operands) = (
                    if op == Op::ImageOf { Opcode::Image } else { Opcode::SampledImage },
                    self.values(&inst.operands())?,
                );
                self.emit_typed(opcode, inst.result_type(), &operands)?
            }
        };
        self.flow.handles.insert(inst.inst, (id, self.flow.block));
        self.annotate_result(inst, id).map(|()| id)
    }

    pub(super) fn image(&mut self, inst: InstView, image: Image) -> Result<()> {
        let opcode =
            ops::image_opcode(image).ok_or_else(|| Error::unsupported("this image operation in SPIR-V"))?;
        if image.sparse
            || !matches!(image.op, ImageOp::Sample | ImageOp::Fetch | ImageOp::Read | ImageOp::Write)
        {
            self.requirements.opcode(opcode);
        }
        let mut operands = self.values(&inst.operands())?;
        if !image.options.is_empty() {
            operands.insert(image.fixed_operand_count(), image.options.bits());
        }
        if image.op == ImageOp::Write {
            self.code.add_list(opcode, [], &operands);
            return Ok(());
        }
        self.emit_results(inst, opcode, &operands)
    }

    pub(super) fn derivative(&mut self, inst: InstView, derivative: Derivative) -> Result<()> {
        let opcode = ops::derivative_opcode(derivative)
            .ok_or_else(|| Error::unsupported("this derivative in SPIR-V"))?;
        self.requirements.opcode(opcode);
        self.plain(inst, opcode)
    }

    pub(super) fn subgroup(&mut self, inst: InstView, subgroup: Subgroup) -> Result<()> {
        let (opcode, scan) = match subgroup {
            Subgroup::Basic(op) => (ops::subgroup_opcode(op), None),
            Subgroup::BallotCount(scan) => (Some(Opcode::GroupNonUniformBallotBitCount), Some(scan)),
            Subgroup::Combine(op, scan) => (ops::combiner_opcode(op), Some(scan)),
            _ => (None, None),
        };
        let unknown = || Error::unsupported("this subgroup operation in SPIR-V");
        let opcode = self.whole_group_opcode(subgroup, opcode.ok_or_else(unknown)?);
        if scan == Some(Scan::Clustered) {
            self.requirements.capability(Capability::GroupNonUniformClustered);
        }
        self.requirements.opcode(opcode);
        let mut operands = Words::new();
        operands.push(self.scope(Scope::Subgroup)?);
        if let Some(scan) = scan {
            operands.push(ops::group_operation(scan).ok_or_else(unknown)? as u32);
        }
        let (types, ty) = (self.module.types(), inst.result_type());
        let signed = match subgroup {
            Subgroup::Combine(AluOp::UMin | AluOp::UMax, _) => Some(false),
            Subgroup::Combine(..) if types.is_int(ty) => Some(types.is_signed(ty)),
            _ => None,
        };
        // The second operand is an invocation, a bit or a cluster's size, and each must be unsigned.
        for (&operand, signed) in inst.operands().iter().zip([signed, Some(false)]) {
            operands.push(match signed {
                Some(signed) => self.integer_as(operand, signed)?,
                None => self.value(operand)?,
            });
        }
        match signed {
            Some(signed) => self.emit_integers(inst, opcode, &operands, signed),
            None => self.emit_result(inst, opcode, &operands),
        }
    }
}
