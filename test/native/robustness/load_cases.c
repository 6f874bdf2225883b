// Many threads, and many repetitions. REPEATS says how many.
#include "heap.h"
#include "lifetime.h"
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>

enum { THREADS = 8, SMALL_STACK = 128 << 10 };

static int repeats(void) { return atoi(getenv("REPEATS")); }

static void open_vulkan(void) {
    open_instance(NULL, NULL, validation);
    open_small_device();
}

CASE(one_lifetime, ALONE) {
    open_vulkan();
    live(0);
}

// No file can grow past FILE_LIMIT bytes. The attempt kills the process, unless it is to pass for a full disk.
CASE(rewrite_with_small_files, ALONE) {
    const rlim_t limit = atoi(getenv("FILE_LIMIT"));
    if (getenv("SURVIVE")) signal(SIGXFSZ, SIG_IGN);
    open_vulkan();
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit, limit}) == 0 &&
          setrlimit(RLIMIT_CORE, &(struct rlimit){0}) == 0);
    // This writes to the cache without allocating device memory, which lavapipe keeps in a file.
    make_module("shader.spv");
}

static pthread_barrier_t start;

static void *work(void *thread) {
    pthread_barrier_wait(&start);
    for (int i = 0; i < repeats(); i++) live(1000 * (int)(intptr_t)thread + i);
    return NULL;
}

CASE(eight_threads, ALONE) {
    open_vulkan();
    pthread_t threads[THREADS];
    pthread_attr_t small;
    CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, SMALL_STACK) == 0);
    pthread_barrier_init(&start, NULL, THREADS);
    for (intptr_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], i == 0 ? &small : NULL, work, (void *)i) == 0);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

static long long heap_bytes(void) {
    const struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

// Prints what the rounds leave behind, after a few that fill caches and pools.
static void print_growth(void (*round)(int32_t)) {
    for (int i = 0; i < 2; i++) round(i);
    watch_heap();
    const long long before = heap_bytes();
    for (int i = 0; i < repeats(); i++) round(i);
    const HeapUse layer = heap_use();
    printf("{\"allocations\": %zu, \"blocksKept\": %zu, \"bytesKept\": %zu, \"processGrowth\": %lld}\n",
           layer.allocations, layer.blocks, layer.bytes, heap_bytes() - before);
}

static Lifetime running;

static void infer(int32_t seed) { OK(run_lifetime(&running, seed)); }

CASE(inferences, ALONE) {
    open_vulkan();
    create_lifetime(&running);
    print_growth(infer);
    destroy_lifetime(&running);
}

CASE(pipeline_lifetimes, ALONE) {
    open_vulkan();
    print_growth(live);
}

static void live_in_new_instance(int32_t seed) {
    open_vulkan();
    live(seed);
    close_vulkan();
}

CASE(instance_lifetimes, ALONE) { print_growth(live_in_new_instance); }
