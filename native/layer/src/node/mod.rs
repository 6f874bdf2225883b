//! What Scoria's Node side cannot do in JavaScript. None of it takes part in a Vulkan call chain: it is here because
//! this is the one native library that every installation has. `src/gpu/vulkan/node-support.ts` declares it.

mod host_memory;
mod progress;
mod teardown;
