//! An NVIDIA GPU as a device. llc makes PTX of the kernel, and the CUDA driver, loaded only now, compiles and runs that.

use std::ffi::{CStr, CString, c_char, c_void};
use std::path::Path;
use std::ptr::null_mut;
use std::sync::LazyLock;

use libloading::Library;

use super::{Device, assemble};
use crate::{Error, Kernel};

type Handle = *mut c_void;

// SAFETY: The driver may be loaded into any process.
static DRIVER: LazyLock<Result<Library, libloading::Error>> =
    LazyLock::new(|| unsafe { Library::new("libcuda.so.1") });

fn driver() -> Result<&'static Library, Error> {
    Ok(DRIVER.as_ref().map_err(|error| format!("cannot load NVIDIA's driver: {error}"))?)
}

/// Calls a function of the driver, given each argument with its type in `cuda.h`, and returns from the caller if it fails.
macro_rules! cuda {
    ($name:ident($($argument:expr => $ty:ty),*)) => {{
        let function = driver()?.get::<unsafe extern "C" fn($($ty),*) -> i32>(stringify!($name).as_bytes())?;
        check(stringify!($name), function($($argument),*))?
    }};
}

fn check(function: &str, status: i32) -> Result<(), Error> {
    if status == 0 {
        return Ok(());
    }
    let mut cause = std::ptr::null();
    // SAFETY: The driver gives a static string, or null.
    unsafe {
        driver()?.get::<unsafe extern "C" fn(i32, &mut *const c_char) -> i32>(b"cuGetErrorString")?(
            status, &mut cause,
        );
        let cause = if cause.is_null() { c"an unknown error" } else { CStr::from_ptr(cause) };
        Err(format!("{function} failed: {} ({status})", cause.to_string_lossy()).into())
    }
}

pub(super) struct Gpu {
    module: Handle,
    workgroup: [u32; 3],
    buffers: Vec<u64>,
}

impl Gpu {
    pub(super) fn load(kernel: &Kernel, llc: &Path) -> Result<Self, Error> {
        let ptx = CString::new(assemble(kernel, llc)?)?;
        let (mut device, mut context, mut module) = (0, null_mut(), null_mut());
        // SAFETY: The types are the driver's. The context is kept until the process ends.
        unsafe {
            cuda!(cuInit(0 => u32));
            cuda!(cuDeviceGet(&mut device => &mut i32, 0 => i32));
            cuda!(cuDevicePrimaryCtxRetain(&mut context => &mut Handle, device => i32));
            cuda!(cuCtxSetCurrent(context => Handle));
            cuda!(cuModuleLoadData(&mut module => &mut Handle, ptx.as_ptr() => *const c_char));
        }
        Ok(Self { module, workgroup: kernel.sizes.workgroup, buffers: Vec::new() })
    }

    fn free(&mut self) -> Result<(), Error> {
        // SAFETY: The types are the driver's, and nothing uses the buffers or the module any more.
        unsafe {
            for address in self.buffers.drain(..) {
                cuda!(cuMemFree_v2(address => u64));
            }
            cuda!(cuModuleUnload(self.module => Handle));
        }
        Ok(())
    }
}

impl Device for Gpu {
    fn allocate(&mut self, size: usize) -> Result<u64, Error> {
        let mut address = 0;
        // SAFETY: The types are the driver's.
        unsafe { cuda!(cuMemAlloc_v2(&mut address => &mut u64, size.max(1) => usize)) };
        self.buffers.push(address);
        Ok(address)
    }

    unsafe fn launch(&mut self, groups: [u32; 3], contents: &mut [Vec<u8>]) -> Result<(), Error> {
        let [.., push_constants, table] = &self.buffers[..] else {
            return Err("there is no address table".into());
        };
        let ([width, height, depth], [x, y, z], mut shader) = (&groups, self.workgroup, null_mut());
        let arguments = [erase(table), erase(push_constants), erase(width), erase(height), erase(depth)];
        // SAFETY: The types are the driver's, and the arguments are those of `@shader`.
        unsafe {
            for (&address, bytes) in self.buffers.iter().zip(&*contents) {
                cuda!(cuMemcpyHtoD_v2(address => u64, bytes.as_ptr() => *const u8, bytes.len() => usize));
            }
            cuda!(cuModuleGetFunction(
                &mut shader => &mut Handle, self.module => Handle, c"shader".as_ptr() => *const c_char
            ));
            cuda!(cuLaunchKernel(
                shader => Handle, *width => u32, *height => u32, *depth => u32, x => u32, y => u32, z => u32,
                0 => u32, null_mut() => Handle, arguments.as_ptr() => *const *const c_void, null_mut() => Handle
            ));
            cuda!(cuCtxSynchronize());
            for (&address, bytes) in self.buffers.iter().zip(contents) {
                cuda!(cuMemcpyDtoH_v2(bytes.as_mut_ptr() => *mut u8, address => u64, bytes.len() => usize));
            }
        }
        Ok(())
    }
}

fn erase<T>(argument: &T) -> *const c_void {
    std::ptr::from_ref(argument).cast()
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // This fails only after a fault, which has been reported.
        _ = self.free();
    }
}
