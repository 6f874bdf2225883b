//! Host memory that a device writes and that JavaScript then borrows as an `ArrayBuffer`, and a copy on several cores.
//!
//! A loan ends when the engine frees the buffer's contents. JavaScript cannot see that moment: a weak reference follows
//! the buffer object, from which the contents can be moved to another.

use std::alloc::{self, Layout};
use std::ffi::{c_char, c_void};
use std::ptr::{self, NonNull};
use std::sync::Arc;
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

/// Node-API's functions, which are handed over since a Vulkan application has none to link to.
#[repr(C)]
struct NodeApi {
    create_external_arraybuffer: unsafe extern "C" fn(Env, *mut u8, usize, Finalize, *const Block, *mut Value) -> i32,
    get_global: unsafe extern "C" fn(Env, *mut Value) -> i32,
    set_named_property: unsafe extern "C" fn(Env, Value, *const c_char, Value) -> i32,
}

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

/// Leaves the buffer in the global variable `name`, as a foreign call can return no JavaScript object.
#[unsafe(no_mangle)]
unsafe extern "C" fn scoriaBlockLend(block: *const Block, size: usize, env: Env, api: &NodeApi, name: *const c_char) {
    let (mut buffer, mut global) = (ptr::null_mut(), ptr::null_mut());
    Arc::increment_strong_count(block);
    if (api.create_external_arraybuffer)(env, (*block).data.as_ptr(), size, end_loan, block, &mut buffer) != 0 {
        scoriaBlockRelease(block);
    } else if (api.get_global)(env, &mut global) == 0 {
        (api.set_named_property)(env, global, name, buffer);
    }
}

/// One core copies at a fraction of the speed of the bus to a GPU.
#[unsafe(no_mangle)]
unsafe extern "C" fn scoriaCopy(target: *mut u8, source: *const u8, size: usize) {
    static CORES: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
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
