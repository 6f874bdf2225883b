// Tensors that share memory with each other, with buffers and with images.
#include "harness.h"

TEST(tensor_aliases_tensor_and_buffer) {
    Tensor words = unbound_tensor(EIGHT_INTS, 0, NULL), again = unbound_tensor(EIGHT_INTS, 0, NULL),
           target = counting(0);
    VkMemoryRequirements requirements;
    Buffer buffer = {unbound_buffer(32, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT, &requirements)};
    Memory memory = allocate(fit_both(requirements, words.requirements), NULL);
    bind_tensor(&words, memory, 0);
    OK(vkBindBufferMemory(device, buffer.handle, memory.handle, 0));
    bind_tensor(&again, memory, 0);

    Subject plain = buffer_subject("plain.spv", VK_DESCRIPTOR_TYPE_STORAGE_BUFFER);
    VkCommandBuffer commands = begin();
    apply(commands, make_subject(true, 0), counting(2), words);
    full_barrier(commands);
    bind_set(commands, plain, buffer_set(plain, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, buffer));
    dispatch(commands, plain);
    full_barrier(commands);
    apply(commands, make_subject(false, 0), again, target);
    finish(commands);
    CHECK_EACH(target.ints, 8, SCALED(2, i) + 2 * ADDEND);
}

typedef struct {
    VkFormat format;
    VkExtent3D extent;
    VkImageTiling tiling;
    // Packed, and with the image's bytes in order.
    Shape shape;
} Picture;

typedef struct {
    VkImage image;
    Tensor tensor;
} Alias;

static const VkTensorUsageFlagsARM ALIASED_USAGE =
    VK_TENSOR_USAGE_IMAGE_ALIASING_BIT_ARM | VK_TENSOR_USAGE_DATA_GRAPH_BIT_ARM | VK_TENSOR_USAGE_TRANSFER_SRC_BIT_ARM |
    VK_TENSOR_USAGE_TRANSFER_DST_BIT_ARM;

// When the tensor is bound first, its view is older than the image's binding too.
static Alias make_alias(Picture picture, bool is_image_first) {
    const bool is_optimal = picture.tiling == VK_IMAGE_TILING_OPTIMAL;
    VkMemoryRequirements requirements;
    VkImage image = unbound_image(picture.format, picture.extent, picture.tiling,
                                  is_optimal ? VK_IMAGE_USAGE_TENSOR_ALIASING_BIT_ARM : 0, &requirements);
    Shape shape = picture.shape;
    if (is_optimal) {
        shape.optimal = true;
        shape.usage = ALIASED_USAGE;
    } else {
        VkSubresourceLayout layout;
        vkGetImageSubresourceLayout(device, image, &(VkImageSubresource){VK_IMAGE_ASPECT_COLOR_BIT}, &layout);
        memcpy(shape.strides, (int64_t[]){layout.rowPitch * picture.extent.height, layout.rowPitch, 4, 1}, 32);
    }
    Tensor tensor = unbound_tensor(shape, 0, NULL);
    requirements = fit_both(requirements, tensor.requirements);
    const VkDeviceSize offset = requirements.alignment;
    requirements.size += offset;
    Memory memory = getenv("MOCK_NVIDIA") ? allocate_unmappable(requirements) : allocate(requirements, NULL);
    if (is_image_first) OK(vkBindImageMemory(device, image, memory.handle, offset));
    bind_tensor(&tensor, memory, offset);
    if (!is_image_first)
        OK(vkBindImageMemory2(
            device, 1, &(VkBindImageMemoryInfo){ST(BIND_IMAGE_MEMORY_INFO), NULL, image, memory.handle, offset}));
    return (Alias){image, tensor};
}

