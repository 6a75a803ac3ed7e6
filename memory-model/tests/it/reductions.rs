//! The reduced search against the unreduced one, on random shaders.

use std::collections::BTreeSet;

use fastrand::Rng;
use tepui_exec::{Buffer, Job};
use tepui_ir::Module;
use tepui_memory_model::{Model, Options, Report, Subject, explore};
use tepui_testing::seeds_or;

use crate::model;

/// Writes the code of a shader with two words of data and two of flags. `%last` is what it has read last.
struct Generator {
    rng: Rng,
    count: usize,
    last: String,
    /// Whether it may ask which invocation it is.
    knows_id: bool,
    has_loop: bool,
}

impl Generator {
    fn fresh(&mut self) -> usize {
        self.count += 1;
        self.count
    }

    fn ordering(&mut self, side: &str) -> String {
        let scope = if self.rng.usize(..8) == 0 { "subgroup" } else { "device" };
        match self.rng.usize(..4) {
            0 => format!("[scope({scope})]"),
            _ => format!("[scope({scope}), semantics({side}|buffer)]"),
        }
    }

    fn plain(&mut self) -> String {
        let (n, last) = (self.fresh(), self.last.clone());
        let place =
            if self.rng.usize(..10) == 0 { "%flag0" } else { ["%data0", "%data1"][self.rng.usize(..2)] };
        let is_private = self.rng.usize(..8) == 0;
        let coherent = |side| {
            if is_private { String::new() } else { format!("[non_private, {side}, visibility(device)]") }
        };
        if self.rng.bool() {
            self.last = format!("%v{n}");
            format!("%v{n} = load {place} {}\n", coherent("make_visible"))
        } else {
            format!("%v{n} = iadd {last}, 1\nstore {place}, %v{n} {}\n", coherent("make_available"))
        }
    }

    fn wait(&mut self, attempt: &str, until: u32) -> String {
        let (n, acquire) = (self.fresh(), self.ordering("acquire"));
        self.has_loop = true;
        format!(
            "^l{n}: loop {{\n%v{n} = {attempt} {acquire}\n%c{n} = ieq %v{n}, {until}\nif %c{n} {{ break ^l{n} }}
             continue ^l{n}\n}} continuing {{ repeat }}\n"
        )
    }

    /// Code that only some invocations run.
    fn sometimes(&mut self, code: impl FnOnce(&mut Self) -> String) -> String {
        let (n, last) = (self.fresh(), self.last.clone());
        let tested = if self.knows_id && self.rng.usize(..4) > 0 { "%id" } else { &last };
        let text = format!("%c{n} = ieq {tested}, {}\nif %c{n} {{\n{}}}\n", self.rng.usize(..2), code(self));
        self.last = last;
        text
    }

    fn statement(&mut self) -> String {
        let (n, flag) = (self.fresh(), self.rng.usize(..2));
        let set = |this: &mut Self, value| {
            format!("atomic.store %flag{flag}, {value} {}\n", this.ordering("release"))
        };
        match self.rng.usize(..11) {
            10 => {
                let clear = self.sometimes(|_| {
                    format!("store %flag{flag}, 0 [non_private, make_available, visibility(device)]\n")
                });
                let class = ["buffer", "shared"][self.rng.usize(..2)];
                format!(
                    "{clear}barrier [execution(workgroup), scope(workgroup), semantics(acquire_release|{class})]\n"
                )
            }
            0 => self.plain(),
            1..=3 => self.sometimes(Self::plain),
            4 => {
                "barrier [execution(workgroup), scope(workgroup), semantics(acquire_release|buffer)]\n".into()
            }
            5 => {
                self.last = format!("%v{n}");
                format!("%v{n} = atomic.iadd %flag{flag}, 1 {}\n", self.ordering("acquire_release"))
            }
            6 => self.sometimes(|this| this.plain() + &set(this, 1)),
            7 => self.sometimes(|this| this.wait(&format!("atomic.load %flag{flag}"), 1) + &this.plain()),
            8 => self.wait(&format!("atomic.exchange %flag{flag}, 1"), 0) + &self.plain() + &set(self, 0),
            _ => {
                let before = self.sometimes(Self::plain);
                let barrier = ["", ", semantics(acquire_release|buffer)"][self.rng.usize(..4).min(1)];
                format!("{before}barrier [execution(workgroup), scope(workgroup){barrier}]\n{}", self.plain())
            }
        }
    }
}

