//! The C functions. No panic leaves one, and each failure waits for `scoria_workload_take_error`.

mod describe;
mod execute;
mod inspect;

use crate::error::Fallible;
use scoria_common::ffi;
use serde::{Serialize, Serializer};
use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;

thread_local! {
    /// The latest failure, and whether it is still to be taken.
    static FAILURE: RefCell<(CString, bool)> = RefCell::default();
}

fn guard<T>(body: impl FnOnce() -> Fallible<T>) -> Option<T> {
    let outcome = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|_| Err("internal error".into()));
    let keep = |message: String| FAILURE.set((CString::new(message.replace('\0', " ")).unwrap_or_default(), true));
    outcome.map_err(keep).ok()
}

/// Hands the application a share of the result, or null.
fn shared<T>(body: impl FnOnce() -> Fallible<T>) -> *const T {
    guard(body).map_or(std::ptr::null(), |made| Arc::into_raw(Arc::new(made)))
}

fn boxed<T>(body: impl FnOnce() -> Fallible<T>) -> Option<Box<T>> {
    guard(body).map(Box::new)
}

fn present<T>(object: Option<T>) -> Fallible<T> {
    object.ok_or_else(|| "an object is null, or was moved from".into())
}

/// Another share of what `shared` gave.
unsafe fn share<T>(object: *const T) -> Fallible<Arc<T>> {
    present(object.as_ref())?;
    Arc::increment_strong_count(object);
    Ok(Arc::from_raw(object))
}

unsafe fn release<T>(object: *const T) {
    if !object.is_null() {
        drop(Arc::from_raw(object));
    }
}

#[unsafe(no_mangle)]
extern "C" fn scoria_workload_take_error() -> *const c_char {
    FAILURE
        .with_borrow_mut(|(message, is_new)| if std::mem::take(is_new) { message.as_ptr() } else { std::ptr::null() })
}

/// A pointer and a count.
#[repr(C)]
pub struct Span<T> {
    data: *const T,
    size: usize,
}

impl<T> Span<T> {
    fn new(items: &[T]) -> Self {
        Self { data: items.as_ptr(), size: items.len() }
    }

    /// The header makes the application answer for a span's pointer during the call that takes it.
    fn items(&self) -> &[T] {
        unsafe { ffi::slice(self.data, self.size) }
    }
}

impl<T: Serialize> Serialize for Span<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.items().serialize(serializer)
    }
}

/// UTF-8, with no terminator.
#[repr(transparent)]
pub struct Text(Span<u8>);

impl Text {
    fn new(text: &str) -> Self {
        Self(Span::new(text.as_bytes()))
    }

    fn string(&self) -> String {
        String::from_utf8_lossy(self.0.items()).into_owned()
    }

    /// Outside Windows a path is any bytes.
    fn path(&self) -> PathBuf {
        #[cfg(unix)]
        return <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(self.0.items()).into();
        #[cfg(not(unix))]
        return self.string().into();
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.string().serialize(serializer)
    }
}
