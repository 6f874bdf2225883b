// What Scoria's library does beyond Arm's release 0.11.
#pragma once

#include "refusals.hpp"
#include "running.hpp"

#include <atomic>
#include <future>

static std::atomic<long> allocations;

#define COUNTED(Result, name, parameters, ...)                                                                         \
    extern "C" Result __real_##name parameters;                                                                        \
    extern "C" Result __wrap_##name parameters { return ++allocations, __real_##name(__VA_ARGS__); }

COUNTED(void *, malloc, (std::size_t size), size)
COUNTED(void *, calloc, (std::size_t count, std::size_t size), count, size)
COUNTED(void *, realloc, (void *old, std::size_t size), old, size)
COUNTED(int, posix_memalign, (void **out, std::size_t alignment, std::size_t size), out, alignment, size)
COUNTED(void *, _Znwm, (std::size_t size), size)

/// Runs a session of `adding` on the integers from 1.
static Ints runAdding(Context &context, Session &session, const Workload &workload) {
    const Ports ports(context, workload);
    Ints values(workload.resourceNamed("x").requirements().elementCount());
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = int32_t(i + 1);
    ports.write(0, values);
    session.prepare(ports.bind(session)).run();
    return ports.read<int32_t>(1);
}

CASE(allocates_nothing_in_a_frame) {
    Context context = Context::create();
    const Workload workload = Workload::fromVGF(assets / "three-segments.vgf");
    const Ports ports(context, workload);
    Session session(context, workload);
    session.bindModule(workload.placeholderModule(0), spirv("mirror"));
    session.configure();
    BindingSet bindings = ports.bind(session);
    bindings.bindPushConstants("four", 4);
    const long beforePrepare = allocations;
    PreparedExecution execution = session.prepare(bindings);
    CHECK(allocations > beforePrepare + 10);
    execution.run();
    submit(context, [&](const vk::raii::CommandBuffer &commands) {
        const long before = allocations;
        for (int frame = 0; frame < 3; ++frame) execution.run(), execution.record(*commands);
        CHECK(allocations == before);
    });
}

CASE(takes_input_shapes) {
    Context context = Context::create();
    const Ints addends{10, 20, 30, 40};
    const Workload described = Workload::fromDataGraph(adding(addends, -1));
    const Workload file = Workload::fromVGF(assets / "add-unshaped.vgf");
    for (const Workload *unshaped : {&described, &file}) {
        CHECK(unshaped->resource(1).requirements().asTensor().shape()[0] == -1);
        REFUSES("x has a dynamic shape", configure(context, *unshaped));
        REFUSES("x has a dynamic shape", context.createTensor(unshaped->resource(0)));
        REFUSES("its inputs are x", unshaped->withInputShapes({{"z", {1, 4}}}));
        REFUSES("cannot be [1,5]", unshaped->withInputShapes({{"x", {1, 5}}}));
        THROWS(std::out_of_range, "there are x, ", unshaped->resourceNamed("z"));
        const Workload shaped = unshaped->withInputShapes({{"x", {9, 4}}}).withInputShapes({{"x", {2, 4}}});
        Session session(context, shaped);
        session.configure();
        CHECK(runAdding(context, session, shaped) == Ints{11, 22, 33, 44, 15, 26, 37, 48});
    }
}

CASE(reads_a_vgf_at_any_alignment) {
    Context context = Context::create();
    Bytes bytes = readFile("add-unshaped.vgf");
    bytes.insert(bytes.begin(), 0);
    const Workload workload = Workload::fromVGF(bytes.data() + 1, bytes.size() - 1).withInputShapes({{"x", {1, 4}}});
    Session session(context, workload);
    session.configure();
    CHECK(runAdding(context, session, workload) == Ints{11, 22, 33, 44});
}

CASE(shares_pipelines_between_threads) {
    Context context = Context::create();
    Ints addends{10, 20, 30, 40};
    const Workload workload = Workload::fromDataGraph(adding(addends, 2));
    std::optional<CompiledExecution> compiled(std::in_place, context, workload);
    REFUSES("configure()", Session(*compiled));
    compiled->configure();
    REFUSES("already", compiled->configure());
    // A session that compiled again would see these.
    std::fill(addends.begin(), addends.end(), 0);
    Session first(*compiled), second(*compiled);
    compiled.reset();
    REFUSES("already configured", first.configure());
    auto other = std::async(std::launch::async, [&] { return runAdding(context, second, workload); });
    const Ints expected{11, 22, 33, 44, 15, 26, 37, 48};
    CHECK(runAdding(context, first, workload) == expected && other.get() == expected);
}

