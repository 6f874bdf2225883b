// The memory that the layer's own code has allocated since `watch_heap`.
#pragma once
#include <stddef.h>

typedef struct {
    // Ever made.
    size_t allocations;
    // Not yet freed.
    size_t blocks, bytes;
} HeapUse;

// The layer must be loaded.
void watch_heap(void);
HeapUse heap_use(void);
