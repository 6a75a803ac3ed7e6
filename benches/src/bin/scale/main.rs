//! Shows how the time and the memory of a compilation grow with the size of a shader.
//!
//! Each compilation has a process of its own. Otherwise small shaders would reuse the memory of the last round
//! while large ones paid for fresh pages.

mod graphs;
mod shapes;
mod templates;

use std::error::Error;
use std::hint::black_box;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use clap::Parser;
use cpu_time::ThreadTime;
use tepui::Module;
use tepui::flags::PassFlags;
use tepui::ir::{LinkOutput, link_modules};
use tepui_bench::heap::{self, CountingAllocator};
use tepui_benches::count_instructions;
use tepui_testing::to_bytes;

use graphs::GRAPHS;
use shapes::SHAPES;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

const LOWER_IO: &str = "-O --lower-io";
const SCALAR: &str = "--target scalar";

/// Times the compilation of generated shaders of several shapes and sizes, from reading to writing.
#[derive(Parser)]
struct Arguments {
    /// Time only these shapes
    #[arg(value_parser = shapes().map(|shape| shape.name).collect::<Vec<_>>())]
    shapes: Vec<String>,
    /// The sizes, in instructions
    #[arg(long, value_delimiter = ',', default_value = "5000,50000,500000")]
    sizes: Vec<usize>,
    /// Compile with these flags of the command, in place of each shape's own
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    options: Option<String>,
    /// How many times to compile each shader; the least CPU time counts
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Where the shaders are written
    #[arg(long, value_name = "FOLDER", default_value = "target/scale")]
    save: PathBuf,
    /// Compile just these files, linked, and print the nanoseconds and the bytes that it took
    #[arg(long, hide = true, num_args = 1.., requires = "options")]
    measure: Vec<PathBuf>,
}

struct Shape {
    name: &'static str,
    /// The command's flags. It is timed with each set.
    options: Vec<&'static str>,
    /// Makes it with that many of whatever it repeats.
    build: Box<dyn Fn(usize) -> Input>,
}

fn shapes() -> impl Iterator<Item = Shape> {
    let shaders = SHAPES.map(|(name, fill)| Shape {
        name,
        // A back end needs every call inlined, and that chain would nest past the limit. `inlining` takes its place.
        options: if name == "call-chain" { vec![LOWER_IO] } else { vec![LOWER_IO, SCALAR] },
        build: Box::new(move |count| Input::of_spirv([shapes::build(fill, count as u32)])),
    });
    let kernels = GRAPHS.map(|(name, edges)| Shape {
        name,
        options: vec![LOWER_IO, SCALAR],
        build: Box::new(move |count| Input::of_spirv([graphs::build(edges, count)])),
    });
    let templates = templates::all().map(|template| Shape {
        name: template.name,
        options: vec![template.options],
        build: Box::new(|count| template.build(count)),
    });
    shaders.into_iter().chain(kernels).chain(templates)
}

impl Shape {
    /// An input with about that many instructions.
    fn of_size(&self, size: usize) -> Input {
        let (mut count, mut input) = (100, (self.build)(100));
        // A shape's size is only roughly in proportion to its count.
        for _ in 0..8 {
            if input.instructions.abs_diff(size) <= size / 100 {
                break;
            }
            count = (count * size / input.instructions).max(1);
            input = (self.build)(count);
        }
        input
    }
}

/// A module, and any that it is linked with.
struct Input {
    files: Vec<Vec<u8>>,
    extension: &'static str,
    instructions: usize,
}

impl Input {
    fn of_spirv(modules: impl IntoIterator<Item = Vec<u32>>) -> Self {
        Self::new("spv", modules.into_iter().map(|words| (to_bytes(&words), count_instructions(&words))))
    }

    fn of_modules(modules: impl Iterator<Item = Module>) -> Self {
        Self::new("tepb", modules.map(|module| (module.to_binary(), module.inst_count())))
    }

    fn new(extension: &'static str, files: impl Iterator<Item = (Vec<u8>, usize)>) -> Self {
        let (files, counts): (_, Vec<_>) = files.unzip();
        Self { files, extension, instructions: counts.iter().sum() }
    }
}

