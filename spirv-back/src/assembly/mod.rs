//! Prints SPIR-V as the assembly that spirv-as reads.
//!
//! rspirv's disassembler rounds some constants, misquotes strings and refuses the newest instructions, so this one walks
//! the grammar itself. A word that has no name there is printed as `!` and its number, which spirv-as takes as it is.
//! After that spirv-as reads no more names of enumerants in the instruction, so the rest are printed in the same way.

mod enumerants;

use std::fmt::Write;

use rspirv::grammar::{LogicalOperand, OperandKind, OperandQuantifier, ext_inst_table};
use rspirv::spirv::Op as Opcode;
use rustc_hash::{FxHashMap, FxHashSet};
use tepui_spirv::grammar;

use enumerants::Enumerant;

const HEADER_WORDS: usize = 5;

/// The column at which each instruction's name starts.
const INDENT: usize = 15;

/// The most characters of a debug name that an id takes.
const LONGEST_NAME: usize = 64;

/// Prints a module that [`write()`](crate::write) has made.
///
/// Ids take their names from `OpName`. Assembled for the version that its header states, the text gives the same
/// instructions again.
///
/// ```
/// let module = tepui_ir::Module::parse(r#"tepui 1 entry fragment "main" @main fn @main() { return }"#)?;
/// let text = tepui_spirv_back::to_assembly(&tepui_spirv_back::write(&module)?);
/// assert!(text.contains(r#"OpEntryPoint Fragment %main "main""#));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn to_assembly(words: &[u32]) -> String {
    let [_, major, minor, _] = words.get(1).copied().unwrap_or(0).to_be_bytes();
    let mut printer =
        Printer { text: format!("; SPIR-V\n; Version: {major}.{minor}\n"), ..Printer::default() };
    let mut taken = FxHashSet::default();
    for instruction in instructions(words).filter(|it| it[0] & 0xffff == Opcode::Name as u32 && it.len() > 2)
    {
        printer.name(instruction[1], &take_string(&mut &instruction[2..]), &mut taken);
    }
    instructions(words).for_each(|instruction| printer.instruction(instruction));
    printer.text
}

fn instructions(words: &[u32]) -> impl Iterator<Item = &[u32]> {
    let mut rest = words.get(HEADER_WORDS..).unwrap_or_default();
    std::iter::from_fn(move || {
        let count = (*rest.first()? >> 16) as usize;
        rest.split_off(..count.clamp(1, rest.len()))
    })
}

fn take_string(words: &mut &[u32]) -> String {
    let bytes: Vec<u8> =
        words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
    *words = words.get(bytes.len() / 4 + 1..).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A type whose literals depend on it.
#[derive(Clone, Copy)]
enum Number {
    Int { bits: u32, signed: bool },
    Float { bits: u32 },
}

#[derive(Default)]
struct Printer {
    text: String,
    names: FxHashMap<u32, String>,
    /// The type that each id is, or that its value has, if that is a scalar number.
    numbers: FxHashMap<u32, Number>,
    /// The name of each extended instruction set.
    sets: FxHashMap<u32, String>,
}

/// What is left of the instruction that is being printed.
struct Operands<'w> {
    words: &'w [u32],
    /// The kinds still to come, the next one last.
    expected: Vec<LogicalOperand>,
    /// The type of its constant, or of its selector.
    number: Option<Number>,
    /// The id that was printed last.
    last_id: u32,
    /// Whether a word has been printed as a plain number.
    is_raw: bool,
}

impl Printer {
    fn name(&mut self, id: u32, debug_name: &str, taken: &mut FxHashSet<String>) {
        let spelled =
            debug_name.chars().take(LONGEST_NAME).map(|it| if it.is_ascii_alphanumeric() { it } else { '_' });
        let mut name: String = spelled.collect();
        if name.bytes().all(|byte| byte.is_ascii_digit()) {
            return;
        }
        while !taken.insert(name.clone()) {
            let _ = write!(name, "_{id}");
        }
        self.names.insert(id, name);
    }

    fn id(&self, id: u32) -> String {
        self.names.get(&id).map_or_else(|| format!("%{id}"), |name| format!("%{name}"))
    }

    fn instruction(&mut self, instruction: &[u32]) {
        let mut words = &instruction[1..];
        let Some(grammar) = grammar::of(instruction[0] & 0xffff) else {
            instruction.iter().for_each(|word| _ = write!(self.text, " !{word}"));
            return self.text.push('\n');
        };
        let (has_type, has_result) = grammar.has_type_and_result();
        let [ty, result] =
            [has_type, has_result].map(|has| has.then(|| words.split_off_first().copied()).flatten());
        let target = result.map(|id| format!("{} = ", self.id(id))).unwrap_or_default();
        let ty_text = ty.map(|id| format!(" {}", self.id(id))).unwrap_or_default();
        let _ = write!(self.text, "{target:>INDENT$}Op{}{ty_text}", grammar.name);

        let number = ty.or(words.first().copied()).and_then(|id| self.numbers.get(&id).copied());
        if let Some(result) = result {
            self.define(result, grammar.opcode(), words, number.filter(|_| has_type));
        }
        let mut operands = Operands { words, expected: Vec::new(), number, last_id: 0, is_raw: false };
        operands.expect(grammar.operands);
        while let Some(&word) = operands.words.first() {
            let text = self.operand(word, &mut operands);
            let _ = write!(self.text, " {text}");
        }
        self.text.push('\n');
    }

