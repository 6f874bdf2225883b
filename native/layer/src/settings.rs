//! The environment's variables, read when a device is created. A pipeline's vendor options can override them.

use crate::log::Topic;
use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;

/// The layer acts on these itself. All others go to the compiler, and so join the cache key.
const LAYER_SETTINGS: [&str; 9] = [
    "SCORIA_CACHE",
    "SCORIA_CACHE_MB",
    "SCORIA_CAPTURE",
    "SCORIA_COMPILER",
    "SCORIA_DUMP",
    "SCORIA_HOME",
    "SCORIA_PROFILE",
    "SCORIA_TUNING",
    "VMEL_GRAPH_PROFILING",
];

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

fn find_home() -> Option<PathBuf> {
    let folder = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    folder("SCORIA_HOME").or_else(|| {
        let local = if cfg!(windows) { folder("LOCALAPPDATA") } else { None };
        let caches = local.or_else(|| folder("XDG_CACHE_HOME")).or_else(|| Some(folder("HOME")?.join(".cache")));
        Some(caches?.join("scoria"))
    })
}

impl Settings {
    pub fn from_environment() -> Self {
        let text =
            env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        Self { values: text.filter(|(name, _)| is_setting(name)).collect(), home: find_home() }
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

    fn get(&self, name: &str) -> Option<&str> {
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
