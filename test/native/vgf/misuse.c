/* Writes model.vgf, then tries to replace it through encoders that were used wrongly. */
#include <vgf/decoder.h>
#include <vgf/encoder.h>
#include <vgf/logging.h>

#include <assert.h>
#include <stdio.h>
#include <string.h>

static const int64_t shape[] = {2, 3};
static int logged;

static void count(mlsdk_logging_log_level level, const char *message) {
    logged += level == mlsdk_logging_log_level_error && message[0] && !strchr(message, '\n');
}

static void expect_error(const char *part) {
    const char *reason = scoria_vgf_take_error();
    assert(reason && strstr(reason, part));
    assert(!scoria_vgf_take_error());
}

static const mlsdk_encoder_resource_ref input = {0}, weights = {3}, missing = {9};

static mlsdk_encoder *sound_encoder(void) {
    mlsdk_encoder *encoder = mlsdk_encoder_create(341);
    mlsdk_encoder_add_input_resource_with_alias_group(encoder, 7, 14, shape, 2, NULL, 0, 5);
    mlsdk_encoder_add_output_resource_with_alias_group(encoder, 7, 14, shape, 2, NULL, 0, 5);
    mlsdk_encoder_add_intermediate_resource_with_alias_group(encoder, 7, 14, shape, 2, NULL, 0, 6);
    mlsdk_encoder_add_constant_resource(encoder, 14, shape, 2, NULL, 0);
    const mlsdk_encoder_constant_ref constant = mlsdk_encoder_add_constant(encoder, weights, "123456", 6, -1);
    const mlsdk_encoder_module_ref module =
        mlsdk_encoder_add_spirv_module(encoder, mlsdk_encoder_module_type_graph, "graph", "main", NULL, 0);
    mlsdk_encoder_add_segment_info(encoder, module, "only", NULL, 0, NULL, 0, NULL, 0, &constant, 1, NULL, NULL, 0);
    return encoder;
}

#define EXPECT_REFUSAL(reason, call, ...)                                                                              \
    do {                                                                                                               \
        mlsdk_encoder *spoilt = sound_encoder();                                                                       \
        mlsdk_encoder_add_input_resource(spoilt, 7, 14, shape, 2, NULL, 0);                                            \
        mlsdk_encoder_##call(spoilt, __VA_ARGS__);                                                                     \
        mlsdk_encoder_finish(spoilt);                                                                                  \
        assert(!mlsdk_encoder_write_to_file(spoilt, "model.vgf"));                                                     \
        expect_error(reason);                                                                                          \
        mlsdk_encoder_destroy(spoilt);                                                                                 \
    } while (0)

int main(void) {
    mlsdk_encoder *encoder = sound_encoder();
    assert(!mlsdk_encoder_write_to_file(encoder, "model.vgf"));
    expect_error("must be finished");
    mlsdk_encoder_finish(encoder);
    assert(!mlsdk_encoder_write_to_file(encoder, "absent/model.vgf"));
    expect_error("cannot write absent/model.vgf");
    assert(mlsdk_encoder_write_to_file(encoder, "model.vgf"));
    assert(mlsdk_encoder_add_binding_slot(encoder, 0, input).reference == UINT32_MAX);
    expect_error("already finished");
    mlsdk_encoder_destroy(encoder);

    EXPECT_REFUSAL("resource 9 was not added", add_binding_slot, 0, missing);
    EXPECT_REFUSAL("cannot be aliased", set_alias_group, weights, 1);
    EXPECT_REFUSAL("already in alias group 5", set_alias_group, input, 1);
    EXPECT_REFUSAL("sparsity dimension -2", add_constant, weights, "123456", 6, -2);
    EXPECT_REFUSAL("null or misaligned", add_constant_resource, 14, NULL, 2, NULL, 0);
    EXPECT_REFUSAL("not UTF-8", add_spirv_module, mlsdk_encoder_module_type_graph, "\xff", "main", NULL, 0);

    void *memory[16];
    mlsdk_logging_enable(count);
    assert(!mlsdk_decoder_create_header_decoder("VGF1", mlsdk_decoder_header_size(), 4, memory));
    expect_error("only 4 bytes");
    assert(!mlsdk_decoder_create_module_table_decoder(NULL, 8, memory));
    expect_error("needs data");
    assert(!*mlsdk_decoder_get_module_name(NULL, 3));
    expect_error("no module 3");
    mlsdk_logging_disable();
    mlsdk_encoder_finish(NULL);
    expect_error("encoder is null");
    assert(logged == 3);
    puts("passed");
    return 0;
}