    fn define(&mut self, id: u32, opcode: Opcode, mut words: &[u32], of_type: Option<Number>) {
        let number = match (opcode, words) {
            (Opcode::TypeInt, &[bits, signed]) => Some(Number::Int { bits, signed: signed != 0 }),
            (Opcode::TypeFloat, &[bits, ..]) => Some(Number::Float { bits }),
            _ => of_type,
        };
        self.numbers.extend(number.map(|number| (id, number)));
        if opcode == Opcode::ExtInstImport {
            self.sets.insert(id, take_string(&mut words));
        }
    }

    /// Takes the operand that starts with `word`, and gives its text.
    fn operand(&self, word: u32, rest: &mut Operands<'_>) -> String {
        use OperandKind::*;
        let kind = rest.next_kind();
        match kind {
            Some(LiteralString) => {
                return format!(
                    "\"{}\"",
                    take_string(&mut rest.words).replace('\\', "\\\\").replace('"', "\\\"")
                );
            }
            Some(LiteralContextDependentNumber) => return rest.take_number(),
            _ => rest.words = &rest.words[1..],
        }
        let name = match kind {
            Some(IdRef | IdScope | IdMemorySemantics) => {
                rest.last_id = word;
                return self.id(word);
            }
            Some(LiteralInteger) => return word.to_string(),
            Some(LiteralExtInstInteger) => {
                let table = self.sets.get(&rest.last_id).and_then(|set| Some((set, ext_inst_table(set)?)));
                // spirv-as reads by number the non-semantic sets that it does not know.
                let row = table.filter(|(set, _)| {
                    !set.contains("Debug") || set.contains("Info") || set.ends_with("Printf")
                });
                let row = row.and_then(|(_, table)| table.lookup_opcode(word));
                row.map(|row| {
                    rest.expect(row.operands);
                    row.opname.to_string()
                })
            }
            Some(LiteralSpecConstantOpInteger) => grammar::of(word).map(|inner| {
                rest.expect(inner.operands);
                inner.name.to_string()
            }),
            kind => kind.and_then(|kind| Enumerant::of(kind, word)).and_then(|enumerant| {
                rest.expect(&enumerant.parameters);
                enumerant.name
            }),
        };
        rest.is_raw |= name.is_none();
        name.filter(|_| !rest.is_raw).unwrap_or_else(|| format!("!{word}"))
    }
}

impl Operands<'_> {
    /// Makes these the next kinds, without any result type and result id.
    fn expect(&mut self, kinds: &[LogicalOperand]) {
        let is_operand =
            |it: &&LogicalOperand| !matches!(it.kind, OperandKind::IdResultType | OperandKind::IdResult);
        self.expected.extend(kinds.iter().filter(is_operand).rev().cloned());
    }

    fn next_kind(&mut self) -> Option<OperandKind> {
        use OperandKind::*;
        let next = self.expected.pop()?;
        if next.quantifier == OperandQuantifier::ZeroOrMore {
            self.expected.push(next.clone());
        }
        let (first, second) = match next.kind {
            PairLiteralIntegerIdRef => (LiteralContextDependentNumber, IdRef),
            PairIdRefLiteralInteger => (IdRef, LiteralInteger),
            PairIdRefIdRef => (IdRef, IdRef),
            kind => return Some(kind),
        };
        self.expected.push(LogicalOperand { kind: second, quantifier: OperandQuantifier::One });
        Some(first)
    }

    /// A constant, or the value of a case. Floats that decimal digits might not give back exactly are printed as bits.
    fn take_number(&mut self) -> String {
        let is_wide = matches!(self.number, Some(Number::Int { bits: 64, .. } | Number::Float { bits: 64 }));
        let words;
        (words, self.words) = self.words.split_at(self.words.len().min(1 + usize::from(is_wide)));
        let bits = words.iter().rev().fold(0, |high, &word| high << 32 | u64::from(word));
        let (single, double) = (f32::from_bits(words[0]), f64::from_bits(bits));
        match self.number {
            Some(Number::Int { signed: false, .. }) => bits.to_string(),
            Some(Number::Int { bits: 64, .. }) => (bits as i64).to_string(),
            Some(Number::Int { .. }) => (words[0] as i32).to_string(),
            Some(Number::Float { bits: 32 }) if single.is_normal() || bits == 0 => format!("{single:?}"),
            Some(Number::Float { bits: 64 }) if double.is_normal() || bits == 0 => format!("{double:?}"),
            _ => words.iter().map(|word| format!("!{word:#x}")).collect::<Vec<_>>().join(" "),
        }
    }
}
