// Each mistake throws at the call where Arm's library throws.
#pragma once

#include "../harness.hpp"

template <typename Change> Workload shaderWith(Change change) {
    ComputeShaderDescription description = scaling();
    change(description);
    return Workload::fromComputeShader(description);
}

#define SHADER_WITH(...) shaderWith([](ComputeShaderDescription &it) { __VA_ARGS__; })

static void configure(Context &context, const Workload &workload) { Session(context, workload).configure(); }

CASE(refuses_bad_files_and_descriptions) {
    const Bytes bytes = readFile("three-segments.vgf");
    REFUSES("absent.vgf: cannot open it", Workload::fromVGF(assets / "absent.vgf"));
    REFUSES("scale.spv: not a VGF", Workload::fromVGF(assets / "scale.spv"));
    REFUSES("truncated", Workload::fromVGF(bytes.data(), 500));
    REFUSES("is null", Workload::fromVGF(nullptr, 500));

    REFUSES("code is empty", SHADER_WITH(it.module.spirv.clear()));
    REFUSES("multiple of 4", SHADER_WITH(it.pushConstantSize = 3));
    REFUSES("source needs a kind", SHADER_WITH(it.resources[0].resource = {}));
    REFUSES("sampled or a storage image", SHADER_WITH(it.resources[0].resource.kind = ResourceKind::Image));
    REFUSES("no buffer", SHADER_WITH(it.resources[0].resource.descriptorType = vk::DescriptorType::eTensorARM));
    REFUSES("the data has 0 bytes", SHADER_WITH(it.specializationInfo.mapEntries = {{0, 0, 4}}));
    REFUSES("no map entries", SHADER_WITH(it.specializationInfo.data = {1}));
    REFUSES("given twice", SHADER_WITH(it.specializationInfo = {{{0, 0, 1}, {0, 1, 1}}, {1, 2}}));

    const Ints addends(4);
    DataGraphDescription graph = adding(addends, 2);
    graph.constants[0].sparse2To4 = DataGraphConstant::Sparsity{-1};
    REFUSES("needs an axis", Workload::fromDataGraph(graph));
    graph = adding(addends, 2);
    graph.constants[0].data = nullptr;
    REFUSES("constant 0 is null", Workload::fromDataGraph(graph));
}

CASE(refuses_calls_out_of_order) {
    Context context = Context::create();
    const Workload workload = Workload::fromVGF(assets / "placeholder.vgf");
    const Workload other = Workload::fromVGF(assets / "placeholder.vgf");
    Session session(context, workload), second(context, workload);
    REFUSES("configure()", session.createBindingSet());
    REFUSES("scale is a placeholder", second.configure());
    REFUSES("another workload's", session.bindModule(other.placeholderModule(0), spirv("scale")));
    REFUSES("is empty", session.bindModule(workload.placeholderModule(0), {}));
    for (Session *each : {&session, &second}) {
        each->bindModule(workload.placeholderModule(0), spirv("scale"));
        each->configure();
    }
    REFUSES("already configured", session.configure());
    REFUSES("before configure()", session.bindModule(workload.placeholderModule(0), spirv("scale")));
    REFUSES("another session", second.prepare(session.createBindingSet()));

    const Workload twice = SHADER_WITH(it.resources[1].set = it.resources[1].binding = 0);
    REFUSES("set 0, binding 0 twice", configure(context, twice));
    const Workload idle = SHADER_WITH(it.dispatch.y = 0);
    REFUSES("workgroup count", configure(context, idle));
}

CASE(refuses_bad_bindings) {
    Context context = Context::create();
    const Workload other = Workload::fromComputeShader(scaling());
    const Workload workload = SHADER_WITH(
        it.resources[1].resource.requiresBoundMemoryInfo = true; for (uint32_t binding : {1, 2}) it.resources.push_back(
            {"picture", 0, binding, ResourceAccess::Read, imageOf(vk::DescriptorType::eCombinedImageSampler)});
        it.resources[2].resource.image.runtimeSampler = SamplerRequirements{});
    const ResourceView source = workload.resource(0), target = workload.resource(1);
    const ResourceView withSampler = workload.resource(2), without = workload.resource(3);
    REFUSES("source is a buffer, not a tensor", context.createTensor(source));
    REFUSES("source is a buffer, not an image", context.createImage(source));
    REFUSES("picture is an image, not a buffer", context.createBuffer(without));

    const BufferAllocation buffer = context.createBuffer(source);
    const ImageAllocation image = context.createImage(without);
    const vk::raii::Sampler sampler(context.contextView().device, vk::SamplerCreateInfo());
    ImageBindingInfo sampled = image.binding();
    sampled.sampler = *sampler;
    ImageBindingInfo viewless = sampled, tooWide = sampled, settled = image.binding();
    viewless.imageView = nullptr;
    tooWide.subresourceRange.levelCount = 2;
    settled.layout.reset();

    Session session(context, workload);
    session.configure();
    BindingSet bindings = session.createBindingSet();
    const int32_t addend = 0;
    REFUSES("not a tensor", bindings.bindTensor(source, {}));
    REFUSES("not an image", bindings.bindImage(source, sampled));
    REFUSES("another workload", bindings.bindBuffer(other.resource(0), {buffer.handle(), {}}));
    REFUSES("takes no sampler", bindings.bindImage(withSampler, sampled));
    REFUSES("needs a sampler", bindings.bindImage(without, image.binding()));
    REFUSES("needs an image view", bindings.bindImage(without, viewless));
    REFUSES("subresource range", bindings.bindImage(without, tooWide));
    REFUSES("takes 4 bytes of push constants, not 2", bindings.bindPushConstants(&addend, 2));
    REFUSES("are null", bindings.bindPushConstants(nullptr, 4));

    bindings.bindImage(withSampler, settled);
    bindings.bindImage(without, sampled);
    bindings.bindBuffer(target, {buffer.handle(), buffer.memory()});
    REFUSES("push constants", session.prepare(bindings));
    bindings.bindPushConstants(&addend, 4);
    REFUSES("source is not bound", session.prepare(bindings));
    bindings.bindBuffer(source, {buffer.handle(), {}});
    REFUSES("command buffer is null", session.prepare(bindings).record(nullptr));
    REFUSES("bind it with that memory", bindings.bindBuffer(target, {buffer.handle(), {}}), session.prepare(bindings));
}
