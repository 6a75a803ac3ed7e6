//! Runs a job: has LLVM compile the kernel, puts the buffers on a device, and launches it there.

mod cuda;
mod host;

use std::fs;
use std::path::Path;
use std::process::Command;

use tepui::exec::{Buffer, Job, Outcome};
use tepui::ir::Binding;

use crate::prepare::TABLE;
use crate::{Error, Kernel, Triple};

/// What a run ends with.
#[derive(Clone, Debug)]
pub struct Run {
    /// The contents of the job's buffers.
    pub outcome: Outcome,
    /// Where the device had each of them.
    pub addresses: Vec<u64>,
}

/// Something that holds buffers, and has a kernel loaded.
trait Device {
    /// Makes a buffer, and gives its address.
    fn allocate(&mut self, size: usize) -> Result<u64, Error>;

    /// Fills its buffers with `contents`, runs the kernel, and reads them back. The last two buffers are the push
    /// constants and the address table.
    unsafe fn launch(&mut self, workgroups: [u32; 3], contents: &mut [Vec<u8>]) -> Result<(), Error>;
}

/// Runs a job on this computer or on its first NVIDIA GPU. `compiler` is clang for the one, and llc for the other.
///
/// # Safety
///
/// On the host, the shader runs in this process. It must not follow a device address out of the job's buffers.
/// Unless it was compiled with robust buffer access, all its indices must be in range too.
pub unsafe fn run(kernel: &Kernel, job: &Job, compiler: &Path) -> Result<Run, Error> {
    let bound = with_arguments(kernel, job)?;
    let mut device: Box<dyn Device> = match kernel.triple {
        Triple::Host => Box::new(host::Host::load(kernel, compiler)?),
        Triple::Nvptx64 => Box::new(cuda::Gpu::load(kernel, compiler)?),
        Triple::Amdgcn => return Err("code for amdgcn can be written, but not run".into()),
    };
    let addresses = bound.buffers.iter().map(|buffer| device.allocate(buffer.bytes.len()));
    let mut addresses = addresses.collect::<Result<Vec<_>, _>>()?;
    let mut contents = bound.contents_at(|index| addresses[index])?;
    if !job.workgroups.contains(&0) {
        // SAFETY: The caller vouches for the shader.
        unsafe { device.launch(job.workgroups, &mut contents)? };
    }
    addresses.truncate(job.buffers.len());
    Ok(Run { outcome: Outcome::of_buffers(job, contents), addresses })
}

/// The job with two more buffers: the push constants and the address table.
fn with_arguments(kernel: &Kernel, job: &Job) -> Result<Job, Error> {
    if let Some(buffer) = job.buffers.iter().find(|buffer| buffer.address.is_some()) {
        return Err(
            format!("buffer `{}` asks for an address, but the device chooses those", buffer.name).into()
        );
    }
    let mut bound = job.clone();
    let mut push_constants = job.push_constants.clone();
    push_constants.resize(kernel.sizes.push_constants, 0);
    bound.buffers.push(Buffer::new("push constants", push_constants));
    bound.add_address_table(TABLE, kernel.descriptors.iter().copied());

    let bindings: Vec<_> =
        bound.buffers.iter().filter_map(|buffer| Some(buffer.descriptor?.binding)).collect();
    match kernel.bindings.iter().find(|used| !bindings.contains(used)) {
        Some(Binding { set, binding }) => {
            Err(format!("the job binds nothing at set {set}, binding {binding}").into())
        }
        None => Ok(bound),
    }
}

/// Has llc compile a kernel for a GPU, and gives its assembly.
pub fn assemble(kernel: &Kernel, llc: &Path) -> Result<String, Error> {
    Ok(fs::read_to_string(compile(kernel, llc, &[])?)?)
}

/// Runs one of LLVM's compilers on the kernel, and gives the temporary file that it wrote.
fn compile(kernel: &Kernel, compiler: &Path, flags: &[&str]) -> Result<tempfile::TempPath, Error> {
    let input = tempfile::NamedTempFile::with_suffix(".ll")?;
    let output = tempfile::NamedTempFile::new()?.into_temp_path();
    fs::write(&input, &kernel.text)?;
    let mut command = Command::new(compiler);
    command.arg(input.path()).arg(kernel.triple.dialect().processor).args(flags).arg("-o").arg(&output);
    let ran = command.output().map_err(|error| format!("{}: {error}", compiler.display()))?;
    if !ran.status.success() {
        let message = String::from_utf8_lossy(&ran.stderr);
        return Err(format!("{} failed: {}", compiler.display(), message.trim_end()).into());
    }
    Ok(output)
}
