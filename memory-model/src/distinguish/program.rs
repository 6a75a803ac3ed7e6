//! The code of a test that a search has made up, and its text as a herd-style `.litmus` file.

use std::collections::BTreeSet;

use super::bound::MAX_LOCATIONS;
use crate::execution::Sets;
use crate::litmus::LitmusTest;
use crate::source::SourceError;

const LOCATIONS: [&str; MAX_LOCATIONS] = ["x", "y", "z", "u", "v", "w"];

#[derive(Clone, Debug, Default)]
pub(super) struct Program {
    pub(super) threads: Vec<ThreadCode>,
    /// Pairs of threads of which the first system-synchronizes-with the second.
    pub(super) system_order: Vec<(usize, usize)>,
}

#[derive(Clone, Debug)]
pub(super) struct ThreadCode {
    /// Its queue family, workgroup and subgroup.
    pub(super) groups: [usize; 3],
    pub(super) code: Vec<Instruction>,
}

/// An access or a barrier, with the arithmetic before it and the branch after it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Instruction {
    /// The sets that its events are in.
    pub(super) sets: Sets,
    pub(super) tags: Vec<String>,
    pub(super) location: usize,
    /// Whether it goes through the location's second reference.
    pub(super) is_alias: bool,
    pub(super) data: Data,
    pub(super) branch: Option<Branch>,
}

/// What a write writes. Reads are given by their registers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Data {
    /// A number that no other write has.
    #[default]
    Constant,
    /// The same, computed from these reads in a way that cancels out.
    DependentOn(Vec<usize>),
    /// The same, added to what a read-modify-write finds.
    Sum,
    /// What a read gave.
    Copy(usize),
}

/// A branch on what an instruction has read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Branch {
    /// To the next instruction, which only makes a control dependency.
    ToNext,
    /// To the end of the thread, if the value was 0.
    ToEnd,
}

impl Instruction {
    pub(super) fn is(&self, any_of: Sets) -> bool {
        self.sets.intersects(any_of)
    }

    pub(super) fn is_access(&self) -> bool {
        self.is(Sets::R | Sets::W)
    }

    pub(super) fn events(&self) -> usize {
        1 + usize::from(self.is(Sets::RMW))
    }

    fn reference(&self) -> String {
        format!("{}{}", LOCATIONS[self.location], if self.is_alias { "2" } else { "" })
    }

    /// Its dotted name, such as `st.atom.rel.dv.sc0.semsc0`.
    fn opcode(&self) -> String {
        let first = |choices: &[(Sets, &'static str)]| {
            choices.iter().find(|choice| self.sets.contains(choice.0)).map(|choice| choice.1.to_string())
        };
        let all = |among: Sets| (self.sets & among).iter_names().map(|(name, _)| name.to_lowercase());
        let kinds =
            [(Sets::RMW, "rmw"), (Sets::R, "ld"), (Sets::W, "st"), (Sets::CBAR, "cbar"), (Sets::F, "membar")];
        let strengths =
            [(Sets::ATOM, "atom"), (Sets::AV, "av"), (Sets::VIS, "vis"), (Sets::NONPRIV, "nonpriv")];
        let orders = [(Sets::ACQ | Sets::REL, "acq_rel"), (Sets::ACQ, "acq"), (Sets::REL, "rel")];
        let named_alike = [&SCOPES[..], &CLASSES, &NAMED_CLASSES, &[Sets::SEMAV, Sets::SEMVIS]].concat();

        let mut words: Vec<_> = all(Sets::AVDEVICE | Sets::VISDEVICE).collect();
        words.extend([first(&kinds), first(&strengths), first(&orders)].into_iter().flatten());
        words.extend(all(named_alike.into_iter().collect()));
        words.extend((self.data == Data::Sum).then(|| "add".into()));
        words.extend(self.tags.iter().cloned());
        words.join(".")
    }
}

/// The scopes, widest first.
pub(super) const SCOPES: [Sets; 4] = [Sets::DV, Sets::QF, Sets::WG, Sets::SG];
pub(super) const CLASSES: [Sets; 4] = [Sets::SC0, Sets::SC1, Sets::SC2, Sets::SC3];
/// The storage classes as semantics name them.
pub(super) const NAMED_CLASSES: [Sets; 4] = [Sets::SEMSC0, Sets::SEMSC1, Sets::SEMSC2, Sets::SEMSC3];

pub(super) fn location_name(location: usize) -> &'static str {
    LOCATIONS[location]
}

/// A thread's reads go to `r0`, `r1` and so on.
pub(super) fn register_name(thread: usize, register: usize) -> String {
    format!("P{thread}:r{register}")
}

