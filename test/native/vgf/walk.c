/*
 * Reads VGFs from standard input, each after its 32-bit length, and calls every getter of the C decoder on each.
 * It prints a line for each: a hash of all that it read, or "refused".
 *
 * Each section is read-only and ends at a page that faults, so an overrun is a crash. Results must point into their
 * section, and the decoder must not call the allocator. With WILD defined, bad indexes and handles are tried too.
 */
#include <vgf/decoder.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define GET(name, ...) mlsdk_decoder_##name(__VA_ARGS__)
#ifdef WILD
#define EACH(index, count) for (uint32_t index = UINT32_MAX, end = (count) + 2, n = 0; n < end; index++, n++)
#else
#define EACH(index, count) for (uint32_t index = 0, end = (count); index < end; index++)
#endif

static uint64_t hash;
static const uint8_t *section;
static size_t section_size;
static bool decoding;

static void fail(const char *fault) {
    decoding = false;
    fprintf(stderr, "walk: %s\n", fault);
    exit(1);
}

/* The linker sends the static library's allocations here. */
#define WRAP(name)                                                                                                     \
    void *__real_##name(uintptr_t, uintptr_t, uintptr_t);                                                              \
    void *__wrap_##name(uintptr_t a, uintptr_t b, uintptr_t c) {                                                       \
        if (decoding) fail("the decoder called " #name);                                                               \
        return __real_##name(a, b, c);                                                                                 \
    }
WRAP(malloc)
WRAP(calloc)
WRAP(realloc)
WRAP(posix_memalign)

static void number(uint64_t value) { hash = (hash ^ value) * 0x100000001b3; }

static void span(const void *data, size_t size) {
    const uintptr_t offset = (uintptr_t)data - (uintptr_t)section;
    if (size > 0 && (offset > section_size || size > section_size - offset)) fail("a result is outside its section");
    number(size);
    for (size_t at = 0; at < size; at++) number(((const uint8_t *)data)[at]);
}

static void text(const char *value) { span(value, value ? strlen(value) : 0); }

static bool walk_modules(void *memory) {
    const mlsdk_decoder_module_table_decoder *modules = GET(create_module_table_decoder, section, section_size, memory);
    if (!modules) return false;
    EACH(i, GET(get_module_table_num_entries, modules)) {
        number(GET(get_module_type, modules, i));
        text(GET(get_module_name, modules, i));
        text(GET(get_module_entry_point, modules, i));
        number(GET(module_is_spirv, modules, i) + 2 * GET(module_has_spirv_code, modules, i));
        number(GET(module_is_glsl, modules, i) + 2 * GET(module_has_glsl_code, modules, i));
        number(GET(module_is_hlsl, modules, i) + 2 * GET(module_has_hlsl_code, modules, i));
        mlsdk_decoder_spirv_code code;
        GET(get_spirv_module_code, modules, i, &code);
        span(code.code, code.words * 4);
        text(GET(get_module_glsl_code, modules, i));
        text(GET(get_module_hlsl_code, modules, i));
    }
    return true;
}

typedef mlsdk_decoder_model_sequence_decoder *Sequence;

static void walk_slots(Sequence sequence, mlsdk_decoder_binding_slots_handle slots) {
    EACH(i, GET(binding_slot_size, sequence, slots)) {
        number(GET(binding_slot_binding_id, sequence, slots, i));
        number(GET(binding_slot_mrt_index, sequence, slots, i));
    }
}

static void walk_names(Sequence sequence, mlsdk_decoder_names_handle names) {
    EACH(i, GET(model_sequence_get_names_size, sequence, names)) text(GET(model_sequence_get_name, sequence, names, i));
}

#define SEGMENT(name, ...) GET(model_sequence_get_segment_##name, sequence, segment, ##__VA_ARGS__)

static void walk_segment(Sequence sequence, uint32_t segment) {
    number(SEGMENT(type));
    text(SEGMENT(name));
    number(SEGMENT(module_index));
    mlsdk_decoder_dispatch_shape shape;
    SEGMENT(dispatch_shape, &shape);
    for (int axis = 0; axis < 3; axis++) number(shape.data[axis]);
    EACH(i, SEGMENT(descriptorset_info_size)) {
        number(SEGMENT(descriptorset_index, i));
        walk_slots(sequence, SEGMENT(descriptor_binding_slot, i));
    }
    walk_slots(sequence, SEGMENT(input_binding_slot));
    walk_slots(sequence, SEGMENT(output_binding_slot));
    const mlsdk_decoder_push_constant_ranges_handle ranges = SEGMENT(push_constant_range);
    EACH(i, GET(get_push_constant_ranges_size, sequence, ranges)) {
        number(GET(get_push_constant_range_stage_flags, sequence, ranges, i));
        number(GET(get_push_constant_range_offset, sequence, ranges, i));
        number(GET(get_push_constant_range_size, sequence, ranges, i));
    }
    const mlsdk_decoder_graph_constant_bindings_handle bindings = SEGMENT(constant_bindings);
    EACH(i, GET(graph_constant_binding_size, sequence, bindings)) {
        mlsdk_decoder_graph_constant_binding binding;
        GET(graph_constant_binding_get, sequence, bindings, i, &binding);
        number((uint64_t)binding.graph_constant_id << 32 | binding.constant_table_index);
    }
    mlsdk_decoder_constant_indexes indexes;
    SEGMENT(constant_indexes, &indexes);
    span(indexes.data, indexes.size * 4);
}

