//! Indices, offsets and selectors of widths that the target lacks.

use tepui_ir::{
    Access, Addressing, Alignment, Case, Inst, Mode, Modes, Op, Subgroup, SubgroupOp, Type, Value,
};

use super::rewrite::{Outcome, Rewriter};
use super::widen::Extension;

impl Rewriter<'_> {
    /// Makes a word of each operand that only counts or picks something, if the target lacks its width.
    pub(super) fn narrow_indices(&mut self, inst: Inst) -> Outcome {
        let op = self.op(inst);
        let (position, extension) = match op {
            Op::DerefArray | Op::DerefPtrAsArray => (1, Extension::Sign),
            Op::ResourceIndex(_) | Op::Switch => (0, Extension::Zero),
            Op::Subgroup(Subgroup::Basic(SubgroupOp::Elect)) => return Outcome::Kept,
            Op::Subgroup(_) if self.operand_count(inst) == 2 => (1, Extension::Zero),
            Op::BufferSize(..) => return self.narrow_buffer_size(inst),
            _ => match op.site().map(|site| self[site].addressing) {
                Some(Addressing::Offset) => (0, Extension::Zero),
                Some(Addressing::Indexed) => (1, Extension::Zero),
                _ => return Outcome::Kept,
            },
        };
        let mut index = self.operand(inst, position);
        if !self.rules.lacks_width(self.types(), self.type_of(index)) {
            return Outcome::Kept;
        }
        // An immediate wraps at the offset's width, so it cannot stay apart from a wider one.
        if let Some(site) = op.site().filter(|&site| self[site].immediate != 0) {
            let mut data = self[site].clone();
            index = self.iadd(index, std::mem::take(&mut data.immediate));
            let site = self.site(data);
            self.set_op(inst, op.with_site(site));
        }
        let is_long = self.bits_of(index) > 32;
        // Other memory holds no more than a word counts.
        let reaches_far = is_long
            && (self.indexes_large_buffer(inst)
                || op.is_deref() && self.modes_of(self.result(inst)).intersects(Modes::GLOBAL));
        let ty = match (reaches_far && self.rules.stores_natively(64), extension) {
            (true, Extension::Sign) => Type::I64,
            (true, _) => Type::U64,
            (false, Extension::Sign) => Type::I32,
            (false, _) => Type::U32,
        };
        let narrowed = if op == Op::Switch && is_long {
            self.number_cases(inst, index)
        } else {
            self.resize(index, ty, extension)
        };
        self.set_operand(inst, position, narrowed);
        if narrowed == index { Outcome::Kept } else { Outcome::Edited }
    }

    /// Loads a whole vector and then picks its lane, if the vector is in push constants and is to become an array.
    /// Any value may pick a lane there, but only a uniform one may index an array.
    pub(super) fn pick_lane_of_push_constant(&mut self, load: Inst, access: Access) -> Outcome {
        let pointer = self.operand(load, 0);
        let deref = (self.modes_of(pointer) == Modes::PUSH_CONSTANT).then(|| self.produced_by(pointer));
        let Some((Op::DerefArray, operands)) = deref.flatten() else { return Outcome::Kept };
        let (types, whole) = (self.types(), self.pointer_of(operands[0]).map_or(Type::VOID, |to| to.pointee));
        let becomes_array = types.is_vector(whole)
            && (self.rules.lacks_vector(types, whole) || self.rules.is_split(types, whole));
        if !becomes_array || self.is_module_level(operands[1]) {
            return Outcome::Kept;
        }
        let vector = self.load_with(operands[0], access.aligned(Alignment::default()));
        self.lane_at(vector, operands[1]).into()
    }

    fn narrow_buffer_size(&mut self, inst: Inst) -> Outcome {
        let ty = self.type_of(self.result(inst));
        if !self.rules.lacks_width(self.types(), ty) || self.indexes_large_buffer(inst) {
            return Outcome::Kept;
        }
        let (op, operands, flags) = (self.op(inst), self.operands(inst), self.flags(inst));
        let size = self.typed(op, &operands, Type::U32);
        self.set_value_flags(size, flags);
        self.resize(size, ty, Extension::Zero).into()
    }

    /// Whether it takes or gives a 64-bit position in a storage buffer that may pass 4 GiB.
    pub(super) fn indexes_large_buffer(&self, inst: Inst) -> bool {
        let position = match self.op(inst) {
            Op::DerefArray | Op::DerefPtrAsArray if self.modes_of(self.result(inst)) == Modes::SSBO => {
                self.operand(inst, 1)
            }
            op if op.site().is_none_or(|site| {
                self[site].mode != Mode::Ssbo || self[site].addressing != Addressing::Indexed
            }) =>
            {
                return false;
            }
            Op::BufferSize(..) => self.result(inst),
            _ => self.operand(inst, 1),
        };
        self.bits_of(position) > 32 && self.has_64_bit_indexing()
    }

    /// Numbers the cases of a switch from 1, and gives the number of the one that the selector picks, or 0.
    fn number_cases(&mut self, switch: Inst, selector: Value) -> Value {
        let mut chosen = self.const_u32(0);
        for (region, number) in self.regions(switch).to_vec().into_iter().zip(1u32..) {
            let Case { values, default } = self.case(region).clone();
            for &value in &values {
                let matches = self.ieq(selector, value);
                chosen = self.select(matches, number, chosen);
            }
            let values = if values.is_empty() { values } else { vec![number.into()] };
            self.set_case(region, Case { values, default });
        }
        chosen
    }
}
