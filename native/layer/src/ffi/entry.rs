//! The boundary between C and the handlers. `commands!` makes an entry point of a handler: it has the registry's
//! signature, turns pointers into references, logs a failure, and lets no panic out.

use super::vk;
use crate::error::Fallible;
use crate::log::Topic;
pub use scoria_common::commands::{Next, command_name};
pub(crate) use scoria_common::next_commands;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// What a command returns when its handler cannot.
pub trait Failure {
    fn failure(code: vk::Result) -> Self;
}

impl Failure for vk::Result {
    fn failure(code: vk::Result) -> Self {
        code
    }
}

impl Failure for () {
    fn failure(_: vk::Result) -> Self {}
}

impl Failure for u32 {
    fn failure(_: vk::Result) -> Self {
        0
    }
}

impl Failure for vk::PFN_vkVoidFunction {
    fn failure(_: vk::Result) -> Self {
        None
    }
}

pub fn guard<R: Failure>(body: impl FnOnce() -> R) -> R {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|_| R::failure(vk::Result::ERROR_UNKNOWN))
}

/// A handler's result, as the command's return type `R`.
pub trait Outcome<R> {
    fn finish(self, topic: Topic, command: &str) -> R;
}

impl<R: Failure> Outcome<R> for R {
    fn finish(self, _: Topic, _: &str) -> R {
        self
    }
}

fn conclude<R: Failure>(outcome: Fallible<R>, topic: Topic, command: &str) -> R {
    outcome.unwrap_or_else(|error| {
        topic.error(format_args!("{command}: {}", error.message));
        R::failure(error.code)
    })
}

impl<R: Failure> Outcome<R> for Fallible<R> {
    fn finish(self, topic: Topic, command: &str) -> R {
        conclude(self, topic, command)
    }
}

impl Outcome<vk::Result> for Fallible {
    fn finish(self, topic: Topic, command: &str) -> vk::Result {
        conclude(self.map(|()| vk::Result::SUCCESS), topic, command)
    }
}

/// A C argument, as the type `T` that a handler asks for.
pub trait Argument<T> {
    unsafe fn convert(self) -> T;
}

impl<T> Argument<T> for T {
    unsafe fn convert(self) -> T {
        self
    }
}

impl<'a, T> Argument<&'a T> for *const T {
    unsafe fn convert(self) -> &'a T {
        self.as_ref().expect("a required pointer is null")
    }
}

impl<'a, T> Argument<&'a mut T> for *mut T {
    unsafe fn convert(self) -> &'a mut T {
        self.as_mut().expect("a required pointer is null")
    }
}

/// A command's `PFN` type, which can make an entry point of a closure `F` that captures nothing.
pub trait Signature<F> {
    fn entry(handler: F) -> vk::PFN_vkVoidFunction;
}

macro_rules! signatures {
    () => {};
    ($first:ident $($rest:ident)*) => {
        signatures!(@one $first $($rest)*);
        signatures!($($rest)*);
    };
    (@one $($A:ident)+) => {
        impl<F: Fn($($A),+) -> R + Copy, R: Failure, $($A),+> Signature<F> for unsafe extern "system" fn($($A),+) -> R {
            fn entry(_: F) -> vk::PFN_vkVoidFunction {
                unsafe extern "system" fn call<F: Fn($($A),+) -> R + Copy, R: Failure, $($A),+>($($A: $A),+) -> R {
                    const { assert!(size_of::<F>() == 0) };
                    let handler: F = std::mem::zeroed();
                    guard(|| handler($($A),+))
                }
                let typed: Self = call::<F, R, $($A),+>;
                Some(unsafe { std::mem::transmute::<Self, unsafe extern "system" fn()>(typed) })
            }
        }
    };
}
signatures!(A0 A1 A2 A3 A4 A5 A6 A7 A8 A9 A10);

/// Defines `fn $table(name)`, which finds an entry point. A handler's first parameter is `$context` of the dispatchable
/// handle; the handle itself follows only where its row starts with `this`.
macro_rules! commands {
    ($(#[$doc:meta])* $visibility:vis fn $table:ident($topic:ident, $context:path) {
        $($pfn:ident => $($handler:ident)::+ ($($argument:tt)*),)*
    }) => {
        $(#[$doc])*
        $visibility fn $table(name: &str) -> vk::PFN_vkVoidFunction {
            use $crate::ffi::entry::{Argument, Outcome, Signature, command_name};
            $(if name == command_name(stringify!($pfn)) {
                return <vk::$pfn as Signature<_>>::entry(commands!(@closure $topic, $context, $pfn, $($handler)::+, ($($argument)*)));
            })*
            None
        }
    };
    (@closure $topic:ident, $context:path, $pfn:ident, $handler:path, (this $(, $argument:ident)*)) => {
        |this $(, $argument)*| unsafe {
            let outcome = $handler(&$context(this), this $(, Argument::convert($argument))*);
            Outcome::finish(outcome, $crate::log::Topic::$topic, command_name(stringify!($pfn)))
        }
    };
    (@closure $topic:ident, $context:path, $pfn:ident, $handler:path, ($($argument:ident),*)) => {
        |this $(, $argument)*| unsafe {
            let outcome = $handler(&$context(this) $(, Argument::convert($argument))*);
            Outcome::finish(outcome, $crate::log::Topic::$topic, command_name(stringify!($pfn)))
        }
    };
}
pub(crate) use commands;
