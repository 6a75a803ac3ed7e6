//! Holds the interpreter's race detector against the explorer, on small random programs.
//!
//! Each program passes a variable along a chain of invocations, by flags and barriers. Its scopes, semantics and qualifiers
//! are mostly strong enough, so that many programs are race-free and most others lack just one link.

use std::collections::BTreeSet;
use std::fmt::Write;

use fastrand::Rng;
use tepui_exec::{Buffer, Job, Program};
use tepui_ir::{Inst, Module};
use tepui_memory_model::{Model, Options, Subject, explore};

const SCOPES: [&str; 3] = ["subgroup", "workgroup", "device"];

struct Generator {
    random: Rng,
    is_vulkan: bool,
    /// Whether semantics make things available and visible, rather than the accesses themselves.
    uses_semantics: bool,
    /// How many in 100 choices are made at random, rather than safely.
    carelessness: u32,
    workgroup_size: usize,
    subgroup_size: usize,
    text: String,
    names: usize,
}

impl Generator {
    fn is_careless(&mut self) -> bool {
        self.random.u32(..100) < self.carelessness
    }

    /// The index of the narrowest scope that holds both invocations.
    fn distance(&self, a: usize, b: usize) -> usize {
        let (size, lanes) = (self.workgroup_size, self.subgroup_size);
        if a / size != b / size { 2 } else { usize::from(a % size / lanes != b % size / lanes) }
    }

