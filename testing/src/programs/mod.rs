//! A seeded generator of valid programs, to check that a pass keeps their results.
//!
//! Each invocation has a *record* of one random type in every kind of memory, laid out differently in each, and
//! touches nobody else's except between barriers. So a program has no race and no undefined value, and its results
//! are the same under any schedule and on any driver. What it computes is mixed into a digest that it stores last.

mod control;
mod declarations;
mod idioms;
mod images;
mod locals;
mod memory;
mod precision;
mod small_variables;
mod stage_io;
mod values;

use std::ops::Range;

use fastrand::Rng;
use tepui_exec::{Job, Outcome};
use tepui_ir::Mode;
use tepui_ir::{Builder, Error, Function, Module, Op, Progress, Subgroup, SubgroupOp, Type, Value, Variable};

use control::Exit;
use declarations::Declarations;

bitflags::bitflags! {
    /// What a program may use beyond 32-bit integers, buffers, locals and control flow.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Features: u32 {
        /// Integers of 8, 16 and 64 bits.
        const WIDTHS = 1;
        /// `f32`, with matrices of either majorness. Arithmetic is on small whole numbers, so it is exact.
        const FLOATS = 1 << 1;
        /// Calls, with pointer arguments and early returns.
        const CALLS = 1 << 2;
        /// Shared memory and barriers.
        const SHARED = 1 << 3;
        /// Atomics.
        const ATOMICS = 1 << 4;
        /// Subgroup operations, also in divergent control flow.
        const SUBGROUPS = 1 << 5;
        /// A second view of a buffer's binding, as words.
        const ALIASING = 1 << 6;
        /// Pointers into buffers that pass through selects and exits.
        const VARIABLE_POINTERS = 1 << 7;
        /// Device addresses, which may reach a buffer that is also bound.
        const DEVICE_ADDRESSES = 1 << 8;
        /// Specialization constants, as values and as an array's length.
        const SPEC_CONSTANTS = 1 << 9;
        /// Copies through `deref.wildcard`.
        const WILDCARDS = 1 << 10;
        /// Small variables of odd sizes and mixed widths, in every kind of memory.
        const ODD_SIZES = 1 << 11;
        /// Local vectors that are written lane by lane, in part, and at times never read.
        const PARTIAL_LOCALS = 1 << 12;
        /// Types of 8 and 16 bits in buffers and push constants, which are only loaded, stored and converted.
        const NARROW_STORAGE = 1 << 13;
        /// Relaxed arithmetic, whose results are the same in 16 bits as in 32.
        const RELAXED = 1 << 14;
        /// Exact float arithmetic, whose results depend on how it is rounded.
        const EXACT = 1 << 15;
        /// Execution modes for rounding and denormals.
        const FLOAT_MODES = 1 << 16;
        /// Computed indices into arrays of descriptors: uniform ones, and ones that are marked `NonUniform`.
        const DESCRIPTOR_ARRAYS = 1 << 17;
        /// Storage images and textures.
        const IMAGES = 1 << 18;
        /// A vertex or a fragment shader with inputs and outputs, in place of a compute shader.
        const STAGE_IO = 1 << 19;
        /// `f64`, where there are floats and 64-bit integers.
        const DOUBLES = 1 << 20;
        /// Atomics on 64-bit integers, where there are both.
        const WIDE_ATOMICS = 1 << 21;
    }
}

/// A shader, and a job on the least forgiving device that it runs to its end with no finding or warning.
#[derive(Clone, Debug)]
pub struct RandomProgram {
    /// The shader. It is valid for Vulkan with scalar block layout.
    pub module: Module,
    /// Its inputs. It expects nothing: compare outcomes.
    pub job: Job,
}

impl RandomProgram {
    /// The program for this seed, which uses some of the features.
    pub fn new(seed: u64, features: Features) -> Self {
        Self::generate(seed, features, false)
    }

    /// A program that is mostly control flow, in which many values are uniform in a subgroup and live long.
    pub fn branching(seed: u64, features: Features) -> Self {
        Self::generate(seed, features, true)
    }

    fn generate(seed: u64, features: Features, is_branching: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let features = Self::choose(&mut rng, features);
        let mut module = Module::new();
        let (declared, job) = Declarations::new(&mut module, &mut rng, features);
        let scope = Scope::default();
        Generator { rng, features, is_branching, declared, callees: Vec::new(), scope, budget: 0 }
            .functions(&mut module);
        module.infer_flags();
        Self { module, job: job.unforgiving() }
    }

    fn choose(rng: &mut Rng, allowed: Features) -> Features {
        let is_chosen = |&feature: &Features| {
            let chances = match feature {
                Features::STAGE_IO => 1,
                // Without the widths, narrow types may only be stored.
                Features::WIDTHS | Features::NARROW_STORAGE | Features::FLOAT_MODES | Features::IMAGES => 2,
                _ => 3,
            };
            rng.u8(..4) < chances
        };
        let features: Features = allowed.iter().filter(is_chosen).collect();
        if features.contains(Features::STAGE_IO) { features - Features::SHARED } else { features }
    }

    /// What the interpreter makes of it.
    #[track_caller]
    pub fn outcome(&self) -> Outcome {
        match tepui_exec::run(&self.module, &self.job) {
            Ok(outcome) if outcome.warnings.is_empty() => outcome,
            Ok(outcome) => panic!("the generated program warns: {}\n{}", outcome.warnings[0], self.module),
            Err(error) => panic!("the generated program fails: {error}\n{}", self.module),
        }
    }

