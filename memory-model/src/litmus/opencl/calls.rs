//! The atomic functions, fences and barriers of OpenCL tests.

use tepui_ir::{AluOp, AtomicOp, Scope, Semantics};

use super::{Parser, label};
use crate::execution::Sets;
use crate::litmus::ast::{Instruction, Operand};
use crate::litmus::herd;
use crate::litmus::opcode::Opcode;
use crate::source::{Parsed, Scanner};

/// Each also has a form that ends in `_explicit`.
const ATOMICS: [(&str, AtomicOp); 11] = [
    ("atomic_load", AtomicOp::Load),
    ("atomic_store", AtomicOp::Store),
    ("atomic_exchange", AtomicOp::Exchange),
    ("atomic_compare_exchange_strong", AtomicOp::CompareExchange),
    ("atomic_fetch_add", AtomicOp::IAdd),
    ("atomic_fetch_sub", AtomicOp::ISub),
    ("atomic_fetch_and", AtomicOp::IAnd),
    ("atomic_fetch_or", AtomicOp::IOr),
    ("atomic_fetch_xor", AtomicOp::IXor),
    ("atomic_fetch_min", AtomicOp::SMin),
    ("atomic_fetch_max", AtomicOp::SMax),
];

const SEQUENTIAL: Semantics = Semantics::SEQUENTIAL.union(Semantics::BUFFER);
const ACQUIRE_RELEASE: Semantics = Semantics::ACQUIRE_RELEASE.union(Semantics::BUFFER);

const ORDERS: [(&str, Semantics); 5] = [
    ("memory_order_relaxed", Semantics::empty()),
    ("memory_order_acquire", Semantics::ACQUIRE.union(Semantics::BUFFER)),
    ("memory_order_release", Semantics::RELEASE.union(Semantics::BUFFER)),
    ("memory_order_acq_rel", ACQUIRE_RELEASE),
    ("memory_order_seq_cst", SEQUENTIAL),
];

const ONE_DEVICE: Scope = Scope::QueueFamily;

const SCOPES: [(&str, Scope); 5] = [
    ("memory_scope_work_group", Scope::Workgroup),
    ("memory_scope_work_item", Scope::Invocation),
    ("memory_scope_device", ONE_DEVICE),
    ("memory_scope_all_svm_devices", Scope::Device),
    ("memory_scope_all_devices", Scope::Device),
];

const FENCE_FLAGS: [(&str, &str); 2] = [("CLK_GLOBAL_MEM_FENCE", "GLOBAL"), ("CLK_LOCAL_MEM_FENCE", "LOCAL")];

impl<'a> Parser<'a> {
    pub(super) fn sees_call(&self) -> bool {
        let mut ahead = self.s.clone();
        ahead.word("").is_ok() && ahead.sees("(")
    }

    /// Reads a call, and gives its value if it has one.
    pub(super) fn call(&mut self) -> Parsed<Option<Operand>> {
        let (at, name) = (self.s.clone(), self.s.word("a function")?);
        self.s.expect("(")?;
        let plain_name = name.strip_suffix("_explicit").unwrap_or(name);
        let value = match (name, ATOMICS.iter().find(|atomic| atomic.0 == plain_name)) {
            (_, Some(&(_, op))) => self.atomic(op, plain_name != name, &at)?,
            ("atomic_work_item_fence", _) => {
                let (tags, semantics) = (self.fence_flags()?, self.argument(&ORDERS)?);
                let scope = self.argument(&SCOPES)?;
                self.fence(tags, semantics, scope, &at).map(|()| None)?
            }
            ("atomic_thread_fence", _) => {
                let semantics = self.s.one_of(&ORDERS)?;
                self.fence(vec!["GLOBAL", "LOCAL"], semantics, ONE_DEVICE, &at).map(|()| None)?
            }
            _ => return Err(at.error(format!("the function `{name}` is not supported"))),
        };
        self.s.expect(")").map(|()| value)
    }

    fn argument<T: Copy>(&mut self, choices: &[(&str, T)]) -> Parsed<T> {
        self.s.expect(",").and_then(|()| self.s.one_of(choices))
    }

