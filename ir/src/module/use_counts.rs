//! How many uses each value has, counted on demand and then kept up to date.
//!
//! The module keeps no use lists. The first question about a count walks every instruction once. From then on, each
//! method that adds, changes or removes an operand adjusts the counts. While there are no counts, those methods pay
//! only for the test that finds none.

use super::Module;
use crate::{Inst, InstView, SideTable, Value};

impl Module {
    /// Whether exactly one operand in the module is this value.
    ///
    /// The answer follows every edit, so a [`rewrite`](Self::rewrite) may ask at any point. `iadd %x, %x` is two uses.
    /// Dead code counts until it is removed, and mentions in types and declarations do not count.
    ///
    /// The first call takes time in the size of the module, and later ones constant time. Edits are then a little
    /// slower until the counts are [dropped](Self::drop_use_counts), which `rewrite` does when it ends.
    ///
    /// ```
    /// # use tepui_ir::{AluOp, Module};
    /// let mut module =
    ///     Module::parse("tepui 1 fn @f(%x: f32) -> f32 { %p = fmul %x, %x\n %s = fadd %p, %x\n return %s }")?;
    /// // Fusing a product that has another use would compute it twice.
    /// let progress = module.rewrite(|b, inst| {
    ///     let [product, z] = b.operands_if(inst, AluOp::FAdd)?;
    ///     let [x, y] = b.match_alu(product, AluOp::FMul)?;
    ///     b.has_one_use(product).then(|| b.fma(x, y, z))
    /// });
    /// assert!(progress.changed());
    /// # Ok::<(), tepui_ir::ParseError>(())
    /// ```
    pub fn has_one_use(&self, value: Value) -> bool {
        let counts = self.use_counts.get_or_init(|| {
            let mut counts = SideTable::with_capacity(self.value_count());
            self.views_in_any_order().for_each(|view| self.add_uses(&mut counts, view, 1));
            counts
        });
        counts[self.resolve(value)] == 1
    }

    /// Stops keeping the counts behind [`has_one_use`](Self::has_one_use), so that later passes do not pay for them.
    pub fn drop_use_counts(&mut self) {
        self.use_counts.take();
    }

    /// Adds `change` to the count of each of an instruction's operands, if counts are kept.
    #[inline(always)]
    pub(super) fn count_operands(&mut self, inst: Inst, change: i32) {
        if self.use_counts.get().is_some() {
            self.count_each_operand(inst, change);
        }
    }

    #[inline(never)]
    fn count_each_operand(&mut self, inst: Inst, change: i32) {
        let Some(mut counts) = self.use_counts.get_mut().map(std::mem::take) else { return };
        self.add_uses(&mut counts, self.view(inst), change);
        if let Some(kept) = self.use_counts.get_mut() {
            *kept = counts;
        }
    }

    #[inline(always)]
    fn add_uses(&self, counts: &mut SideTable<Value, i32>, user: InstView, change: i32) {
        for operand in user.iter_operands() {
            if self.values.contains(operand) {
                counts[operand] += change;
            }
        }
    }

    /// Adds `change` to a value's count. A pass may remove a definition before its uses, and those count for nothing.
    #[cold]
    pub(super) fn count_use(&mut self, value: Value, change: i32) {
        let value = self.resolve(value);
        if let Some(counts) = self.use_counts.get_mut().filter(|_| self.values.contains(value)) {
            counts[value] += change;
        }
    }

    /// Moves the uses of `old`, which is about to be replaced, to `new`.
    #[cold]
    pub(super) fn move_use_count(&mut self, old: Value, new: Value) {
        match self.use_counts.get().filter(|_| self.resolve(old) == old) {
            Some(counts) => self.count_use(new, counts[old]),
            // It was replaced before, so its uses were added to another value's. The next question counts afresh.
            None => self.drop_use_counts(),
        }
    }
}