    /// Checks that `pass` leaves a valid module with the `original` outcome, or reports no progress and makes none.
    pub fn check(
        &self,
        original: &Outcome,
        pass: impl FnOnce(&mut Module) -> Result<Progress, Error>,
    ) -> Result<(), String> {
        let mut module = self.module.clone();
        let checked = match pass(&mut module) {
            Err(error) => Err(error.to_string()),
            Ok(Progress::Unchanged) if module.to_string() == self.module.to_string() => Ok(()),
            Ok(Progress::Unchanged) => Err("it reports no progress, but changes the module".into()),
            Ok(Progress::Changed) => tepui_exec::run(&module, &self.job)
                .and_then(|outcome| outcome.keeps(original))
                .map_err(|error| error.to_string()),
        };
        checked.map_err(|failure| format!("before:\n{}\nafter:\n{module}\n{failure}", self.module))
    }
}

/// Runs `pass` on the program of each seed, and panics unless it passes [`RandomProgram::check`].
///
/// `TEPUI_SEEDS=100..5000` replaces the seeds.
#[track_caller]
pub fn assert_keeps_results(
    seeds: Range<u64>,
    features: Features,
    mut pass: impl FnMut(&mut Module) -> Result<Progress, Error>,
) {
    for seed in seeds_or(seeds) {
        let program = RandomProgram::new(seed, features);
        if let Err(failure) = program.check(&program.outcome(), &mut pass) {
            panic!("{failure}\nseed {seed}");
        }
    }
}

/// The seeds in `TEPUI_SEEDS`, or else these.
pub fn seeds_or(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("TEPUI_SEEDS") else { return usual };
    let range = text.split_once("..").and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    range.unwrap_or_else(|| panic!("TEPUI_SEEDS is a range such as 0..100, not {text}"))
}

/// What the code at the cursor can see.
#[derive(Clone, Default)]
struct Scope {
    values: Vec<Value>,
    /// Pointers to whole records in function memory.
    locals: Vec<Value>,
    /// Small variables, inputs and outputs.
    small: Vec<Variable>,
    /// Pointers to scalars or vectors that the invocation alone writes.
    leaves: Vec<Value>,
    exits: Vec<Exit>,
    depth: u32,
}

/// The state of the generation. Its methods are spread over this folder's files.
struct Generator {
    rng: Rng,
    features: Features,
    is_branching: bool,
    declared: Declarations,
    callees: Vec<Function>,
    scope: Scope,
    /// How many more statements the function may have.
    budget: u32,
}

impl Generator {
    fn functions(&mut self, module: &mut Module) {
        let callees = if self.has(Features::CALLS) { self.rng.usize(1..=2) } else { 0 };
        for index in 0..callees {
            self.callee(module, index);
        }
        let main = module.add_function("main", &[], Type::VOID);
        self.declared.add_entry_point(module, main);
        let b = &mut Builder::in_function(module, main);
        self.start_function(b);
        self.fill_own_records(b);
        for variable in self.declared.small.clone() {
            if matches!(b[variable].mode, Mode::Private | Mode::Shared | Mode::Output) {
                self.fill(b, variable);
            }
        }
        for _ in 0..3 {
            self.budget = 8;
            self.statements(b, 8);
            self.idiom(b);
            if self.has(Features::NARROW_STORAGE) {
                self.narrow_access(b);
            }
            if self.has(Features::SHARED) {
                self.exchange(b);
            }
        }
        self.publish(b);
        b.return_(());
    }

    fn callee(&mut self, module: &mut Module, index: usize) {
        let mut parameters = vec![Type::U32, self.primitive_type(module)];
        parameters.push(module.types_mut().pointer(Mode::Function, self.declared.record));
        let returned = self.primitive_type(module);
        let function = module.add_function(format!("callee{index}"), &parameters, returned);
        let b = &mut Builder::in_function(module, function);
        self.start_function(b);
        self.scope.values.extend([b.parameter(0), b.parameter(1)]);
        self.scope.locals.push(b.parameter(2));
        self.scope.exits.push(Exit::Return(returned));
        self.budget = 6;
        self.statements(b, 6);
        let value = self.value(b, returned);
        b.return_(value);
        if !self.one_in(4) {
            self.callees.push(function);
        }
    }

    fn start_function(&mut self, b: &mut Builder<'_>) {
        let id = self.id(b);
        self.scope = Scope { values: vec![id], small: self.declared.small.clone(), ..Scope::default() };
        self.scope.values.extend(self.declared.spec_constant);
        if self.is_branching {
            let first = b.value(Op::Subgroup(Subgroup::Basic(SubgroupOp::BroadcastFirst)), &[id]);
            self.scope.values.extend((0..8).map(|_| b.iadd(first, self.rng.u32(..8))));
        }
        let (local, source) = (b.local("local", self.declared.record), self.bound_record(b));
        b.copy(local, source);
        let counter = b.local("scalar", Type::U32);
        b.store(counter, id);
        (self.scope.locals, self.scope.leaves) = (vec![local], vec![counter]);
        if self.has(Features::ODD_SIZES) {
            self.add_small_local(b);
        }
    }

    fn has(&self, feature: Features) -> bool {
        self.features.contains(feature)
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn any<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }
}
