// Usage: PROGRAM ASSETS none|above|beneath CASE...
// Runs the cases in order, with Khronos's validation layer where the second argument says, and stops at the first
// failure. Each case's output lies between a `begin` line and an `end` line. Without arguments, lists the cases.
#include "harness.h"
#include <setjmp.h>
#include <stdarg.h>
#include <time.h>

static struct {
    const char *name;
    CaseKind kind;
    void (*run)(void);
} cases[256];
static int case_count;

static struct {
    Destructor destroy;
    void *handle;
} kept[1 << 14];
static uint32_t kept_count;

static const char *asset_folder;
static jmp_buf skipped;

void add_case(const char *name, CaseKind kind, void (*run)(void)) {
    CHECK(case_count < (int)COUNT(cases));
    cases[case_count++] = (typeof(*cases)){name, kind, run};
}

void fail(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    printf("%s:%d: ", file, line);
    vprintf(format, arguments);
    printf("\nend failed\n");
    fflush(stdout);
    _Exit(1);
}

void skip_unless(bool condition, const char *needed) {
    if (condition) return;
    printf("it needs %s\n", needed);
    longjmp(skipped, 1);
}

void *keep(Destructor destroy, void *handle) {
    CHECK(kept_count < COUNT(kept));
    kept[kept_count++] = (typeof(*kept)){destroy, handle};
    return handle;
}

void destroy_kept(void) {
    if (device) OK(vkDeviceWaitIdle(device));
    while (kept_count > 0) {
        kept_count--;
        kept[kept_count].destroy(device, kept[kept_count].handle, NULL);
    }
}

static void release(VkDevice owner, void *memory, const VkAllocationCallbacks *callbacks) { free(memory); }

void *scratch(size_t size) { return keep(release, calloc(size + 1, 1)); }

Bytes asset(const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", asset_folder, name);
    FILE *file = fopen(path, "rb");
    if (!file) fail(__FILE__, __LINE__, "cannot open %s", path);
    fseek(file, 0, SEEK_END);
    size_t size = ftell(file);
    rewind(file);
    Bytes bytes = {scratch(size), size};
    CHECK_EQUAL(fread(bytes.data, 1, size, file), size);
    fclose(file);
    return bytes;
}

double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

double quickest_microseconds(void (*round)(void)) {
    double quickest = 1e9;
    for (int i = 0; i < 500; i++) {
        double start = microseconds();
        round();
        double time = microseconds() - start;
        if (time < quickest) quickest = time;
    }
    return quickest;
}

static void run_case(const char *name, bool is_last) {
    int index = 0;
    printf("begin %s\n", name);
    while (strcmp(cases[index].name, name) != 0) CHECK(++index < case_count);
    const bool is_alone = cases[index].kind == ALONE;
    if (is_alone) {
        close_vulkan();
    } else if (!device) {
        open_instance(GRAPH_LAYER, TENSOR_LAYER, validation);
        open_full_device();
    }
    volatile bool has_run = false;
    if (setjmp(skipped) == 0) {
        cases[index].run();
        has_run = true;
    }
    destroy_kept();
    if (is_alone || is_last) close_vulkan();
    CHECK_EQUAL(complaints, 0);
    printf("end %s\n", has_run ? "passed" : "skipped");
}

int main(int count, char **arguments) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (count < 4) {
        // Those that share the device come first, so that it is opened once.
        for (CaseKind kind = ON_DEVICE; kind < ON_REQUEST; kind++)
            for (int i = 0; i < case_count; i++)
                if (cases[i].kind == kind) puts(cases[i].name);
        return 0;
    }
    asset_folder = arguments[1];
    if (strcmp(arguments[2], "above") == 0) validation = VALIDATION_ABOVE;
    if (strcmp(arguments[2], "beneath") == 0) validation = VALIDATION_BENEATH;
    for (int i = 3; i < count; i++) run_case(arguments[i], i == count - 1);
    return 0;
}
