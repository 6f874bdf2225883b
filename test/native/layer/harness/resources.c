// Memory, buffers, images and tensors that the host can read and write.
#include "harness.h"

Memory allocate(VkMemoryRequirements requirements, const void *chain) {
    const VkMemoryPropertyFlags mappable = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    VkPhysicalDeviceMemoryProperties types;
    vkGetPhysicalDeviceMemoryProperties(physical, &types);
    VkMemoryAllocateInfo info = {ST(MEMORY_ALLOCATE_INFO), chain, requirements.size, UINT32_MAX};
    // Some drivers keep images out of mappable memory; tests reach those through copies alone.
    int best = -1;
    for (uint32_t i = 0; i < types.memoryTypeCount; i++) {
        const VkMemoryPropertyFlags flags = types.memoryTypes[i].propertyFlags;
        const int merit = (flags & mappable) != mappable ? 0 : flags & VK_MEMORY_PROPERTY_HOST_CACHED_BIT ? 2 : 1;
        if (!(requirements.memoryTypeBits >> i & 1) || merit <= best) continue;
        best = merit;
        info.memoryTypeIndex = i;
    }
    CHECK(info.memoryTypeIndex != UINT32_MAX);
    Memory memory = {0};
    OK(vkAllocateMemory(device, &info, NULL, &memory.handle));
    KEEP(vkFreeMemory, memory.handle);
    if (best == 0) return memory;
    OK(vkMapMemory(device, memory.handle, 0, VK_WHOLE_SIZE, 0, (void **)&memory.bytes));
    memset(memory.bytes, POISON, requirements.size);
    return memory;
}

