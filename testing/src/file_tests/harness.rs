//! Turns any function of a module into a compute shader whose effects can be compared.
//!
//! A new entry point takes the function's arguments from a buffer, so that no pass can fold them, and stores its
//! result to another. Private and shared variables are filled from the first buffer beforehand.

use fastrand::Rng;
use tepui_exec::{Buffer, Error, Job};
use tepui_ir::{Access, Addressing, Alignment, Builder, BuiltIn, Cursor, EntryPoint, Function, Member, Mode};
use tepui_ir::{
    Modes, Module, Op, Qualifiers, SiteData, Stage, StructType, Type, Value, Variable, VariableData,
};

use crate::made_up_job;

const SET: u32 = 6;
/// The words that arguments are made from, after the address of the buffer `far`.
const WORDS: u32 = 61;
/// How many invocations run code that has subgroup operations. Other code runs alone, so that it has no races.
const INVOCATIONS: u32 = 4;

pub(super) struct Harness {
    pub(super) module: Module,
    result_words: u32,
}

impl Harness {
    /// With `watches`, it also stores each value in the function's outermost region, and the variables that it
    /// has filled. That shows the results of code which nothing uses, but leaves a pass no dead code.
    ///
    /// The error says which argument cannot be made up.
    pub(super) fn new(module: &Module, function: Function, watches: bool) -> Result<Self, String> {
        let mut module = module.clone();
        let has_subgroups = module.all_insts().any(|inst| matches!(module.op(inst), Op::Subgroup(_)));
        let filled: Vec<_> =
            module.variables().filter(|(_, data)| is_filled(&module, data)).map(|it| it.0).collect();
        let id =
            VariableData::new("invocation", Mode::Input, Type::U32).built_in(BuiltIn::LocalInvocationIndex);
        let mut maker = HarnessBuilder {
            arguments: word_buffer(&mut module, "arguments", 0),
            results: word_buffer(&mut module, "results", 1),
            id: has_subgroups.then(|| module.add_variable(id)),
            loaded: 0,
            stored: 0,
        };
        let body = module[function].body();
        if watches {
            let values: Vec<_> = module.insts(body).flat_map(|inst| module.results(inst).to_vec()).collect();
            let exit = module.last(body).expect("a valid region has an exit");
            values.into_iter().for_each(|value| maker.store(&mut Builder::before(&mut module, exit), value));
        }

        let own = module.entry_points().iter().find(|entry| entry.function == function).cloned();
        let main = if own.is_some() { function } else { module.add_function("harness", &[], Type::VOID) };
        if own.is_none() {
            let b = &mut Builder::in_function(&mut module, main);
            let parameters = b.parameters(body).to_vec();
            let arguments =
                parameters.into_iter().map(|it| maker.argument(b, it)).collect::<Result<Vec<_>, _>>()?;
            b.call(function, &arguments).iter().for_each(|&result| maker.store(b, result));
            b.return_(());
        }
        let (start, exit) = (module.start_of(module[main].body()), module.last(module[main].body()));
        for variable in filled {
            maker.fill(&mut Builder::new(&mut module, start), variable)?;
            if let Some(exit) = exit.filter(|_| watches) {
                maker.store_variable(&mut Builder::new(&mut module, Cursor::Before(exit)), variable);
            }
        }

        let mut entry = own.unwrap_or_else(|| EntryPoint::new("main", Stage::GLCompute, main));
        let size = [if has_subgroups { INVOCATIONS } else { 1 }, 1, 1].map(|count| module.const_u32(count));
        (entry.stage, entry.workgroup_size) = (Stage::GLCompute, entry.workgroup_size.or(Some(size)));
        *module.entry_points_mut() = vec![entry];
        module.validate().map_err(|error| format!("its harness is invalid: {error}"))?;
        Ok(Self { module, result_words: maker.stored * INVOCATIONS })
    }

    /// Seeds 0 and 1 give only that number. Most others give small ones, which suit indices and counts.
    pub(super) fn job(&self, seed: u64) -> Result<Job, Error> {
        let (mut job, mut rng) = (made_up_job(&self.module)?, Rng::with_seed(seed));
        let mut word = |_| match seed {
            0 | 1 => seed as u32,
            _ if seed % 4 == 3 => rng.u32(..),
            _ => [0, 1, 2, 3, 4, 8][rng.usize(..6)],
        };
        let [mut arguments, mut far] = ["arguments", "far"]
            .map(|name| Buffer::of_words(name, &(0..2 + WORDS).map(&mut word).collect::<Vec<_>>()));
        // `far` is also a list whose one node is its own successor.
        (arguments.pointers, far.pointers) = (vec![(0, "far".into())], vec![(0, "far".into())]);
        let results = Buffer::of_words("results", &vec![0; self.result_words as usize + 1]);
        job.buffers.retain(|buffer| buffer.descriptor.is_none_or(|at| at.binding.set != SET));
        job.buffers.extend([arguments.bound_at(SET, 0), results.bound_at(SET, 1), far]);
        job.step_limit = 20_000;
        Ok(job)
    }
}

fn is_filled(module: &Module, data: &VariableData) -> bool {
    fn is_sized(module: &Module, ty: Type) -> bool {
        let types = module.types();
        let has_sized_parts =
            |count| (0..count).filter_map(|at| types.part(ty, at)).all(|it| is_sized(module, it));
        types.is_scalar(ty) || types.part_count(ty).is_some_and(has_sized_parts)
    }
    // Shared blocks overlap one another.
    matches!(data.mode, Mode::Private | Mode::Shared)
        && data.initializer.is_none()
        && !module.types().is_block(data.ty)
        && is_sized(module, data.ty)
}

