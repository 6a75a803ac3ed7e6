//! Compiles a shader for a job, and prints its assembly or runs it.

use std::error::Error;
use std::process::ExitCode;
use std::{env, fs};

use tepui::exec::{Job, Outcome};

const USAGE: &str =
    "usage: simt assembly SHADER --job JOB.json\n       simt run SHADER --job JOB.json [-o RESULT.json]";

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let done = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["assembly", shader, "--job", job] => compile(shader, job).map(|(kernel, _)| print!("{kernel}")),
        ["run", shader, "--job", job] => run(shader, job).map(|result| print!("{result}")),
        ["run", shader, "--job", job, "-o", output] => {
            run(shader, job).and_then(|result| Ok(fs::write(output, result)?))
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    done.inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn compile(shader: &str, job: &str) -> Result<(simt::Kernel, Job), Box<dyn Error>> {
    let read = |path| fs::read(path).map_err(|error| format!("{path}: {error}"));
    let module = tepui::read(&read(shader)?).map_err(|error| format!("{shader}: {error}"))?;
    let job = Job::parse(str::from_utf8(&read(job)?)?).map_err(|error| format!("{job}: {error}"))?;
    Ok((simt::compile(module, &job).map_err(|error| format!("{shader}: {error}"))?, job))
}

fn run(shader: &str, job: &str) -> Result<String, Box<dyn Error>> {
    let (kernel, job) = compile(shader, job)?;
    let outcome = Outcome::of_buffers(&job, simt::run(&kernel, &job)?);
    outcome.check(&job)?;
    Ok(outcome.to_json())
}
