//! Prints an op with its operands and attributes. `parse/op.rs` is the inverse.

use super::{Printer, applied, bracketed, or_removed};
use crate::text::spelling::{NON_UNIFORM_ACCESS, flag_names, quoted};
use crate::{
    Access, Alignment, Atomic, Flags, Image, Inst, Io, Module, Op, Qualifiers, Scope, Semantics, Shuffle,
    Site, Slot, Subgroup, Tags,
};

impl Printer<'_> {
    pub(super) fn operation(&mut self, inst: Inst) -> String {
        let module = self.module;
        let op = module.op(inst);
        let values = module.operands(inst);
        let shown = match op {
            Op::Loop => &[],
            Op::Switch => values.get(..1).unwrap_or(&[]),
            _ => &values[..],
        };
        let mut operands: Vec<String> = shown.iter().map(|&value| self.value(value)).collect();
        operands.splice(..0, op.variable().map(|variable| self.variable_name(variable)));
        let mut head = op.to_string();
        match op {
            Op::Extract(index) | Op::Insert(index) | Op::DerefStruct(index) => {
                operands.push(index.to_string())
            }
            Op::SystemValue(built_in) => operands.push(built_in.to_string()),
            Op::Break(_) if self.is_yield(inst) => head = "yield".into(),
            Op::Break(target) | Op::Continue(target) => operands.insert(0, or_removed(&self.labels[target])),
            Op::Call(callee) => {
                head = format!("call {}({})", self.function_name(callee), join_all(&mut operands))
            }
            Op::Intrinsic(row) => head = format!("{}({})", self.intrinsic_name(row), join_all(&mut operands)),
            Op::Loop => {
                head.extend(module.regions(inst).first().map(|&body| self.parameter_list(body, &values)))
            }
            _ => head.extend(op.site().map(|site| self.site(site))),
        }
        let mut attributes = attributes(module, op);
        attributes.extend(inst_flags(module.flags(inst)));
        if let Some(at) = module.location(inst) {
            attributes.push(self.location(at));
        }
        let space = if operands.is_empty() { "" } else { " " };
        format!("{head}{space}{}{}", operands.join(", "), bracketed(&attributes))
    }

    fn site(&self, site: Site) -> String {
        let site = &self.module[site];
        let variables: Vec<_> = site.variables.iter().map(|&variable| self.variable_name(variable)).collect();
        let immediate =
            if site.immediate == 0 { String::new() } else { format!(" plus({})", site.immediate) };
        let members: Vec<_> = site.members.iter().map(u32::to_string).collect();
        let member =
            if members.is_empty() { String::new() } else { format!(" {}", applied("member", &members)) };
        format!(" {} {}{member}{immediate}", site.addressing, applied(site.mode, &variables))
    }
}

pub(super) fn inst_flags(flags: Flags) -> Vec<String> {
    let mut names = flag_names(flags);
    if flags.contains(Flags::EXACT) && !flags.fast_math().is_empty() {
        names.push(format!("allow({})", flag_set(flags.fast_math())));
    }
    names.extend(flags.rounding().map(|mode| format!("rounding({mode})")));
    names.extend(flags.denormals().map(|mode| format!("denormals({mode})")));
    names
}

fn join_all(operands: &mut Vec<String>) -> String {
    std::mem::take(operands).join(", ")
}

/// Its name in the text form, such as `iadd` or `atomic.exchange`.
impl std::fmt::Display for Op {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Op::Alu(op) => f.write_str(op.name()),
            Op::Atomic(atomic) => write!(f, "atomic.{}", atomic.op),
            Op::AtomicAt(_, atomic) => write!(f, "atomic_at.{}", atomic.op),
            Op::Image(image) => write!(f, "image.{}", image.op),
            Op::Io(io) => write!(f, "io.{}", io.op),
            Op::Derivative(derivative) => write!(f, "derivative.{derivative}"),
            Op::Subgroup(Subgroup::Basic(op)) => write!(f, "subgroup.{op}"),
            Op::Subgroup(Subgroup::BallotCount(scan)) => write!(f, "subgroup.ballot_count.{scan}"),
            Op::Subgroup(Subgroup::Combine(op, scan)) => write!(f, "subgroup.{op}.{scan}"),
            Op::BreakIf(when) => f.write_str(if when { "break_if" } else { "break_unless" }),
            Op::Intrinsic(_) => f.write_str("intrinsic"),
            op => f.write_str(op.fixed_name()),
        }
    }
}

