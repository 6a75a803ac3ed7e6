//! Turns a test into a compute shader with an invocation for each thread.
//!
//! Each location is a storage buffer, and each register a local, which is stored to one more buffer at the
//! end. What the IR cannot express, such as a storage class that differs between two accesses of one
//! location, becomes a tag. Each thread is a function, which `main` calls from the invocation with its index.
//!
//! ```text
//! ld.atom.dv.sc0 r0, y    ->    an atomic load of word 0 of the buffer `y`, then a store to the local `r0`
//! ```

use std::collections::BTreeSet;
use std::sync::Arc;

use tepui_exec::{Buffer, Job};
use tepui_ir::{
    Access, AluOp, Atomic, AtomicOp, Barrier, Builder, BuiltIn, Capability, EntryPoint, Function, Member,
};
use tepui_ir::{
    MemoryModel, Mode, Module, Qualifiers, Stage, StructType, Tags, Type, Value, Variable, VariableData,
};

use super::ast::{Instruction, Operand, ParsedTest, Register, TEMPORARY};
use super::opcode::Opcode;
use crate::execution::{Participants, Sets, ThreadLayout, ThreadPlacement};
use crate::formula::Term;
use crate::source::{Parsed, Source};
use crate::subject::{LitmusSetup, Subject};

/// How many of the numbers that a test compares with are tried as values from thin air.
const MAX_COMPARED_NUMBERS: usize = 32;

pub(super) fn translate(source: Source, test: ParsedTest) -> Parsed<Subject> {
    let results = test.locations.len();
    let cells = test.locations.iter().enumerate().map(|(index, location)| {
        let further = test.further_elements.get(&index).map_or(&[][..], Vec::as_slice);
        Buffer::of_words(location.name, &[&[location.initial], further].concat())
    });
    let registers: Vec<_> = test.registers.iter().map(|register| register.initial).collect();
    let buffers = cells.chain([Buffer::of_words("final registers", &registers)]);
    let job = Job::new((0..).zip(buffers).map(|(binding, buffer)| buffer.bound_at(0, binding)));

    let mut subject = Subject::new(module(source, &test)?, job);
    for &(alias, target) in &test.aliases {
        subject.alias(test.locations[alias].name, test.locations[target].name).expect("buffers of one size");
    }
    let names = test.registers.iter().map(|register| (test.threads[register.thread].id, register.number));
    subject.test = Some(LitmusSetup {
        dialect: test.dialect,
        threads: Arc::new(threads(&test)),
        results,
        registers: names.collect(),
        variables: test.variables.iter().map(|(&register, &name)| (register, name.into())).collect(),
        observed: test.mentioned.iter().filter_map(|term| term.word(results)).collect(),
        thin_air: compared_numbers(&test),
        filter: test.filter,
    });
    Ok(subject)
}

fn barrier_tag(id: &str) -> String {
    format!("barrier {id}")
}

fn threads(test: &ParsedTest) -> ThreadLayout {
    let mut threads =
        ThreadLayout { system_order: test.system_order.iter().copied().collect(), ..ThreadLayout::default() };
    threads.locations.clone_from(&test.location_traits);
    for (index, code) in (0..).zip(&test.threads) {
        let name = format!("P{}", code.id);
        threads.placements.push(ThreadPlacement { name, groups: code.groups, invocation: ([0; 3], index) });
        let mut joined = BTreeSet::new();
        for (_, instruction) in &code.lines {
            if let Instruction::Barrier { barrier_group: Some(id), quorum, .. } = instruction
                && joined.insert(id)
            {
                threads
                    .join(Participants::Tagged(barrier_tag(id).into()), quorum.map(|quorum| quorum as usize));
            }
        }
    }
    threads
}

fn is_comparison(op: AluOp) -> bool {
    matches!(op, AluOp::IEq | AluOp::INe | AluOp::SLt | AluOp::SLe | AluOp::SGt | AluOp::SGe)
}