    fn fence_flags(&mut self) -> Parsed<Vec<&'a str>> {
        let mut flags = vec![self.s.one_of(&FENCE_FLAGS)?];
        while self.s.eat("|") {
            flags.push(self.s.one_of(&FENCE_FLAGS)?);
        }
        Ok(flags)
    }

    fn fence(&mut self, tags: Vec<&'a str>, semantics: Semantics, scope: Scope, at: &Scanner) -> Parsed<()> {
        let opcode = Opcode { sets: Sets::F, scope: Some(scope), semantics, tags, ..Opcode::default() };
        self.emit(Instruction::Barrier { opcode, barrier_group: None, quorum: None }, at)
    }

    /// `LABEL: barrier(FLAGS)`. The barriers of a work-group that have one label are one instance.
    pub(super) fn barrier(&mut self) -> Parsed<()> {
        if !herd::sees_prefix(&self.s) {
            return Err(self
                .s
                .error("a barrier needs a label that says which others it meets, as in `B1: barrier`"));
        }
        let (at, id) = (self.s.clone(), self.s.word("a label")?);
        self.s.expect(":")?;
        self.s.one_of(&[("barrier", ()), ("work_group_barrier", ())])?;
        let tags = self.s.expect("(").and_then(|()| self.fence_flags())?;
        let scope = Some(if self.s.sees(",") { self.argument(&SCOPES[..1])? } else { Scope::Workgroup });
        self.s.expect(")")?;
        let [device, group, _] = self.test.threads[self.thread()].groups;
        let opcode =
            Opcode { sets: Sets::CBAR, scope, semantics: ACQUIRE_RELEASE, tags, ..Opcode::default() };
        let barrier_group = Some(format!("{id} in {device}.{group}"));
        self.emit(Instruction::Barrier { opcode, barrier_group, quorum: None }, &at)
    }

    /// The arguments of an atomic function.
    fn atomic(&mut self, op: AtomicOp, is_explicit: bool, at: &Scanner<'a>) -> Parsed<Option<Operand>> {
        let address = self.address()?;
        let compares = op == AtomicOp::CompareExchange;
        let expected = compares.then(|| self.s.expect(",").and_then(|()| self.address())).transpose()?;
        let data = (op != AtomicOp::Load)
            .then(|| self.s.expect(",").and_then(|()| self.expression()))
            .transpose()?;
        let (sides, orders) = match op {
            AtomicOp::Load => (Sets::R, &[ORDERS[0], ORDERS[1], ORDERS[4]][..]),
            AtomicOp::Store => (Sets::W, &[ORDERS[0], ORDERS[2], ORDERS[4]][..]),
            _ => (Sets::R | Sets::W, &ORDERS[..]),
        };
        let semantics = if is_explicit { self.argument(orders)? } else { SEQUENTIAL };
        let failure = if is_explicit && compares { self.argument(&ORDERS)? } else { SEQUENTIAL };
        let scope = Some(if is_explicit && self.s.sees(",") { self.argument(&SCOPES)? } else { ONE_DEVICE });
        let opcode =
            Opcode { sets: sides | Sets::ATOM, scope, semantics, update: Some(op), ..Opcode::default() };
        let Some((expected, desired)) = expected.zip(data) else {
            return self.access(opcode, address, data, at);
        };

        // The expected value is in memory, and a failure stores the value that was found there.
        let (wanted, result) = (self.plain_load(expected, at)?, self.test.temporary(self.thread()));
        let (location, operands) = (address.0, [wanted, desired]);
        let exchange = Instruction::CompareExchange { opcode, failure, location, result, operands };
        self.emit(exchange.at_element(address.1), at)?;
        let found = Operand::Register(result);
        self.emit(
            Instruction::Jump { label: label(at), condition: Some((AluOp::IEq, [found, wanted])) },
            at,
        )?;
        self.plain_store(expected, found, at)?;
        self.emit(Instruction::Label(label(at)), at)?;
        self.compute(AluOp::IEq, [found, wanted], at).map(Some)
    }
}
