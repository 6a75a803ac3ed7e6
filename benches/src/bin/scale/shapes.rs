//! Compute shaders that can be made in any size, each of which strains another part of a compiler.
//!
//! They are written as glslang would write them, with every variable in memory.

use tepui::Module;
use tepui::ir::{Builder, Case, Cursor, Flags, Function, Mode, Op, Type, Value, Variable, VariableData};

/// Writes `count` of whatever a shape repeats.
pub(crate) type Fill = fn(&mut Builder, &Buffers, u32);

pub(crate) const SHAPES: [(&str, Fill); 11] = [
    ("straight", straight),
    ("locals", locals),
    ("stores", stores),
    ("nesting", nesting),
    ("switch", switch),
    ("calls", calls),
    ("call-chain", call_chain),
    ("branches", branches),
    ("exits", exits),
    ("unrolling", unrolling),
    ("shared", shared),
];

const DECLARATIONS: &str = r#"tepui 1
    spirv 1.3
    capability Shader
    struct $Words block { words: array<u32, stride(4)> [offset(0)] }
    var @input: ssbo $Words [binding(0, 0)]
    var @output: ssbo $Words [binding(0, 1)]
    entry compute "main" @main [workgroup_size(1, 1, 1)]
    fn @main() { return }"#;

/// SPIR-V allows 1,023 levels of nesting and 16,383 cases.
const MAX_DEPTH: u32 = 1000;
const MAX_CASES: u32 = 16_000;

pub(crate) fn build(fill: Fill, count: u32) -> Vec<u32> {
    let mut module = Module::parse(DECLARATIONS).expect("valid text");
    let variables: Vec<_> = module.variables().map(|(variable, _)| variable).collect();
    let end = module.start_of(module[module.entry_points()[0].function].body());
    fill(&mut Builder::new(&mut module, end), &Buffers { input: variables[0], output: variables[1] }, count);
    tepui::write(module).expect("a shape that SPIR-V can express")
}

pub(crate) struct Buffers {
    input: Variable,
    output: Variable,
}

impl Buffers {
    fn word(b: &mut Builder, buffer: Variable, index: Value) -> Value {
        let block = b.deref_var(buffer);
        let words = b.deref_struct(block, 0);
        b.deref_array(words, index)
    }

    fn read(&self, b: &mut Builder, index: u32) -> Value {
        let index = b.const_u32(index);
        let word = Self::word(b, self.input, index);
        b.load(word)
    }

    fn write(&self, b: &mut Builder, index: u32, local: Value) {
        let (index, value) = (b.const_u32(index), b.load(local));
        let word = Self::word(b, self.output, index);
        b.store(word, value);
    }

    /// A local that starts with a word of the input.
    fn local(&self, b: &mut Builder, index: u32) -> Value {
        let (local, value) = (b.local("", Type::U32), self.read(b, index));
        b.store(local, value);
        local
    }
}

/// Changes a variable in a way that no optimizer can fold into the last change.
fn stir(b: &mut Builder, variable: Value, salt: u32) {
    let old = b.load(variable);
    let (product, high) = (b.imul(old, salt * 2 + 3), b.ushr(old, salt % 31 + 1));
    let new = b.ixor(product, high);
    b.store(variable, new);
}

fn add_to(b: &mut Builder, sum: Value, variable: Value) {
    let (old, term) = (b.load(sum), b.load(variable));
    let new = b.iadd(old, term);
    b.store(sum, new);
}

fn exceeds(b: &mut Builder, variable: Value, limit: u32) -> Value {
    let value = b.load(variable);
    b.ugt(value, limit)
}

fn straight(b: &mut Builder, buffers: &Buffers, count: u32) {
    let state = buffers.local(b, 0);
    (0..count).for_each(|index| stir(b, state, index));
    buffers.write(b, 0, state);
}

/// Locals that are all live at once, through a loop and a branch.
fn locals(b: &mut Builder, buffers: &Buffers, count: u32) {
    let locals: Vec<_> = (0..=count).map(|index| buffers.local(b, index)).collect();
    let rounds = buffers.read(b, 0);
    b.for_each_index(rounds, |b, _| {
        let is_taken = exceeds(b, locals[0], 7);
        b.if_(is_taken, |b| locals.iter().zip(0..).for_each(|(&local, index)| stir(b, local, index)));
    });
    locals[1..].iter().for_each(|&local| add_to(b, locals[0], local));
    buffers.write(b, 0, locals[0]);
}

/// Stores to fixed and computed places in one buffer, each of which is read back later.
fn stores(b: &mut Builder, buffers: &Buffers, count: u32) {
    let base = buffers.read(b, 0);
    for index in 0..count {
        let [from, to] = [index / 2, index].map(|index| match index / 500 % 2 {
            0 => b.const_u32(index),
            _ => b.iadd(base, index),
        });
        let [from, to] = [from, to].map(|index| Buffers::word(b, buffers.output, index));
        let old = b.load(from);
        let new = b.imul(old, base);
        b.store(to, new);
    }
}

