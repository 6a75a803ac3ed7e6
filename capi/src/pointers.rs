//! Checks the caller's pointers, and turns them into references.
//!
//! Each unsafe function here asks that a pointer which is neither null nor misaligned keeps the crate's contract, for as
//! long as the result is used. `name` is what an error calls the argument.

use std::ffi::{CStr, c_char};
use std::fmt::Display;
use std::{ptr, slice};

use crate::status::{Failure, TepuiStatus};

pub(crate) fn check<T>(pointer: *const T, name: impl Display) -> Result<(), Failure> {
    let fail =
        |fault: &dyn Display| Err(TepuiStatus::InvalidArgument.because(format_args!("`{name}` {fault}")));
    if pointer.is_null() {
        return fail(&"is null");
    }
    if !pointer.is_aligned() {
        return fail(&format_args!("is not aligned to {} bytes", align_of::<T>()));
    }
    Ok(())
}

pub(crate) unsafe fn shared<'a, T>(pointer: *const T, name: impl Display) -> Result<&'a T, Failure> {
    check(pointer, name)?;
    // SAFETY: It is checked, and the caller vouches for the object.
    Ok(unsafe { &*pointer })
}

pub(crate) unsafe fn exclusive<'a, T>(pointer: *mut T, name: impl Display) -> Result<&'a mut T, Failure> {
    check(pointer, name)?;
    // SAFETY: It is checked, and the caller vouches for the object and that nothing else uses it.
    Ok(unsafe { &mut *pointer })
}

/// An array. An empty one may be null, as an empty `std::vector` is.
pub(crate) unsafe fn array<'a, T>(pointer: *const T, count: usize, name: &str) -> Result<&'a [T], Failure> {
    if count == 0 && pointer.is_null() {
        return Ok(&[]);
    }
    check(pointer, name)?;
    if count > isize::MAX as usize / size_of::<T>() {
        return Err(
            TepuiStatus::InvalidArgument.because(format_args!("`{name}` cannot have {count} elements"))
        );
    }
    // SAFETY: The pointer and the size are checked, and the caller vouches for the elements.
    Ok(unsafe { slice::from_raw_parts(pointer, count) })
}

pub(crate) unsafe fn text<'a>(pointer: *const c_char, name: impl Display) -> Result<&'a str, Failure> {
    check(pointer, &name)?;
    // SAFETY: It is not null, and the caller vouches for the zero at its end.
    let text = unsafe { CStr::from_ptr(pointer) }.to_str();
    text.map_err(|_| TepuiStatus::InvalidArgument.because(format_args!("`{name}` is not UTF-8")))
}

/// An array of strings.
pub(crate) unsafe fn texts<'a>(
    pointer: *const *const c_char,
    count: usize,
    name: &str,
) -> Result<Vec<&'a str>, Failure> {
    // SAFETY: The caller vouches for the array and its strings.
    unsafe {
        let pointers = array(pointer, count, name)?.iter().enumerate();
        pointers.map(|(index, &it)| text(it, format_args!("{name}[{index}]"))).collect()
    }
}

/// The caller's variable that receives a new object.
pub(crate) struct OutParameter<T>(*mut *mut T);

impl<T> OutParameter<T> {
    /// Sets the variable to null. Do this before anything else can fail, so that an error always leaves it null.
    pub(crate) unsafe fn clear(pointer: *mut *mut T, name: &str) -> Result<Self, Failure> {
        check(pointer, name)?;
        // SAFETY: It is checked, and the caller vouches that it can be written.
        unsafe { pointer.write(ptr::null_mut()) };
        Ok(Self(pointer))
    }

    /// Hands an object to the caller, who frees it with [`destroy`].
    pub(crate) fn give(self, object: T) {
        // SAFETY: `clear` has written there.
        unsafe { self.0.write(Box::into_raw(Box::new(object))) }
    }

    /// Hands over a struct that C reads, with the memory that it points into. It is destroyed as a [`Backed`].
    pub(crate) fn give_backed<S>(self, object: Backed<T, S>) {
        OutParameter(self.0.cast()).give(object);
    }
}

/// A struct that C reads, and the storage that its pointers refer to. The address of the whole is that of the view.
#[repr(C)]
pub(crate) struct Backed<T, S> {
    pub(crate) view: T,
    pub(crate) storage: S,
}

/// Frees what [`OutParameter::give`] gave. As with `free`, null is nothing to free.
pub(crate) unsafe fn destroy<T>(pointer: *mut T) -> TepuiStatus {
    if pointer.is_null() {
        return TepuiStatus::Ok;
    }
    let freed = crate::context::catch_panic(|| {
        check(pointer, "object")?;
        // SAFETY: It came from `Box::into_raw`, and the caller gives it up.
        drop(unsafe { Box::from_raw(pointer) });
        Ok(())
    });
    freed.map_or_else(|failure| failure.status, |()| TepuiStatus::Ok)
}
