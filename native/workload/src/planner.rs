//! Asks the embedded planner. `src/compiler/workload/native/request.ts` defines what it can be asked.

use crate::error::Fallible;
use crate::source::Source;
use scoria_common::rquickjs::{self, Ctx, Exception, Function, Object, TypedArray};
use scoria_common::script::{self, Code, Failure, bytes_in};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::sync::Arc;
use std::thread;

static BYTECODE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/planner.bytecode"));

/// Gives the reply and its blobs.
pub fn ask<T: DeserializeOwned>(request: &Value, sources: &Arc<[Source]>) -> Fallible<(T, Vec<Vec<u8>>)> {
    let run = || script::run(Code::Bytecode(BYTECODE), |context| call(context, request, sources.clone()));
    let outcome = thread::scope(|scope| script::spawn(scope, run).map(|thread| thread.join()))
        .map_err(|error| format!("cannot start a thread: {error}"))?
        .map_err(|_| "the planner's thread panicked")?;
    let (json, blobs) = outcome.map_err(|failure| match failure {
        Failure::NoStart(error) => format!("cannot start the planner: {error}"),
        Failure::TooSlow => format!("planning took more than the limit of {} seconds", script::DEADLINE.as_secs()),
        Failure::Threw(error) => format!("the planner failed: {error}"),
    })??;
    let reply = serde_json::from_str(&json).map_err(|error| format!("a value is out of Vulkan's range: {error}"))?;
    Ok((reply, blobs))
}

fn call<'js>(
    context: &Ctx<'js>,
    request: &Value,
    sources: Arc<[Source]>,
) -> rquickjs::Result<Fallible<(String, Vec<Vec<u8>>)>> {
    let globals = context.globals();
    let decode = |bytes: TypedArray<'js, u8>| String::from_utf8_lossy(&bytes_in(&bytes)).into_owned();
    let encode = |context: Ctx<'js>, text: String| TypedArray::<u8>::new_copy(context, text);
    globals.set("scoriaDecodeUtf8", Function::new(context.clone(), decode)?)?;
    globals.set("scoriaEncodeUtf8", Function::new(context.clone(), encode)?)?;

    let host = Object::new(context.clone())?;
    host.set("sizes", sources.iter().map(|source| source.size() as f64).collect::<Vec<_>>())?;
    let read = move |context: Ctx<'js>, source: usize, offset: u64, length: usize| {
        let bytes = sources[source].read(offset, length).map_err(|error| Exception::throw_message(&context, &error))?;
        TypedArray::<u8>::new_copy(context, bytes)
    };
    host.set("read", Function::new(context.clone(), read)?)?;

    let reply: Object = globals.get::<_, Function>("scoriaPlan")?.call((request.to_string(), host))?;
    if let Some(message) = reply.get::<_, Option<String>>("error")? {
        return Ok(Err(message));
    }
    let blobs = reply.get::<_, Vec<TypedArray<u8>>>("blobs")?.iter().map(bytes_in).collect();
    Ok(Ok((reply.get("json")?, blobs)))
}