fn word_buffer(module: &mut Module, name: &str, binding: u32) -> Variable {
    let words = module.types_mut().strided_array(Type::U32, None, 4);
    let block =
        module.types_mut().add_struct(StructType::block("Words", vec![Member::new("words", words).at(0)]));
    let mut data = VariableData::new(name, Mode::Ssbo, block).bound_at(SET, binding);
    data.attributes.qualifiers = Qualifiers::RESTRICT;
    module.add_variable(data)
}

struct HarnessBuilder {
    arguments: Variable,
    results: Variable,
    id: Option<Variable>,
    /// How many words have been taken from the arguments, and put in the results.
    loaded: u32,
    stored: u32,
}

fn word_in(b: &mut Builder<'_>, buffer: Variable, index: Value) -> Value {
    let block = b.deref_var(buffer);
    let words = b.deref_struct(block, 0);
    b.deref_array(words, index)
}

impl HarnessBuilder {
    /// An index that differs for each invocation.
    fn index(&self, b: &mut Builder<'_>, first: u32) -> Value {
        let Some(id) = self.id else { return b.const_u32(first) };
        let id = b.deref_var(id);
        let id = b.load(id);
        b.iadd(id, first)
    }

    fn word(&mut self, b: &mut Builder<'_>) -> Value {
        self.loaded += 1;
        let index = self.index(b, 2 + self.loaded % (WORDS - INVOCATIONS));
        let place = word_in(b, self.arguments, index);
        b.load(place)
    }

    fn address(&self, b: &mut Builder<'_>) -> Value {
        let halves = [0, 1].map(|index| {
            let index = b.const_u32(index);
            let place = word_in(b, self.arguments, index);
            b.load(place)
        });
        b.vector(&halves)
    }

    /// A parameter called `address` gets a device address.
    fn argument(&mut self, b: &mut Builder<'_>, parameter: Value) -> Result<Value, String> {
        if &**b.name(parameter) != "address" {
            return self.value(b, b.type_of(parameter));
        }
        let address = self.address(b);
        let ty = b.type_of(parameter);
        Ok(b.reinterpret(address, ty))
    }

    fn value(&mut self, b: &mut Builder<'_>, ty: Type) -> Result<Value, String> {
        if let Some(count) = b.types().part_count(ty) {
            let types: Vec<_> = (0..count).filter_map(|index| b.types().part(ty, index)).collect();
            let parts = types.into_iter().map(|ty| self.value(b, ty)).collect::<Result<Vec<_>, _>>()?;
            return Ok(b.construct(ty, &parts));
        }
        let word = self.word(b);
        Ok(match b.types().as_pointer(ty) {
            Some(pointer) if pointer.modes == Modes::GLOBAL => {
                let address = self.address(b);
                b.deref_cast(address, pointer, Alignment::default())
            }
            _ if ty == Type::BOOL => {
                let bit = b.iand(word, 1);
                b.ine(bit, 0)
            }
            _ if b.types().is_int(ty) => b.sign_extend(word, ty),
            // Small whole numbers come out the same however their arithmetic is regrouped.
            _ if b.types().is_float(ty) => {
                let small = b.iand(word, 15);
                b.utof(small, ty)
            }
            _ => return Err(format!("no {} can be made up", b.types().display(ty))),
        })
    }

    fn fill(&mut self, b: &mut Builder<'_>, variable: Variable) -> Result<(), String> {
        let Some((site, count)) = lowered_words(b, variable) else {
            let ty = b.types().bare(b[variable].ty);
            let (place, value) = (b.deref_var(variable), self.value(b, ty)?);
            b.store(place, value);
            return Ok(());
        };
        for index in 0..count {
            let operands = [b.const_u32(4 * index), self.word(b)];
            b.inst(Op::StoreAt(site, Access::default()), &operands, &[]);
        }
        Ok(())
    }

    fn store_variable(&mut self, b: &mut Builder<'_>, variable: Variable) {
        let Some((site, count)) = lowered_words(b, variable) else {
            let place = b.deref_var(variable);
            let value = b.load(place);
            return self.store(b, value);
        };
        for index in 0..count {
            let offset = b.const_u32(4 * index);
            let word = b.typed(Op::LoadAt(site, Access::default()), &[offset], Type::U32);
            self.store(b, word);
        }
    }

    /// Stores the numbers and booleans in a value as the next words of the results.
    fn store(&mut self, b: &mut Builder<'_>, value: Value) {
        let ty = b.type_of(value);
        for index in 0..b.types().part_count(ty).unwrap_or(0) {
            let part = b.extract(value, index);
            self.store(b, part);
        }
        if !b.types().is_scalar(ty) {
            return;
        }
        let bits = b.types().bits(ty);
        let unsigned = b.types_mut().int(bits, false);
        let integer =
            if ty == Type::BOOL { b.select(value, 1u32, 0u32) } else { b.reinterpret(value, unsigned) };
        for shift in (0..bits).step_by(32) {
            let shifted = if shift == 0 { integer } else { b.ushr(integer, shift) };
            let (word, index) = (b.zero_extend(shifted, Type::U32), self.index(b, self.stored * INVOCATIONS));
            let place = word_in(b, self.results, index);
            b.store(place, word);
            self.stored += 1;
        }
    }
}

/// The site of a variable at the start of a block that has been lowered, and how many words it has.
fn lowered_words(b: &mut Builder<'_>, variable: Variable) -> Option<(tepui_ir::Site, u32)> {
    let (mode, size) = (b[variable].mode, b.types().size(b[variable].ty)?);
    let is_lowered = b.properties().lowered.has(mode);
    is_lowered.then(|| (b.site(SiteData::new(mode, Addressing::Offset, vec![variable])), size as u32 / 4))
}
