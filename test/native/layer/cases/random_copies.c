// Copies between seeded random strides, which reach the buffer copy and each unit of the copy kernel.
#include "harness.h"

static Shape padded(Shape shape, int64_t element) {
    shape.strides[shape.rank - 1] = element;
    for (int axis = shape.rank - 2; axis >= 0; axis--) {
        const int64_t paddings[] = {0, 0, element, 16};
        shape.strides[axis] = shape.strides[axis + 1] * shape.extents[axis + 1] + paddings[rand() % COUNT(paddings)];
    }
    return shape;
}

static int64_t offset_of(Shape shape, int64_t position) {
    int64_t offset = 0;
    for (int axis = shape.rank - 1; axis >= 0; position /= shape.extents[axis--])
        offset += position % shape.extents[axis] * shape.strides[axis];
    return offset;
}

TEST(random_copies) {
    const VkFormat formats[] = {VK_FORMAT_R8_UINT, VK_FORMAT_R16_SFLOAT, VK_FORMAT_R32_SINT, VK_FORMAT_R64_UINT};
    srand(1);
    for (int round = 0; round < 120; round++) {
        const int64_t element = 1 << round % 4;
        Shape shape = {formats[round % 4], 1 + round / 4 % 6};
        int64_t count = 1;
        for (uint32_t axis = 0; axis < shape.rank; axis++)
            count *= shape.extents[axis] = 1 + rand() % (24 / shape.rank);
        Tensor source = make_tensor(padded(shape, element)), target = make_tensor(padded(shape, element));
        for (VkDeviceSize i = 0; i < source.requirements.size; i++) source.bytes[i] = rand();
        // The padding must keep its poison.
        uint8_t *expected = memset(scratch(target.requirements.size), POISON, target.requirements.size);
        for (int64_t i = 0; i < count; i++)
            memcpy(expected + offset_of(target.shape, i), source.bytes + offset_of(source.shape, i), element);
        VkCommandBuffer commands = begin();
        copy_tensor(commands, source, target);
        finish(commands);
        CHECK_EACH(target.bytes, target.requirements.size, expected[i]);
    }
}
