//! The context, and the guard that every call runs in.

use std::ffi::{CString, c_char};
use std::panic::{self, AssertUnwindSafe};

use tepui::Context;

use crate::pointers::{OutParameter, destroy, exclusive, shared};
use crate::status::{Failure, TepuiStatus};

/// Keeps the memory of one compilation for the next, and the last call's message. One thread uses it at a time.
#[derive(Debug, Default)]
pub struct TepuiContext {
    memory: Context,
    message: Option<CString>,
}

/// Makes a context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tepui_context_create(context: *mut *mut TepuiContext) -> TepuiStatus {
    let created = catch_panic(|| {
        // SAFETY: The crate's contract.
        unsafe { OutParameter::clear(context, "context") }?.give(TepuiContext::default());
        Ok(())
    });
    created.map_or_else(|failure| failure.status, |()| TepuiStatus::Ok)
}

/// Frees a context. What was made with it lives on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tepui_context_destroy(context: *mut TepuiContext) -> TepuiStatus {
    // SAFETY: The crate's contract.
    unsafe { destroy(context) }
}

/// Why the last call with this context failed, in UTF-8, or "" if it did not. It lasts until the next such call.
///
/// It is never null: for a null or misaligned context, it says so.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tepui_context_message(context: *const TepuiContext) -> *const c_char {
    // SAFETY: The crate's contract.
    match unsafe { shared(context, "context") } {
        Ok(context) => context.message.as_deref().unwrap_or(c"").as_ptr(),
        Err(_) => c"`context` is null or misaligned".as_ptr(),
    }
}

/// Runs the body of an API function, and leaves its error or its panic in the context.
///
/// A panic cannot leave the context's memory half changed, since a module is taken out of it to be used.
pub(crate) unsafe fn call(
    context: *mut TepuiContext,
    body: impl FnOnce(&mut Context) -> Result<(), Failure>,
) -> TepuiStatus {
    // SAFETY: The caller passes on the crate's contract.
    let Ok(context) = (unsafe { exclusive(context, "context") }) else { return TepuiStatus::InvalidArgument };
    let failure = catch_panic(|| body(&mut context.memory)).err();
    // A message may quote a name that holds a zero, which would end it early.
    context.message = failure.as_ref().and_then(|it| CString::new(it.message.replace('\0', "\\0")).ok());
    failure.map_or(TepuiStatus::Ok, |it| it.status)
}

pub(crate) fn catch_panic(body: impl FnOnce() -> Result<(), Failure>) -> Result<(), Failure> {
    panic::catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|payload| {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let cause = formatted.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no cause was given");
        Err(TepuiStatus::InternalError.because(format_args!("tepui panicked: {cause}")))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_and_the_context_lives_on() {
        let mut context = TepuiContext::default();
        let mut outcome = |body: fn(&mut Context) -> Result<(), Failure>| {
            // SAFETY: The context is live.
            (unsafe { call(&mut context, body) }, context.message.clone().unwrap_or_default())
        };
        let fault = TepuiStatus::InternalError;
        assert_eq!(outcome(|_| panic!("plain")), (fault, c"tepui panicked: plain".into()));
        assert_eq!(outcome(|_| panic!("a{}b", '\0')), (fault, c"tepui panicked: a\\0b".into()));
        assert_eq!(outcome(|_| panic::panic_any(7)), (fault, c"tepui panicked: no cause was given".into()));
        assert_eq!(outcome(|memory| Ok(memory.read(b"tepui 1").map(drop)?)), (TepuiStatus::Ok, c"".into()));
    }
}
