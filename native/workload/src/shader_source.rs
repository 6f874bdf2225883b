//! Compiles GLSL and HLSL with the machine's own glslang or dxc. The planner writes the command line.

use crate::error::{Fallible, require};
use crate::plan::{Code, GLSL, HLSL};
use crate::planner;
use scoria_common::ffi;
use serde::Deserialize;
use serde_json::json;
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

/// glslang also reads most HLSL, and stands in where dxc is missing.
pub fn find_compiler(language: u32) -> Option<PathBuf> {
    let named = |variable| env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
    let on_path = |name: &str| {
        let file = format!("{name}{}", env::consts::EXE_SUFFIX);
        let paths = env::var_os("PATH")?;
        env::split_paths(&paths).map(|folder| folder.join(&file)).find(|path| path.is_absolute() && path.is_file())
    };
    let glslang = || named("SCORIA_GLSLANG").or_else(|| on_path("glslang")).or_else(|| on_path("glslangValidator"));
    match language {
        GLSL => glslang(),
        HLSL => named("SCORIA_DXC").or_else(|| on_path("dxc")).or_else(glslang),
        _ => None,
    }
}

struct TemporaryFolder(PathBuf);

impl TemporaryFolder {
    fn new() -> Fallible<Self> {
        let path = env::temp_dir().join(format!("scoria-shader-{:016x}", RandomState::new().hash_one(())));
        fs::create_dir(&path).map_err(|error| format!("cannot make {}: {error}", path.display()))?;
        Ok(Self(path))
    }
}

impl Drop for TemporaryFolder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

#[derive(Deserialize)]
struct Call {
    text: String,
    args: Vec<String>,
}

pub fn compile(code: &Code, entry_point: &str) -> Fallible<Vec<u32>> {
    let (language, remedy) = match code.kind {
        GLSL => ("glsl", "glslang on PATH, or set SCORIA_GLSLANG"),
        _ => ("hlsl", "dxc or glslang on PATH, or set SCORIA_DXC"),
    };
    let program = find_compiler(code.kind)
        .ok_or_else(|| format!("its {} needs a compiler: give SPIR-V, put {remedy}", language.to_uppercase()))?;
    let folder = TemporaryFolder::new()?;
    let (input, output) = (folder.0.join(format!("source.{language}")), folder.0.join("code.spv"));
    let request = json!({
        "kind": "source",
        "program": program.to_string_lossy(),
        "language": language,
        "source": code.source.trim_start_matches('\u{feff}'),
        "buildOptions": code.build_options,
        "includeDirs": code.include_dirs,
        "entryPoint": if entry_point.is_empty() { "main" } else { entry_point },
        "files": [input.to_string_lossy(), output.to_string_lossy()],
    });
    let (call, _) = planner::ask::<Call>(&request, &[].into())?;
    fs::write(&input, call.text).map_err(|error| format!("cannot write {}: {error}", input.display()))?;
    let result = Command::new(&program).args(call.args).stdin(Stdio::null()).output();
    let result = result.map_err(|error| format!("cannot run the shader compiler {}: {error}", program.display()))?;
    let log =
        String::from_utf8_lossy(&[result.stdout, result.stderr].concat()).replace(&*input.to_string_lossy(), "source");
    require!(result.status.success(), "cannot compile its {}: {}", language.to_uppercase(), log.trim());
    let bytes = fs::read(&output).map_err(|error| format!("cannot read {}: {error}", output.display()))?;
    Ok(ffi::words_of(&bytes))
}
