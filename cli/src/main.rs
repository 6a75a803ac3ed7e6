//! The `tepui` command. Each subcommand has a file; docs/cli.md is the manual.
#![forbid(unsafe_code)]

mod batch;
mod c_header;
mod compile;
mod destination;
mod distinguish;
mod explore;
mod failure;
mod file_kind;
mod files;
mod in_use;
mod layout;
mod link;
mod listing;
mod litmus;
mod mistakes;
mod output_format;
mod pass_options;
mod passes;
mod progress;
mod reflect;
mod response_file;
mod run;
mod search_options;
mod spirv_opt;
mod stats;

use std::process::ExitCode;
use std::thread;

use clap::{CommandFactory, Parser, Subcommand};

use failure::Failure;

/// Enough for the passes to recurse over the most deeply nested module, even in a debug build.
const STACK_BYTES: usize = 256 << 20;

const AFTER_HELP: &str = "With no subcommand, `tepui [OPTIONS] INPUT -o OUTPUT` compiles, and takes spirv-opt's common flags.\n\
    An argument @FILE stands for the arguments in that file.";

/// Compiles, lowers and optimizes SPIR-V shaders.
#[derive(Parser)]
#[command(name = "tepui", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

// Describing every subcommand's options takes longer than compiling a small shader, so only the chosen one's are.
#[derive(Subcommand)]
#[command(defer = true)]
#[allow(clippy::large_enum_variant, reason = "only one is ever made")]
enum Command {
    /// Read SPIR-V or IR, run passes, and write either
    Compile(compile::Arguments),
    /// Join modules by their imports and exports, or link the stages of a graphics pipeline
    Link(link::Arguments),
    /// Run a shader in the reference interpreter, after any passes
    Run(run::Arguments),
    /// Print a shader's entry points, inputs, outputs, descriptors and layouts as JSON
    Reflect(reflect::Arguments),
    /// Print each block as a table of offsets, sizes, strides and padding
    Layout(layout::Arguments),
    /// Count the work in shaders after any passes, or compare two sets of options
    Stats(stats::Arguments),
    /// Answer a litmus test's questions under a memory model
    Litmus(litmus::Arguments),
    /// List every outcome, race and hang that a memory model allows, or check passes against it
    Explore(explore::Arguments),
    /// Search for the smallest litmus test on which two memory models differ, or that passes break
    Distinguish(distinguish::Arguments),
    /// List the passes that --passes and --print-after take
    Passes,
    /// Print a script that completes tepui's arguments in a shell
    Completions {
        /// The shell to write it for
        shell: clap_complete::Shell,
    },
}

fn dispatch(command: Command) -> Result<(), Failure> {
    match command {
        Command::Compile(arguments) => compile::run(&arguments),
        Command::Link(arguments) => link::run(&arguments),
        Command::Run(arguments) => run::run(&arguments),
        Command::Reflect(arguments) => reflect::run(&arguments),
        Command::Layout(arguments) => layout::run(&arguments),
        Command::Stats(arguments) => stats::run(&arguments),
        Command::Litmus(arguments) => litmus::run(&arguments),
        Command::Explore(arguments) => explore::run(&arguments),
        Command::Distinguish(arguments) => distinguish::run(&arguments),
        Command::Passes => passes::run(),
        Command::Completions { shell } => completions(shell),
    }
}

fn completions(shell: clap_complete::Shell) -> Result<(), Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "tepui", &mut script);
    files::print(script)
}

fn parse_command_line() -> Result<Command, Failure> {
    let arguments = response_file::expand(std::env::args_os())?;
    mistakes::refuse(&arguments)?;
    Ok(match spirv_opt::is_its_form(&arguments)? {
        true => Command::Compile(spirv_opt::parse(arguments)),
        false => Cli::parse_from(arguments).command,
    })
}

fn main() -> ExitCode {
    let command = match parse_command_line() {
        Ok(command) => command,
        Err(failure) => return failure.report(),
    };
    let result = match thread::Builder::new().stack_size(STACK_BYTES).spawn(|| dispatch(command)) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(error) => Err(Failure::refused(format!("cannot start a thread: {error}"))),
    };
    result.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}
