//! Host memory that a device writes and that JavaScript then borrows as an `ArrayBuffer`, and a copy on several cores.
//!
//! A loan ends when the engine frees the buffer's contents. JavaScript cannot see that moment: a weak reference follows
//! the buffer object, from which the contents can be moved to another.

use std::alloc::{self, Layout};
use std::ffi::{c_char, c_void};
use std::ptr::{self, NonNull};
use std::sync::{Arc, OnceLock};
use std::thread;

/// Starting a thread costs about as much as copying a quarter of this.
const SMALLEST_SHARE: usize = 2 << 20;
/// More threads than this only contend for the memory bus.
const MOST_THREADS: usize = 8;

struct Block {
    data: NonNull<u8>,
    layout: Layout,
}

// A block is only an address and a size.
unsafe impl Send for Block {}
unsafe impl Sync for Block {}

impl Drop for Block {
    fn drop(&mut self) {
        unsafe { alloc::dealloc(self.data.as_ptr(), self.layout) };
    }
}

type Env = *mut c_void;
type Value = *mut c_void;
type Finalize = unsafe extern "C" fn(Env, *mut c_void, *const Block);
type Callback = unsafe extern "C" fn(Env, *mut c_void) -> Value;

/// Node-API's functions, which are handed over since a Vulkan application has none to link to.
#[repr(C)]
#[derive(Clone, Copy)]
struct NodeApi {
    create_function: unsafe extern "C" fn(Env, *const c_char, usize, Callback, *mut c_void, *mut Value) -> i32,
    get_cb_info: unsafe extern "C" fn(Env, *mut c_void, &mut usize, *mut Value, *mut Value, *mut *mut c_void) -> i32,
    get_value_bigint_uint64: unsafe extern "C" fn(Env, Value, &mut u64, &mut bool) -> i32,
    create_external_arraybuffer: unsafe extern "C" fn(Env, *mut u8, usize, Finalize, *const Block, *mut Value) -> i32,
}

static NODE_API: OnceLock<NodeApi> = OnceLock::new();

/// Null if there is no such memory.
#[unsafe(no_mangle)]
unsafe extern "C" fn scoriaBlockCreate(size: usize, alignment: usize) -> *const Block {
    let layout = Layout::from_size_align(size.max(1), alignment).ok();
    let block = layout.and_then(|layout| Some(Block { data: NonNull::new(alloc::alloc(layout))?, layout }));
    block.map_or(ptr::null(), |block| Arc::into_raw(Arc::new(block)))
}

#[unsafe(no_mangle)]
extern "C" fn scoriaBlockAddress(block: &Block) -> *mut u8 {
    block.data.as_ptr()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn scoriaBlockIsLent(block: *const Block) -> bool {
    Arc::strong_count(&std::mem::ManuallyDrop::new(Arc::from_raw(block))) > 1
}

/// The memory stays until its loans have ended too.
#[unsafe(no_mangle)]
unsafe extern "C" fn scoriaBlockRelease(block: *const Block) {
    Arc::decrement_strong_count(block);
}

unsafe extern "C" fn end_loan(_: Env, _: *mut c_void, block: *const Block) {
    scoriaBlockRelease(block);
}

/// `lend(block, size)`, of two bigints, returns the buffer, or undefined where the runtime allows none.
unsafe extern "C" fn lend(env: Env, call: *mut c_void) -> Value {
    let (mut arguments, mut buffer) = ([ptr::null_mut(); 2], ptr::null_mut());
    let Some(api) = NODE_API.get() else { return buffer };
    (api.get_cb_info)(env, call, &mut 2, arguments.as_mut_ptr(), ptr::null_mut(), ptr::null_mut());
    let [block, size] = arguments.map(|argument| {
        let mut number = 0;
        (api.get_value_bigint_uint64)(env, argument, &mut number, &mut false);
        number as usize
    });
    let block = ptr::with_exposed_provenance::<Block>(block);
    Arc::increment_strong_count(block);
    if (api.create_external_arraybuffer)(env, (*block).data.as_ptr(), size, end_loan, block, &mut buffer) != 0 {
        scoriaBlockRelease(block);
    }
    buffer
}

/// Call it before loading this library as an addon.
#[unsafe(no_mangle)]
extern "C" fn scoriaUseNodeApi(api: &NodeApi) {
    NODE_API.get_or_init(|| *api);
}

/// The addon is the one function `lend`. It cannot be a foreign call like the others: making a buffer may collect
/// garbage, and the collector cannot scan the separate stack on which koffi runs those.
#[unsafe(no_mangle)]
unsafe extern "C" fn napi_register_module_v1(env: Env, mut exports: Value) -> Value {
    if let Some(api) = NODE_API.get() {
        (api.create_function)(env, c"lend".as_ptr(), 4, lend, ptr::null_mut(), &mut exports);
    }
    exports
}

/// One core copies at a fraction of the speed of the bus to a GPU.
#[unsafe(no_mangle)]
unsafe extern "C" fn scoriaCopy(target: *mut u8, source: *const u8, size: usize) {
    static CORES: OnceLock<usize> = OnceLock::new();
    let cores = *CORES.get_or_init(|| thread::available_parallelism().map_or(1, usize::from));
    let share = size.div_ceil((size / SMALLEST_SHARE).clamp(1, cores.min(MOST_THREADS))).next_multiple_of(4096);
    let (target, source) = (target.expose_provenance(), source.expose_provenance());
    let copy = move |start: usize| {
        let from = ptr::with_exposed_provenance::<u8>(source + start);
        ptr::copy_nonoverlapping(from, ptr::with_exposed_provenance_mut(target + start), share.min(size - start));
    };
    thread::scope(|scope| {
        for start in (share..size).step_by(share.max(1)) {
            if thread::Builder::new().spawn_scoped(scope, move || copy(start)).is_err() {
                copy(start);
            }
        }
        copy(0);
    });
}
