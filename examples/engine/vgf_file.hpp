// A mapped VGF and its decoders. Code and weights stay in the mapping until Vulkan reads them.
#pragma once

#include <vgf-utils/memory_map.hpp>
#include <vgf/decoder.hpp>
#include <vgf/logging.h>

namespace vgf = mlsdk::vgflib;

// The decoders answer a bad index with a neutral value, and keep the reason.
inline void checkDecoding() {
    if (const char *reason = scoria_vgf_take_error()) throw std::runtime_error(reason);
}

struct VgfFile {
    explicit VgfFile(const std::string &path) : mapping(path) {
        const auto header = vgf::CreateHeaderDecoder(mapping.ptr(), vgf::HeaderSize(), mapping.size());
        checkDecoding();
        const auto open = [&](auto create, uint64_t offset, uint64_t size) {
            return create(mapping.ptr(offset), size);
        };
        modules = open(vgf::CreateModuleTableDecoder, header->GetModuleTableOffset(), header->GetModuleTableSize());
        sequence = open(vgf::CreateModelSequenceTableDecoder, header->GetModelSequenceTableOffset(),
                        header->GetModelSequenceTableSize());
        resources = open(vgf::CreateModelResourceTableDecoder, header->GetModelResourceTableOffset(),
                         header->GetModelResourceTableSize());
        constants = open(vgf::CreateConstantDecoder, header->GetConstantsOffset(), header->GetConstantsSize());
        checkDecoding();
    }

    MemoryMap mapping;
    std::unique_ptr<vgf::ModuleTableDecoder> modules;
    std::unique_ptr<vgf::ModelSequenceTableDecoder> sequence;
    std::unique_ptr<vgf::ModelResourceTableDecoder> resources;
    std::unique_ptr<vgf::ConstantDecoder> constants;
};
