//! `spirv-opt -O` through the C API of SPIRV-Tools, which is loaded at run time.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ffi::{c_char, c_int, c_void};
use std::{ptr, slice};

use libloading::{Error, Library};
use tepui_testing::tools;

type Handle = *mut c_void;
type Consumer = extern "C" fn(c_int, *const c_char, *const c_void, *const c_char);

const SPV_ENV_UNIVERSAL_1_6: c_int = 24;

/// `spv_binary_t`.
#[repr(C)]
struct SpvBinary {
    words: *const u32,
    count: usize,
}

pub(crate) struct SpirvOpt {
    create: unsafe extern "C" fn(c_int) -> Handle,
    set_consumer: unsafe extern "C" fn(Handle, Consumer),
    register_performance_passes: unsafe extern "C" fn(Handle),
    run: unsafe extern "C" fn(Handle, *const u32, usize, *mut *mut SpvBinary, Handle) -> c_int,
    destroy: unsafe extern "C" fn(Handle),
    destroy_binary: unsafe extern "C" fn(*mut SpvBinary),
    options: Handle,
    _library: Library,
}

extern "C" fn ignore(_: c_int, _: *const c_char, _: *const c_void, _: *const c_char) {}

impl SpirvOpt {
    pub(crate) fn load() -> Result<Self, Error> {
        // SAFETY: the signatures are those of libspirv.h, and the library outlives its functions.
        unsafe {
            let library = Library::new(tools::library(&format!("{DLL_PREFIX}SPIRV-Tools-opt{DLL_SUFFIX}")))?;
            let options = library.get::<unsafe extern "C" fn() -> Handle>(b"spvOptimizerOptionsCreate")?();
            library.get::<unsafe extern "C" fn(Handle, bool)>(b"spvOptimizerOptionsSetRunValidator")?(
                options, false,
            );
            Ok(Self {
                create: *library.get(b"spvOptimizerCreate")?,
                set_consumer: *library.get(b"spvOptimizerSetMessageConsumer")?,
                register_performance_passes: *library.get(b"spvOptimizerRegisterPerformancePasses")?,
                run: *library.get(b"spvOptimizerRun")?,
                destroy: *library.get(b"spvOptimizerDestroy")?,
                destroy_binary: *library.get(b"spvBinaryDestroy")?,
                options,
                _library: library,
            })
        }
    }

    pub(crate) fn optimize(&self, words: &[u32]) -> Option<Vec<u32>> {
        // SAFETY: each handle is live until it is destroyed here, a run that succeeds sets `binary`, and
        // `spvBinaryDestroy` takes null.
        unsafe {
            // An optimizer's passes can run only once, so each module needs its own.
            let optimizer = (self.create)(SPV_ENV_UNIVERSAL_1_6);
            (self.set_consumer)(optimizer, ignore);
            (self.register_performance_passes)(optimizer);
            let mut binary = ptr::null_mut();
            let status = (self.run)(optimizer, words.as_ptr(), words.len(), &mut binary, self.options);
            let output =
                (status == 0).then(|| slice::from_raw_parts((*binary).words, (*binary).count).to_vec());
            (self.destroy_binary)(binary);
            (self.destroy)(optimizer);
            output
        }
    }
}