Memory allocate_unmappable(VkMemoryRequirements requirements) {
    VkPhysicalDeviceMemoryProperties types;
    vkGetPhysicalDeviceMemoryProperties(physical, &types);
    const VkMemoryPropertyFlags telling = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
    uint32_t type = types.memoryTypeCount;
    do CHECK(type-- > 0);
    while (!(requirements.memoryTypeBits >> type & 1) ||
           (types.memoryTypes[type].propertyFlags & telling) != VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    requirements.memoryTypeBits = 1u << type;
    return allocate(requirements, NULL);
}

VkMemoryRequirements fit_both(VkMemoryRequirements a, VkMemoryRequirements b) {
    return (VkMemoryRequirements){a.size > b.size ? a.size : b.size,
                                  a.alignment > b.alignment ? a.alignment : b.alignment,
                                  a.memoryTypeBits & b.memoryTypeBits};
}

VkBuffer unbound_buffer(VkDeviceSize size, VkBufferUsageFlags usage, VkMemoryRequirements *requirements) {
    usage |= VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    VkBuffer buffer;
    OK(vkCreateBuffer(device, &(VkBufferCreateInfo){ST(BUFFER_CREATE_INFO), .size = size, usage}, NULL, &buffer));
    vkGetBufferMemoryRequirements(device, buffer, requirements);
    return KEEP(vkDestroyBuffer, buffer);
}

Buffer make_buffer(VkDeviceSize size, VkBufferUsageFlags usage) {
    const VkMemoryAllocateFlagsInfo addressed = {ST(MEMORY_ALLOCATE_FLAGS_INFO), NULL,
                                                 VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    VkMemoryRequirements requirements;
    VkBuffer buffer = unbound_buffer(size, usage, &requirements);
    Memory memory = allocate(requirements, usage & VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT ? &addressed : NULL);
    OK(vkBindBufferMemory(device, buffer, memory.handle, 0));
    return (Buffer){buffer, {memory.bytes}};
}

VkImage unbound_image(VkFormat format, VkExtent3D extent, VkImageTiling tiling, VkImageUsageFlags usage,
                      VkMemoryRequirements *requirements) {
    const VkImageType type = extent.depth > 1 ? VK_IMAGE_TYPE_3D : VK_IMAGE_TYPE_2D;
    usage |= VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT;
    VkImageFormatProperties limits;
    skip_unless(vkGetPhysicalDeviceImageFormatProperties(physical, format, type, tiling, usage, 0, &limits) ==
                    VK_SUCCESS,
                "this kind of image");
    const VkImageCreateInfo info = {ST(IMAGE_CREATE_INFO), .imageType = type, format, extent, 1, 1, 1, tiling, usage};
    VkImage image;
    OK(vkCreateImage(device, &info, NULL, &image));
    vkGetImageMemoryRequirements(device, image, requirements);
    return KEEP(vkDestroyImage, image);
}

VkTensorDescriptionARM *describe(Shape given) {
    const VkTensorUsageFlagsARM usual = VK_TENSOR_USAGE_SHADER_BIT_ARM | VK_TENSOR_USAGE_TRANSFER_SRC_BIT_ARM |
                                        VK_TENSOR_USAGE_TRANSFER_DST_BIT_ARM |
                                        (vkCreateDataGraphPipelinesARM ? VK_TENSOR_USAGE_DATA_GRAPH_BIT_ARM : 0);
    Shape *shape = memcpy(scratch(sizeof given), &given, sizeof given);
    VkTensorDescriptionARM *description = scratch(sizeof *description);
    *description =
        (VkTensorDescriptionARM){ST(TENSOR_DESCRIPTION_ARM),
                                 .tiling = shape->optimal ? VK_TENSOR_TILING_OPTIMAL_ARM : VK_TENSOR_TILING_LINEAR_ARM,
                                 .format = shape->format,
                                 .dimensionCount = shape->rank,
                                 .pDimensions = shape->extents,
                                 .pStrides = shape->strides[0] ? shape->strides : NULL,
                                 .usage = shape->usage ? shape->usage : usual};
    return description;
}

VkTensorCreateInfoARM *tensor_info(Shape shape) {
    VkTensorCreateInfoARM *info = scratch(sizeof *info);
    *info = (VkTensorCreateInfoARM){ST(TENSOR_CREATE_INFO_ARM), .pDescription = describe(shape)};
    return info;
}

VkMemoryRequirements tensor_requirements(VkTensorARM tensor) {
    const VkTensorMemoryRequirementsInfoARM info = {ST(TENSOR_MEMORY_REQUIREMENTS_INFO_ARM), NULL, tensor};
    VkMemoryRequirements2 requirements = {ST(MEMORY_REQUIREMENTS_2)};
    vkGetTensorMemoryRequirementsARM(device, &info, &requirements);
    return requirements.memoryRequirements;
}

Tensor unbound_tensor(Shape shape, VkTensorCreateFlagsARM flags, const void *chain) {
    VkTensorCreateInfoARM *info = tensor_info(shape);
    info->flags = flags;
    info->pNext = chain;
    Tensor tensor = {shape};
    OK(vkCreateTensorARM(device, info, NULL, &tensor.handle));
    tensor.requirements = tensor_requirements(KEEP(vkDestroyTensorARM, tensor.handle));
    return tensor;
}

VkTensorViewARM make_view(VkTensorARM tensor, VkFormat format) {
    const VkTensorViewCreateInfoARM info = {ST(TENSOR_VIEW_CREATE_INFO_ARM), .tensor = tensor, format};
    VkTensorViewARM view;
    OK(vkCreateTensorViewARM(device, &info, NULL, &view));
    return KEEP(vkDestroyTensorViewARM, view);
}

void bind_tensor(Tensor *tensor, Memory memory, VkDeviceSize offset) {
    const VkBindTensorMemoryInfoARM info = {ST(BIND_TENSOR_MEMORY_INFO_ARM), NULL, tensor->handle, memory.handle,
                                            offset};
    OK(vkBindTensorMemoryARM(device, 1, &info));
    tensor->memory = memory;
    tensor->bytes = memory.bytes + offset;
    tensor->view = make_view(tensor->handle, tensor->shape.format);
}

Tensor make_tensor(Shape shape) {
    Tensor tensor = unbound_tensor(shape, 0, NULL);
    bind_tensor(&tensor, allocate(tensor.requirements, NULL), 0);
    return tensor;
}

Tensor counting(int first) {
    Tensor tensor = make_tensor(EIGHT_INTS);
    for (int i = 0; i < 8; i++) tensor.ints[i] = first + i;
    return tensor;
}