static bool walk_sequence(void *memory) {
    const Sequence sequence = GET(create_model_sequence_decoder, section, section_size, memory);
    if (!sequence) return false;
    EACH(segment, GET(get_model_sequence_table_size, sequence)) walk_segment(sequence, segment);
    walk_slots(sequence, GET(model_sequence_get_input_binding_slot, sequence));
    walk_slots(sequence, GET(model_sequence_get_output_binding_slot, sequence));
    walk_names(sequence, GET(model_sequence_get_input_names, sequence));
    walk_names(sequence, GET(model_sequence_get_output_names, sequence));
#ifdef WILD
    for (size_t at = 0; at < section_size + 8; at += 1 + hash % 64) {
        number(GET(binding_slot_mrt_index, sequence, (const void *)(section + at), hash % 4));
        text(GET(model_sequence_get_name, sequence, (const void *)(section + at), hash % 4));
    }
#endif
    return true;
}

#define TABLE(name, ...) GET(model_resource_table_##name, resources, __VA_ARGS__)

static bool walk_resources(void *memory) {
    const mlsdk_decoder_model_resource_table_decoder *resources =
        GET(create_model_resource_table_decoder, section, section_size, memory);
    if (!resources) return false;
    EACH(i, GET(get_model_resource_table_num_entries, resources)) {
        mlsdk_vk_descriptor_type type;
        mlsdk_alias_group_id group;
        mlsdk_decoder_tensor_dimensions shape, strides;
        number(TABLE(get_category, i));
        number(GET(get_vk_format, resources, i));
        number(GET(get_vk_descriptor_type, resources, i, &type) ? type : -1);
        number(TABLE(get_alias_group_id, i, &group) ? group : UINT64_MAX);
        TABLE(get_tensor_shape, i, &shape);
        TABLE(get_tensor_strides, i, &strides);
        span(shape.data, shape.size * 8);
        span(strides.data, strides.size * 8);
        const mlsdk_decoder_sampler_config_handle sampler = TABLE(get_sampler_config_handle, i);
        if (!sampler) continue;
        number(TABLE(sampler_config_get_min_filter, sampler));
        number(TABLE(sampler_config_get_mag_filter, sampler));
        number(TABLE(sampler_config_get_address_mode_u, sampler));
        number(TABLE(sampler_config_get_address_mode_v, sampler));
        number(TABLE(sampler_config_get_border_color, sampler));
    }
    return true;
}

static bool walk_constants(void *memory) {
    const mlsdk_decoder_constant_table_decoder *constants =
        GET(create_constant_table_decoder, section, section_size, memory);
    if (!constants) return false;
    EACH(i, GET(get_constant_table_num_entries, constants)) {
        mlsdk_decoder_constant_data data;
        GET(constant_table_get_data, constants, i, &data);
        span(data.data, data.size);
        number(GET(constant_table_get_mrt_index, constants, i));
        number(GET(constant_table_is_sparse, constants, i));
        number(GET(constant_table_get_sparsity_dimension, constants, i));
    }
    return true;
}

/* Walks a copy of the section that ends as near the guard page as its alignment allows. */
static bool walk_guarded(bool (*walk_section)(void *), const uint8_t *data, size_t size) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), room = (size / page + 1) * page;
    uint8_t *pages = mmap(NULL, room + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) fail("no memory");
    section = memcpy(pages + ((room - size) & ~(size_t)7), data, size);
    section_size = size;
    if (mprotect(pages, room, PROT_READ) || mprotect(pages + room, page, PROT_NONE)) fail("no guard page");
    max_align_t memory[16];
    const bool sound = walk_section(memory);
    munmap(pages, room + page);
    return sound;
}

static bool walk(const uint8_t *file, size_t size) {
    bool (*const walkers[])(void *) = {walk_modules, walk_sequence, walk_resources, walk_constants};
    max_align_t memory[16];
    const mlsdk_decoder_header_decoder *header =
        GET(create_header_decoder, file, mlsdk_decoder_header_size(), size, memory);
    if (!header || !GET(is_header_valid, header) || !GET(is_header_compatible, header)) return false;
    mlsdk_decoder_vgf_version version;
    mlsdk_vk_header_version vulkan;
    GET(get_header_version, header, &version);
    GET(get_encoder_vk_header_version, header, &vulkan);
    number(version.minor << 24 | version.patch << 16 | vulkan);
    number(GET(is_latest_version, header));
    bool sound = true;
    for (int index = 0; index < 4; index++) {
        mlsdk_decoder_vgf_section_info info;
        GET(get_header_section_info, header, (mlsdk_decoder_section)index, &info);
        if (info.offset > size || info.size > size - info.offset) fail("a section is outside the file");
        sound &= walk_guarded(walkers[index], file + info.offset, info.size);
    }
    return sound;
}

int main(void) {
    for (uint32_t size; fread(&size, sizeof size, 1, stdin) == 1;) {
        uint8_t *file = malloc(size + 1);
        if (!file || fread(file, 1, size, stdin) != size) fail("the input is cut short");
        hash = 0xcbf29ce484222325;
        decoding = true;
        const bool sound = walk(file, size);
        decoding = false;
        printf(sound ? "%016" PRIx64 "\n" : "refused\n", hash);
        free(file);
    }
}
