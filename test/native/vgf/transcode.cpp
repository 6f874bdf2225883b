// Decodes each VGF that it is given with the C++ API, and encodes it again as FILE.copy.
// It builds unchanged against Scoria's headers and against Arm's.
#include <vgf-utils/memory_map.hpp>
#include <vgf/decoder.hpp>
#include <vgf/encoder.hpp>

#include <fstream>

using namespace mlsdk::vgflib;

template <typename T> static std::vector<T> copyOf(DataView<T> view) { return {view.begin(), view.end()}; }

template <typename Make> static auto each(size_t count, Make make) {
    std::vector<decltype(make(0u))> list;
    for (uint32_t index = 0; index < count; index++) list.push_back(make(index));
    return list;
}

static ModuleRef copyModule(const ModuleTableDecoder &modules, uint32_t index, Encoder &encoder) {
    const ModuleType type = modules.getModuleType(index);
    const std::string name(modules.getModuleName(index)), entry(modules.getModuleEntryPoint(index));
    if (modules.isSPIRV(index)) return encoder.AddModule(type, name, entry, copyOf(modules.getSPIRVModuleCode(index)));
    const bool isGlsl = modules.isGLSL(index);
    const std::string source(isGlsl ? modules.getGLSLModuleCode(index) : modules.getHLSLModuleCode(index));
    return encoder.AddModule(type, name, entry, isGlsl ? ShaderType::GLSL : ShaderType::HLSL, source);
}

static ResourceRef copyResource(const ModelResourceTableDecoder &table, uint32_t index, Encoder &encoder) {
    const auto shape = copyOf(table.getTensorShape(index)), strides = copyOf(table.getTensorStride(index));
    const FormatType format = table.getVkFormat(index);
    const ResourceCategory category = table.getCategory(index);
    if (category == ResourceCategory::CONSTANT) return encoder.AddConstantResource(format, shape, strides);
    const auto add = category == ResourceCategory::INPUT    ? &Encoder::AddInputResource
                     : category == ResourceCategory::OUTPUT ? &Encoder::AddOutputResource
                                                            : &Encoder::AddIntermediateResource;
    const ResourceRef resource =
        (encoder.*add)(*table.getDescriptorType(index), format, shape, strides, table.getAliasGroupId(index));
    if (const auto sampler = table.getSamplerConfigHandle(index)) {
        encoder.AddSamplerConfig(resource, table.getSamplerConfigMinFilter(sampler),
                                 table.getSamplerConfigMagFilter(sampler), table.getSamplerConfigAddressModeU(sampler),
                                 table.getSamplerConfigAddressModeV(sampler),
                                 table.getSamplerConfigBorderColor(sampler));
    }
    return resource;
}

static void copySequence(const ModelSequenceTableDecoder &sequence, Encoder &encoder) {
    const auto slots = [&](BindingSlotArrayHandle list) {
        return each(sequence.getBindingsSize(list), [&](uint32_t i) {
            return encoder.AddBindingSlot(sequence.getBindingSlotBinding(list, i),
                                          ResourceRef{sequence.getBindingSlotMrtIndex(list, i)});
        });
    };
    const auto names = [&](NameArrayHandle list) {
        return each(sequence.getNamesSize(list), [&](uint32_t i) { return std::string(sequence.getName(list, i)); });
    };
    for (uint32_t segment = 0; segment < sequence.modelSequenceTableSize(); segment++) {
        const auto sets = each(sequence.getSegmentDescriptorSetInfosSize(segment), [&](uint32_t i) {
            return encoder.AddDescriptorSetInfo(slots(sequence.getDescriptorBindingSlotsHandle(segment, i)),
                                                sequence.getSegmentDescriptorSetIndex(segment, i));
        });
        const auto bindings = sequence.getSegmentConstantBindingsHandle(segment);
        const auto constants = each(sequence.getGraphConstantBindingsSize(bindings), [&](uint32_t i) {
            const GraphConstantBinding binding = sequence.getGraphConstantBinding(bindings, i);
            return GraphConstantBindingRef{binding.graphConstantId, ConstantRef{binding.constantIndex}};
        });
        const auto list = sequence.getSegmentPushConstRange(segment);
        const auto ranges = each(sequence.getPushConstRangesSize(list), [&](uint32_t i) {
            return encoder.AddPushConstRange(sequence.getPushConstRangeStageFlags(list, i),
                                             sequence.getPushConstRangeOffset(list, i),
                                             sequence.getPushConstRangeSize(list, i));
        });
        const auto shape = sequence.getSegmentDispatchShape(segment);
        encoder.AddSegmentInfo(ModuleRef{sequence.getSegmentModuleIndex(segment)},
                               std::string(sequence.getSegmentName(segment)), sets,
                               slots(sequence.getSegmentInputBindingSlotsHandle(segment)),
                               slots(sequence.getSegmentOutputBindingSlotsHandle(segment)), constants,
                               {shape[0], shape[1], shape[2]}, ranges);
    }
    encoder.AddModelSequenceInputsOutputs(slots(sequence.getModelSequenceInputBindingSlotsHandle()),
                                          names(sequence.getModelSequenceInputNamesHandle()),
                                          slots(sequence.getModelSequenceOutputBindingSlotsHandle()),
                                          names(sequence.getModelSequenceOutputNamesHandle()));
}

static bool transcode(const std::string &path) {
    const MemoryMap file(path);
    const auto header = CreateHeaderDecoder(file.ptr(), HeaderSize(), file.size());
    if (!header) return false;
    const auto modules =
        CreateModuleTableDecoder(file.ptr(header->GetModuleTableOffset()), header->GetModuleTableSize());
    const auto resources = CreateModelResourceTableDecoder(file.ptr(header->GetModelResourceTableOffset()),
                                                           header->GetModelResourceTableSize());
    const auto constants = CreateConstantDecoder(file.ptr(header->GetConstantsOffset()), header->GetConstantsSize());
    std::vector<std::max_align_t> memory(ModelSequenceTableDecoderSize() / sizeof(std::max_align_t) + 1);
    const auto *sequence = CreateModelSequenceTableDecoderInPlace(file.ptr(header->GetModelSequenceTableOffset()),
                                                                  header->GetModelSequenceTableSize(), memory.data());
    if (!modules || !resources || !constants || !sequence) return false;

    const auto encoder = CreateEncoder(header->GetEncoderVulkanHeadersVersion());
    for (uint32_t i = 0; i < modules->size(); i++) copyModule(*modules, i, *encoder);
    for (uint32_t i = 0; i < resources->size(); i++) copyResource(*resources, i, *encoder);
    for (uint32_t i = 0; i < constants->size(); i++) {
        const auto data = constants->getConstant(i);
        encoder->AddConstant(ResourceRef{constants->getConstantMrtIndex(i)}, data.begin(), data.size(),
                             constants->getConstantSparsityDimension(i));
    }
    copySequence(*sequence, *encoder);
    encoder->Finish();
    std::ofstream output(path + ".copy", std::ios::binary);
    return encoder->WriteTo(output);
}

int main(int argc, char **argv) {
    for (int index = 1; index < argc; index++)
        if (!transcode(argv[index])) return 1;
}
