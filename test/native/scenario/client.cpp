// Every class of the C++ scenario API. The working folder holds the files of test/python/fixtures.ts.
#include <scenario_runner/scenario_builder.hpp>
#include <scenario_runner/scenario_json_factory.hpp>
#include <scenariorunner/version.hpp>
#include <vgf-utils/memory_map.hpp>
#include <vgf-utils/numpy.hpp>

#include <csignal>
#include <cstring>
#include <fstream>
#include <iostream>
#include <unistd.h>

using namespace mlsdk::scenariorunner;
using Floats = std::vector<float>;
using Bytes = std::vector<uint8_t>;

constexpr auto F32 = vk::Format::eR32Sfloat;

#define CHECK(condition) ((condition) ? void() : throw std::logic_error("line " + std::to_string(__LINE__)))

template <typename Data, typename Values> bool holds(const Data &found, const Values &values) {
    const size_t size = values.size() * sizeof values[0];
    return found.data.size() == size && std::memcmp(found.data.data(), values.data(), size) == 0;
}

template <typename Error = std::runtime_error, typename Action> bool fails(const char *message, Action action) {
    try {
        action();
    } catch (const Error &error) {
        return std::strstr(error.what(), message) || !(std::cerr << error.what() << '\n');
    }
    return false;
}

std::string contentsOf(const std::string &path) {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
}

std::vector<TypedBinding> bound(std::vector<MemoryResourceId> resources) {
    std::vector<TypedBinding> bindings;
    for (const auto &resource : resources) bindings.push_back({0, uint32_t(bindings.size()), resource});
    return bindings;
}

ShaderId addShader(ScenarioBuilder &builder, const char *path, ShaderStage stage, ShaderInfo info = {}) {
    info.shaderType = std::strstr(path, ".spv") ? ShaderType::SPIR_V : ShaderType::GLSL;
    info.stage = stage;
    info.src = readShaderCode(path, info);
    return builder.addShader(info);
}

void loading() {
    auto scenario = ScenarioJsonFactory::make("scenario.json", {}, "from C++");
    const Floats values{0, 10, 20};
    scenario->upload(scenario->getBufferId("in"), {values.data(), 12});
    scenario->run(2, false);
    CHECK(holds(scenario->download(scenario->getBufferId("out")), (Floats{100.5, 120.5, 140.5})));
    CHECK(std::filesystem::exists("from C++/out.npy"));
    CHECK(fails("no tensor \"in\"", [&] { scenario->getTensorId("in"); }));
    CHECK(fails("no image \"\\\"é\\n\"", [&] { scenario->getImageId("\"é\n"); }));
    CHECK(fails("takes 12 bytes, but the data has 8", [&] { scenario->upload(BufferId(0), {values.data(), 8}); }));
    CHECK(fails<std::invalid_argument>("repeat count", [&] { scenario->run(0, false); }));
    CHECK(fails("cannot read absent.json", [] { ScenarioJsonFactory::make("absent.json"); }));
}

void computeAndBarriers() {
    auto builder = createScenarioBuilder();
    ShaderInfo info;
    info.buildOpts = "-DEXTRA=1";
    info.specializationConstants.emplace_back().value.f = 3;
    DispatchComputeData command(addShader(*builder, "scale.comp", ShaderStage::Compute, info));
    const auto source = builder->addBuffer({"source", 12}), target = builder->addBuffer({"target", 12, 256});
    const auto alias = builder->addTensor({"alias", {3}, F32, -1, false, Tiling::Linear, 256});
    const auto image = builder->addImage({"image", {1, 2, 2, 1}, vk::Format::eR8Unorm, {}, true, {}, 2});
    const auto group = builder->createMemoryGroup();
    builder->addResourceToMemoryGroup(group, target);
    builder->addResourceToMemoryGroup(group, alias);
    command.bindings = bound({source, target});
    command.computeDispatch = {3, 1, 1, "scaling"};
    command.pushData = builder->addRawData({"offset", "offset.npy"});
    builder->addDispatchCompute(command);
    const BaseBarrierInfo base{"barrier", MemoryAccess::MemoryWrite, MemoryAccess::MemoryRead};
    builder->addPipelineBarrier({{builder->addMemoryBarrier({base})},
                                 {builder->addImageBarrier({base, image, ImageLayout::General, ImageLayout::General})},
                                 {builder->addTensorBarrier({base, alias})},
                                 {builder->addBufferBarrier({base, target, 0, VK_WHOLE_SIZE})}});
    builder->addFrameBoundary({{target}, {image}, {alias}});
    CHECK(fails("no shader with the id 9", [&] { builder->addDispatchCompute(DispatchComputeData(ShaderId(9))); }));
    ScenarioOptions options;
    options.profilingPath = "cpp-times.json";
    auto scenario = builder->build(options);
    CHECK(fails("has built", [&] { builder->createMemoryGroup(); }));
    const Floats values{0, 1, 2};
    const Bytes levels{1, 2, 3, 4, 5};
    scenario->upload(source, {values.data(), 12});
    scenario->upload(image, {levels.data(), 5, {1, 2, 2, 1}, vk::Format::eR8Unorm, 2});
    scenario->run();
    const TensorData result = scenario->download(alias);
    CHECK(holds(result, (Floats{1.5, 4.5, 7.5})) && result.shape == std::vector<int64_t>{3} && result.format == F32);
    CHECK(holds(scenario->download(image), (Bytes{1, 2, 3, 4})));
    CHECK(contentsOf("cpp-times.json").find("\"scaling\"") != std::string::npos);
    CHECK(fails("the data is R32_UINT",
                [&] { scenario->upload(alias, {values.data(), 12, {3}, vk::Format::eR32Uint}); }));
}