fn measure_here(paths: &[PathBuf], options: &str) -> Result<(), Box<dyn Error>> {
    let files = paths.iter().map(fs::read).collect::<Result<Vec<_>, _>>()?;
    let flags = PassFlags::parse(options.split_whitespace())?;
    let (pipeline, is_for_back_end) = (flags.pipeline()?, flags.options()?.back_end.is_some());
    let start = ThreadTime::now();
    let (result, usage) = heap::measure(|| -> Result<(), Box<dyn Error>> {
        let mut modules = files.iter().map(|bytes| tepui::read(bytes)).collect::<Result<Vec<_>, _>>()?;
        let mut module = match modules.len() {
            1 => modules.remove(0),
            _ => link_modules(&Vec::from_iter(modules.iter().map(|it| ("", it))), LinkOutput::Program)?,
        };
        pipeline.run(&mut module)?;
        if !is_for_back_end {
            black_box(tepui::write(module)?);
        }
        Ok(())
    });
    println!("{} {}", start.elapsed().as_nanos(), usage.expect("the allocator is installed").peak);
    result
}

fn measure(paths: &[PathBuf], options: &str) -> Result<(Duration, u64), Box<dyn Error>> {
    let output =
        Command::new(env::current_exe()?).args(["--options", options, "--measure"]).args(paths).output()?;
    match str::from_utf8(&output.stdout)?.trim().split_once(' ') {
        Some((time, peak)) if output.status.success() => {
            Ok((Duration::from_nanos(time.parse()?), peak.parse()?))
        }
        _ => {
            Err(format!("{}: {}", paths[0].display(), String::from_utf8_lossy(&output.stderr).trim()).into())
        }
    }
}

/// Prints a row for each size, which is given as its count of instructions and its files.
fn compare(
    name: &str,
    options: &str,
    sizes: &[(usize, Vec<PathBuf>)],
    rounds: u32,
) -> Result<(), Box<dyn Error>> {
    let mut bests = vec![(Duration::MAX, 0); sizes.len()];
    // The sizes take turns, so that a change in the machine's load falls on all alike.
    for _ in 0..rounds {
        for ((_, paths), best) in sizes.iter().zip(&mut bests) {
            *best = measure(paths, options)?.min(*best);
        }
    }
    let mut last: Option<Duration> = None;
    for ((instructions, _), (time, peak)) in sizes.iter().zip(bests) {
        let growth = last.replace(time).map(|last| format!("{:.1}x", time.div_duration_f64(last)));
        println!(
            "{name:<16}{instructions:>14}{:>10.2}{:>10}{:>10.1}  {options}",
            time.as_secs_f64() * 1e3,
            growth.unwrap_or_default(),
            peak as f64 / f64::from(1 << 20),
        );
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Arguments::parse();
    if let (Some(options), [_, ..]) = (&arguments.options, &arguments.measure[..]) {
        return measure_here(&arguments.measure, options);
    }
    fs::create_dir_all(&arguments.save)?;
    let is_wanted = |name: &str| arguments.shapes.is_empty() || arguments.shapes.iter().any(|it| it == name);
    println!("{:<16}{:>14}{:>10}{:>10}{:>10}  options", "", "instructions", "ms", "growth", "heap MiB");
    let mut failures = 0;
    for shape in shapes().filter(|shape| is_wanted(shape.name)) {
        let mut sizes = Vec::new();
        for &size in &arguments.sizes {
            let (Input { files, extension, instructions }, mut paths) = (shape.of_size(size), Vec::new());
            for (bytes, suffix) in files.iter().zip(["", "-library"]) {
                let path = arguments.save.join(format!("{}-{size}{suffix}.{extension}", shape.name));
                fs::write(&path, bytes)?;
                paths.push(path);
            }
            sizes.push((instructions, paths));
        }
        for options in arguments.options.as_deref().map_or(shape.options, |options| vec![options]) {
            if let Err(error) = compare(shape.name, options, &sizes, arguments.rounds) {
                eprintln!("{options} on {error}");
                failures += 1;
            }
        }
    }
    if failures == 0 { Ok(()) } else { Err(format!("{failures} compilations failed").into()) }
}
