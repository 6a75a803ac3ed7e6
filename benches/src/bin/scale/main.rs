//! Shows how the time and the memory of `-O --lower-io` grow with the size of a shader.
//!
//! Each compilation has a process of its own. Otherwise small shaders would reuse the memory of the last round
//! while large ones paid for fresh pages.

mod graphs;
mod shapes;

use std::error::Error;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use clap::Parser;
use cpu_time::ThreadTime;
use tepui::{Options, Pipeline};
use tepui_bench::heap::{self, CountingAllocator};
use tepui_benches::count_instructions;
use tepui_testing::{to_bytes, to_words};

use graphs::GRAPHS;
use shapes::{Fill, SHAPES};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

/// Times `-O --lower-io`, from words to words, on generated shaders of several shapes and sizes.
#[derive(Parser)]
struct Arguments {
    /// Time only these shapes
    #[arg(value_parser = makers().map(|(name, _)| name).collect::<Vec<_>>())]
    shapes: Vec<String>,
    /// The sizes, in instructions
    #[arg(long, value_delimiter = ',', default_value = "5000,50000,500000")]
    sizes: Vec<usize>,
    /// How many times to compile each shader; the least CPU time counts
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Where the shaders are written
    #[arg(long, value_name = "FOLDER", default_value = "target/scale")]
    save: PathBuf,
    /// Compile just this file, and print the nanoseconds and the bytes that it took
    #[arg(long, hide = true)]
    measure: Option<PathBuf>,
}

/// Makes a module with about that many instructions.
type Maker = Box<dyn Fn(usize) -> Vec<u32>>;

fn makers() -> impl Iterator<Item = (&'static str, Maker)> {
    let shaders = SHAPES.map(|(name, fill)| (name, Box::new(move |size| of_size(fill, size)) as Maker));
    let kernels =
        GRAPHS.map(|(name, edges)| (name, Box::new(move |size| graphs::build(edges, size)) as Maker));
    shaders.into_iter().chain(kernels)
}

/// A shader with about that many instructions.
fn of_size(fill: Fill, size: usize) -> Vec<u32> {
    let (mut count, mut words) = (100, shapes::build(fill, 100));
    // A shape's size is only roughly in proportion to its count.
    for _ in 0..8 {
        let found = count_instructions(&words);
        if found.abs_diff(size) <= size / 100 {
            break;
        }
        count = (count * size / found).max(1);
        words = shapes::build(fill, count as u32);
    }
    words
}

fn measure_here(path: &Path) -> Result<(), Box<dyn Error>> {
    let words = to_words(&fs::read(path)?);
    let mut options = Options::default();
    (options.optimize, options.lower_io) = (true, Some(Default::default()));
    let (pipeline, start) = (Pipeline::standard(options), ThreadTime::now());
    let (result, usage) = heap::measure(|| {
        let mut module = tepui::spirv::front::read_words(&words)?;
        pipeline.run(&mut module)?;
        black_box(tepui::write(module)).map(drop)
    });
    println!("{} {}", start.elapsed().as_nanos(), usage.expect("the allocator is installed").peak);
    Ok(result?)
}

fn measure(path: &Path) -> Result<(Duration, u64), Box<dyn Error>> {
    let output = Command::new(env::current_exe()?).arg("--measure").arg(path).output()?;
    match str::from_utf8(&output.stdout)?.trim().split_once(' ') {
        Some((time, peak)) if output.status.success() => {
            Ok((Duration::from_nanos(time.parse()?), peak.parse()?))
        }
        _ => Err(format!("{}: {}", path.display(), String::from_utf8_lossy(&output.stderr)).into()),
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Arguments::parse();
    if let Some(path) = &arguments.measure {
        return measure_here(path);
    }
    fs::create_dir_all(&arguments.save)?;
    let is_wanted = |name: &str| arguments.shapes.is_empty() || arguments.shapes.iter().any(|it| it == name);
    println!("{:<12}{:>14}{:>10}{:>10}{:>10}", "", "instructions", "ms", "growth", "heap MiB");
    for (name, make) in makers().filter(|(name, _)| is_wanted(name)) {
        let mut samples = Vec::new();
        for &size in &arguments.sizes {
            let (words, path) = (make(size), arguments.save.join(format!("{name}-{size}.spv")));
            fs::write(&path, to_bytes(&words))?;
            samples.push((count_instructions(&words), path, (Duration::MAX, 0)));
        }
        // The sizes take turns, so that a change in the machine's load falls on all alike.
        for _ in 0..arguments.rounds {
            for (_, path, best) in &mut samples {
                *best = measure(path)?.min(*best);
            }
        }
        let mut last: Option<Duration> = None;
        for (instructions, _, (time, peak)) in samples {
            let growth = last.replace(time).map(|last| format!("{:.1}x", time.div_duration_f64(last)));
            println!(
                "{name:<12}{instructions:>14}{:>10.2}{:>10}{:>10.1}",
                time.as_secs_f64() * 1e3,
                growth.unwrap_or_default(),
                peak as f64 / f64::from(1 << 20),
            );
        }
    }
    Ok(())
}