void graphs() {
    auto builder = createScenarioBuilder();
    const MemoryMap file("network-input.npy");
    const auto pixels = mlsdk::vgfutils::numpy::parse(file);
    const auto in = builder->addTensor({"in", pixels.shape, vk::Format::eR8Sint});
    const auto out = builder->addTensor(
        {"out", std::vector<int64_t>(std::stoul(contentsOf("network-rank.txt")), -1), vk::Format::eR8Sint});
    DispatchVgfData network(builder->addVgf({"network", loadVgfView("network.vgf")}));
    network.bindings = bound({in, out});
    builder->addDispatchVgf(network);

    const auto x = builder->addTensor({"x", {1, 2, 3, 1}, F32}), y = builder->addTensor({"y", {1, 2, 3, 1}, F32});
    DispatchVgfData three(builder->addVgf({"three", loadVgfView("three.vgf"), 4, {{{}, "mirror"}}}));
    three.bindings = bound({x, y});
    three.shaderSubstitutions = {{addShader(*builder, "mirror.comp", ShaderStage::Compute), "mirror"}};
    three.pushConstants = {{builder->addRawData({"", "offset.npy"}), "mirror"}};
    builder->addDispatchVgf(three);

    const auto a = builder->addTensor({"a", {64}, F32}), b = builder->addTensor({"b", {64}, F32});
    DispatchDataGraphData graph(addShader(*builder, "graph.spv", ShaderStage::Unknown));
    graph.bindings = bound({a, b});
    for (const char *path : {"constant0.bin", "constant1.bin"}) {
        GraphConstantInfo constant(path, F32, {64});
        for (const char byte : contentsOf(path)) constant.data.push_back(byte);
        graph.graphConstants.push_back(builder->addGraphConstant(constant));
    }
    builder->addDispatchDataGraph(graph);

    auto scenario = builder->build({});
    const Floats values{0, 1, 2, 3, 4, 5};
    scenario->upload(in, {pixels.ptr, pixels.size(), pixels.shape});
    scenario->upload(x, {values.data(), 24, {1, 2, 3, 1}});
    scenario->upload(a, {Floats(64, 2).data(), 256, {64}, F32});
    scenario->run();
    CHECK(holds(scenario->download(out), contentsOf("network-output.bin")));
    CHECK(holds(scenario->download(y), (Floats{56, 36, 16, 116, 96, 76})));
    Floats weighted(64, 21);
    weighted.back() = 0;
    CHECK(holds(scenario->download(b), weighted));
}

void images() {
    auto builder = createScenarioBuilder();
    ImageInfo info{"source", {1, 2, 2, 1}, vk::Format::eR8Unorm};
    info.samplerSettings.addressModeU = AddressMode::Repeat;
    info.samplerSettings.addressModeV = AddressMode::ClampBorder;
    info.samplerSettings.borderColor = BorderColor::FloatCustomEXT;
    info.samplerSettings.customBorderColor = std::array<float, 4>{0.2f, 0, 0, 0};
    const auto source = builder->addImage(info);
    const auto target = builder->addImage({"target", {1, 2, 1, 1}, vk::Format::eR8G8B8A8Unorm});
    DispatchFragmentData draw(addShader(*builder, "cover.vert", ShaderStage::Vertex),
                              addShader(*builder, "outside.frag", ShaderStage::Fragment));
    draw.bindings = bound({source});
    draw.colorAttachments = {{target, 0}};
    draw.renderExtent = vk::Extent2D(2, 1);
    builder->addDispatchFragment(draw);

    const ImageInfo frame{"frame", {1, 64, 64, 1}, vk::Format::eR8G8B8A8Unorm};
    const auto search = builder->addImage(frame), reference = builder->addImage(frame);
    const auto vectors = builder->addImage({"vectors", {1, 16, 16, 1}, vk::Format::eR16G16Sfloat});
    DispatchOpticalFlowData flow({0, 0, search}, {0, 1, reference}, {0, 2, vectors});
    flow.width = flow.height = 64;
    flow.gridSize = OpticalFlowGridSize::e4x4;
    builder->addDispatchOpticalFlow(flow);

    auto scenario = builder->build({});
    const Bytes texels{10, 20, 30, 40};
    scenario->upload(source, {texels.data(), 4, info.shape});
    scenario->upload(search, {contentsOf("search.bin").data(), 4 * 64 * 64, frame.shape});
    scenario->upload(reference, {contentsOf("template.bin").data(), 4 * 64 * 64, frame.shape});
    scenario->run();
    const ImageData drawn = scenario->download(target);
    CHECK(holds(drawn, (Bytes{10, 51, 0, 255, 10, 51, 0, 255})) && drawn.shape == (std::vector<int64_t>{1, 2, 1, 1}));
    CHECK(holds(scenario->download(vectors), contentsOf("flow.bin")));
}

// Prints the id of the server that replaces the killed one, which must not outlive this process.
void serverDeath() {
    const std::string children = "/proc/self/task/" + std::to_string(getpid()) + "/children";
    auto builder = createScenarioBuilder();
    kill(std::stoi(contentsOf(children)), SIGKILL);
    for (int attempt = 0; attempt < 2; attempt++)
        CHECK(fails("ended by signal 9", [&] { builder->createMemoryGroup(); }));
    CHECK(createScenarioBuilder()->createMemoryGroup() == MemoryGroupId(0));
    std::cout << std::stoi(contentsOf(children));
}

int main() {
    CHECK(details::version.find("0.11.0") != std::string::npos);
    loading();
    computeAndBarriers();
    graphs();
    images();
    serverDeath();
}