fn compared_numbers(test: &ParsedTest) -> Vec<u64> {
    let claimed =
        test.mentioned.iter().filter_map(|&term| if let Term::Number(n) = term { Some(n) } else { None });
    let conditions = test.threads.iter().flat_map(|code| &code.lines).filter_map(|line| match line.1 {
        Instruction::Jump { condition: Some((_, operands)), .. } => Some(operands),
        Instruction::Compute { op, operands, .. } if is_comparison(op) => Some(operands),
        _ => None,
    });
    let tested =
        conditions.flatten().filter_map(|it| if let Operand::Number(n) = it { Some(n) } else { None });
    claimed
        .chain(tested)
        .map(u64::from)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .take(MAX_COMPARED_NUMBERS)
        .collect()
}

fn module(source: Source, test: &ParsedTest) -> Parsed<Module> {
    let mut module = Module::new();
    module.environment_mut().memory_model = MemoryModel::Vulkan;
    module.environment_mut().capabilities = vec![Capability::Shader];
    let words = module.types_mut().strided_array(Type::U32, None, 4);
    let block =
        module.types_mut().add_struct(StructType::block("Words", vec![Member::new("words", words).at(0)]));
    let names = test.locations.iter().map(|location| location.name).chain(["registers"]);
    let buffer = |(index, name): (usize, &str)| {
        let mut variable = VariableData::new(name, Mode::Ssbo, block).bound_at(0, index as u32);
        let is_aliased = test.aliases.iter().any(|&(a, b)| a == index || b == index);
        variable.attributes.qualifiers.set(Qualifiers::ALIASED, is_aliased);
        module.add_variable(variable)
    };
    let buffers: Vec<_> = names.enumerate().map(buffer).collect();
    let id = VariableData::new("thread", Mode::Input, Type::U32).built_in(BuiltIn::LocalInvocationIndex);
    let id = module.add_variable(id);

    let main = module.add_function("main", &[], Type::VOID);
    let mut translator = Translator { source, test, buffers: &buffers, registers: Vec::new() };
    let functions = (0..test.threads.len()).map(|thread| translator.thread(&mut module, thread));
    let functions = functions.collect::<Parsed<Vec<_>>>()?;
    let b = &mut Builder::in_function(&mut module, main);
    let pointer = b.deref_var(id);
    let thread = b.load(pointer);
    for (index, &function) in (0u32..).zip(&functions) {
        let is_it = b.ieq(thread, index);
        b.if_(is_it, |b| drop(b.call(function, &[])));
    }
    b.return_(());

    let mut entry = EntryPoint::new("main", Stage::GLCompute, main);
    entry.workgroup_size = Some([functions.len() as u32, 1, 1].map(|size| module.const_u32(size)));
    entry.interface = vec![id];
    module.entry_points_mut().push(entry);
    Ok(module)
}

struct Translator<'a> {
    source: Source<'a>,
    test: &'a ParsedTest<'a>,
    /// One for each location, and then the one for the registers.
    buffers: &'a [Variable],
    /// A pointer to each register that belongs to the thread at hand.
    registers: Vec<Option<Value>>,
}

type Line<'a> = (usize, Instruction<'a>);

impl<'a> Translator<'a> {
    fn thread(&mut self, module: &mut Module, thread: usize) -> Parsed<Function> {
        let code = &self.test.threads[thread];
        let function = module.add_function(format!("P{}", code.id), &[], Type::VOID);
        let b = &mut Builder::in_function(module, function);
        let local = |register: &Register| {
            let name =
                if register.number == TEMPORARY { "t".into() } else { format!("r{}", register.number) };
            let pointer = (register.thread == thread).then(|| b.local(name, Type::U32))?;
            b.store(pointer, register.initial);
            Some(pointer)
        };
        self.registers = self.test.registers.iter().map(local).collect();
        self.code(b, &code.lines)?;
        b.use_location(None);
        for (index, pointer) in (0..).zip(&self.registers).filter_map(|(index, &it)| Some((index, it?))) {
            if self.test.registers[index as usize].number == TEMPORARY {
                continue;
            }
            let (value, result) = (b.load(pointer), word(b, self.buffers[self.buffers.len() - 1], index));
            b.store(result, value);
        }
        b.return_(());
        Ok(function)
    }

