// What the mock card (card.c) has been asked for and still holds. It exports one of these as `usage`.
#pragma once
#include <stdatomic.h>

typedef struct {
    atomic_llong device_bytes, host_bytes;
    // The most that both have come to together. A test may reset it.
    atomic_llong peak_bytes;
    atomic_int pipelines;
} Usage;
