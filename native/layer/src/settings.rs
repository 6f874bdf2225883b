//! A device's settings: those that its instance was created with, overridden by the environment's variables when the
//! device is created. A pipeline's vendor options can override both.

use crate::log::Topic;
use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;

/// The layer acts on these itself. All others go to the compiler, and so join the cache key.
const LAYER_SETTINGS: [&str; 11] = [
    "SCORIA_CACHE",
    "SCORIA_CACHE_MB",
    "SCORIA_CAPTURE",
    "SCORIA_CAPTURE_TENSORS",
    "SCORIA_COMPILER",
    "SCORIA_DUMP",
    "SCORIA_HOME",
    "SCORIA_PLANS",
    "SCORIA_PROFILE",
    "SCORIA_TUNING",
    "VMEL_GRAPH_PROFILING",
];

/// These make the compiler depart from what it would do for a shipped file.
const STEERING: [&str; 7] = [
    "SCORIA_COMPILER",
    "SCORIA_DISABLE",
    "SCORIA_MASK",
    "SCORIA_SCHEDULE",
    "SCORIA_TARGET",
    "SCORIA_TUNING_CHOICES",
    "VMEL_MEMORY_PLANNER",
];

/// The shipped file that is looked for beside the application's executable.
const PLANS_FILE: &str = "scoria.plans";

const DEFAULT_CACHE_MB: u64 = 256;

#[derive(Clone, Default)]
pub struct Settings {
    values: BTreeMap<String, String>,
    /// The user's cache folder for Scoria, as `src/host/cache.ts` finds it.
    home: Option<PathBuf>,
}

fn is_setting(name: &str) -> bool {
    name.starts_with("SCORIA_") || matches!(name, "VMEL_MEMORY_PLANNER" | "VMEL_GRAPH_PROFILING")
}

fn is_off(value: &str) -> bool {
    ["0", "false", "off", "no"].iter().any(|word| word.eq_ignore_ascii_case(value))
}

/// An Android application has no home folder, but it has one for caches, which is named after its user and package.
#[cfg(target_os = "android")]
fn system_caches() -> Option<PathBuf> {
    const IDS_PER_USER: u32 = 100_000;
    unsafe extern "C" {
        safe fn getuid() -> u32;
    }
    // The process is named PACKAGE, or PACKAGE:SERVICE.
    let command = std::fs::read_to_string("/proc/self/cmdline").ok()?;
    let package = command.split(['\0', ':']).next()?;
    let own = PathBuf::from(format!("/data/user/{}/{package}/cache", getuid() / IDS_PER_USER));
    // A program that is run from a shell belongs to no package.
    own.is_dir().then_some(own).or_else(|| folder_in("TMPDIR"))
}

#[cfg(not(target_os = "android"))]
fn system_caches() -> Option<PathBuf> {
    let local = if cfg!(windows) { folder_in("LOCALAPPDATA") } else { None };
    local.or_else(|| folder_in("XDG_CACHE_HOME")).or_else(|| Some(folder_in("HOME")?.join(".cache")))
}

fn folder_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

impl Settings {
    pub fn new(of_instance: &[(String, String)]) -> Self {
        let variables =
            env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        let values: BTreeMap<_, _> =
            of_instance.iter().cloned().chain(variables).filter(|(name, _)| is_setting(name)).collect();
        let chosen = values.get("SCORIA_HOME").filter(|value| !value.is_empty()).map(PathBuf::from);
        let home = folder_in("SCORIA_HOME").or(chosen).or_else(|| Some(system_caches()?.join("scoria")));
        Self { values, home }
    }

    /// Applies `pVendorOptions`. Options that are not ours may be meant for another implementation, so they only warn.
    pub fn with_options(&self, options: &str) -> Self {
        let mut settings = self.clone();
        match serde_json::from_str::<BTreeMap<String, String>>(options) {
            Ok(values) => settings.values.extend(values),
            Err(_) if options.trim().is_empty() => {}
            Err(_) => Topic::Graph.warning(format_args!("vendor options must be a JSON object of strings: {options}")),
        }
        settings
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub fn for_compiler(&self) -> BTreeMap<&str, &str> {
        let all = self.values.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        all.filter(|(name, value)| !value.is_empty() && !LAYER_SETTINGS.contains(name)).collect()
    }

    /// The path in the variable `name`, unless it is unset or turned off.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).filter(|value| !is_off(value)).map(PathBuf::from)
    }

    /// As `path`, but an unset variable means a folder in the user's cache.
    pub fn path_or_default(&self, name: &str, default: &str) -> Option<PathBuf> {
        if self.get(name).is_some() { self.path(name) } else { Some(self.home.as_ref()?.join(default)) }
    }

    /// The files of precompiled plans to look in.
    pub fn shipped_files(&self) -> Vec<PathBuf> {
        match self.get("SCORIA_PLANS") {
            _ if STEERING.iter().any(|name| self.get(name).is_some()) => Vec::new(),
            Some(list) if is_off(list) => Vec::new(),
            Some(list) => env::split_paths(list).collect(),
            None => Vec::from_iter(
                env::current_exe().ok().map(|program| program.with_file_name(PLANS_FILE)).filter(|path| path.exists()),
            ),
        }
    }

    pub fn cache_bytes(&self) -> u64 {
        let megabytes = self.get("SCORIA_CACHE_MB").map_or(DEFAULT_CACHE_MB, |text| {
            text.parse().unwrap_or_else(|_| {
                Topic::Common.error(format_args!("SCORIA_CACHE_MB={text} is ignored; use a whole number"));
                DEFAULT_CACHE_MB
            })
        });
        megabytes.saturating_mul(1 << 20)
    }

    pub fn profiles(&self) -> bool {
        self.get("VMEL_GRAPH_PROFILING").is_some_and(|value| !is_off(value)) || self.path("SCORIA_PROFILE").is_some()
    }
}
