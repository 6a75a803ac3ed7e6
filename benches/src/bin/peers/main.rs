//! Times tepui beside its peers, in one process and one run, and counts the instructions in their output.
//!
//! Modules are put in small batches that the same contenders accept. Each round gives every batch to every
//! contender in turn, so that a change in the machine's load falls on all alike. A batch's time is the least
//! CPU time that it took in any round.

mod c_api;
mod contenders;
mod spirv_opt;

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;
use cpu_time::ThreadTime;
use tepui_bench::{Corpus, Shader};
use tepui_benches::{OWN_SHADERS, count_code, count_instructions};

use contenders::{Contender, NAMES, PAIRS};

/// Enough modules that reading the clock does not count.
const BATCH: usize = 32;

/// Times tepui beside its peers on the modules that each accepts, and counts their outputs' instructions.
#[derive(Parser)]
struct Arguments {
    /// .spv files, or folders of them
    #[arg(default_value = OWN_SHADERS)]
    paths: Vec<PathBuf>,
    /// Time only these
    #[arg(long, value_delimiter = ',', value_parser = NAMES)]
    only: Vec<String>,
    /// How many turns each contender has at each module
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Use every Nth module
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    every: u32,
    /// List the modules that each contender refuses
    #[arg(long)]
    refused: bool,
}

struct Batch<'a> {
    samples: Vec<&'a Shader>,
    /// For each contender, `None` if it refuses these modules.
    times: Vec<Option<Duration>>,
}

fn batches<'a>(samples: &'a [Shader], contenders: &[Contender]) -> Vec<Batch<'a>> {
    // A panic counts as a refusal, and `--refused` is the way to hear of it.
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let mut by_acceptance = BTreeMap::<_, Vec<_>>::new();
    for sample in samples {
        let accepts = |contender: &Contender| {
            let compiled = panic::catch_unwind(AssertUnwindSafe(|| contender.compile(&sample.words)));
            compiled.ok().flatten().map(|_| Duration::MAX)
        };
        by_acceptance.entry(contenders.iter().map(accepts).collect::<Vec<_>>()).or_default().push(sample);
    }
    panic::set_hook(hook);
    let groups =
        by_acceptance.iter().flat_map(|(times, group)| group.chunks(BATCH).map(move |part| (times, part)));
    groups.map(|(times, samples)| Batch { samples: samples.to_vec(), times: times.clone() }).collect()
}

/// Each contender goes twice, since the first time it pays for what the one before did to the caches.
fn measure(batch: &mut Batch, contenders: &[Contender]) {
    for (contender, best) in contenders.iter().zip(&mut batch.times) {
        let Some(best) = best else { continue };
        for _ in 0..2 {
            let start = ThreadTime::now();
            for sample in &batch.samples {
                contender.compile(&sample.words).expect("a module that it accepted before");
            }
            *best = start.elapsed().min(*best);
        }
    }
}

/// Over the modules that all of `chosen` accept: how many, and each one's nanoseconds per instruction.
fn totals<const N: usize>(batches: &[Batch], chosen: [usize; N]) -> (usize, [f64; N]) {
    let shared = || batches.iter().filter(|batch| chosen.iter().all(|&i| batch.times[i].is_some()));
    let samples = || shared().flat_map(|batch| &batch.samples);
    let instructions: usize = samples().map(|sample| count_instructions(&sample.words)).sum();
    let time = |i: usize| shared().filter_map(|batch| batch.times[i]).sum::<Duration>();
    (samples().count(), chosen.map(|i| time(i).as_nanos() as f64 / instructions as f64))
}

/// Over the modules that both contenders accept: the instructions of code in the output of each.
fn code_sizes(batches: &[Batch], contenders: &[Contender], pair: [usize; 2]) -> [usize; 2] {
    let shared = || batches.iter().filter(|batch| pair.iter().all(|&i| batch.times[i].is_some()));
    pair.map(|i| {
        let outputs =
            shared().flat_map(|batch| &batch.samples).flat_map(|it| contenders[i].compile(&it.words));
        outputs.map(|words| count_code(&words)).sum()
    })
}

fn main() -> Result<(), String> {
    let arguments = Arguments::parse();
    let wanted = |name: &&str| arguments.only.is_empty() || arguments.only.iter().any(|only| only == name);
    let contenders = NAMES.into_iter().filter(wanted).map(Contender::new).collect::<Result<Vec<_>, _>>()?;
    let corpora = arguments.paths.iter().map(Corpus::load).collect::<Result<Vec<_>, _>>();
    let samples = corpora.map_err(|error| error.to_string())?.into_iter().flat_map(|corpus| corpus.shaders);
    let samples: Vec<_> = samples.step_by(arguments.every as usize).collect();

    let mut batches = batches(&samples, &contenders);
    for _ in 0..arguments.rounds {
        batches.iter_mut().for_each(|batch| measure(batch, &contenders));
    }

    let instructions: usize = samples.iter().map(|sample| count_instructions(&sample.words)).sum();
    println!("{} modules, {instructions} instructions; CPU time in ns per instruction\n", samples.len());
    println!("{:<17}{:>8}{:>10}", "", "accepts", "ns");
    for (i, contender) in contenders.iter().enumerate() {
        let (count, [time]) = totals(&batches, [i]);
        println!("{:<17}{count:>8}{time:>10.1}", contender.name);
        let refused = batches.iter().filter(|batch| arguments.refused && batch.times[i].is_none());
        refused.flat_map(|batch| &batch.samples).for_each(|sample| println!("  {}", sample.path.display()));
    }
    println!(
        "\nA                B                    both      A ns      B ns   B's speed   A code   B code   B/A"
    );
    let index = |name| contenders.iter().position(|contender| contender.name == name);
    for (baseline, measured) in PAIRS {
        let (Some(a), Some(b)) = (index(baseline), index(measured)) else { continue };
        let [a_code, b_code] = code_sizes(&batches, &contenders, [a, b]);
        let (count, [a, b]) = totals(&batches, [a, b]);
        print!("{baseline:<17}{measured:<17}{count:>8}{a:>10.1}{b:>10.1}{:>11.2}x", a / b);
        println!("{a_code:>9}{b_code:>9}{:>6.2}", b_code as f64 / a_code as f64);
    }
    Ok(())
}
