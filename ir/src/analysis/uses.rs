//! Who uses each value, and which exits lead to each construct.

use std::marker::PhantomData;

use crate::{Handle, Inst, Module, SideTable, Value};

/// A linked list for each key. All the links are in one vector.
#[derive(Debug)]
struct MultiMap<K: Handle, T> {
    /// The first and last link of each list.
    ends: SideTable<K, Option<(u32, u32)>>,
    links: Vec<(T, Option<u32>)>,
}

impl<K: Handle, T: Copy> MultiMap<K, T> {
    fn new() -> Self {
        Self { ends: SideTable::new(), links: Vec::new() }
    }

    fn push(&mut self, key: K, item: T) {
        let link = self.links.len() as u32;
        self.links.push((item, None));
        match &mut self.ends[key] {
            Some((_, last)) => self.links[std::mem::replace(last, link) as usize].1 = Some(link),
            ends => *ends = Some((link, link)),
        }
    }

    fn get(&self, key: K) -> impl Iterator<Item = T> {
        let first = self.ends[key].map(|(first, _)| first);
        std::iter::successors(first, |&link| self.links[link as usize].1)
            .map(|link| self.links[link as usize].0)
    }
}

/// One operand of one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Use {
    /// The instruction.
    pub inst: Inst,
    /// The operand's index.
    pub index: usize,
}

/// The instructions that use each value. Mentions in types and declarations do not count.
#[derive(Debug)]
pub struct Uses<'m> {
    lists: MultiMap<Value, Use>,
    module: PhantomData<&'m Module>,
}

impl<'m> Uses<'m> {
    /// Finds every use in the module.
    pub fn new(module: &'m Module) -> Self {
        let mut lists = MultiMap::new();
        for inst in module.insts(module.globals()).chain(module.all_insts()) {
            for (index, &operand) in module.operands(inst).iter().enumerate() {
                lists.push(operand, Use { inst, index });
            }
        }
        Self { lists, module: PhantomData }
    }

    /// The uses of a value, in program order.
    pub fn of(&self, value: Value) -> impl Iterator<Item = Use> {
        self.lists.get(value)
    }

    /// Whether the value has a use.
    pub fn is_used(&self, value: Value) -> bool {
        self.lists.ends[value].is_some()
    }
}

/// The exits whose [target](Module::exit_target) is each construct.
#[derive(Debug)]
pub struct Exits<'m> {
    lists: MultiMap<Inst, Inst>,
    module: PhantomData<&'m Module>,
}

impl<'m> Exits<'m> {
    /// Finds every exit in the module.
    pub fn new(module: &'m Module) -> Self {
        let mut lists = MultiMap::new();
        for inst in module.all_insts() {
            if let Some(target) = module.exit_target(inst) {
                lists.push(target, inst);
            }
        }
        Self { lists, module: PhantomData }
    }

    /// The exits that leave a construct or move between its regions, in program order.
    pub fn of(&self, construct: Inst) -> impl Iterator<Item = Inst> {
        self.lists.get(construct)
    }
}
