//! Keeps the offsets of push constants uniform.
//!
//! Vulkan lets only a uniform value index an array in push constants, but any value pick a vector's lane or a matrix's
//! column. Lowered, the two would look alike. So such a load reads the whole vector or matrix, and picks from that:
//!
//! ```text
//! %lane = deref.array %vector, %i          %whole: vec4<f32> = load_at offset push_constant(@p) 16
//! %x = load %lane                          %x = lane_at %whole, %i
//! ```

use tepui_ir::analysis::DerefPath;
use tepui_ir::{Access, Alignment, Builder, Error, Inst, Modes, Op, Value};

use super::Lowerer;
use crate::util::chain::{Step, part_at};

impl Lowerer<'_> {
    /// What a load gives, if it is from push constants and through a lane or a column that is computed.
    #[inline]
    pub(super) fn load_picked(
        &mut self,
        b: &mut Builder<'_>,
        pointer: Value,
        access: Access,
    ) -> Result<Option<Value>, Error> {
        if b.modes_of(pointer) != Modes::PUSH_CONSTANT || !self.is_chosen(b, pointer) {
            return Ok(None);
        }
        let picks = |&step: &Inst| {
            b.op(step) == Op::DerefArray
                && !b.is_module_level(b.operand(step, 1))
                && b.pointer_of(b.operand(step, 0)).is_some_and(|whole| {
                    b.types().is_vector(whole.pointee) || b.types().is_matrix(whole.pointee)
                })
        };
        let path = DerefPath::new(b, pointer);
        let Some(first) = path.steps().iter().position(picks) else { return Ok(None) };
        let steps = path.steps()[first..].to_vec();
        let access = access.aligned(Alignment::default());
        let (lowered, ty) = self.accessed(b, b.operand(steps[0], 0), access)?;
        let mut value = self.load_whole(b, &lowered, ty, access)?;
        for step in steps {
            value = match Step::of(b, step)
                .ok_or_else(|| Error::unsupported("stepping a pointer to push constants"))?
            {
                Step::Computed(lane) if b.types().is_vector(b.type_of(value)) => b.lane_at(value, lane),
                step => part_at(b, value, &[step])?,
            };
        }
        Ok(Some(value))
    }
}