    fn scope(&mut self, needed: usize) -> &'static str {
        let least = if self.is_careless() { 0 } else { needed };
        SCOPES[self.random.usize(least..3).min(self.random.usize(least..3))]
    }

    fn semantics(&mut self, acquires: bool, releases: bool) -> String {
        let classes = match self.is_careless() {
            true => ["buffer", "shared"][self.random.usize(..2)],
            false => "buffer|shared",
        };
        let mut semantics = match (acquires && !self.is_careless(), releases && !self.is_careless()) {
            (false, false) => return String::new(),
            (true, false) => format!("acquire|{classes}"),
            (false, true) => format!("release|{classes}"),
            (true, true) => format!("acquire_release|{classes}"),
        };
        for (order, flag) in [("acquire", "|make_visible"), ("release", "|make_available")] {
            if self.uses_semantics && semantics.contains(order) && !self.is_careless() {
                semantics += flag;
            }
        }
        format!(", semantics({semantics})")
    }

    fn name(&mut self) -> usize {
        self.names += 1;
        self.names
    }

    fn by(&mut self, invocation: usize, code: &str) {
        writeln!(self.text, "if %is{invocation} {{\n{code}\n}}").unwrap();
    }

    fn access(&mut self, invocation: usize, pointer: &str, needed: usize) {
        let (name, writes) = (self.name(), self.random.bool());
        if self.random.u32(..5) == 0 {
            let op = self.random.usize(..3);
            let scope = self.scope(needed);
            let semantics = if self.random.bool() { self.semantics(op != 0, op != 1) } else { String::new() };
            let op = match op {
                0 => format!("atomic.store {pointer}, 5"),
                1 => format!("%v{name} = atomic.load {pointer}"),
                _ => format!("%v{name} = atomic.iadd {pointer}, 1"),
            };
            return self.by(invocation, &format!("{op} [scope({scope}){semantics}]"));
        }
        let qualifiers = match (self.is_careless() && self.random.bool(), self.is_vulkan) {
            (true, _) => String::new(),
            (false, false) => "[coherent]".into(),
            _ if self.uses_semantics && self.random.bool() || self.is_careless() => "[non_private]".into(),
            _ => {
                let own = if writes { "make_available" } else { "make_visible" };
                format!(
                    "[non_private, {own}, visibility({})]",
                    self.scope(if self.uses_semantics { 0 } else { needed })
                )
            }
        };
        let op =
            if writes { format!("store {pointer}, {name}") } else { format!("%v{name} = load {pointer}") };
        self.by(invocation, &format!("{op} {qualifiers}"));
    }

    fn fence(&mut self, invocation: usize, needed: usize, acquires: bool) {
        let both = self.random.bool();
        let (scope, semantics) = (self.scope(needed), self.semantics(acquires || both, !acquires || both));
        if !semantics.is_empty() {
            self.by(invocation, &format!("barrier [scope({scope}){semantics}]"));
        }
    }

    /// The attributes of an atomic that either orders memory itself, or leaves that to a memory barrier.
    fn flag_attributes(&mut self, needed: usize, acquires: bool, is_fenced: bool) -> String {
        let semantics = if is_fenced { String::new() } else { self.semantics(acquires, !acquires) };
        format!("[scope({}){semantics}]", self.scope(needed))
    }

    /// `from` sets a flag, `via` may add to it, and `to` waits for that.
    fn pass_by_flag(&mut self, from: usize, via: Option<usize>, to: usize, flag: &str) {
        let needed = self.distance(from, to).max(self.distance(from, via.unwrap_or(to)));
        let (fences_release, fences_acquire) = (self.random.bool(), self.random.bool());
        if fences_release {
            self.fence(from, needed, false);
        }
        let attributes = self.flag_attributes(needed, false, fences_release);
        self.by(from, &format!("atomic.store {flag}, 1 {attributes}"));
        if let Some(via) = via {
            let (name, relaxed) = (self.name(), format!("[scope({})]", SCOPES[needed]));
            self.wait(via, flag, 1, &relaxed);
            let add = match self.random.u32(..3) {
                0 => format!("atomic.store {flag}, 2"),
                1 => format!("%v{name} = atomic.compare_exchange {flag}, 2, 1"),
                _ => format!("%v{name} = atomic.iadd {flag}, 1"),
            };
            self.by(via, &format!("{add} {relaxed}"));
        }
        let attributes = self.flag_attributes(needed, true, fences_acquire);
        self.wait(to, flag, 1 + usize::from(via.is_some()), &attributes);
        if fences_acquire {
            self.fence(to, needed, true);
        }
    }

    fn wait(&mut self, invocation: usize, flag: &str, value: usize, attributes: &str) {
        let n = self.name();
        let poll = format!("%v{n} = atomic.load {flag} {attributes}\n%c{n} = ieq %v{n}, {value}");
        let code = format!(
            "^l{n}: loop {{\n{poll}\nif %c{n} {{ break ^l{n} }}\ncontinue ^l{n}\n}} continuing {{ repeat }}"
        );
        self.by(invocation, &code);
    }

    fn pass_by_barrier(&mut self, from: usize, to: usize) {
        let needed = self.distance(from, to);
        let execution = SCOPES[if self.is_careless() { self.random.usize(..2) } else { needed }];
        let (fences_release, fences_acquire) = (self.random.u32(..3) == 0, self.random.u32(..3) == 0);
        if fences_release {
            self.fence(from, needed, false);
        }
        let acquires = !fences_acquire && (self.is_vulkan || self.random.bool());
        let (scope, semantics) = (self.scope(needed), self.semantics(acquires, !fences_release));
        writeln!(self.text, "barrier [execution({execution}), scope({scope}){semantics}]").unwrap();
        if fences_acquire {
            self.fence(to, needed, true);
        }
    }
}

