//! The instructions and declarations of Dat3M's PTX tests. `herd` parses the table and the claim around them.
//!
//! A CTA is a workgroup and a GPU is a queue family, so the scopes `cta`, `gpu` and `sys` are the IR's workgroup,
//! queue family and device. An operation's proxy is a tag.

use tepui_ir::{AluOp, AtomicOp, Scope, Semantics};

use super::ast::{Instruction, Operand, ParsedTest};
use super::herd::{operand, operands, register};
use super::opcode::Opcode;
use crate::execution::{Sets, UPDATE_TAG};
use crate::source::{Parsed, Scanner};

const PROXIES: [(&str, &str); 4] =
    [("generic", "GEN"), ("texture", "TEX"), ("surface", "SUR"), ("constant", "CON")];

const SCOPES: [(&str, Scope); 3] =
    [("cta", Scope::Workgroup), ("gpu", Scope::QueueFamily), ("sys", Scope::Device)];

const RELAXED: (&str, Semantics) = ("relaxed", Semantics::empty());
const ACQUIRE: (&str, Semantics) = ("acquire", Semantics::ACQUIRE.union(Semantics::BUFFER));
const RELEASE: (&str, Semantics) = ("release", Semantics::RELEASE.union(Semantics::BUFFER));
const BOTH: (&str, Semantics) = ("acq_rel", Semantics::ACQUIRE_RELEASE.union(Semantics::BUFFER));
const SEQUENTIAL: (&str, Semantics) = ("sc", Semantics::SEQUENTIAL.union(Semantics::BUFFER));

#[derive(Clone, Copy)]
enum Mnemonic {
    Load(&'static str),
    Store(&'static str),
    /// An update that gives the old value. Each of these four has its proxy.
    Atom(&'static str),
    /// An update that gives nothing.
    Reduce(&'static str),
    Fence,
    Barrier,
}

const MNEMONICS: [(&str, Mnemonic); 12] = [
    ("ld", Mnemonic::Load("GEN")),
    ("tld", Mnemonic::Load("TEX")),
    ("suld", Mnemonic::Load("SUR")),
    ("cold", Mnemonic::Load("CON")),
    ("st", Mnemonic::Store("GEN")),
    ("sust", Mnemonic::Store("SUR")),
    ("atom", Mnemonic::Atom("GEN")),
    ("suatom", Mnemonic::Atom("SUR")),
    ("red", Mnemonic::Reduce("GEN")),
    ("sured", Mnemonic::Reduce("SUR")),
    ("fence", Mnemonic::Fence),
    ("bar", Mnemonic::Barrier),
];

#[derive(Clone, Copy)]
enum Update {
    /// One that the IR has an atomic for.
    Atomic(AtomicOp),
    Computed(AluOp),
    /// PTX's compare-and-swap writes even when it fails: it puts back what it has read.
    CompareAndSwap,
}

const UPDATES: [(&str, Update); 9] = [
    ("add", Update::Atomic(AtomicOp::IAdd)),
    ("sub", Update::Atomic(AtomicOp::ISub)),
    ("and", Update::Atomic(AtomicOp::IAnd)),
    ("or", Update::Atomic(AtomicOp::IOr)),
    ("xor", Update::Atomic(AtomicOp::IXor)),
    ("exch", Update::Atomic(AtomicOp::Exchange)),
    ("mul", Update::Computed(AluOp::IMul)),
    ("div", Update::Computed(AluOp::SDiv)),
    ("cas", Update::CompareAndSwap),
];

fn modifier<T: Copy>(s: &mut Scanner, choices: &[(&str, T)]) -> Parsed<T> {
    s.expect(".").and_then(|()| s.one_of(choices))
}

/// What follows the `@` in `alias @ PROXY aliases target`.
pub(super) fn alias<'a>(s: &mut Scanner<'a>, alias: usize, test: &mut ParsedTest<'a>) -> Parsed<()> {
    let proxy = s.one_of(&PROXIES)?;
    s.expect("aliases")?;
    let target = test.location(s)?;
    test.aliases.push((alias, target));
    // Only a generic alias is a virtual address of its own.
    if proxy != "GEN" {
        test.traits(alias).generic = test.traits(target).generic.or(Some(target));
    }
    Ok(())
}

/// Reads a move, an access, a fence or a barrier, and gives the instructions that it takes.
pub(super) fn instruction<'a>(
    s: &mut Scanner<'a>,
    thread: usize,
    test: &mut ParsedTest<'a>,
) -> Parsed<Vec<Instruction<'a>>> {
    let destination = |s: &mut Scanner, test: &mut ParsedTest| {
        register(s, thread, test).and_then(|register| s.expect(",").map(|()| register))
    };
    let mnemonic = s.one_of(&MNEMONICS)?;
    Ok(vec![match mnemonic {
        Mnemonic::Load(_) if !s.sees(".") => {
            Instruction::copy(destination(s, test)?, operand(s, thread, test)?)
        }
        Mnemonic::Load(proxy) => {
            let (opcode, result) = (access(s, Sets::R, proxy, &[RELAXED, ACQUIRE])?, destination(s, test)?);
            Instruction::Access { opcode, location: test.location(s)?, result: Some(result), data: None }
        }
        Mnemonic::Store(proxy) => {
            let (opcode, location) = (access(s, Sets::W, proxy, &[RELAXED, RELEASE])?, test.location(s)?);
            let data = s.expect(",").and_then(|()| operand(s, thread, test))?;
            Instruction::Access { opcode, location, result: None, data: Some(data) }
        }
        Mnemonic::Atom(proxy) | Mnemonic::Reduce(proxy) => {
            let opcode = access(s, Sets::R | Sets::W, proxy, &[RELAXED, ACQUIRE, RELEASE, BOTH])?;
            let how = modifier(s, &UPDATES)?;
            let result = matches!(mnemonic, Mnemonic::Atom(_)).then(|| destination(s, test)).transpose()?;
            return update(s, thread, test, (opcode, how), result);
        }
        Mnemonic::Fence => Instruction::Barrier { opcode: fence(s)?, barrier_group: None, quorum: None },
        Mnemonic::Barrier => barrier(s, thread, test)?,
    }])
}

/// The order and the scope of an access. Only a load or a store may be `weak`, and it then has no scope.
fn access<'a>(
    s: &mut Scanner,
    sides: Sets,
    proxy: &'a str,
    orders: &[(&str, Semantics)],
) -> Parsed<Opcode<'a>> {
    let weak = Opcode { sets: sides, tags: vec![proxy], ..Opcode::default() };
    let mut choices: Vec<_> = orders.iter().map(|&(name, semantics)| (name, Some(semantics))).collect();
    choices.extend((sides != Sets::R | Sets::W).then_some(("weak", None)));
    let Some(semantics) = modifier(s, &choices)? else { return Ok(weak) };
    Ok(Opcode { sets: sides | Sets::ATOM, semantics, scope: Some(modifier(s, &SCOPES)?), ..weak })
}