// Pixels go into one image, from its tensor to another image's tensor by a graph or a copy, and out of that image.
static void check_round_trip(Picture picture, bool is_image_first, bool by_graph) {
    const VkImageLayout shared =
        picture.tiling == VK_IMAGE_TILING_OPTIMAL ? VK_IMAGE_LAYOUT_TENSOR_ALIASING_ARM : VK_IMAGE_LAYOUT_GENERAL;
    int size = 1;
    for (uint32_t axis = 0; axis < picture.shape.rank; axis++) size *= picture.shape.extents[axis];
    Buffer upload = make_buffer(size, 0), download = make_buffer(size, 0);
    for (int i = 0; i < size; i++) upload.bytes[i] = i % 241;
    Alias source = make_alias(picture, is_image_first), target = make_alias(picture, is_image_first);
    // Mistaking both pitches in the same way would go unseen in the images alone.
    Tensor packed = make_tensor(picture.shape);

    const VkBufferImageCopy all = {.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                                   .imageExtent = picture.extent};
    VkCommandBuffer commands = begin();
    transition(commands, source.image, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
    vkCmdCopyBufferToImage(commands, upload.handle, source.image, VK_IMAGE_LAYOUT_GENERAL, 1, &all);
    transition(commands, source.image, VK_IMAGE_LAYOUT_GENERAL, shared);
    transition(commands, target.image, VK_IMAGE_LAYOUT_UNDEFINED, shared);
    if (by_graph)
        apply(commands, graph_subject(graph_info("invert.spv", source.tensor.shape, target.tensor.shape)),
              source.tensor, target.tensor);
    else
        copy_tensor(commands, source.tensor, target.tensor);
    copy_tensor(commands, source.tensor, packed);
    transition(commands, target.image, shared, VK_IMAGE_LAYOUT_GENERAL);
    vkCmdCopyImageToBuffer(commands, target.image, VK_IMAGE_LAYOUT_GENERAL, download.handle, 1, &all);
    finish(commands);
    CHECK_EACH(packed.bytes, size, i % 241);
    CHECK_EACH(download.bytes, size, by_graph ? 255 - i % 241 : i % 241);
}

static void check_both_orders(Picture picture, bool by_graph) {
    check_round_trip(picture, true, by_graph);
    check_round_trip(picture, false, by_graph);
}

static Picture rgba(VkFormat format, VkImageTiling tiling) {
    return (Picture){format, {13, 7, 1}, tiling, {VK_FORMAT_R8_SINT, 4, {1, 7, 13, 4}}};
}

TEST(graph_on_linear_images) { check_both_orders(rgba(VK_FORMAT_R8G8B8A8_UNORM, VK_IMAGE_TILING_LINEAR), true); }
TEST(graph_on_optimal_images) { check_both_orders(rgba(VK_FORMAT_R8G8B8A8_SNORM, VK_IMAGE_TILING_OPTIMAL), true); }

TEST(copies_of_optimal_images_of_each_rank) {
    const VkImageTiling optimal = VK_IMAGE_TILING_OPTIMAL;
    check_both_orders(rgba(VK_FORMAT_R8G8B8A8_UINT, optimal), false);
    check_both_orders((Picture){VK_FORMAT_R8G8_UINT, {13, 7, 1}, optimal, {VK_FORMAT_R8_UINT, 3, {7, 13, 2}}}, false);
    check_both_orders((Picture){VK_FORMAT_R8G8B8A8_UINT, {13, 7, 3}, optimal, {VK_FORMAT_R8_UINT, 4, {3, 7, 13, 4}}},
                      false);
}

// As Arm's Neural Graphics SDK does, which finds the pitch of an OPTIMAL image by asking for it.
TEST(layout_of_an_optimal_image) {
    Alias alias = make_alias(rgba(VK_FORMAT_R8G8B8A8_SNORM, VK_IMAGE_TILING_OPTIMAL), true);
    VkSubresourceLayout layout;
    vkGetImageSubresourceLayout(device, alias.image, &(VkImageSubresource){VK_IMAGE_ASPECT_COLOR_BIT}, &layout);
    CHECK(layout.rowPitch >= 52 && layout.size >= 6 * layout.rowPitch + 52);

    // Its tensor has the image's pitch, but its pipeline has null strides.
    const Shape packed = {VK_FORMAT_R8_SINT, 4, {1, 7, 13, 4}};
    Shape pitched = alias.tensor.shape;
    memcpy(pitched.strides, (int64_t[]){7 * layout.rowPitch, layout.rowPitch, 4, 1}, 32);
    Tensor target = make_tensor(pitched), source = make_tensor(packed);
    for (int i = 0; i < 364; i++) source.bytes[i] = i % 241;
    run(graph_subject(graph_info("invert.spv", packed, alias.tensor.shape)), source, target);
    for (int y = 0; y < 7; y++) CHECK_EACH(target.bytes + y * layout.rowPitch, 52, 255 - (y * 52 + i) % 241);
}

static uint32_t types_for(VkImageTiling tiling, VkImageUsageFlags usage) {
    VkMemoryRequirements requirements;
    unbound_image(VK_FORMAT_R8G8B8A8_UNORM, (VkExtent3D){300, 2, 1}, tiling, usage, &requirements);
    return requirements.memoryTypeBits;
}

TEST(memory_types_of_images_are_not_narrowed) {
    const VkImageUsageFlags aliasing = VK_IMAGE_USAGE_TENSOR_ALIASING_BIT_ARM, storage = VK_IMAGE_USAGE_STORAGE_BIT;
    const uint32_t linear = types_for(VK_IMAGE_TILING_LINEAR, 0), optimal = types_for(VK_IMAGE_TILING_OPTIMAL, 0);
    CHECK_EQUAL(types_for(VK_IMAGE_TILING_LINEAR, storage), linear);
    CHECK_EQUAL(types_for(VK_IMAGE_TILING_OPTIMAL, aliasing | storage), types_for(VK_IMAGE_TILING_OPTIMAL, aliasing));
    CHECK_EQUAL(types_for(VK_IMAGE_TILING_OPTIMAL, aliasing | storage) & optimal, optimal);
}

// NVIDIA's driver keeps external memory's images from their tensors unless the host can map it.
CASE(external_linear_images_need_mappable_memory, ON_REQUEST) {
    const VkExternalMemoryImageCreateInfo external = {ST(EXTERNAL_MEMORY_IMAGE_CREATE_INFO), NULL,
                                                      VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT};
    const VkImageCreateInfo info = {ST(IMAGE_CREATE_INFO),
                                    &external,
                                    0,
                                    VK_IMAGE_TYPE_2D,
                                    VK_FORMAT_R8G8B8A8_UNORM,
                                    {300, 2, 1},
                                    1,
                                    1,
                                    1,
                                    VK_IMAGE_TILING_LINEAR,
                                    VK_IMAGE_USAGE_STORAGE_BIT};
    VkImage image;
    OK(vkCreateImage(device, &info, NULL, &image));
    VkMemoryRequirements requirements;
    vkGetImageMemoryRequirements(device, KEEP(vkDestroyImage, image), &requirements);
    // These are the mock card's three mappable types.
    CHECK_EQUAL(requirements.memoryTypeBits, 0x1c);
}
