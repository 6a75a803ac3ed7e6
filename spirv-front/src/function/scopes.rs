//! Makes values visible where they are used.
//!
//! In SPIR-V a value can be used wherever its definition dominates. In the IR it can be used only inside its region.
//!
//! ```text
//! ^b: block {              %y: u32 = ^b: block {
//!   %x = load %p             %x = load %p
//!   break ^b         =>      break ^b, %x
//! }                        }
//! store %q, %x             store %q, %y
//! ```
//!
//! When a use lies outside the region, the value becomes a result of each construct that it must leave, or a
//! parameter of a loop's continuing region, and is added to the operands of every exit that leads there. Derefs and
//! handles are instead rematerialized at the use, from operands that are made visible in the same way.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tepui_ir::{
    Definition, Error, GrowthLimit, Inst, Modes, Op, Region, SideTable, Type, TypeKind, Value, Variable,
    limits,
};

use crate::binary::Result;
use crate::ids::{IdKind, ValueInfo};
use crate::reader::Reader;

/// A region, numbered so that whether it is still being read is one look-up.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct ScopeId(u32);

impl ScopeId {
    /// Never open.
    pub(crate) const NOWHERE: Self = Self(0);
    /// Always open.
    pub(crate) const MODULE: Self = Self(1);
}

/// A region that is being read.
#[derive(Clone, Copy, Default)]
struct Scope(ScopeId, Region);

#[derive(Default)]
pub(crate) struct Scopes {
    open: Vec<bool>,
    current: Scope,
    /// The regions around the current one.
    outer: Vec<Scope>,
    depths: SideTable<Region, u32>,
    exits: FxHashMap<Inst, SmallVec<[Inst; 2]>>,
    /// The result (`false`) or the continuing region's parameter (`true`) that carries a value out of a construct.
    carried: FxHashMap<(Value, Inst, bool), Value>,
    /// The latest copy of each value that has been rematerialized.
    rematerialized: FxHashMap<Value, (Value, ScopeId)>,
    /// How many exit operands and copies have been added. The number can be quadratic, so it is limited.
    added: usize,
}

impl tepui_ir::Reusable for Scope {}
tepui_ir::reusable!(Scopes { open, current, outer, depths, exits, carried, rematerialized, added });

impl Scopes {
    /// Opens the module's own scope, which is the first.
    pub(crate) fn open_module(&mut self, globals: Region) {
        self.open.extend([false, true]);
        self.current = Scope(ScopeId::MODULE, globals);
    }

    #[inline]
    pub(crate) fn is_open(&self, scope: ScopeId) -> bool {
        self.open[scope.0 as usize]
    }

    #[inline]
    pub(crate) fn current(&self) -> ScopeId {
        self.current.0
    }

    #[inline]
    pub(crate) fn region(&self) -> Region {
        self.current.1
    }

    /// Makes a region the current one.
    pub(super) fn open_region(&mut self, region: Region) -> Result<()> {
        let depth = self.outer.len();
        ensure!(
            depth <= limits::CONSTRUCT_DEPTH,
            "constructs nest more than {} deep",
            limits::CONSTRUCT_DEPTH
        );
        if depth > 0 {
            self.depths[region] = depth as u32;
        }
        let scope = ScopeId(self.open.len() as u32);
        self.open.push(true);
        self.outer.push(std::mem::replace(&mut self.current, Scope(scope, region)));
        Ok(())
    }

    pub(super) fn close_region(&mut self) {
        let Scope(closed, _) =
            std::mem::replace(&mut self.current, self.outer.pop().expect("a region is open"));
        self.open[closed.0 as usize] = false;
    }

    pub(super) fn note_exit(&mut self, target: Inst, exit: Inst) {
        self.exits.entry(target).or_default().push(exit);
    }

    pub(super) fn exits(&self, target: Inst) -> &[Inst] {
        self.exits.get(&target).map_or(&[], |exits| exits)
    }
}

fn not_dominated() -> Error {
    Error::invalid("it uses a value whose definition does not dominate it")
}

enum Visibility {
    /// It is visible, as this value.
    Visible(Value),
    /// It is inside a construct, whose exits must first be made to carry it.
    Within(LiveOut),
}

