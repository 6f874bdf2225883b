//! Runs the compiler in QuickJS. Each job gets a fresh runtime on a thread of its own, so neither the caller's stack
//! size nor an earlier job can matter.

use super::Job;
use crate::error::{Error, Fallible};
use crate::files;
use scoria_common::rquickjs::{self, Ctx, Exception, Function, Object, TypedArray, Value};
use scoria_common::script::{self, Code, Failure, bytes_in};
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::LazyLock;
use std::thread;
use xxhash_rust::xxh3::xxh3_128;

static BYTECODE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/compiler.bytecode"));
static BYTECODE_HASH: LazyLock<u128> = LazyLock::new(|| xxh3_128(BYTECODE));

/// The compiler: the embedded one, or a bundle from disk.
pub enum Program {
    Embedded,
    Source(Vec<u8>),
}

impl Program {
    pub fn load(path: Option<PathBuf>) -> Fallible<Self> {
        let Some(path) = path else { return Ok(Self::Embedded) };
        let source = std::fs::read(&path);
        source.map(Self::Source).map_err(|error| Error::failed(format!("SCORIA_COMPILER={}: {error}", path.display())))
    }

    pub fn hash(&self) -> u128 {
        match self {
            Self::Embedded => *BYTECODE_HASH,
            Self::Source(source) => xxh3_128(source),
        }
    }
}

pub struct Reply {
    /// The JSON, and then the blobs.
    pub parts: Vec<Vec<u8>>,
    pub constants_read: BTreeSet<u32>,
}

/// Starts a thread with room for a compiler, ours or the driver's.
pub fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope thread::Scope<'scope, '_>,
    work: impl FnOnce() -> Fallible<T> + Send + 'scope,
) -> Fallible<impl FnOnce() -> Fallible<T>> {
    let thread =
        script::spawn(scope, work).map_err(|error| Error::out_of_memory(format!("cannot start a thread: {error}")))?;
    Ok(|| thread.join().unwrap_or_else(|_| Err(Error::failed("a compiler thread panicked"))))
}

pub fn run(program: &Program, job: &Job, request: &str, dump: Option<&Path>) -> Fallible<Reply> {
    thread::scope(|scope| spawn(scope, || run_here(program, job, request, dump))?())
}

fn run_here(program: &Program, job: &Job, request: &str, dump: Option<&Path>) -> Fallible<Reply> {
    // Callbacks must be `'static`, but they end with the runtime, before this function returns.
    let job = unsafe { std::mem::transmute::<&Job<'_>, &'static Job<'static>>(job) };
    let code = match program {
        Program::Embedded => Code::Bytecode(BYTECODE),
        Program::Source(source) => Code::Source(source),
    };
    script::run(code, |context| call(context, job, request, dump)).map_err(|failure| match failure {
        Failure::NoStart(error) => Error::out_of_memory(format!("cannot start the compiler: {error}")),
        Failure::TooSlow => {
            Error::failed(format!("compiling took more than the limit of {} seconds", script::DEADLINE.as_secs()))
        }
        Failure::Threw(error) => Error::failed(format!("the compiler failed: {error}")),
    })?
}

fn call<'js>(
    context: &Ctx<'js>,
    job: &'static Job<'static>,
    request: &str,
    dump: Option<&Path>,
) -> rquickjs::Result<Fallible<Reply>> {
    let constants_read = Rc::new(RefCell::new(BTreeSet::new()));
    let reads = constants_read.clone();
    let read_constant = move |context: Ctx<'js>, id: u32| {
        let bytes = job
            .constants
            .get(&id)
            .ok_or_else(|| Exception::throw_range(&context, &format!("no constant has id {id}")))?;
        reads.borrow_mut().insert(id);
        TypedArray::<u8>::new_copy(context, bytes)
    };
    let host = Object::new(context.clone())?;
    host.set("module", TypedArray::<u32>::new_copy(context.clone(), job.module)?)?;
    host.set("readConstant", Function::new(context.clone(), read_constant)?)?;
    if let Some(folder) = dump.map(Path::to_owned) {
        let write = move |name: String, content: Value<'js>| -> rquickjs::Result<()> {
            let bytes =
                if content.is_string() { content.get::<String>()?.into_bytes() } else { bytes_in(&content.get()?) };
            files::report(&folder, &name.replace(['/', '\\'], "-"), &bytes);
            Ok(())
        };
        host.set("dump", Function::new(context.clone(), write)?)?;
    }

    let reply: Object = context.globals().get::<_, Function>("scoriaCompile")?.call((request, host))?;
    if let Some(message) = reply.get::<_, Option<String>>("error")? {
        let is_invalid = reply.get::<_, String>("cause")? == "invalid";
        return Ok(Err(if is_invalid { Error::invalid(message) } else { Error::failed(message) }));
    }
    let mut parts = vec![reply.get::<_, String>("json")?.into_bytes()];
    parts.extend(reply.get::<_, Vec<TypedArray<u8>>>("blobs")?.iter().map(bytes_in));
    Ok(Ok(Reply { parts, constants_read: constants_read.take() }))
}
