//! A failure is one line for the application.

use scoria_common::vk;

pub type Fallible<T = ()> = Result<T, String>;

pub trait Check {
    /// Turns an error code into a failure that says what the library was `doing`.
    fn check(self, doing: &str) -> Fallible;
}

impl Check for vk::Result {
    fn check(self, doing: &str) -> Fallible {
        if self.as_raw() >= 0 { Ok(()) } else { Err(format!("the driver returned VK_{self:?} while {doing}")) }
    }
}

/// Fails with the formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}
pub(crate) use require;