CASE(uses_a_pipeline_cache) {
    Context context = Context::create();
    const vk::raii::Device &device = context.contextView().device;
    const Ints addends{1, 1, 1, 1};
    DataGraphDescription description = adding(addends, 2);
    const Workload compiling = Workload::fromDataGraph(description);
    description.pipeline.flags = vk::PipelineCreateFlagBits2::eFailOnPipelineCompileRequired;
    const Workload cachedOnly = Workload::fromDataGraph(description);
    REFUSES("in no cache", configure(context, cachedOnly));

    const vk::raii::PipelineCache cache(device, vk::PipelineCacheCreateInfo());
    Session(context, compiling, {*cache}).configure();
    const std::vector<uint8_t> saved = cache.getData();
    Context later = Context::create();
    const vk::raii::PipelineCache loaded(later.contextView().device, {{}, saved.size(), saved.data()});
    Session session(later, cachedOnly, {*loaded});
    session.configure();
    CHECK(runAdding(later, session, cachedOnly) == Ints{2, 3, 4, 5, 6, 7, 8, 9});
}

CASE(compiles_source) {
    CHECK(supports(Feature::GlslModules) && supports(Feature::HlslModules));
    Context context = Context::create();
    ComputeShaderDescription description = scaling();
    description.module = {ModuleCodeKind::Glsl, {}, "#version 450\n#include \"scale.glsl\"\n", "-DFACTOR=3", {assets}};
    CHECK(runScaling(context, description) == Ints{103, 106, 109, 112});
    description.module = {ModuleCodeKind::Hlsl, {}, R"(
        [[vk::binding(0, 0)]] StructuredBuffer<int> source;
        [[vk::binding(1, 2)]] RWStructuredBuffer<int> target;
        [numthreads(1, 1, 1)] void main(uint3 id : SV_DispatchThreadID) { target[id.x] = -source[id.x]; })"};
    CHECK(runScaling(context, description) == Ints{-1, -2, -3, -4});
    description.module = {ModuleCodeKind::Glsl, {}, "#version 450\nvoid main() { oops; }"};
    REFUSES("source:2: 'oops'", runScaling(context, description));
}

CASE(merges_feature_structures) {
    vk::PhysicalDeviceVulkan13Features last;
    last.robustImageAccess = true;
    vk::PhysicalDeviceCustomBorderColorFeaturesEXT middle(true, false, &last);
    vk::PhysicalDeviceFeatures2 first({}, &middle);
    // Validation objects to a chain that holds a structure twice.
    Context context = Context::create({{"VK_EXT_custom_border_color", "VK_ARM_tensors"}, &first});
    CHECK(first.pNext == &middle && middle.pNext == &last && !last.pNext && !last.synchronization2);
    CHECK(runScaling(context, scaling()) == Ints{102, 104, 106, 108});
}

CASE(refuses_what_would_crash_a_driver) {
    Context context = Context::create();
    const auto refuses = [&](const char *part, const Workload &workload) {
        REFUSES(part, configure(context, workload));
    };
    refuses("set 2, binding 1, where the workload has no", SHADER_WITH(it.resources.pop_back()));
    refuses("as STORAGE_BUFFER, but source is TENSOR_ARM", SHADER_WITH(it.resources[0].resource = tensorOf({4})));
    refuses("SPIR-V", SHADER_WITH(it.module.spirv = {1, 2, 3, 4, 5}));
    refuses("workgroups", SHADER_WITH(it.dispatch.y = UINT32_MAX));
    refuses("push constants, and the device", SHADER_WITH(it.pushConstantSize = 1 << 20));
    refuses("uses set 999", SHADER_WITH(it.resources.push_back({"far", 999, 0, ResourceAccess::Read, bufferOf(4)})));
    refuses("must be [1,height,width,4]", Workload::fromVGF(assets / "odd.vgf"));
    const Ints few(3);
    refuses("constant 0 is [1,4], of 16 bytes, but has 12", Workload::fromDataGraph(adding(few, 2)));

    const Workload large = SHADER_WITH(it.resources[0].resource = bufferOf(1 << 20));
    const BufferAllocation small = context.createBuffer(large.resource(1));
    Session session(context, large);
    session.configure();
    BindingSet bindings = session.createBindingSet();
    REFUSES("source needs 1048576 bytes", bindings.bindBuffer(large.resource(0), {small.handle(), {}}));
    REFUSES("null handle", bindings.bindBuffer(large.resource(0), {}));
    const BindingSet taken = std::move(bindings);
    REFUSES("moved from", session.prepare(bindings));
    const Workload huge =
        SHADER_WITH(it.resources[0].resource = imageOf(vk::DescriptorType::eStorageImage, {1 << 30, 1, 1}));
    REFUSES("images are at most", context.createImage(huge.resource(0)));

    const Application plain(false);
    Context withoutGraphs = plain.wrap();
    REFUSES("without VK_ARM_tensors", configure(withoutGraphs, Workload::fromVGF(assets / "three-segments.vgf")));
}

/// Validation objects to the first graph too, and wrongly to any pipeline that is found by its identifier.
CASE(unvalidated_gives_the_layers_reason) {
    Context context = Context::create();
    const Ints addends(4);
    REFUSES("is i32[2,4] in the graph", configure(context, Workload::fromDataGraph(adding(addends, 3))));

    DataGraphDescription description = adding(addends, 2);
    description.module = {};
    description.pipeline.identifier = "unknown";
    const Workload identified = Workload::fromDataGraph(description);
    CHECK(identified.placeholderModuleCount() == 1);
    REFUSES("in no cache", configure(context, identified));
}
