//! The host as a device. clang makes a shared library of the kernel, and each invocation of a workgroup is a thread.

use std::path::Path;
use std::sync::{Condvar, Mutex};
use std::{process, ptr, thread};

use libloading::Library;

use super::{Device, compile};
use crate::{Error, Kernel, Sizes};

/// The address table and the push constants; the workgroup count, the workgroup's id and the local id; shared memory;
/// and the function that waits at a barrier, with its argument.
#[rustfmt::skip]
type Shader = unsafe extern "C" fn(
    u64, u64, u32, u32, u32, u32, u32, u32, u32, u32, u32, u64, extern "C" fn(&Barrier), &Barrier,
);

pub(super) struct Host {
    library: Library,
    sizes: Sizes,
    /// The elements are wide so that each buffer is aligned to 16 bytes.
    buffers: Vec<Vec<u128>>,
}

impl Host {
    pub(super) fn load(kernel: &Kernel, clang: &Path) -> Result<Self, Error> {
        let file = compile(kernel, clang, &["-O1", "-shared", "-fPIC", "-w", "-lm"])?;
        // SAFETY: The library runs no code of its own when it is loaded.
        let library = unsafe { Library::new(&file)? };
        Ok(Self { library, sizes: kernel.sizes, buffers: Vec::new() })
    }
}

impl Device for Host {
    fn allocate(&mut self, size: usize) -> Result<u64, Error> {
        let mut buffer = vec![0; size / 16 + 1];
        let address = buffer.as_mut_ptr() as u64;
        self.buffers.push(buffer);
        Ok(address)
    }

    unsafe fn launch(&mut self, groups: [u32; 3], contents: &mut [Vec<u8>]) -> Result<(), Error> {
        let Sizes { workgroup, invocations, shared, scratch, .. } = self.sizes;
        // SAFETY: The host's dialect gives the function these parameters.
        let shader = *unsafe { self.library.get::<Shader>(b"shader")? };
        let addresses: Vec<u64> = self.buffers.iter_mut().map(|buffer| buffer.as_mut_ptr() as u64).collect();
        let [.., push_constants, table] = addresses[..] else {
            return Err("there is no address table".into());
        };
        let shared = self.allocate(shared)?;
        for (&address, bytes) in addresses.iter().zip(&*contents) {
            // SAFETY: The buffer was allocated for these bytes.
            unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), address as *mut u8, bytes.len()) };
        }

        let barrier = &Barrier { invocations, state: Mutex::default(), opened: Condvar::new() };
        let invocation = |[x, y, z]: [u32; 3]| {
            let [width, height, depth] = groups;
            for [i, j, k] in grid(groups) {
                // SAFETY: The caller vouches for the shader.
                unsafe {
                    shader(
                        table,
                        push_constants,
                        width,
                        height,
                        depth,
                        i,
                        j,
                        k,
                        x,
                        y,
                        z,
                        shared,
                        wait,
                        barrier,
                    )
                };
                barrier.arrive(AT_END);
            }
        };
        thread::scope(|scope| {
            for id in grid(workgroup) {
                let builder = thread::Builder::new().stack_size(scratch + (1 << 20));
                if let Err(error) = builder.spawn_scoped(scope, move || invocation(id)) {
                    // Those that have started would wait for this one for ever.
                    eprintln!("error: cannot start a thread for each of {invocations} invocations: {error}");
                    process::exit(1);
                }
            }
        });

        for (&address, bytes) in addresses.iter().zip(contents) {
            // SAFETY: As above, and the threads have ended.
            unsafe { ptr::copy_nonoverlapping(address as *const u8, bytes.as_mut_ptr(), bytes.len()) };
        }
        Ok(())
    }
}

fn grid([width, height, depth]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..depth).flat_map(move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])))
}

/// Where the threads wait for one another: at the shader's barriers, and at the end of each workgroup.
///
/// As on a GPU, an invocation that has ended does not hold up a barrier.
struct Barrier {
    invocations: u32,
    state: Mutex<[BarrierState; 2]>,
    opened: Condvar,
}

const IN_SHADER: usize = 0;
const AT_END: usize = 1;

#[derive(Default)]
struct BarrierState {
    waiting: u32,
    openings: u64,
}

extern "C" fn wait(barrier: &Barrier) {
    barrier.arrive(IN_SHADER);
}

impl Barrier {
    fn arrive(&self, gate: usize) {
        let mut gates = self.state.lock().expect("no thread panics");
        let openings = gates[gate].openings;
        gates[gate].waiting += 1;
        if gates[IN_SHADER].waiting + gates[AT_END].waiting == self.invocations {
            let next = if gates[IN_SHADER].waiting > 0 { IN_SHADER } else { AT_END };
            gates[next] = BarrierState { waiting: 0, openings: gates[next].openings + 1 };
            self.opened.notify_all();
        }
        drop(self.opened.wait_while(gates, |gates| gates[gate].openings == openings));
    }
}