/// The condition that these registers and locations end with these values.
pub(super) fn condition(values: impl IntoIterator<Item = (String, u32)>) -> String {
    let terms: Vec<_> = values.into_iter().map(|(name, value)| format!("{name} == {value}")).collect();
    format!("({})", if terms.is_empty() { "0 == 0".into() } else { terms.join(r" /\ ") })
}

pub(super) fn parse(text: &str) -> Result<LitmusTest, SourceError> {
    LitmusTest::parse("test", text)
}

impl ThreadCode {
    fn reads(&self) -> usize {
        self.code.iter().filter(|instruction| instruction.is(Sets::R)).count()
    }

    /// Its column of the table. `writes` counts the writes of the test so far.
    fn column(&self, thread: usize, writes: &mut u32) -> Vec<String> {
        let [family, workgroup, subgroup] = self.groups;
        let mut lines = vec![format!("P{thread}@sg {subgroup}, wg {workgroup}, qf {family}")];
        let (mut reads, scratch, end) = (0, format!("r{}", self.reads()), format!("LC{thread}"));
        for instruction in &self.code {
            let mut operands = Vec::from_iter(instruction.is(Sets::R).then(|| format!("r{reads}")));
            operands.extend(instruction.is_access().then(|| instruction.reference()));
            operands.extend(instruction.is(Sets::CBAR).then(|| "0".into()));
            if instruction.is(Sets::W) {
                *writes += 1;
                operands.push(match &instruction.data {
                    Data::Constant | Data::Sum => writes.to_string(),
                    Data::Copy(register) => format!("r{register}"),
                    Data::DependentOn(registers) => {
                        let mut zero = "0";
                        for register in registers {
                            lines.push(format!("and {scratch}, r{register}, {zero}"));
                            zero = &scratch;
                        }
                        lines.push(format!("add {scratch}, {zero}, {writes}"));
                        scratch.clone()
                    }
                });
            }
            lines.push(format!("{} {}", instruction.opcode(), operands.join(", ")).trim_end().into());
            match instruction.branch {
                Some(Branch::ToNext) => {
                    lines.extend([format!("beq r{reads}, 0, {end}{reads}"), format!("{end}{reads}:")]);
                }
                Some(Branch::ToEnd) => lines.push(format!("beq r{reads}, 0, {end}")),
                None => {}
            }
            reads += usize::from(instruction.is(Sets::R));
        }
        lines.extend(self.code.iter().any(|it| it.branch == Some(Branch::ToEnd)).then(|| format!("{end}:")));
        lines
    }
}

impl Program {
    fn accesses(&self) -> impl Iterator<Item = &Instruction> {
        self.threads.iter().flat_map(|thread| &thread.code).filter(|instruction| instruction.is_access())
    }

    fn locations(&self) -> impl Iterator<Item = &'static str> {
        BTreeSet::from_iter(self.accesses().map(|access| access.location)).into_iter().map(location_name)
    }

    /// The line that makes every register and location part of an outcome.
    pub(super) fn observing_all(&self) -> String {
        let registers = self.threads.iter().enumerate().flat_map(|(thread, code)| {
            (0..code.reads()).map(move |register| register_name(thread, register))
        });
        let names: Vec<_> = registers.chain(self.locations().map(String::from)).collect();
        format!("locations [{}]\n", names.join("; "))
    }

    /// The test up to its claim. Its writes, counted from 1 down each thread in turn, write their own numbers.
    pub(super) fn text(&self, name: &str) -> String {
        let aliases = self.accesses().filter(|access| access.is_alias);
        let aliases = aliases.map(|it| format!("{} aliases {}; ", it.reference(), LOCATIONS[it.location]));
        let values: String = self
            .locations()
            .map(|name| format!("{name} = 0; "))
            .chain(BTreeSet::from_iter(aliases))
            .collect();
        let mut text = format!("Vulkan {name}\n{{ {values}}}\n");
        if !self.system_order.is_empty() {
            let pairs: Vec<_> = self.system_order.iter().map(|(a, b)| format!("ssw {a} {b};")).collect();
            text += &format!("{{ {} }}\n", pairs.join(" "));
        }
        let writes = &mut 0;
        let columns: Vec<_> = self.threads.iter().enumerate().map(|(id, it)| it.column(id, writes)).collect();
        for row in 0..columns.iter().map(Vec::len).max().unwrap_or(0) {
            let cell = |column: &Vec<String>| {
                let width = column.iter().map(String::len).max().unwrap_or(0);
                format!("{:width$}", column.get(row).map_or("", String::as_str))
            };
            text += &(columns.iter().map(cell).collect::<Vec<_>>().join(" | ") + " ;\n");
        }
        text
    }
}
