// A VGF's graphs as Vulkan objects, ready to be recorded into any command buffer.
#pragma once

#include "gpu.hpp"
#include "vgf_file.hpp"

#include <vgf-utils/numpy.hpp>
#include <vgf/vulkan_helpers.generated.hpp>

#include <cstring>
#include <map>

namespace numpy = mlsdk::vgfutils::numpy;

// An entry of the resource table. Those that are not constants get a packed tensor that the host can reach.
struct Resource {
    std::vector<int64_t> shape;
    numpy::DType type;
    uint64_t bytes = 0;
    VkTensorDescriptionARM description{VK_STRUCTURE_TYPE_TENSOR_DESCRIPTION_ARM};
    VkTensorViewARM view = VK_NULL_HANDLE;
    void *memory = nullptr;
};

class Network {
  public:
    Network(Gpu &gpu, const VgfFile &file) : gpu_(gpu), file_(file), sequence_(*file.sequence) {
        for (uint32_t index = 0; index < sequence_.modelSequenceTableSize(); index++) addSegment(index);
        inputs = ports(sequence_.getModelSequenceInputBindingSlotsHandle());
        outputs = ports(sequence_.getModelSequenceOutputBindingSlotsHandle());
    }

    // Whatever is recorded afterwards, and the host, sees the outputs.
    void record(VkCommandBuffer commands) const {
        const VkMemoryBarrier2 barrier{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER_2,
                                       .srcStageMask = VK_PIPELINE_STAGE_2_DATA_GRAPH_BIT_ARM,
                                       .srcAccessMask = VK_ACCESS_2_DATA_GRAPH_WRITE_BIT_ARM,
                                       .dstStageMask =
                                           VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_2_HOST_BIT,
                                       .dstAccessMask = VK_ACCESS_2_MEMORY_READ_BIT | VK_ACCESS_2_MEMORY_WRITE_BIT};
        const VkDependencyInfo dependency{
            .sType = VK_STRUCTURE_TYPE_DEPENDENCY_INFO, .memoryBarrierCount = 1, .pMemoryBarriers = &barrier};
        for (const Segment &segment : segments_) {
            vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_DATA_GRAPH_ARM, segment.pipeline);
            vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_DATA_GRAPH_ARM, segment.layout, 0,
                                    countOf(segment.sets), segment.sets.data(), 0, nullptr);
            vkCmdDispatchDataGraphARM(commands, segment.session, nullptr);
            vkCmdPipelineBarrier2(commands, &dependency);
        }
    }

    std::vector<Resource *> inputs, outputs;

  private:
    struct Binding {
        uint32_t set, number;
        Resource *tensor;
    };

    struct Segment {
        std::vector<Binding> bindings;
        std::vector<VkDescriptorSet> sets;
        VkPipelineLayout layout;
        VkPipeline pipeline;
        VkDataGraphPipelineSessionARM session;
    };

    Resource &resource(uint32_t index) {
        const auto [entry, isNew] = resources_.try_emplace(index);
        Resource &resource = entry->second;
        if (!isNew) return resource;
        const auto shape = file_.resources->getTensorShape(index);
        const vgf::FormatType format = file_.resources->getVkFormat(index);
        checkDecoding();
        if (file_.resources->getAliasGroupId(index)) throw std::runtime_error("this example does not alias tensors");
        // A scalar is a tensor of one element. Old files may not align their shapes, hence the byte copy.
        resource.shape.resize(std::max<size_t>(shape.size(), 1), 1);
        if (!shape.empty()) std::memcpy(resource.shape.data(), shape.data(), shape.size() * sizeof(int64_t));
        if (std::ranges::min(resource.shape) < 1) throw std::runtime_error("the model's shapes must be known");
        resource.type = {numpy::numpyTypeEncoding(vgf::componentNumericFormat(format)), vgf::blockSize(format)};
        resource.bytes = numpy::DataPtr(nullptr, resource.shape, resource.type).size();
        resource.description.tiling = VK_TENSOR_TILING_LINEAR_ARM;
        resource.description.format = vgf::ToVkFormat(format);
        resource.description.dimensionCount = countOf(resource.shape);
        resource.description.pDimensions = resource.shape.data();
        resource.description.usage = VK_TENSOR_USAGE_DATA_GRAPH_BIT_ARM;
        return resource;
    }

    Resource *tensor(uint32_t index) {
        Resource &entry = resource(index);
        if (entry.view) return &entry;
        const VkTensorARM tensor =
            gpu_.create(vkCreateTensorARM, vkDestroyTensorARM,
                        {.sType = VK_STRUCTURE_TYPE_TENSOR_CREATE_INFO_ARM, .pDescription = &entry.description});
        const VkTensorMemoryRequirementsInfoARM query{
            VK_STRUCTURE_TYPE_TENSOR_MEMORY_REQUIREMENTS_INFO_ARM, {}, tensor};
        VkMemoryRequirements2 needs{VK_STRUCTURE_TYPE_MEMORY_REQUIREMENTS_2};
        vkGetTensorMemoryRequirementsARM(gpu_.device(), &query, &needs);
        const VkDeviceMemory memory = gpu_.allocate(needs.memoryRequirements, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                                                                  VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
        const VkBindTensorMemoryInfoARM bind{VK_STRUCTURE_TYPE_BIND_TENSOR_MEMORY_INFO_ARM, {}, tensor, memory};
        CHECK(vkBindTensorMemoryARM, gpu_.device(), 1, &bind);
        CHECK(vkMapMemory, gpu_.device(), memory, 0, VK_WHOLE_SIZE, 0, &entry.memory);
        entry.view =
            gpu_.create(vkCreateTensorViewARM, vkDestroyTensorViewARM,
                        {VK_STRUCTURE_TYPE_TENSOR_VIEW_CREATE_INFO_ARM, nullptr, 0, tensor, entry.description.format});
        return &entry;
    }

    std::vector<Resource *> ports(vgf::BindingSlotArrayHandle slots) {
        std::vector<Resource *> tensors;
        for (uint32_t slot = 0; slot < sequence_.getBindingsSize(slots); slot++)
            tensors.push_back(tensor(sequence_.getBindingSlotMrtIndex(slots, slot)));
        return tensors;
    }

    void addSegment(uint32_t index) {
        if (sequence_.getSegmentType(index) != vgf::ModuleType::GRAPH)
            throw std::runtime_error("this example runs graph segments only, and the model has a shader");
        Segment &segment = segments_.emplace_back();
        for (uint32_t position = 0; position < sequence_.getSegmentDescriptorSetInfosSize(index); position++) {
            const uint32_t set = sequence_.getSegmentDescriptorSetIndex(index, position);
            const auto slots = sequence_.getDescriptorBindingSlotsHandle(index, position);
            uint32_t slot = 0;
            for (Resource *tensor : ports(slots))
                segment.bindings.push_back({set, sequence_.getBindingSlotBinding(slots, slot++), tensor});
        }
        createDescriptors(segment);
        createPipeline(segment, index);
        createSession(segment);
    }

    void createDescriptors(Segment &segment) {
        constexpr uint32_t maxSets = 32;
        std::vector<std::vector<VkDescriptorSetLayoutBinding>> sets;
        for (const Binding &binding : segment.bindings) {
            if (binding.set >= maxSets) throw std::runtime_error("a descriptor set's number is too high");
            sets.resize(std::max<size_t>(sets.size(), binding.set + 1));
            sets[binding.set].push_back({binding.number, VK_DESCRIPTOR_TYPE_TENSOR_ARM, 1, VK_SHADER_STAGE_ALL});
        }
        if (sets.empty()) throw std::runtime_error("a graph has no tensors");
        std::vector<VkDescriptorSetLayout> layouts;
        for (const auto &set : sets) {
            layouts.push_back(gpu_.create(
                vkCreateDescriptorSetLayout, vkDestroyDescriptorSetLayout,
                {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, nullptr, 0, countOf(set), set.data()}));
        }
        segment.layout =
            gpu_.create(vkCreatePipelineLayout, vkDestroyPipelineLayout,
                        {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, countOf(layouts), layouts.data()});

        const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_TENSOR_ARM, countOf(segment.bindings)};
        const VkDescriptorPool pool =
            gpu_.create(vkCreateDescriptorPool, vkDestroyDescriptorPool,
                        {VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0, countOf(layouts), 1, &size});
        const VkDescriptorSetAllocateInfo allocation{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr, pool,
                                                     countOf(layouts), layouts.data()};
        segment.sets.resize(layouts.size());
        CHECK(vkAllocateDescriptorSets, gpu_.device(), &allocation, segment.sets.data());

        for (const Binding &binding : segment.bindings) {
            const VkWriteDescriptorSetTensorARM view{VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET_TENSOR_ARM, nullptr, 1,
                                                     &binding.tensor->view};
            const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                             .pNext = &view,
                                             .dstSet = segment.sets[binding.set],
                                             .dstBinding = binding.number,
                                             .descriptorCount = 1,
                                             .descriptorType = VK_DESCRIPTOR_TYPE_TENSOR_ARM};
            vkUpdateDescriptorSets(gpu_.device(), 1, &write, 0, nullptr);
        }
    }

    std::vector<VkDataGraphPipelineConstantARM> constantsOf(uint32_t segment) {
        std::vector<VkDataGraphPipelineConstantARM> constants;
        const auto bindings = sequence_.getSegmentConstantBindingsHandle(segment);
        for (uint32_t index = 0; index < sequence_.getGraphConstantBindingsSize(bindings); index++) {
            const auto [id, constant] = sequence_.getGraphConstantBinding(bindings, index);
            const auto data = file_.constants->getConstant(constant);
            const Resource &entry = resource(file_.constants->getConstantMrtIndex(constant));
            // Vulkan is given no size: it reads as much as the description says.
            if (data.size() < entry.bytes) throw std::runtime_error("a constant is smaller than its shape");
            constants.push_back(
                {VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_CONSTANT_ARM, &entry.description, id, data.data()});
        }
        return constants;
    }

    void createPipeline(Segment &segment, uint32_t index) {
        const uint32_t module = sequence_.getSegmentModuleIndex(index);
        const auto code = file_.modules->getSPIRVModuleCode(module);
        const std::string entryPoint(file_.modules->getModuleEntryPoint(module));
        checkDecoding();
        if (code.empty()) throw std::runtime_error("a graph's module is only a placeholder");
        const auto constants = constantsOf(index);
        std::vector<VkDataGraphPipelineResourceInfoARM> resources;
        for (const Binding &binding : segment.bindings) {
            resources.push_back({VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_RESOURCE_INFO_ARM, &binding.tensor->description,
                                 binding.set, binding.number});
        }
        const VkDataGraphPipelineShaderModuleCreateInfoARM graph{
            .sType = VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_SHADER_MODULE_CREATE_INFO_ARM,
            .module = gpu_.create(
                vkCreateShaderModule, vkDestroyShaderModule,
                {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0, code.size() * sizeof(uint32_t), code.data()}),
            .pName = entryPoint.c_str(),
            .constantCount = countOf(constants),
            .pConstants = constants.data()};
        const VkDataGraphPipelineCreateInfoARM info{.sType = VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_CREATE_INFO_ARM,
                                                    .pNext = &graph,
                                                    .layout = segment.layout,
                                                    .resourceInfoCount = countOf(resources),
                                                    .pResourceInfos = resources.data()};
        CHECK(vkCreateDataGraphPipelinesARM, gpu_.device(), {}, {}, 1, &info, nullptr, &segment.pipeline);
        gpu_.own(segment.pipeline, vkDestroyPipeline);
    }

    // A session is the working memory of one run at a time.
    void createSession(Segment &segment) {
        const VkDataGraphPipelineSessionARM session = segment.session =
            gpu_.create(vkCreateDataGraphPipelineSessionARM, vkDestroyDataGraphPipelineSessionARM,
                        {VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_SESSION_CREATE_INFO_ARM, nullptr, 0, segment.pipeline});
        const VkDataGraphPipelineSessionBindPointRequirementsInfoARM query{
            VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_SESSION_BIND_POINT_REQUIREMENTS_INFO_ARM, nullptr, session};
        const auto points = enumerate<VkDataGraphPipelineSessionBindPointRequirementARM>(
            [&](auto... list) {
                CHECK(vkGetDataGraphPipelineSessionBindPointRequirementsARM, gpu_.device(), &query, list...);
            },
            {VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_SESSION_BIND_POINT_REQUIREMENT_ARM});
        for (const auto &point : points)
            for (uint32_t object = 0; object < point.numObjects; object++) bindMemory(session, point.bindPoint, object);
    }

    void bindMemory(VkDataGraphPipelineSessionARM session, VkDataGraphPipelineSessionBindPointARM point,
                    uint32_t object) {
        const VkDataGraphPipelineSessionMemoryRequirementsInfoARM query{
            VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_SESSION_MEMORY_REQUIREMENTS_INFO_ARM, nullptr, session, point,
            object};
        VkMemoryRequirements2 needs{VK_STRUCTURE_TYPE_MEMORY_REQUIREMENTS_2};
        vkGetDataGraphPipelineSessionMemoryRequirementsARM(gpu_.device(), &query, &needs);
        if (needs.memoryRequirements.size == 0) return;
        const VkBindDataGraphPipelineSessionMemoryInfoARM bind{
            .sType = VK_STRUCTURE_TYPE_BIND_DATA_GRAPH_PIPELINE_SESSION_MEMORY_INFO_ARM,
            .session = session,
            .bindPoint = point,
            .objectIndex = object,
            .memory = gpu_.allocate(needs.memoryRequirements, 0)};
        CHECK(vkBindDataGraphPipelineSessionMemoryARM, gpu_.device(), 1, &bind);
    }

    Gpu &gpu_;
    const VgfFile &file_;
    const vgf::ModelSequenceTableDecoder &sequence_;
    // A map, since Vulkan's structs point into its entries.
    std::map<uint32_t, Resource> resources_;
    std::vector<Segment> segments_;
};