/// The operands of an update. One that the IR lacks becomes a load, a computation and a store.
fn update<'a>(
    s: &mut Scanner<'a>,
    thread: usize,
    test: &mut ParsedTest<'a>,
    (opcode, how): (Opcode<'a>, Update),
    result: Option<usize>,
) -> Parsed<Vec<Instruction<'a>>> {
    let location = test.location(s)?;
    s.expect(",")?;
    if let Update::Atomic(op) = how {
        let (opcode, data) = (Opcode { update: Some(op), ..opcode }, Some(operand(s, thread, test)?));
        return Ok(vec![Instruction::Access { opcode, location, result, data }]);
    }
    let half = |side, orders, (_, semantics): (&str, Semantics)| Opcode {
        sets: side | Sets::ATOM,
        scope: opcode.scope,
        semantics: if orders { semantics } else { Semantics::empty() },
        tags: [&opcode.tags[..], &[UPDATE_TAG]].concat(),
        ..Opcode::default()
    };
    let load = half(Sets::R, opcode.semantics.acquires(), ACQUIRE);
    let store = half(Sets::W, opcode.semantics.releases(), RELEASE);
    let [old, new] = [(); 2].map(|()| test.temporary(thread));
    let [read, computed] = [old, new].map(Operand::Register);

    let mut steps = vec![Instruction::Access { opcode: load, location, result: Some(old), data: None }];
    if let Update::Computed(op) = how {
        steps.push(Instruction::Compute { op, result: new, operands: [read, operand(s, thread, test)?] });
    } else {
        let [expected, desired] = operands(s, thread, test)?;
        steps.push(Instruction::Compute { op: AluOp::IEq, result: new, operands: [read, expected] });
        steps.push(Instruction::Select { result: new, operands: [computed, desired, read] });
    }
    steps.push(Instruction::Access { opcode: store, location, result: None, data: Some(computed) });
    steps.extend(result.map(|result| Instruction::copy(result, read)));
    // What is left in them would make two passes of a waiting loop look different.
    steps.extend([old, new].map(|temporary| Instruction::copy(temporary, Operand::Number(0))));
    Ok(steps)
}

fn fence<'a>(s: &mut Scanner) -> Parsed<Opcode<'a>> {
    let fence = Opcode { sets: Sets::F, ..Opcode::default() };
    Ok(match modifier(s, &[("proxy", None), (BOTH.0, Some(BOTH.1)), (SEQUENTIAL.0, Some(SEQUENTIAL.1))])? {
        Some(semantics) => {
            Opcode { semantics, scope: Some(modifier(s, &SCOPES)?), tags: vec!["GEN"], ..fence }
        }
        None => Opcode { tags: vec![modifier(s, &[&PROXIES[..], &[("alias", "ALIAS")]].concat())?], ..fence },
    })
}

/// What follows the `bar` in `bar.cta.sync INSTANCE, RESOURCE, QUORUM`. The last two are optional.
fn barrier<'a>(s: &mut Scanner, thread: usize, test: &mut ParsedTest) -> Parsed<Instruction<'a>> {
    let scope = Some(modifier(s, &SCOPES[..1])?);
    let tags = Vec::from_iter(modifier(s, &[("sync", None), ("arrive", Some("ARRIVE"))])?);
    let instance = s.integer()?;
    let mut constant = |s: &mut Scanner| {
        let at = s.offset;
        Ok(match operand(s, thread, test)? {
            Operand::Number(number) => number,
            Operand::Register(register) => {
                test.constant_registers.push((register, at));
                test.registers[register].initial
            }
        })
    };
    let resource = s.eat(",").then(|| constant(s)).transpose()?.map_or(String::new(), |it| format!(".{it}"));
    let quorum = s.eat(",").then(|| constant(s)).transpose()?;
    let [gpu, cta, _] = test.threads[thread].groups;
    let opcode = Opcode { sets: Sets::CBAR, scope, tags, ..Opcode::default() };
    Ok(Instruction::Barrier {
        opcode,
        barrier_group: Some(format!("{instance}{resource} in {gpu}.{cta}")),
        quorum,
    })
}