/// A value's way out of a construct, or from a loop's body to its continuing region.
struct LiveOut {
    /// Where the value is defined.
    home: Region,
    construct: Inst,
    continuing: Option<Region>,
    exits_seen: usize,
}

impl Reader<'_> {
    /// The value of an id that cannot be used as it is in the current region.
    #[inline(never)]
    pub(crate) fn bring_into_scope(&mut self, id: u32) -> Result<ValueInfo> {
        let scope = self.scopes.current();
        match self.ids.get(id).kind {
            // The structurizer makes it visible, once the whole function is read.
            IdKind::Value(info) if self.flow.is_unstructured => Ok(info),
            IdKind::Value(info) => Ok(ValueInfo { value: self.bring(info.value, 0)?, scope, ..info }),
            IdKind::Variable(variable, info) => {
                let info = ValueInfo { value: self.deref_variable(variable, info)?, scope, ..info };
                // Each function makes its own deref, whether or not an initializer has one.
                if scope != ScopeId::MODULE {
                    self.ids.get_mut(id)?.kind = IdKind::Variable(variable, info);
                }
                Ok(info)
            }
            _ => Err(self.ids.is_not(id, "a value")),
        }
    }

    fn deref_variable(&mut self, variable: Variable, info: ValueInfo) -> Result<Value> {
        let Some(function) = self.flow.function else {
            return match self.module.is_kernel() {
                true => self.emit_value(Op::DerefVar(variable), &[], info.declared),
                false => Err(Error::unsupported("a constant computed from a variable")),
            };
        };
        let data = &self.module[variable];
        // Locals are only ever added, so those of this function are no earlier than its first.
        let is_foreign = data.mode == tepui_ir::Mode::Function
            && self.module[function].locals().first().is_none_or(|&first| variable < first);
        ensure!(!is_foreign, "it uses a variable of another function");
        let ty = match self.module.types().as_pointer(info.declared) {
            Some(untyped) if untyped.pointee != data.ty => {
                self.intern(TypeKind::Pointer(untyped.to(data.ty)))
            }
            _ => info.declared,
        };
        Ok(self.emit_value_unchecked(Op::DerefVar(variable), &[], ty).1)
    }

    fn bring(&mut self, value: Value, depth: usize) -> Result<Value> {
        let Some(inst) = self
            .module
            .producer(value)
            .filter(|&inst| depth < limits::TYPE_DEPTH && self.module.can_rematerialize(inst))
        else {
            return self.carry(value);
        };
        if self.below_common_ancestor(self.module.parent(inst), self.scopes.region())?.0.is_none() {
            return Ok(value);
        }
        if let Some(&(copy, _)) =
            self.scopes.rematerialized.get(&value).filter(|&&(_, scope)| self.scopes.is_open(scope))
        {
            return Ok(copy);
        }
        self.count_addition(self.module.parent(inst))?;
        let mut operands = self.module.operands(inst);
        for operand in operands.iter_mut() {
            *operand = self.bring(*operand, depth + 1)?;
        }
        let copy = self.emit_unchecked(self.module.op(inst), &operands, &[self.module.type_of(value)]);
        self.module.set_flags(copy, self.module.flags(inst));
        let copy = self.module.result(copy);
        self.scopes.rematerialized.insert(value, (copy, self.scopes.current()));
        Ok(copy)
    }

    /// Charges one addition to the growth limit. It counts as several if `home` is deep, since walking out is slow.
    fn count_addition(&mut self, home: Region) -> Result<()> {
        self.scopes.added += 1 + self.scopes.depths[home] as usize / 128;
        GrowthLimit::of(self.module).spend(self.module, self.scopes.added)
    }

    /// For each region, its outermost ancestor (or itself) that lies strictly inside their nearest common ancestor.
    fn below_common_ancestor(&self, a: Region, b: Region) -> Result<(Option<Region>, Option<Region>)> {
        let (mut current, mut left) = ([a, b], [None; 2]);
        while current[0] != current[1] && current[0] != self.module.globals() {
            let deeper = usize::from(self.scopes.depths[current[1]] > self.scopes.depths[current[0]]);
            let construct = self.module.construct_of(current[deeper]).ok_or_else(not_dominated)?;
            left[deeper] = Some(std::mem::replace(&mut current[deeper], self.module.parent(construct)));
        }
        Ok(left.into())
    }

    /// Adds `value` to each exit between its definition and the current region, and gives the value that arrives.
    fn carry(&mut self, value: Value) -> Result<Value> {
        let mut live_out = match self.look_for(value, self.scopes.region(), None)? {
            Visibility::Visible(here) => return Ok(here),
            Visibility::Within(live_out) => live_out,
        };
        // The crossings further out, each with the exit that waits for the value.
        let mut waiting = Vec::new();
        loop {
            let (exit, there) = match self.next_exit(&mut live_out) {
                Some(exit) => {
                    self.count_addition(live_out.home)?;
                    match self.look_for(value, self.module.parent(exit), Some(exit))? {
                        Visibility::Visible(there) => (exit, there),
                        Visibility::Within(inner) => {
                            waiting.push((std::mem::replace(&mut live_out, inner), exit));
                            continue;
                        }
                    }
                }
                None => {
                    let received = self.receive(value, &live_out)?;
                    let Some((outer, exit)) = waiting.pop() else { return Ok(received) };
                    live_out = outer;
                    (exit, received)
                }
            };
            self.module.push_operand(exit, there);
        }
    }

    /// Looks for `value` from an exit of `region`, or from the region's present end.
    fn look_for(&self, value: Value, region: Region, exit: Option<Inst>) -> Result<Visibility> {
        // Instructions are only ever added, so handles are in program order.
        let precedes = |inst: Inst| exit.is_none_or(|exit| inst < exit);
        let (home, producer) = match self.module.definition(value) {
            Definition::Result(inst, _) => (self.module.parent(inst), Some(inst)),
            Definition::Parameter(home, _) => (home, None),
            Definition::Constant => return Ok(Visibility::Visible(value)),
        };
        let (from, into) = self.below_common_ancestor(home, region)?;
        let Some(construct) = from.and_then(|from| self.module.construct_of(from)) else {
            // A construct precedes what is inside it, but its results do not.
            let around = into.and_then(|into| self.module.construct_of(into));
            let is_defined = producer.is_none_or(|inst| precedes(inst) && around != Some(inst));
            return if is_defined { Ok(Visibility::Visible(value)) } else { Err(not_dominated()) };
        };
        let continuing = into.filter(|&into| self.module.construct_of(into) == Some(construct));
        let is_reachable = match continuing {
            Some(into) => self.module.op(construct) == Op::Loop && self.module.regions(construct)[1] == into,
            None => precedes(construct),
        };
        if !is_reachable {
            return Err(not_dominated());
        }
        Ok(match self.scopes.carried.get(&(value, construct, continuing.is_some())) {
            Some(&carried) => Visibility::Visible(carried),
            None => Visibility::Within(LiveOut { home, construct, continuing, exits_seen: 0 }),
        })
    }

    fn next_exit(&self, live_out: &mut LiveOut) -> Option<Inst> {
        let rest = &self.scopes.exits(live_out.construct)[live_out.exits_seen..];
        let index = rest.iter().position(|&exit| match live_out.continuing {
            Some(_) => matches!(self.module.op(exit), Op::Continue(_)),
            None => self.module.result_operands(exit).is_some(),
        })?;
        live_out.exits_seen += index + 1;
        Some(rest[index])
    }

    fn receive(&mut self, value: Value, &LiveOut { construct, continuing, .. }: &LiveOut) -> Result<Value> {
        let ty = self.module.type_of(value);
        self.check_may_cross_exits(ty)?;
        let carried = match continuing {
            Some(region) => self.module.add_parameter_like(region, value),
            None => self.module.add_result_like(construct, value),
        };
        self.scopes.carried.insert((value, construct, continuing.is_some()), carried);
        Ok(carried)
    }

    pub(super) fn check_may_cross_exits(&self, ty: Type) -> Result<()> {
        let types = self.module.types();
        if types.holds_handle(ty) || types.held_pointers(ty).contains(Modes::UNIFORM) {
            return Err(Error::unsupported(
                "an image, sampler or other handle that is chosen by control flow",
            ));
        }
        Ok(())
    }
}
