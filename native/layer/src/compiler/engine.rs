//! Runs the compiler in QuickJS. Each job gets a fresh runtime on a thread of its own, so neither the caller's stack
//! size nor an earlier job can matter.

use super::Job;
use crate::error::{Error, Fallible};
use crate::files;
use rquickjs::{CatchResultExt, Context, Ctx, Exception, Function, Module, Object, Runtime, TypedArray, Value};
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};
use xxhash_rust::xxh3::xxh3_128;

static BYTECODE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/compiler.bytecode"));
static BYTECODE_HASH: LazyLock<u128> = LazyLock::new(|| xxh3_128(BYTECODE));

const THREAD_STACK_BYTES: usize = 16 << 20;
const SCRIPT_STACK_BYTES: usize = 8 << 20;
const MEMORY_BYTES: usize = 1 << 30;
const DEADLINE: Duration = Duration::from_secs(300);

/// Reference counting frees nearly everything, so looking for cycles any earlier only costs time.
const FIRST_COLLECTION_BYTES: usize = 128 << 20;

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
    let builder = thread::Builder::new().name("scoria".into()).stack_size(THREAD_STACK_BYTES);
    let thread = builder
        .spawn_scoped(scope, work)
        .map_err(|error| Error::out_of_memory(format!("cannot start a thread: {error}")))?;
    Ok(|| thread.join().unwrap_or_else(|_| Err(Error::failed("a compiler thread panicked"))))
}

pub fn run(program: &Program, job: &Job, request: &str, dump: Option<&Path>) -> Fallible<Reply> {
    thread::scope(|scope| spawn(scope, || run_here(program, job, request, dump))?())
}

fn run_here(program: &Program, job: &Job, request: &str, dump: Option<&Path>) -> Fallible<Reply> {
    let no_start = |error| Error::out_of_memory(format!("cannot start the compiler: {error}"));
    let runtime = Runtime::new().map_err(no_start)?;
    let deadline = Instant::now() + DEADLINE;
    runtime.set_memory_limit(MEMORY_BYTES);
    runtime.set_max_stack_size(SCRIPT_STACK_BYTES);
    runtime.set_gc_threshold(FIRST_COLLECTION_BYTES);
    runtime.set_interrupt_handler(Some(Box::new(move || Instant::now() > deadline)));
    // Callbacks must be `'static`, but they end with the runtime, before this function returns.
    let job = unsafe { std::mem::transmute::<&Job<'_>, &'static Job<'static>>(job) };
    let context = Context::full(&runtime).map_err(no_start)?;
    context.with(|context| {
        call(&context, program, job, request, dump).catch(&context).unwrap_or_else(|error| {
            Err(match Instant::now() > deadline {
                true => Error::failed(format!("compiling took more than the limit of {} seconds", DEADLINE.as_secs())),
                false => Error::failed(format!("the compiler failed: {}", error.to_string().trim())),
            })
        })
    })
}

fn bytes_in(array: &TypedArray<u8>) -> Vec<u8> {
    unsafe { array.as_bytes() }.unwrap_or_default().to_vec()
}

fn call<'js>(
    context: &Ctx<'js>,
    program: &Program,
    job: &'static Job<'static>,
    request: &str,
    dump: Option<&Path>,
) -> rquickjs::Result<Fallible<Reply>> {
    let module = match program {
        Program::Embedded => unsafe { Module::load(context.clone(), BYTECODE) },
        Program::Source(source) => Module::declare(context.clone(), "compiler.js", source.clone()),
    };
    module?.eval()?.1.finish::<()>()?;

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