fn random_subject(seed: u64) -> (String, Job) {
    let mut random = Rng::with_seed(seed);
    let (workgroups, workgroup_size) = [(1, 3), (1, 4), (2, 2), (3, 1)][random.usize(..4)];
    let (count, is_vulkan) = (workgroups * workgroup_size, random.u32(..4) != 0);
    let mut chain: Vec<_> = (0..count).collect();
    random.shuffle(&mut chain);
    let spare = chain.split_off(random.usize(2..=count)).pop();
    let mut it = Generator {
        is_vulkan,
        uses_semantics: is_vulkan && random.bool(),
        carelessness: [2, 6, 15][random.usize(..3)],
        workgroup_size,
        subgroup_size: random.usize(1..=2),
        text: String::new(),
        names: 0,
        random,
    };
    let widest = chain.iter().map(|&other| it.distance(chain[0], other)).max().unwrap();
    let data = if widest < 2 && it.random.bool() { "%s0" } else { "%b0" };
    it.access(chain[0], data, widest);
    for (hop, pair) in (1..).zip(chain.windows(2)) {
        let (from, to) = (pair[0], pair[1]);
        let via = spare.filter(|_| it.random.u32(..3) == 0);
        let is_local = it.distance(from, to).max(it.distance(from, via.unwrap_or(to))) < 2;
        match it.random.u32(..4) {
            0 | 1 if is_local => it.pass_by_barrier(from, to),
            2 if is_local => it.pass_by_flag(from, via, to, &format!("%s{hop}")),
            _ => it.pass_by_flag(from, via, to, &format!("%b{hop}")),
        }
        let least = usize::from(hop + 1 == chain.len());
        for _ in 0..it.random.usize(least..=least + 1) {
            it.access(to, data, widest);
        }
    }

    let mut start = String::new();
    for index in 0..4 {
        writeln!(start, "%is{index} = ieq %id, {index}\n%b{index} = deref.array %words, {index}").unwrap();
        writeln!(start, "%s{index} = deref.array %tile, {index}").unwrap();
    }
    let text = format!(
        r#"tepui 1
        memory_model {}
        struct $Data block {{ words: array<u32, 4, stride(4)> [offset(0)] }}
        var @data: ssbo $Data [binding(0, 0)]
        var @tile: shared array<u32, 4> = array<u32, 4>(zero)
        var @id: input vec3<u32> [built_in(GlobalInvocationId)]
        entry compute "main" @main [workgroup_size({workgroup_size}, 1, 1)]
        fn @main() {{
          %data = deref.var @data
          %words = deref.struct %data, 0
          %tile = deref.var @tile
          %id.pointer = deref.var @id
          %ids = load %id.pointer
          %id = extract %ids, 0
          {start}{}
          return
        }}"#,
        if is_vulkan { "vulkan" } else { "glsl450" },
        it.text
    );
    let mut job = Job::new([Buffer::of_words("data", &[0; 4]).bound_at(0, 0)]);
    (job.workgroups[0], job.subgroup_size) = (workgroups as u32, it.subgroup_size as u32);
    (text, job)
}

fn pair(a: Inst, b: Inst) -> [Inst; 2] {
    [a.min(b), a.max(b)]
}

/// `TEPUI_RACE_PROGRAMS` asks for more programs.
#[test]
fn the_detector_finds_only_races_that_the_explorer_finds_and_misses_few_programs() {
    let count = std::env::var("TEPUI_RACE_PROGRAMS").map_or(200, |count| count.parse().unwrap());
    let (model, mut race_free, mut found, mut missed) = (Model::vulkan(), 0, 0, Vec::new());
    for seed in 0..count {
        let (text, job) = random_subject(seed);
        let module = Module::parse(&text).unwrap_or_else(|error| panic!("{error}\n{text}"));
        let report =
            explore(&Subject::new(module.clone(), job.clone()), &model, &Options::default()).unwrap();
        assert!(report.completeness.is_complete(), "program {seed}: {}\n{text}", report.completeness);
        let sides = report.races.iter().map(|race| [0, 1].map(|side| race.accesses[side].inst.unwrap()));
        let real: BTreeSet<_> = sides.map(|[a, b]| pair(a, b)).collect();

        let (program, mut is_found) = (Program::new(&module, &job).unwrap(), false);
        for schedule in [None, Some(1), Some(2), Some(3)] {
            let report = program.find_races(schedule).unwrap();
            report.outcome.unwrap_or_else(|error| panic!("program {seed}: {error}\n{text}"));
            for race in report.races {
                let is_real = real.contains(&pair(race.accesses[0].inst, race.accesses[1].inst));
                assert!(
                    is_real,
                    "program {seed}, subgroups of {}: a false {race}\n{text}",
                    job.subgroup_size
                );
                is_found = true;
            }
        }
        match (real.is_empty(), is_found) {
            (true, _) => race_free += 1,
            (false, true) => found += 1,
            (false, false) => {
                println!(
                    "program {seed}, subgroups of {}: missed {}\n{text}",
                    job.subgroup_size, report.races[0]
                );
                missed.push(seed);
            }
        }
    }
    let summary = format!("{race_free} race-free, {found} found racy, {} missed: {missed:?}", missed.len());
    println!("{summary}");
    assert!(4 * race_free > count && 4 * found > count && 20 * missed.len() as u64 <= found, "{summary}");
}