    /// Jumps may go anywhere, so a loop goes over the blocks and runs the one that `next` names.
    fn code(&self, b: &mut Builder, lines: &'a [Line<'a>]) -> Parsed<()> {
        let is_jump = |line: &Line| matches!(line.1, Instruction::Jump { .. });
        let blocks: Vec<_> =
            lines.chunk_by(|a, b| !is_jump(a) && !matches!(b.1, Instruction::Label(_))).collect();
        if !lines.iter().any(is_jump) {
            return lines.iter().try_for_each(|line| self.line(b, line));
        }
        let next = b.local("next", Type::U32);
        b.store(next, 0u32);
        let mut result = Ok(());
        b.loop_(&[], |b, construct, _| {
            let mut when_next_is = |index: usize, run: &mut dyn FnMut(&mut Builder)| {
                let current = b.load(next);
                let is_next = b.ieq(current, index as u32);
                b.if_(is_next, run);
            };
            for index in 0..blocks.len() {
                when_next_is(index, &mut |b| {
                    let following = self.block(b, &blocks, index).map(|following| b.store(next, following));
                    result = result.clone().and(following);
                });
            }
            when_next_is(blocks.len(), &mut |b| b.break_(construct, &[]));
        });
        result
    }

    /// Translates a block, and gives the index of the one that runs after it.
    fn block(&self, b: &mut Builder, blocks: &[&[Line]], index: usize) -> Parsed<Value> {
        blocks[index].iter().try_for_each(|line| self.line(b, line))?;
        let following = b.const_u32(index as u32 + 1);
        let Some(&(at, Instruction::Jump { label, condition })) = blocks[index].last() else {
            return Ok(following);
        };
        let mut labelled = (0..)
            .zip(blocks)
            .filter(|(_, block)| matches!(block[0].1, Instruction::Label(it) if it == label));
        let target = match (labelled.next(), labelled.next()) {
            (Some((target, _)), None) => b.const_u32(target),
            (None, _) => return Err(self.source.error(at, format!("this thread has no label `{label}`"))),
            (_, Some((_, again))) => {
                return Err(self.source.error(again[0].0, "this thread has that label already"));
            }
        };
        let Some((op, operands)) = condition else { return Ok(target) };
        let operands = operands.map(|operand| self.operand(b, operand));
        let is_taken = b.value(op, &operands);
        Ok(b.select(is_taken, target, following))
    }

    fn register(&self, index: usize) -> Value {
        self.registers[index].expect("a thread names only its own registers")
    }

    fn operand(&self, b: &mut Builder, operand: Operand) -> Value {
        match operand {
            Operand::Number(number) => b.const_u32(number),
            Operand::Register(index) => b.load(self.register(index)),
        }
    }

    fn line(&self, b: &mut Builder, &(at, ref instruction): &Line) -> Parsed<()> {
        b.use_location(Some(self.source.locate(at)));
        self.instruction(b, instruction, Operand::Number(0), at)
    }

    /// Translates an instruction. If it is an access, that is of the element with this index.
    fn instruction(
        &self,
        b: &mut Builder,
        instruction: &Instruction,
        index: Operand,
        at: usize,
    ) -> Parsed<()> {
        let element = |b: &mut Builder, location: usize| {
            let index = self.operand(b, index);
            word(b, self.buffers[location], index)
        };
        match *instruction {
            Instruction::Element(index, ref access) => self.instruction(b, access, index, at)?,
            Instruction::CompareExchange { ref opcode, failure, location, result, operands } => {
                let (pointer, [expected, new]) =
                    (element(b, location), operands.map(|it| self.operand(b, it)));
                let mut atomic = Atomic::new(
                    AtomicOp::CompareExchange,
                    opcode.scope.unwrap_or_default(),
                    opcode.semantics,
                );
                (atomic.failure, atomic.access) = (failure, b.declared_access(pointer));
                let old = b.atomic(atomic, pointer, &[new, expected])[0];
                b.store(self.register(result), old);
            }
            Instruction::Select { result, operands } => {
                let [condition, first, second] = operands.map(|operand| self.operand(b, operand));
                let is_zero = b.ieq(condition, 0u32);
                let value = b.select(is_zero, second, first);
                b.store(self.register(result), value);
            }
            Instruction::Access { ref opcode, location, result, data } => {
                let (pointer, data) = (element(b, location), data.map(|data| self.operand(b, data)));
                let tags = self.tags(b, opcode, None, at)?;
                if let Some((register, value)) = result.zip(access(b, opcode, tags, pointer, data)) {
                    b.store(self.register(register), value);
                }
            }
            Instruction::Barrier { ref opcode, ref barrier_group, .. } => {
                let scope = opcode.scope.unwrap_or_default();
                let mut barrier =
                    Barrier::new(barrier_group.as_ref().map(|_| scope), scope, opcode.semantics);
                barrier.tags = self.tags(b, opcode, barrier_group.as_deref(), at)?;
                b.barrier(barrier);
            }
            Instruction::Compute { op, result, operands } => {
                let operands = operands.map(|operand| self.operand(b, operand));
                let mut value = b.value(op, &operands);
                if is_comparison(op) {
                    let [one, zero] = [1, 0].map(|number| b.const_u32(number));
                    value = b.select(value, one, zero);
                }
                b.store(self.register(result), value);
            }
            Instruction::Label(_) | Instruction::Jump { .. } => {}
        }
        Ok(())
    }

    fn tags(
        &self,
        module: &mut Module,
        opcode: &Opcode,
        barrier_group: Option<&str>,
        at: usize,
    ) -> Parsed<Tags> {
        let inexpressible =
            opcode.sets & ((Sets::STORAGE_CLASSES - Sets::SC0) | Sets::AVDEVICE | Sets::VISDEVICE);
        let names =
            inexpressible.iter_names().map(|set| set.0).chain(opcode.tags.iter().copied()).map(String::from);
        let tags = module.tags(names.chain(barrier_group.map(barrier_tag)));
        tags.ok_or_else(|| {
            self.source.error(at, "a test may have at most 255 barrier ids and combinations of tags")
        })
    }
}

