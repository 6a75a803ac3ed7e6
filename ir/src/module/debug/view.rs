//! Debug information as it stands after edits, for a writer or a back end.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{DebugKind, DebugNode, DebugOperand, DebugRecord, DebugTarget};
use crate::{Cursor, Function, Inst, Mode, Module, Name, Region, SideTable, Value, Variable};

/// A module's debug information, with nothing in it that has been removed or is out of sight.
///
/// It takes one walk over a module that has such information, and none over any other.
///
/// ```
/// use tepui_ir::{DebugTarget, DebugView, Module};
///
/// let mut module = Module::parse(
///     r#"tepui 1
///     debug !0 = LocalVariable("twice")
///     fn @f(%x: u32) {
///       %sum = iadd %x, %x
///       debug.value !0 = %sum
///       return
///     }"#,
/// )?;
/// let [sum, exit] = module.all_insts().collect::<Vec<_>>()[..] else { unreachable!() };
/// assert_eq!(DebugView::new(&module).records(exit)[0].target, DebugTarget::Value(module.result(sum)));
///
/// module.remove(sum);
/// assert_eq!(DebugView::new(&module).records(exit)[0].target, DebugTarget::Unknown);
/// # Ok::<(), tepui_ir::ParseError>(())
/// ```
#[derive(Debug)]
pub struct DebugView<'m> {
    module: &'m Module,
    records: FxHashMap<Inst, Vec<DebugRecord>>,
    /// For each node that is in use, how many such come before it.
    numbers: Vec<Option<u32>>,
}

/// What the code at some place may name.
#[derive(Default)]
struct Visibility {
    /// The region of each value whose definition the walk has passed.
    homes: SideTable<Value, Option<Region>>,
    is_open: SideTable<Region, bool>,
    owners: SideTable<Variable, Option<Function>>,
}

enum Step {
    Enter(Region),
    Visit(Inst),
    Define(Inst),
    Leave(Region),
}

impl<'m> DebugView<'m> {
    /// The view of a module.
    pub fn new(module: &'m Module) -> Self {
        let mut view = Self { module, records: FxHashMap::default(), numbers: Vec::new() };
        if module.has_debug_info() {
            let mut visibility = Visibility::default();
            module.iter_functions().for_each(|function| view.function(function, &mut visibility));
            view.number_nodes();
        }
        view
    }

    /// The records just before an instruction, in order. That instruction could have each target as an operand.
    pub fn records(&self, before: Inst) -> &[DebugRecord] {
        self.records.get(&before).map_or(&[], Vec::as_slice)
    }

    /// The nodes, in order, less the inlined calls of which nothing is left.
    pub fn nodes(&self) -> impl Iterator<Item = DebugNode> {
        self.module.debug_nodes().map(|(node, _)| node).filter(|&node| self.number(node).is_some())
    }

    /// The place of a node among the [`nodes`](Self::nodes).
    pub fn number(&self, node: DebugNode) -> Option<u32> {
        *self.numbers.get(node.index())?
    }

