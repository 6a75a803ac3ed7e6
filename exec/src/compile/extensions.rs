//! Translates the intrinsics from SPIR-V's extensions that have a meaning without the caller's help.

use tepui_ir::AluOp::{self, *};
use tepui_ir::{Access, Argument, Error, Inst, IntrinsicData, IoOp, Op, Subgroup, SubgroupOp, Type, Value};

use super::state::Compiler;
use crate::program::step::{Alu, Span, Step};

/// Some registers, and the type of what they hold.
type Typed = (Span, Type);

impl Compiler<'_> {
    /// Translates the intrinsic, or returns false if it is not one of these. A module may declare anything under a
    /// known name, so the types are checked too.
    pub(super) fn extension(
        &mut self,
        row: &IntrinsicData,
        inst: Inst,
        spans: &[Span],
    ) -> Result<bool, Error> {
        let (module, types) = (self.module, self.module.types());
        let operands = module.operands(inst);
        let typed: Vec<Typed> =
            spans.iter().zip(&operands).map(|(&span, &it)| (span, module.type_of(it))).collect();
        let &[result] = module.results(inst) else { return Ok(&*row.name == "spv.AssumeTrueKHR") };
        let (name, ty) = (row.name.strip_prefix("spv.").unwrap_or_default(), module.type_of(result));
        let is_index = |&(_, ty): &Typed| types.is_int(ty) && types.is_scalar(ty);
        let mut spans = spans.to_vec();
        let op = match (name, &typed[..]) {
            // An input is the same all over its pixel.
            (_, [(_, input), ..]) if IoOp::of_interpolation(row).is_some() => {
                if types.as_pointer(*input).is_none_or(|input| input.pointee != ty) {
                    return Ok(false);
                }
                let load = Op::Load(Access::default());
                return self.memory_operation(load, inst, &operands[..1], &spans[..1]).map(|()| true);
            }
            ("ExpectKHR", &[(value, own), _]) if own == ty => {
                return self.alias_if_some(result, Some((value, ty)));
            }
            ("SubgroupBallotKHR", [(_, Type::BOOL)]) if (types.lanes(ty), types.bits(ty)) == (4, 32) => {
                SubgroupOp::Ballot
            }
            ("SubgroupAllKHR", [(_, Type::BOOL)]) => SubgroupOp::All,
            ("SubgroupAnyKHR", [(_, Type::BOOL)]) => SubgroupOp::Any,
            ("SubgroupAllEqualKHR", [(_, Type::BOOL)]) => SubgroupOp::AllEqual,
            ("SubgroupFirstInvocationKHR", [(_, own)]) if *own == ty => SubgroupOp::BroadcastFirst,
            ("SubgroupReadInvocationKHR", [(_, own), index]) if *own == ty && is_index(index) => {
                SubgroupOp::Shuffle
            }
            ("GroupNonUniformRotateKHR", [_scope, (value, own), counts @ ..])
                if *own == ty && matches!(counts.len(), 1 | 2) && counts.iter().all(is_index) =>
            {
                let start = self.constant_register(self.job.subgroup_size.into());
                let cluster = counts.get(1).map_or(Span { start, len: 1, bits: 32 }, |cluster| cluster.0);
                spans = vec![*value, counts[0].0, cluster];
                SubgroupOp::ShuffleDown
            }
            ("", &[a, b, c]) if &*row.name == "ext.SPV_AMD_shader_trinary_minmax" => {
                let picked = self.pick_of_three(row, [a, b, c], ty)?;
                return self.alias_if_some(result, picked);
            }
            _ => {
                let product = self.dot_product(name, &typed, ty)?;
                return self.alias_if_some(result, product);
            }
        };
        if !types.is_primitive(ty) {
            return Ok(false);
        }
        self.request(Op::Subgroup(Subgroup::Basic(op)), inst, spans).map(|()| true)
    }

    fn alias_if_some(&mut self, result: Value, value: Option<Typed>) -> Result<bool, Error> {
        value.map_or(Ok(false), |(span, _)| self.alias(result, span.start).map(|()| true))
    }

    fn compute(&mut self, op: AluOp, operands: &[Typed], ty: Type) -> Result<Typed, Error> {
        let types: Vec<_> = operands.iter().map(|operand| operand.1).collect();
        let (evaluator, result) = (self.evaluator(op, &types, &[ty])?, self.fresh(ty)?);
        let operands = std::array::from_fn(|index| operands.get(index).unwrap_or(&operands[0]).0);
        self.emit(Step::Alu(Alu { op, evaluator, operands, results: [result, Span::default()] }));
        Ok((result, ty))
    }

    /// The least, the greatest or the middle one.
    fn pick_of_three(
        &mut self,
        row: &IntrinsicData,
        [a, b, c]: [Typed; 3],
        ty: Type,
    ) -> Result<Option<Typed>, Error> {
        let Some(&Argument::Literal(number @ 1..=9)) = row.arguments.first() else { return Ok(None) };
        let (which, class) = ((number - 1) / 3, (number as usize - 1) % 3);
        let types = self.module.types();
        if [a.1, b.1, c.1] != [ty; 3] || !(if class == 0 { types.is_float(ty) } else { types.is_int(ty) }) {
            return Ok(None);
        }
        let (min, max) = [(FMin, FMax), (UMin, UMax), (SMin, SMax)][class];
        let (low, high) = (self.compute(min, &[a, b], ty)?, self.compute(max, &[a, b], ty)?);
        match which {
            0 => self.compute(min, &[low, c], ty),
            1 => self.compute(max, &[high, c], ty),
            _ => self.compute(min, &[high, c], ty).and_then(|upper| self.compute(max, &[low, upper], ty)),
        }
        .map(Some)
    }

    fn dot_product(&mut self, name: &str, operands: &[Typed], ty: Type) -> Result<Option<Typed>, Error> {
        let types = self.module.types();
        let (signs, a, b, addend) = match (name.split_once("Dot"), operands) {
            (Some((signs, "")), &[a, b]) => (signs, a, b, None),
            (Some((signs, "AccSat")), &[a, b, addend]) if addend.1 == ty => (signs, a, b, Some(addend)),
            _ => return Ok(None),
        };
        let is_signed = match signs {
            "U" => [false, false],
            "SU" => [true, false],
            "S" => [true, true],
            _ => return Ok(None),
        };
        let is_word = |ty| types.is_scalar(ty) && types.bits(ty) == 32;
        let fits = |ty| {
            types.is_int(ty) && types.lanes(ty) == types.lanes(a.1) && (types.is_vector(ty) || is_word(ty))
        };
        if !(fits(a.1) && fits(b.1) && types.is_int(ty) && types.is_scalar(ty)) {
            return Ok(None);
        }
        let mut sum = None;
        for lane in 0..if is_word(a.1) { 4 } else { types.lanes(a.1) } {
            let factors = [self.factor(a, lane, is_signed[0], ty)?, self.factor(b, lane, is_signed[1], ty)?];
            let product = self.compute(IMul, &factors, ty)?;
            sum = Some(sum.map_or(Ok(product), |sum| self.compute(IAdd, &[sum, product], ty))?);
        }
        match sum.zip(addend) {
            Some(both) => {
                self.compute(if is_signed[0] { SAddSat } else { UAddSat }, &[both.0, both.1], ty).map(Some)
            }
            None => Ok(sum),
        }
    }

    /// A lane of a vector, or a byte of a word, extended to `ty`.
    fn factor(&mut self, (span, whole): Typed, lane: u32, is_signed: bool, ty: Type) -> Result<Typed, Error> {
        let (types, len) = (self.module.types(), span.lane_len());
        let part = if types.is_vector(whole) {
            (Span { start: span.start + lane as usize * len, len, ..span }, types.scalar(whole))
        } else {
            let [offset, count] =
                [8 * lane, 8].map(|it| (Span { start: self.constant_register(it.into()), ..span }, whole));
            self.compute(
                if is_signed { SBitField } else { UBitField },
                &[(span, whole), offset, count],
                whole,
            )?
        };
        self.compute(if is_signed { SConvert } else { UConvert }, &[part], ty)
    }
}
