// Every view, with no device.
#pragma once

#include "../harness.hpp"

CASE(inspects_a_vgf) {
    const Workload workload = Workload::fromVGF(assets / "three-segments.vgf");
    CHECK(workload.resourceCount() == 2 && workload.executableCount() == 3 && workload.placeholderModuleCount() == 1);
    std::string names;
    for (const ResourceView each : workload.resources()) names.append(each.name()).append(" ");
    for (const ExecutableView each : workload.executables()) names.append(each.name()).append(" ");
    for (const PlaceholderModuleView each : workload.placeholderModules()) names.append(each.module().name());
    CHECK(names == "x y graph0 shader graph2 mirror");

    const ResourceView y = workload.resource(1);
    const ResourceRequirementsView needs = y.requirements();
    CHECK(y.index() == 1 && y.access() == ResourceAccess::Write && needs.kind() == ResourceKind::Tensor);
    CHECK(needs.format() == vk::Format::eR32Sfloat && needs.descriptorType() == vk::DescriptorType::eTensorARM);
    CHECK(needs.elementCount() == 6 && needs.byteSize() == 24);
    CHECK(!needs.participatesInAliasing() && !needs.requiresBoundMemoryInfo());
    CHECK(listOf(needs.asTensor().shape()) == std::vector<int64_t>{1, 2, 3, 1} && needs.asTensor().stride().empty());
    CHECK(needs.asTensor().usage() == vk::TensorUsageFlagBitsARM::eDataGraph);

    const ExecutableView shader = workload.executable(1), last = workload.executable(2);
    CHECK(shader.type() == ExecutableKind::Compute && shader.interfaceDescriptorBindingCount() == 0);
    CHECK(shader.module().requiresImplementation() && shader.module().codeKind() == ModuleCodeKind::Missing);
    CHECK(shader.module().index() == 1 && shader.module().entryPoint() == "main");
    CHECK(workload.placeholderModule(0).index() == 0 && workload.placeholderModule(0).module().index() == 1);
    CHECK(last.index() == 2 && last.type() == ExecutableKind::Graph &&
          last.module().codeKind() == ModuleCodeKind::Spirv);
    CHECK(last.interfaceDescriptorBindingCount() == 1);
    const InterfaceDescriptorBindingInfo place = last.interfaceDescriptorBinding(0);
    CHECK(place.set == 0 && place.binding == 1 && place.resourceIndex == 1 && place.access == ResourceAccess::Write);
    CHECK(place.kind == ResourceKind::Tensor && place.descriptorType == vk::DescriptorType::eTensorARM);

    THROWS(std::out_of_range, "no resource 2", workload.resource(2));
    THROWS(std::out_of_range, "no executable 3", workload.executable(3));
    THROWS(std::out_of_range, "no placeholder 1", workload.placeholderModule(1));
    THROWS(std::out_of_range, "no binding 1", last.interfaceDescriptorBinding(1));
    REFUSES("y is no buffer", needs.asBuffer());
    REFUSES("y is no image", needs.asImage());
}

CASE(inspects_a_vgf_without_ports) {
    const Bytes bytes = readFile("odd.vgf");
    const Workload workload = Workload::fromVGF(bytes.data(), bytes.size());
    const auto needs = [&](uint32_t index) { return workload.resource(index).requirements(); };
    CHECK(workload.resourceCount() == 7 && workload.resource(0).access() == ResourceAccess::Write);
    CHECK(needs(0).participatesInAliasing() && needs(0).requiresBoundMemoryInfo());
    CHECK(needs(1).asBuffer().usage() == vk::BufferUsageFlagBits::eStorageBuffer && needs(1).byteSize() == 28);
    CHECK(listOf(needs(2).asTensor().stride()) == std::vector<int64_t>{16, 4});

    const ImageRequirementsView sampled = needs(3).asImage(), volume = needs(4).asImage();
    CHECK(sampled.extent() == vk::Extent3D(5, 3, 1) && sampled.usage() == vk::ImageUsageFlagBits::eSampled);
    CHECK(sampled.isSampled() && !sampled.isStorage() && !sampled.hasRuntimeSampler() &&
          sampled.requiresSamplerBinding());
    CHECK(sampled.requiredLayout() == vk::ImageLayout::eShaderReadOnlyOptimal);
#ifdef SCORIA_WORKLOAD_LIBRARY
    CHECK(needs(3).byteSize() == 60);
#endif
    CHECK(sampled.requiredSubresourceRange() == vk::ImageSubresourceRange(vk::ImageAspectFlagBits::eColor, 0, 1, 0, 1));
    CHECK(volume.extent() == vk::Extent3D(5, 3, 2) && volume.requiredLayout() == vk::ImageLayout::eGeneral);
    CHECK(volume.isStorage() && !volume.requiresSamplerBinding());
    REFUSES("must be [1,height,width,4], not [2,3,5,4]", needs(5).asImage().extent());
    CHECK(needs(6).elementCount() == 0 && needs(6).byteSize() == 0);
}

CASE(inspects_descriptions) {
    ComputeShaderDescription shader = scaling();
    shader.resources.insert(shader.resources.begin(), {"state", 1, 0, ResourceAccess::ReadWrite, bufferOf(8)});
    shader.resources[0].resource.requiresBoundMemoryInfo = true;
    shader.resources.push_back(
        {"picture", 1, 1, ResourceAccess::Read, imageOf(vk::DescriptorType::eCombinedImageSampler)});
    shader.resources[3].resource.image.runtimeSampler = SamplerRequirements{};
    const Workload compute = Workload::fromComputeShader(shader);
    CHECK(compute.executable(0).name() == "compute" && compute.executable(0).module().name() == "compute");
    CHECK(compute.resource(0).name() == "state" && compute.resource(0).access() == ResourceAccess::ReadWrite);
    CHECK(compute.resource(0).requirements().requiresBoundMemoryInfo());
    CHECK(compute.resource(0).requirements().descriptorType() == vk::DescriptorType::eStorageBuffer);
    CHECK(compute.resource(1).requirements().format() == vk::Format::eUndefined);
    CHECK(compute.resource(1).requirements().byteSize() == 16);
    CHECK(compute.resource(3).requirements().asImage().hasRuntimeSampler());
    for (uint32_t i = 0; i < 4; ++i) CHECK(compute.executable(0).interfaceDescriptorBinding(i).resourceIndex == i);

    const Ints addends(4);
    DataGraphDescription graph = adding(addends, 2);
    graph.pipeline = {"named", vk::PipelineCreateFlagBits2::eDisableOptimization, {{{7, 0, 4}}, {1, 2, 3, 4}}};
    const Workload workload = Workload::fromDataGraph(graph);
    CHECK(workload.resourceCount() == 2 && workload.executable(0).name() == "data_graph");
    CHECK(workload.resource(0).requirements().kind() == ResourceKind::Tensor);
    const DataGraphPipelineMetadataView metadata = workload.executable(0).dataGraphPipelineMetadata();
    CHECK(metadata.identifier() == "named" && metadata.flags() == graph.pipeline.flags);
    CHECK(listOf(metadata.specializationMapEntries()) == graph.pipeline.specializationInfo.mapEntries);
    CHECK(listOf(metadata.specializationData()) == graph.pipeline.specializationInfo.data);
}
