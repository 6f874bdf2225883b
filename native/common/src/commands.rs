//! Tables of Vulkan commands, loaded by name.

use crate::vk;
use std::ffi::CStr;

/// `vkCreateBuffer` from `PFN_vkCreateBuffer`.
pub const fn command_name(pfn: &'static str) -> &'static str {
    pfn.split_at("PFN_".len()).1
}

/// A command of the next layer or the driver. Calling one that it lacks panics, which entry points catch.
pub struct Next<F>(Option<F>);

impl<F: Copy> Next<F> {
    /// Prefers the `KHR` name, which resolves only if its extension is enabled; a core name may resolve regardless.
    pub unsafe fn load(name: &str, resolve: &dyn Fn(&CStr) -> vk::PFN_vkVoidFunction) -> Self {
        let find = |suffix| resolve(&std::ffi::CString::new(format!("{name}{suffix}")).ok()?);
        Self(find("KHR").or_else(|| find("")).map(|function| std::mem::transmute_copy(&function)))
    }

    pub fn exists(&self) -> bool {
        self.0.is_some()
    }
}

impl<F> std::ops::Deref for Next<F> {
    type Target = F;

    fn deref(&self) -> &F {
        self.0.as_ref().expect("the driver lacks a command that was called")
    }
}

/// Defines a table of the next layer's commands.
#[macro_export]
macro_rules! next_commands {
    ($table:ident { $($field:ident: $pfn:ident,)* }) => {
        pub struct $table {
            $(pub $field: $crate::commands::Next<vk::$pfn>,)*
        }

        impl $table {
            pub unsafe fn load(resolve: &dyn Fn(&std::ffi::CStr) -> vk::PFN_vkVoidFunction) -> Self {
                use $crate::commands::{Next, command_name};
                Self { $($field: Next::load(command_name(stringify!($pfn)), resolve),)* }
            }
        }
    };
}
