// Replaces glibc's allocator entry points, to tell the layer's memory from the driver's. Lavapipe leaks about 200
// bytes for each shader that it compiles, which would hide a leak of ours.
#define _GNU_SOURCE
#include "heap.h"
#include <link.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void __libc_free(void *block);

static uintptr_t code_start, code_end;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    void *address;
    size_t size;
} blocks[1 << 16];
static HeapUse use;

static int find_layer(struct dl_phdr_info *library, size_t size, void *unused) {
    if (!strstr(library->dlpi_name, "VkLayer_Scoria")) return 0;
    for (const ElfW(Phdr) *part = library->dlpi_phdr; part < library->dlpi_phdr + library->dlpi_phnum; part++) {
        if (part->p_type != PT_LOAD || !(part->p_flags & PF_X)) continue;
        code_start = library->dlpi_addr + part->p_vaddr;
        code_end = code_start + part->p_memsz;
    }
    return 1;
}

void watch_heap(void) { dl_iterate_phdr(find_layer, NULL); }

HeapUse heap_use(void) { return use; }

static void *remember(void *block, size_t size, void *caller) {
    if (!block || (uintptr_t)caller < code_start || (uintptr_t)caller >= code_end) return block;
    pthread_mutex_lock(&lock);
    if (use.blocks == sizeof blocks / sizeof *blocks) abort();
    blocks[use.blocks++] = (typeof(*blocks)){block, size};
    use.bytes += size;
    use.allocations++;
    pthread_mutex_unlock(&lock);
    return block;
}

static void *forget(void *block) {
    if (!code_end) return block;
    pthread_mutex_lock(&lock);
    for (size_t i = use.blocks; i-- > 0;) {
        if (blocks[i].address != block) continue;
        use.bytes -= blocks[i].size;
        blocks[i] = blocks[--use.blocks];
        break;
    }
    pthread_mutex_unlock(&lock);
    return block;
}

#define CALLER __builtin_return_address(0)

void *malloc(size_t size) { return remember(__libc_malloc(size), size, CALLER); }

void *calloc(size_t count, size_t size) { return remember(__libc_calloc(count, size), count * size, CALLER); }

void *realloc(void *block, size_t size) { return remember(__libc_realloc(forget(block), size), size, CALLER); }

void free(void *block) { __libc_free(forget(block)); }
