//! The C API, called from Rust through its raw functions and from C through the installed libraries.

mod arguments;
mod compile;
mod header;
mod installed;
mod link;
mod reflection;

use std::ffi::{CStr, CString, c_char};
use std::{ptr, slice};

use tepui_capi::*;
use tepui_testing::{build_shader, compile_glsl};

const CRATE: &str = env!("CARGO_MANIFEST_DIR");

fn shader(name: &str) -> Vec<u32> {
    build_shader(format!("{CRATE}/../shaders/{name}.spv"))
}

/// What the Rust library makes of a shader with these flags.
fn compiled_in_rust(words: &[u32], flags: &[&str]) -> Vec<u32> {
    let pipeline = tepui::flags::PassFlags::parse(flags).unwrap().pipeline().unwrap();
    let mut module = tepui::Context::new().read_for(&pipeline, &tepui_testing::to_bytes(words)).unwrap();
    pipeline.run(&mut module).unwrap();
    tepui::write(module).unwrap()
}

/// A vertex and a fragment shader. The second never reads the varying `unread`.
fn two_stages() -> [Vec<u32>; 2] {
    let vertex = "#version 450
        layout(location = 0) in vec4 position;
        layout(location = 0) out vec4 color; layout(location = 1) out vec4 unread;
        void main() { gl_Position = position; color = position * 2; unread = sin(position); }";
    let fragment = "#version 450
        layout(location = 0) in vec4 color; layout(location = 0) out vec4 target;
        void main() { target = color; }";
    [compile_glsl("vert", vertex), compile_glsl("frag", fragment)]
}

fn text(pointer: *const c_char) -> String {
    unsafe { CStr::from_ptr(pointer) }.to_str().unwrap().into()
}

/// An object of the library's, which is destroyed when this is dropped.
struct Owned<T>(*mut T, unsafe extern "C" fn(*mut T) -> TepuiStatus);

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        assert_eq!(unsafe { self.1(self.0) }, TepuiStatus::Ok);
    }
}

impl Owned<TepuiOutput> {
    fn words(&self) -> Vec<u32> {
        unsafe { slice::from_raw_parts((*self.0).words, (*self.0).word_count) }.to_vec()
    }

    fn bytes(&self) -> Vec<u8> {
        unsafe { slice::from_raw_parts((*self.0).bytes, (*self.0).size) }.to_vec()
    }

    fn text(&self) -> String {
        let text = text(unsafe { (*self.0).bytes }.cast());
        assert_eq!(text.as_bytes(), self.bytes());
        text
    }
}

type Outcome<T> = Result<T, (TepuiStatus, String)>;

#[track_caller]
fn assert_fails<T>(outcome: Outcome<T>, status: TepuiStatus, words: &str) {
    let error = outcome.err().expect("an error");
    assert!(error.0 == status && error.1.contains(words), "{error:?}");
}

/// A context, with the calls that most tests make.
struct Api(Owned<TepuiContext>);

impl Api {
    fn new() -> Self {
        let mut context = ptr::null_mut();
        assert_eq!(unsafe { tepui_context_create(&mut context) }, TepuiStatus::Ok);
        Self(Owned(context, tepui_context_destroy))
    }

    fn call(&self, call: impl FnOnce(*mut TepuiContext) -> TepuiStatus) -> Outcome<()> {
        let (status, message) = (call(self.0.0), text(unsafe { tepui_context_message(self.0.0) }));
        assert_eq!(status == TepuiStatus::Ok, message.is_empty(), "{status:?}: {message}");
        if status == TepuiStatus::Ok { Ok(()) } else { Err((status, message)) }
    }

    /// Makes a call that gives an object, and checks that a failure leaves null in its place.
    fn make<T>(
        &self,
        destroy: unsafe extern "C" fn(*mut T) -> TepuiStatus,
        call: impl FnOnce(*mut TepuiContext, *mut *mut T) -> TepuiStatus,
    ) -> Outcome<Owned<T>> {
        let mut made = ptr::dangling_mut();
        let outcome = self.call(|context| call(context, &mut made));
        assert_eq!(outcome.is_err(), made.is_null());
        outcome.map(|()| Owned(made, destroy))
    }

    fn options(&self, flags: &[&str]) -> Outcome<Owned<TepuiOptions>> {
        let flags: Vec<_> = flags.iter().map(|&flag| CString::new(flag).unwrap()).collect();
        let flags: Vec<_> = flags.iter().map(|flag| flag.as_ptr()).collect();
        self.make(tepui_options_destroy, |context, out| unsafe {
            tepui_options_parse(context, flags.as_ptr(), flags.len(), out)
        })
    }

    fn compile(&self, options: *const TepuiOptions, words: &[u32]) -> Outcome<Vec<u32>> {
        let output = self.make(tepui_output_destroy, |context, out| unsafe {
            tepui_compile(context, options, words.as_ptr(), words.len(), out)
        });
        output.map(|output| output.words())
    }

    fn read(&self, bytes: impl AsRef<[u8]>) -> Outcome<Owned<TepuiModule>> {
        let (options, bytes) = (self.options(&[])?, bytes.as_ref());
        self.make(tepui_module_destroy, |context, out| unsafe {
            tepui_module_read(context, options.0, bytes.as_ptr().cast(), bytes.len(), out)
        })
    }

    fn read_trusted(&self, bytes: Vec<u8>) -> Outcome<Owned<TepuiModule>> {
        self.make(tepui_module_destroy, |context, out| unsafe {
            tepui_module_read_trusted(context, bytes.as_ptr().cast(), bytes.len(), out)
        })
    }

    fn run(&self, flags: &[&str], module: &Owned<TepuiModule>) -> Outcome<()> {
        let options = self.options(flags)?;
        self.call(|context| unsafe { tepui_module_run(context, options.0, module.0) })
    }

    fn write(&self, module: &Owned<TepuiModule>, format: TepuiFormat) -> Outcome<Owned<TepuiOutput>> {
        self.make(tepui_output_destroy, |context, out| unsafe {
            tepui_module_write(context, module.0, format as u32, out)
        })
    }

    fn reflect(&self, module: &Owned<TepuiModule>) -> Outcome<Owned<TepuiReflection>> {
        self.make(tepui_reflection_destroy, |context, out| unsafe {
            tepui_module_reflect(context, module.0, out)
        })
    }
}
