//! Runs bundled TypeScript in QuickJS. Each call gets a fresh runtime, so an earlier one cannot matter.

use rquickjs::{CatchResultExt, Context, Ctx, Module, Runtime, TypedArray};
use std::time::{Duration, Instant};
use std::{io, thread};

const THREAD_STACK_BYTES: usize = 16 << 20;
const SCRIPT_STACK_BYTES: usize = 8 << 20;
const MEMORY_BYTES: usize = 1 << 30;
pub const DEADLINE: Duration = Duration::from_secs(300);

/// Reference counting frees nearly everything, so looking for cycles any earlier only costs time.
const FIRST_COLLECTION_BYTES: usize = 128 << 20;

pub enum Code<'a> {
    /// As `build::embed` wrote it.
    Bytecode(&'static [u8]),
    Source(&'a [u8]),
}

pub enum Failure {
    NoStart(rquickjs::Error),
    /// It ran past `DEADLINE`.
    TooSlow,
    Threw(String),
}

/// Starts a thread with room for a script or for a driver's compiler, so that the caller's stack size cannot matter.
pub fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope thread::Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> io::Result<thread::ScopedJoinHandle<'scope, T>> {
    thread::Builder::new().name("scoria".into()).stack_size(THREAD_STACK_BYTES).spawn_scoped(scope, work)
}

/// Evaluates the code, and then lets `call` use its globals. The thread must come from `spawn`.
pub fn run<T>(code: Code, call: impl for<'js> FnOnce(&Ctx<'js>) -> rquickjs::Result<T>) -> Result<T, Failure> {
    let runtime = Runtime::new().map_err(Failure::NoStart)?;
    let deadline = Instant::now() + DEADLINE;
    runtime.set_memory_limit(MEMORY_BYTES);
    runtime.set_max_stack_size(SCRIPT_STACK_BYTES);
    runtime.set_gc_threshold(FIRST_COLLECTION_BYTES);
    runtime.set_interrupt_handler(Some(Box::new(move || Instant::now() > deadline)));
    Context::full(&runtime).map_err(Failure::NoStart)?.with(|context| {
        evaluate(&context, code).and_then(|()| call(&context)).catch(&context).map_err(|error| {
            if Instant::now() > deadline { Failure::TooSlow } else { Failure::Threw(error.to_string().trim().into()) }
        })
    })
}

fn evaluate(context: &Ctx, code: Code) -> rquickjs::Result<()> {
    let module = match code {
        Code::Bytecode(bytecode) => unsafe { Module::load(context.clone(), bytecode) },
        Code::Source(source) => Module::declare(context.clone(), "bundle.js", source),
    };
    module?.eval()?.1.finish()
}

pub fn bytes_in(array: &TypedArray<u8>) -> Vec<u8> {
    unsafe { array.as_bytes() }.unwrap_or_default().to_vec()
}
