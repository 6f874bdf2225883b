// Whole lifetimes above the fault layer, whose library FAULT_LAYER names.
#include "faults.h"
#include "lifetime.h"
#include <dlfcn.h>

static Faults *faults;
static const char *const *commands;
static int reports;

static void open_faulty_instance(void) {
    void *library = dlopen(getenv("FAULT_LAYER"), RTLD_NOW);
    CHECK(library && (faults = dlsym(library, "faults")) && (commands = dlsym(library, "failing_commands")));
    open_instance(NULL, NULL, NO_VALIDATION);
}

// Only lavapipe's one memory type can be split in two. Real GPUs need no disguise.
static void disguise_memory(void) {
    VkPhysicalDeviceProperties2 properties = {ST(PHYSICAL_DEVICE_PROPERTIES_2)};
    vkGetPhysicalDeviceProperties2(physical, &properties);
    faults->is_discrete = properties.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
    close_vulkan();
    open_instance(NULL, NULL, NO_VALIDATION);
}

static void arm(int call, VkResult error) {
    faults->victim = NULL;
    faults->error = error;
    faults->countdown = call;
    reports = 0;
}

static void close_device(void) {
    destroy_kept();
    faults->leaked = -1;
    vkDestroyDevice(device, NULL);
    device = NULL;
    CHECK_EQUAL(faults->leaked, 0);
}

// The application gets the driver's own error, once.
static void expect_fault(const char *call, VkResult result) {
    if (result != faults->error || !faults->victim || ++reports > 1)
        fail(__FILE__, __LINE__, "%s returned %d", call, result);
    printf("reported %s: %.*s\n", faults->victim, (int)strcspn(call, "("), call);
}

CASE(each_call_fails_in_turn, ALONE) {
    open_faulty_instance();
    disguise_memory();
    on_failure = expect_fault;
    // Each command is counted apart, as the layer's threads interleave different ones in any order.
    for (int i = 0; (faults->only = commands[i]); i++) {
        for (int call = 1; call == 1 || faults->victim; call++) {
            arm(call, (i + call) % 2 ? VK_ERROR_OUT_OF_HOST_MEMORY : VK_ERROR_OUT_OF_DEVICE_MEMORY);
            open_small_device();
            live(call);
            close_device();
            if (faults->victim && reports == 0) printf("absorbed %s\n", faults->victim);
        }
    }
}

CASE(the_device_is_lost_at_each_point, ALONE) {
    open_faulty_instance();
    for (int call = 1; call == 1 || faults->victim; call++) {
        arm(call, VK_ERROR_DEVICE_LOST);
        open_small_device();
        Lifetime it;
        create_lifetime(&it);
        for (int run = 0; run < 3; run++) {
            const bool was_lost = faults->victim;
            const VkResult result = run_lifetime(&it, 2 * run);
            // The layer also asks about its set-up after the application's wait, when this run is already over.
            const bool is_late = !was_lost && faults->victim && strcmp(faults->victim, "GetSemaphoreCounterValue") == 0;
            CHECK_EQUAL(result, faults->victim && !is_late ? VK_ERROR_DEVICE_LOST : VK_SUCCESS);
        }
        // Whatever the layer asks of a lost device while it cleans up, it must not hang.
        destroy_lifetime(&it);
        close_device();
        if (faults->victim) printf("lost at %s\n", faults->victim);
    }
}