fn attributes(module: &Module, op: Op) -> Vec<String> {
    let access = |stated| access(module, stated);
    match op {
        Op::Shuffle(shuffle) => {
            let lane = |&lane: &u8| if lane == Shuffle::UNDEFINED { "_".into() } else { lane.to_string() };
            vec![applied("lanes", &shuffle.lanes().iter().map(lane).collect::<Vec<_>>())]
        }
        Op::SpecConstant(id) => vec![format!("id({id})")],
        Op::BufferSize(_, granule) => vec![format!("granule({granule})")],
        Op::DerefCast(known) => alignment(known).into_iter().collect(),
        Op::Copy(target, source) => {
            let sides = [("target", access(target)), ("source", access(source))];
            sides
                .iter()
                .filter(|(_, list)| !list.is_empty())
                .map(|(side, list)| applied(side, list))
                .collect()
        }
        Op::Atomic(atomic) | Op::AtomicAt(_, atomic) => {
            [atomic_attributes(atomic), access(atomic.access)].concat()
        }
        Op::Barrier(barrier) => {
            let mut list = Vec::from_iter(barrier.execution.map(|scope| format!("execution({scope})")));
            list.push(format!("scope({})", barrier.scope));
            list.extend(semantics("semantics", barrier.semantics));
            list.extend(tags(module, barrier.tags));
            list
        }
        Op::Image(image) => image_attributes(image),
        Op::Io(io) => io_attributes(io),
        _ => op.access().map_or_else(Vec::new, access),
    }
}

fn atomic_attributes(atomic: Atomic) -> Vec<String> {
    let mut list = vec![format!("scope({})", atomic.scope)];
    list.extend(semantics("semantics", atomic.semantics));
    list.extend(semantics("failure", atomic.failure));
    list
}

fn image_attributes(image: Image) -> Vec<String> {
    let words = [(image.compare, "compare"), (image.project, "project"), (image.sparse, "sparse")];
    let mut list: Vec<String> =
        words.into_iter().filter(|&(holds, _)| holds).map(|(_, word)| word.into()).collect();
    list.extend((!image.options.is_empty()).then(|| format!("options({})", flag_set(image.options))));
    list
}

fn io_attributes(io: Io) -> Vec<String> {
    let mut list = vec![match io.slot() {
        Slot::Location(location) => format!("location({location})"),
        Slot::BuiltIn(built_in) => format!("built_in({built_in})"),
    }];
    list.extend((io.component != 0).then(|| format!("component({})", io.component)));
    list.extend((io.span != 1).then(|| format!("span({})", io.span)));
    list.extend(flag_names(io.flags));
    list
}

fn semantics(key: &str, semantics: Semantics) -> Option<String> {
    (!semantics.is_empty()).then(|| format!("{key}({})", flag_set(semantics)))
}

fn tags(module: &Module, tags: Tags) -> Option<String> {
    let names: Vec<_> = module.tag_names(tags).iter().map(|name| quoted(name)).collect();
    (!names.is_empty()).then(|| applied("tags", &names))
}

fn access(module: &Module, access: Access) -> Vec<String> {
    let mut list = qualifier_names(access.qualifiers);
    list.extend((access.scope != Scope::default()).then(|| format!("visibility({})", access.scope)));
    list.extend(alignment(access.alignment));
    list.extend(tags(module, access.tags));
    list
}

fn alignment(alignment: Alignment) -> Option<String> {
    match (alignment.multiple(), alignment.offset()) {
        (1, _) => None,
        (multiple, 0) => Some(format!("align({multiple})")),
        (multiple, offset) => Some(format!("align({multiple}, {offset})")),
    }
}

pub(super) fn qualifier_names(qualifiers: Qualifiers) -> Vec<String> {
    let mut names = flag_names(qualifiers - Qualifiers::NON_UNIFORM);
    names.extend(qualifiers.contains(Qualifiers::NON_UNIFORM).then(|| NON_UNIFORM_ACCESS.into()));
    names
}

/// `a|b`, or `none`.
pub(super) fn flag_set<F: bitflags::Flags>(flags: F) -> String {
    if flags.is_empty() { "none".into() } else { flag_names(flags).join("|") }
}
