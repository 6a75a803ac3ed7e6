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
    /// The optimizer that serves every module, unless each is to have its own.
    kept: Option<Handle>,
    _library: Library,
}

extern "C" fn ignore(_: c_int, _: *const c_char, _: *const c_void, _: *const c_char) {}

impl SpirvOpt {
    pub(crate) fn load(reuses: bool) -> Result<Self, Error> {
        // SAFETY: the signatures are those of libspirv.h, and the library outlives its functions.
        unsafe {
            let library = Library::new(tools::library(&format!("{DLL_PREFIX}SPIRV-Tools-opt{DLL_SUFFIX}")))?;
            let options = library.get::<unsafe extern "C" fn() -> Handle>(b"spvOptimizerOptionsCreate")?();
            library.get::<unsafe extern "C" fn(Handle, bool)>(b"spvOptimizerOptionsSetRunValidator")?(
                options, false,
            );
            let mut api = Self {
                create: *library.get(b"spvOptimizerCreate")?,
                set_consumer: *library.get(b"spvOptimizerSetMessageConsumer")?,
                register_performance_passes: *library.get(b"spvOptimizerRegisterPerformancePasses")?,
                run: *library.get(b"spvOptimizerRun")?,
                destroy: *library.get(b"spvOptimizerDestroy")?,
                destroy_binary: *library.get(b"spvBinaryDestroy")?,
                options,
                kept: None,
                _library: library,
            };
            api.kept = reuses.then(|| api.new_optimizer());
            Ok(api)
        }
    }

    fn new_optimizer(&self) -> Handle {
        // SAFETY: the consumer has the signature that libspirv.h gives.
        unsafe {
            let optimizer = (self.create)(SPV_ENV_UNIVERSAL_1_6);
            (self.set_consumer)(optimizer, ignore);
            optimizer
        }
    }

    pub(crate) fn optimize(&self, words: &[u32]) -> Option<Vec<u32>> {
        // SAFETY: each handle is live until it is destroyed here, a run that succeeds sets `binary`, and
        // `spvBinaryDestroy` takes null.
        unsafe {
            let optimizer = self.kept.unwrap_or_else(|| self.new_optimizer());
            // A pass can run only once, and the optimizer drops it afterwards.
            (self.register_performance_passes)(optimizer);
            let mut binary = ptr::null_mut();
            let status = (self.run)(optimizer, words.as_ptr(), words.len(), &mut binary, self.options);
            let output =
                (status == 0).then(|| slice::from_raw_parts((*binary).words, (*binary).count).to_vec());
            (self.destroy_binary)(binary);
            if self.kept.is_none() {
                (self.destroy)(optimizer);
            }
            output
        }
    }
}
