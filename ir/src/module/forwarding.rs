//! Replacing one value by another, without use lists.
//!
//! Replacing a value only notes where it is forwarded to. An operand that still names it is *stale*, and every accessor
//! follows the note, so no caller sees one. A table of one byte for each value says which have notes. It is empty in a
//! module that has just been read or [compacted](Module::compact), so there reading an operand is one load.

use super::Module;
use super::values::{Origin, ValueData};
use crate::arena::Arena;
use crate::{Inst, SideTable, Value};

impl Module {
    /// Makes every use of `old`, a result or a parameter, a use of `new`, in constant time.
    ///
    /// `new` takes `old`'s name if it has none. The caller must remove the definition of `old`. Types and
    /// declarations that mention a module-level value do not follow it: the optimizer's `specialize` replaces those.
    #[inline]
    pub fn replace_value(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        if old == new {
            return;
        }
        if self.debug_info.has_name(old) {
            self.hand_on_name(old, new);
        }
        if self.use_counts.get().is_some() {
            self.move_use_count(old, new);
        }
        self.values[old].set_origin(Origin::Forwarded(new));
        self.is_forwarded[old] = true;
    }

    /// What has replaced the value, or the value itself. Operands come resolved already.
    #[inline(always)]
    pub fn resolve(&self, value: Value) -> Value {
        if self.is_forwarded[value] { follow(&self.values, value) } else { value }
    }

    /// Stores in each operand of an instruction what has replaced it.
    ///
    /// No caller can tell, but later reads are quicker. It pays in a walk that follows many replacements.
    #[inline(always)]
    pub fn resolve_operands(&mut self, inst: Inst) {
        if self.insts[inst].lists.may_have_operand(|operand| self.is_forwarded[operand]) {
            self.resolve_each_operand(inst);
        }
    }

    fn resolve_each_operand(&mut self, inst: Inst) {
        for operand in self.insts[inst].lists.operands_mut(&mut self.pools) {
            if self.is_forwarded[*operand] {
                *operand = follow(&self.values, *operand);
            }
        }
    }

    /// Frees what edits have left behind: replaced values, the slots of removed ones, and lists that are out of use.
    /// Types and constants stay.
    ///
    /// The program stays the same, and so does every handle to something in it. A handle to something that has been replaced
    /// or removed may from now on name something new, so drop such handles, and any [`SideTable`](crate::SideTable) that has
    /// entries for them. For that reason no pass calls this. Call it on a module that you keep, and edit again and again.
    ///
    /// ```
    /// # use tepui_ir::{AluOp, Module};
    /// let mut module = Module::parse("tepui 1 fn @f(%x: u32) -> u32 { %y = ineg %x  return %y }")?;
    /// for _ in 0..100 {
    ///     module.rewrite(|b, inst| b.operands_if(inst, AluOp::INeg).map(|[x]| b.ineg(x)));
    ///     module.compact();
    /// }
    /// assert!(module.value_count() < 5);
    /// # Ok::<(), tepui_ir::ParseError>(())
    /// ```
    pub fn compact(&mut self) {
        self.drop_use_counts();
        let debug_records = self.detach_debug_records();
        if self.values.handles().any(|value| self.is_forwarded[value]) {
            self.insts.handles().collect::<Vec<_>>().into_iter().for_each(|inst| self.resolve_operands(inst));
            // This swaps no type. It only makes declarations name what has replaced their values.
            self.retype(|_, _| None, |module, _, ty| module.const_zero(ty));
            self.free_forwarded_values();
        }
        let is_there = |value| self.values.contains(value);
        self.decorations.retain(|&value, _| is_there(value));
        self.debug_info.retain_names(is_there);
        self.phi_flags.retain(is_there);
        self.values.reclaim();
        self.insts.reclaim();
        self.regions.reclaim();
        self.variables.reclaim_in_order();
        self.functions.reclaim_in_order();

        let old = std::mem::take(&mut self.pools);
        for data in self.insts.values_mut() {
            data.lists = data.lists.moved(&old, &mut self.pools);
        }
        for data in self.regions.values_mut() {
            data.parameters = self.pools.values.add(&old.values[data.parameters]);
        }
        for (inst, record) in debug_records {
            self.add_debug_record(crate::Cursor::Before(inst), record);
        }
    }

    /// Frees the values that have been replaced, but for those whose definitions have yet to be removed, and those that a
    /// type mentions: a type stays in its table even when nothing has it any more.
    fn free_forwarded_values(&mut self) {
        let results = self.views_in_any_order().flat_map(|view| view.results());
        let parameters = self.regions.values().flat_map(|data| &self.pools.values[data.parameters]);
        let mut kept = SideTable::<Value, Option<Value>>::new();
        results.chain(parameters).for_each(|&value| kept[value] = Some(self.resolve(value)));
        for ty in self.types.iter() {
            self.mentions(ty, |_| {}, |value| kept[value] = Some(self.resolve(value)));
        }
        self.is_forwarded = SideTable::new();
        self.values.retain(|value, data| match (data.origin(), kept[value]) {
            (Origin::Forwarded(_), Some(last)) => {
                data.set_origin(Origin::Forwarded(last));
                self.is_forwarded[value] = true;
                true
            }
            (origin, _) => !matches!(origin, Origin::Forwarded(_)),
        });
    }
}

#[inline(never)]
fn follow(values: &Arena<Value, ValueData>, mut value: Value) -> Value {
    while let Some(Origin::Forwarded(next)) = values.get(value).map(ValueData::origin) {
        value = next;
    }
    value
}
