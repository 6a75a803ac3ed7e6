//! Replacing one value by another, without use lists.
//!
//! Replacing a value only notes where it is forwarded to. An operand that still names it is *stale*, and every accessor
//! follows the note, so no caller sees one. While no operand can be stale, the accessors do not look for notes, and
//! reading an operand is one load. That is so in a module that has just been read, and again after
//! [`Module::resolve_operands`].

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
        self.values[old].origin = Origin::Forwarded(new);
        (self.has_forwarded_values, self.has_stale_operands) = (true, true);
    }

    /// What has replaced the value, or the value itself. Operands come resolved already.
    #[inline(always)]
    pub fn resolve(&self, value: Value) -> Value {
        resolve(&self.values, value)
    }

    #[inline(always)]
    pub(super) fn resolve_operand(&self, operand: Value) -> Value {
        if self.has_stale_operands { self.resolve(operand) } else { operand }
    }

    /// As [`resolve`](Self::resolve), out of line.
    pub(super) fn follow(&self, value: Value) -> Value {
        follow(&self.values, value)
    }

    /// Stores in each operand what has replaced it. No caller can tell, but reading operands is quicker until the next
    /// edit. The optimizer ends with this.
    pub fn resolve_operands(&mut self) {
        if std::mem::take(&mut self.has_stale_operands) {
            for data in self.insts.values_mut() {
                resolve_in_place(&self.values, data.lists.operands_mut(&mut self.pools));
            }
        }
    }

    /// As [`resolve_operands`](Self::resolve_operands), for one instruction whose operands will be read several times.
    #[inline(always)]
    pub fn resolve_operands_of(&mut self, inst: Inst) {
        resolve_in_place(&self.values, self.insts[inst].lists.operands_mut(&mut self.pools));
    }

    /// Frees what edits have left behind: replaced values, the slots of removed ones, and lists that are out of use.
    ///
    /// The program stays the same, and so does every handle to something in it. A handle to a value that has been replaced
    /// or removed may from now on name a new value, so drop such handles, and any [`SideTable`](crate::SideTable) that has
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
        self.resolve_operands();
        if self.has_forwarded_values {
            // This swaps no type. It only makes declarations name what has replaced their values.
            self.retype(|_, _| None, |module, _, ty| module.const_zero(ty));
            self.free_forwarded_values();
        }
        let is_there = |value| self.values.contains(value);
        self.decorations.retain(|&value, _| is_there(value));
        self.debug_info.retain_names(is_there);
        self.phi_flags.retain(is_there);
        self.values.reclaim();

        let old = std::mem::take(&mut self.pools);
        for data in self.insts.values_mut() {
            data.lists = data.lists.moved(&old, &mut self.pools);
        }
        for data in self.regions.values_mut() {
            data.parameters = self.pools.values.add(&old.values[data.parameters]);
        }
    }

    /// Frees the values that have been replaced, but for those whose definitions have yet to be removed.
    fn free_forwarded_values(&mut self) {
        let results = self.views_in_any_order().flat_map(|view| view.results());
        let parameters = self.regions.values().flat_map(|data| &self.pools.values[data.parameters]);
        let mut kept = SideTable::<Value, Option<Value>>::new();
        results.chain(parameters).for_each(|&value| kept[value] = Some(self.resolve(value)));
        self.has_forwarded_values = false;
        self.values.retain(|value, data| match (&mut data.origin, kept[value]) {
            (Origin::Forwarded(next), Some(last)) => {
                (*next, self.has_forwarded_values) = (last, true);
                true
            }
            (origin, _) => !matches!(origin, Origin::Forwarded(_)),
        });
    }
}

#[inline(always)]
fn resolve(values: &Arena<Value, ValueData>, value: Value) -> Value {
    match values.get(value) {
        Some(&ValueData { origin: Origin::Forwarded(next), .. }) => follow(values, next),
        _ => value,
    }
}

#[inline(never)]
fn follow(values: &Arena<Value, ValueData>, mut value: Value) -> Value {
    while let Some(&ValueData { origin: Origin::Forwarded(next), .. }) = values.get(value) {
        value = next;
    }
    value
}

#[inline(always)]
fn resolve_in_place(values: &Arena<Value, ValueData>, operands: &mut [Value]) {
    operands.iter_mut().for_each(|operand| *operand = resolve(values, *operand));
}