fn word(b: &mut Builder, buffer: Variable, index: impl tepui_ir::Operand) -> Value {
    let block = b.deref_var(buffer);
    let words = b.deref_struct(block, 0);
    b.deref_array(words, index)
}

/// Makes an access, and gives what it reads.
fn access(
    b: &mut Builder,
    opcode: &Opcode,
    tags: Tags,
    pointer: Value,
    data: Option<Value>,
) -> Option<Value> {
    let (mut access, scope): (Access, _) = (b.declared_access(pointer), opcode.scope.unwrap_or_default());
    access.tags = tags;
    if opcode.sets.contains(Sets::ATOM) {
        let op = match data {
            None => AtomicOp::Load,
            Some(_) if opcode.sets.contains(Sets::R) => opcode.update.unwrap_or(AtomicOp::Exchange),
            Some(_) => AtomicOp::Store,
        };
        let mut atomic = Atomic::new(op, scope, opcode.semantics);
        atomic.access = access;
        return b.atomic(atomic, pointer, data.as_slice()).first().copied();
    }
    access.qualifiers |= opcode.qualifiers;
    if opcode.qualifiers.intersects(Qualifiers::MAKE_AVAILABLE | Qualifiers::MAKE_VISIBLE) {
        access.scope = scope;
    }
    let Some(data) = data else { return Some(b.load_with(pointer, access)) };
    b.store_with(pointer, data, access);
    None
}
