// What a test shares with the fault layer (fault_layer.c), which exports one of these as `faults`.
#pragma once
#include <stdatomic.h>

typedef struct {
    // If set, only calls of this command are counted.
    const char *only;
    // The fallible call that brings this to 0 fails with `error`. After VK_ERROR_DEVICE_LOST, all queue work does.
    atomic_int countdown;
    int error;
    // The call that failed.
    const char *_Atomic victim;
    // Objects created and not yet destroyed, as counted when the last device was.
    int leaked;
    // Whether memory is to look like a discrete GPU's, where what the host can map is not device-local.
    int is_discrete;
} Faults;