/// A shader's text, its job, and whether it has a loop.
fn shader(seed: u64) -> (String, Job, bool) {
    let mut rng = Rng::with_seed(seed);
    let (threads, statements) = [(2, 3), (2, 2), (3, 2), (3, 1)][rng.usize(..4)];
    let (size, workgroups) = if rng.usize(..4) == 0 { (1, threads) } else { (threads, 1) };
    let mut job = Job::new([Buffer::of_words("words", &[0; 4]).bound_at(0, 0)]);
    (job.workgroups[0], job.subgroup_size) = (workgroups, [1, 2, 8][rng.usize(..3)]);
    let mut generator =
        Generator { knows_id: rng.bool(), rng, count: 0, last: "%zero".into(), has_loop: false };
    let code: String = (0..statements).map(|_| generator.statement()).collect();
    let id =
        if generator.knows_id { "%p = deref.var @ids\n%ids = load %p\n%id = extract %ids, 0" } else { "" };
    let text = format!(
        "tepui 1
         memory_model vulkan
         struct $Words block {{ a: u32 [offset(0)], b: u32 [offset(4)], f: u32 [offset(8)], g: u32 [offset(12)] }}
         var @words: ssbo $Words [binding(0, 0)]
         var @ids: input vec3<u32> [built_in(GlobalInvocationId)]
         entry compute \"main\" @main [workgroup_size({size}, 1, 1)]
         fn @main() {{
           %zero: u32 = iadd 0, 0
           %words = deref.var @words
           %data0 = deref.struct %words, 0
           %data1 = deref.struct %words, 1
           %flag0 = deref.struct %words, 2
           %flag1 = deref.struct %words, 3
           {id}
           {code}
           return
         }}"
    );
    (text, job, generator.has_loop)
}

/// All that a report says, but for its witnesses and what is from thin air.
fn results(report: &Report, with_counts: bool) -> BTreeSet<String> {
    let outcomes = report.outcomes.iter().filter(|it| !it.is_from_thin_air).map(|it| {
        let changed: Vec<_> = it.values.iter().filter(|word| word.1 != Some(0)).collect();
        format!("{changed:?} {:?}", with_counts.then_some(it.executions))
    });
    let races = report.races.iter().filter(|it| !it.is_from_thin_air);
    let races =
        races.map(|it| format!("{:?}", BTreeSet::from_iter(it.accesses.iter().map(|access| access.inst))));
    let faults = report.faults.iter().map(|it| {
        format!(
            "{:?} {:?}",
            it.kind,
            Vec::from_iter(it.stuck.iter().map(|stuck| (&stuck.thread, stuck.inst)))
        )
    });
    outcomes.chain(races).chain(faults).collect()
}

#[test]
fn reductions_change_no_result() {
    let no_cycles = model("include \"vulkan.cat\" acyclic po | rf");
    let [sc, release_acquire] = ["sc", "release-acquire"].map(|name| Model::built_in(name).unwrap());
    let models = [&Model::vulkan(), &sc, &no_cycles, &release_acquire];
    let (mut compared, mut race_free, seeds) = (0, 0, Vec::from_iter(seeds_or(0..240)));
    for &seed in &seeds {
        let (text, job, has_loop) = shader(seed);
        let subject =
            Subject::new(Module::parse(&text).unwrap_or_else(|error| panic!("{error}\n{text}")), job);
        let model = models[(seed as usize % 6).saturating_sub(2)];
        let search = |reduce, budget| {
            let mut options = Options::default();
            (options.reduce, options.budget) = (reduce, budget);
            explore(&subject, model, &options).unwrap_or_else(|error| panic!("{error}\n{text}"))
        };
        let whole = search(false, 3000);
        if !whole.completeness.is_complete() {
            continue;
        }
        let reduced = search(true, 100_000);
        // Failed attempts in a loop are left out of the count, and so are some executions from thin air.
        let with_counts = !has_loop && whole.outcomes.iter().all(|it| !it.is_from_thin_air);
        assert_eq!(results(&reduced, with_counts), results(&whole, with_counts), "seed {seed}\n{text}");
        assert!(reduced.completeness.is_complete(), "seed {seed}\n{text}");
        compared += 1;
        race_free += usize::from(whole.races.is_empty());
    }
    assert!(
        seeds.len() < 100 || compared > seeds.len() * 2 / 3 && race_free > seeds.len() / 6,
        "{compared} {race_free}"
    );
}