    /// A node's operands. Variables and values that have gone are [unknown](DebugOperand::Unknown).
    pub fn operands(&self, node: DebugNode) -> impl Iterator<Item = DebugOperand> + use<'m> {
        let module = self.module;
        module[node].operands.iter().map(move |operand| match *operand {
            DebugOperand::Variable(it) if !module.has_variable(it) || module[it].mode == Mode::Function => {
                DebugOperand::Unknown
            }
            DebugOperand::Value(it) if !module.has_value(it) || !module.is_module_level(it) => {
                DebugOperand::Unknown
            }
            DebugOperand::Value(value) => DebugOperand::Value(module.resolve(value)),
            ref other => other.clone(),
        })
    }

    /// The name that the source program has for each variable that holds all of one of its own.
    pub fn variable_names(&self) -> SideTable<Variable, Name> {
        let (module, mut names) = (self.module, SideTable::<Variable, Name>::new());
        let globals = module.debug_nodes().filter_map(|(node, data)| Some((data.variable()?, node)));
        let code = module.has_debug_info().then(|| module.all_insts()).into_iter().flatten();
        let locals = code.flat_map(|inst| self.records(inst)).filter_map(|record| match record.target {
            DebugTarget::Variable(variable) if record.path.is_empty() => Some((variable, record.variable)),
            _ => None,
        });
        for (variable, node) in globals.chain(locals) {
            if names[variable].is_empty() {
                names[variable] = module[node].name().cloned().unwrap_or_default();
            }
        }
        names
    }

    fn function(&mut self, function: Function, visibility: &mut Visibility) {
        let module = self.module;
        module[function].locals().iter().for_each(|&local| visibility.owners[local] = Some(function));
        let mut steps = vec![Step::Enter(module[function].body())];
        while let Some(step) = steps.pop() {
            match step {
                Step::Enter(region) => {
                    visibility.is_open[region] = true;
                    module.parameters(region).iter().for_each(|&it| visibility.homes[it] = Some(region));
                    steps.push(Step::Leave(region));
                    steps.extend(module.first(region).map(Step::Visit));
                }
                Step::Visit(inst) => {
                    self.add_records(inst, function, visibility);
                    steps.extend(module.next(inst).map(Step::Visit));
                    steps.push(Step::Define(inst));
                    steps.extend(module.regions(inst).iter().rev().copied().map(Step::Enter));
                }
                Step::Define(inst) => {
                    module
                        .results(inst)
                        .iter()
                        .for_each(|&it| visibility.homes[it] = Some(module.parent(inst)));
                }
                Step::Leave(region) => visibility.is_open[region] = false,
            }
        }
    }

    fn add_records(&mut self, inst: Inst, function: Function, visibility: &Visibility) {
        let module = self.module;
        let visible = |value| {
            let value = Some(module.resolve(value)).filter(|&value| module.has_value(value))?;
            let is_open = visibility.homes[value].is_some_and(|home| visibility.is_open[home]);
            (is_open || module.is_module_level(value) && !module.is_undef(value)).then_some(value)
        };
        let is_there = |it| {
            module.has_variable(it)
                && (module[it].mode != Mode::Function || visibility.owners[it] == Some(function))
        };
        let mut records = Vec::from_iter(module.debug_records(Cursor::Before(inst)).filter_map(|record| {
            let target = match record.target {
                DebugTarget::Variable(variable) => is_there(variable).then_some(record.target)?,
                DebugTarget::Pointee(pointer) => DebugTarget::Pointee(visible(pointer)?),
                DebugTarget::Value(value) => visible(value).map_or(DebugTarget::Unknown, DebugTarget::Value),
                DebugTarget::Unknown => DebugTarget::Unknown,
            };
            Some(DebugRecord { target, ..record.clone() })
        }));
        if records.is_empty() {
            return;
        }
        // No debugger can stop between two records, so only the last about each part counts.
        let mut seen = FxHashSet::default();
        records.reverse();
        records.retain(|record| {
            let instance = record.location.and_then(|location| module[location].inlined_at);
            let is_memory = matches!(record.target, DebugTarget::Variable(_) | DebugTarget::Pointee(_));
            seen.insert((record.variable, instance, record.path.clone(), is_memory))
        });
        records.reverse();
        self.records.insert(inst, records);
    }

    fn number_nodes(&mut self) {
        let module = self.module;
        let of_records = self.records.values().flatten();
        let of_code = module.views_in_any_order().filter_map(|view| module.source_loc(view.inst));
        let locations = of_code.chain(of_records.clone().filter_map(|record| record.location));
        let mut pending: Vec<_> = locations.flat_map(|location| module[location].nodes()).collect();
        pending.extend(of_records.flat_map(|record| record.expression.into_iter().chain([record.variable])));
        pending.extend(module.iter_functions().filter_map(|function| module.debug_function(function)));
        pending.extend(module.debug_nodes().filter(|(_, it)| it.kind != DebugKind::InlinedAt).map(|it| it.0));

        self.numbers = vec![None; module.debug_nodes().len()];
        while let Some(node) = pending.pop() {
            if let Some(number @ None) = self.numbers.get_mut(node.index()) {
                *number = Some(0);
                pending.extend((0..module[node].operands.len()).filter_map(|index| module[node].node(index)));
            }
        }
        self.numbers.iter_mut().flatten().zip(0..).for_each(|(number, count)| *number = count);
    }
}

impl Module {
    /// Takes the records out of the module, and all handles to what has gone out of its nodes, so that those handles can
    /// be given out again. It returns each record with the instruction that it stood before.
    pub(in crate::module) fn detach_debug_records(&mut self) -> Vec<(Inst, DebugRecord)> {
        if !self.has_debug_info() {
            return Vec::new();
        }
        let view = DebugView::new(self);
        let operands: Vec<Vec<_>> =
            self.debug_nodes().map(|(node, _)| view.operands(node).collect()).collect();
        let records =
            view.records.into_iter().flat_map(|(inst, list)| list.into_iter().map(move |it| (inst, it)));
        let (records, mut functions) = (records.collect(), SideTable::new());
        self.iter_functions().for_each(|function| functions[function] = self.debug_function(function));

        let debug = self.source_debug_mut();
        debug.nodes.iter_mut().zip(operands).for_each(|(data, operands)| data.operands = operands);
        (debug.functions, debug.records, debug.records_added) = (functions, FxHashMap::default(), 0);
        records
    }
}