/// Branches and loops within one another, as deep as they may be, with more code at each level after that.
fn nesting(b: &mut Builder, buffers: &Buffers, count: u32) {
    let (state, outside) = (buffers.local(b, 0), b.cursor());
    let depth = count.min(MAX_DEPTH);
    for level in 0..depth {
        (level..count).step_by(depth as usize).for_each(|index| stir(b, state, index));
        buffers.write(b, level, state);
        let (goes_on, mut inside) = (exceeds(b, state, level), None);
        if level % 4 == 0 {
            b.loop_(&[], |b, construct, _| {
                inside = Some(b.region_at(b.cursor()));
                let is_done = exceeds(b, state, !level);
                b.if_(is_done, |b| b.break_(construct, &[]));
            });
        } else {
            b.if_(goes_on, |b| inside = Some(b.region_at(b.cursor())));
        }
        let exit = inside.and_then(|region| b.last(region)).expect("a complete region");
        b.set_cursor(Cursor::Before(exit));
    }
    b.set_cursor(outside);
    buffers.write(b, 0, state);
}

/// One switch, in which every other case falls through.
fn switch(b: &mut Builder, buffers: &Buffers, count: u32) {
    let (state, selector) = (buffers.local(b, 0), buffers.read(b, 1));
    let case_count = count.min(MAX_CASES);
    let cases = (0..case_count).map(|value| Case { values: vec![value.into()], default: value == 0 });
    b.switch(selector, cases, |b, _, case| {
        let case = case as u32;
        (case..count).step_by(case_count as usize).for_each(|index| stir(b, state, index));
        buffers.write(b, case, state);
        if case % 2 == 1 && case + 1 < case_count {
            b.inst(Op::Fallthrough, &[], &[]);
        }
    });
    buffers.write(b, 0, state);
}

/// A function that changes a local of its caller's, unless it returns early.
fn helper(b: &mut Builder, like: Value, salt: u32, rest: impl FnOnce(&mut Builder, Value)) -> Function {
    let pointer = b.type_of(like);
    let function = b.add_function("", &[pointer], Type::VOID);
    let mut b = Builder::in_function(b, function);
    let state = b.parameter(0);
    let is_done = exceeds(&mut b, state, !salt);
    b.if_(is_done, |b| b.return_(()));
    stir(&mut b, state, salt);
    rest(&mut b, state);
    b.return_(());
    function
}

/// Many functions, each of which is called twice.
fn calls(b: &mut Builder, buffers: &Buffers, count: u32) {
    let state = buffers.local(b, 0);
    for index in 0..count {
        let function = helper(b, state, index, |_, _| {});
        b.call(function, &[state]);
        b.call(function, &[state]);
    }
    buffers.write(b, 0, state);
}

/// Functions that each call the next.
fn call_chain(b: &mut Builder, buffers: &Buffers, count: u32) {
    let state = buffers.local(b, 0);
    let mut next = helper(b, state, 0, |_, _| {});
    for index in 1..count {
        next = helper(b, state, index, |b, state| drop(b.call(next, &[state])));
    }
    b.call(next, &[state]);
    buffers.write(b, 0, state);
}

/// Branches one after another, each with a local of its own that is read at the very end.
fn branches(b: &mut Builder, buffers: &Buffers, count: u32) {
    let locals: Vec<_> = (0..=count).map(|index| buffers.local(b, index)).collect();
    for (pair, index) in locals.windows(2).zip(0..) {
        let is_taken = exceeds(b, pair[0], index);
        b.if_(is_taken, |b| {
            stir(b, pair[1], index);
            buffers.write(b, index, pair[1]);
        });
    }
    locals[1..].iter().for_each(|&local| add_to(b, locals[0], local));
    buffers.write(b, 0, locals[0]);
}

/// A loop with as many ways out as it has live locals, for which full SSA form would be quadratic.
fn exits(b: &mut Builder, buffers: &Buffers, count: u32) {
    let locals: Vec<_> = (0..=count).map(|index| buffers.local(b, index)).collect();
    b.loop_(&[], |b, construct, _| {
        for (&local, index) in locals.iter().zip(0..) {
            stir(b, local, index);
            let is_done = exceeds(b, local, !index);
            b.if_(is_done, |b| b.break_(construct, &[]));
        }
    });
    locals[1..].iter().for_each(|&local| add_to(b, locals[0], local));
    buffers.write(b, 0, locals[0]);
}

/// Short loops that ask to be unrolled.
fn unrolling(b: &mut Builder, buffers: &Buffers, count: u32) {
    let state = buffers.local(b, 0);
    for index in 0..count {
        b.for_each_index(2u32, |b, _| stir(b, state, index));
        let Cursor::Before(next) = b.cursor() else { unreachable!("shapes are built before a return") };
        let construct = b.previous(next).expect("the loop");
        b.set_flags(construct, Flags::UNROLL);
    }
    buffers.write(b, 0, state);
}

/// Shared variables, all written and then all read.
fn shared(b: &mut Builder, buffers: &Buffers, count: u32) {
    let sum = buffers.local(b, 0);
    let declare = |index| {
        let variable = b.add_variable(VariableData::new("", Mode::Shared, Type::U32));
        let (pointer, value) = (b.deref_var(variable), buffers.read(b, index));
        b.store(pointer, value);
        pointer
    };
    let pointers: Vec<_> = (0..count).map(declare).collect();
    pointers.iter().for_each(|&pointer| add_to(b, sum, pointer));
    buffers.write(b, 0, sum);
}
