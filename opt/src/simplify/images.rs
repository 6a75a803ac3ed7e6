//! Marks a texel offset that has become a constant as one, so that hardware can take it as an immediate.
//!
//! ```text
//! image.gather %t, %uv, 0, vec2<i32>(1, 1) [offset]   =>   image.gather %t, %uv, 0, vec2<i32>(1, 1) [const_offset]
//! ```

use std::ops::RangeInclusive;

use tepui_ir::{Constant, Image, ImageOperands, Inst, Op, Value};

use super::{Rewrites, Simplifier};

/// The constant offsets that every Vulkan device takes.
const PORTABLE_OFFSETS: RangeInclusive<i64> = -8..=7;

impl Simplifier<'_> {
    pub(super) fn fold_texel_offset(&mut self, inst: Inst, mut image: Image) {
        let Some(index) = image.operand_of(ImageOperands::OFFSET) else { return };
        let (module, offset) = (&*self.module, self.module.operand(inst, index));
        let fits = |&lane: &Value| module.as_signed(lane).is_some_and(|it| PORTABLE_OFFSETS.contains(&it));
        let is_portable = match module.constant(offset) {
            Some(Constant::Composite(lanes)) => lanes.iter().all(fits),
            _ => fits(&offset),
        };
        if is_portable
            && self.may(Rewrites::CONSTANTS)
            && !image.options.contains(ImageOperands::CONST_OFFSET)
        {
            // The two options are neighbours, so the operand stays where it is.
            image.options.toggle(ImageOperands::OFFSET | ImageOperands::CONST_OFFSET);
            self.module.set_op(inst, Op::Image(image));
            self.outcome.changed = true;
        }
    }
}
