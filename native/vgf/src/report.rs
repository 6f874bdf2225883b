//! Errors reach the application's logging callback, and wait for `scoria_vgf_take_error`. Neither allocates.

use std::cell::Cell;
use std::ffi::{c_char, c_int};
use std::fmt::Arguments;
use std::io::Write;
use std::sync::{Mutex, PoisonError};

type Callback = Option<extern "C" fn(level: c_int, message: *const c_char)>;

const ERROR_LEVEL: c_int = 3;
const MESSAGE_BYTES: usize = 512;

static CALLBACK: Mutex<Callback> = Mutex::new(None);

thread_local! {
    static MESSAGE: Cell<[u8; MESSAGE_BYTES]> = const { Cell::new([0; MESSAGE_BYTES]) };
    static PENDING: Cell<bool> = const { Cell::new(false) };
}

/// Proof that a failure has been reported.
pub struct Reported;

pub type Result<T = ()> = std::result::Result<T, Reported>;

pub fn report(arguments: Arguments) -> Reported {
    let mut message = [0; MESSAGE_BYTES];
    // A message that is too long is cut, and keeps its terminator.
    let _ = (&mut message[..MESSAGE_BYTES - 1]).write_fmt(arguments);
    // The first error is the cause of those that follow.
    if !PENDING.replace(true) {
        MESSAGE.set(message);
    }
    let callback = *CALLBACK.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(callback) = callback {
        callback(ERROR_LEVEL, message.as_ptr().cast());
    }
    Reported
}

macro_rules! error {
    ($($message:tt)*) => { $crate::report::report(format_args!($($message)*)) };
}

macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::report::error!($($message)*));
        }
    };
}

pub(crate) use {ensure, error};

#[unsafe(no_mangle)]
extern "C" fn mlsdk_logging_enable(callback: Callback) {
    *CALLBACK.lock().unwrap_or_else(PoisonError::into_inner) = callback;
}

#[unsafe(no_mangle)]
extern "C" fn mlsdk_logging_disable() {
    mlsdk_logging_enable(None);
}

#[unsafe(no_mangle)]
extern "C" fn scoria_vgf_take_error() -> *const c_char {
    if PENDING.take() { MESSAGE.with(Cell::as_ptr).cast() } else { std::ptr::null() }
}
