// Arm's interfaces, as calls into the server. This is the only file that compiles vulkan.hpp, which is slow.
#include "connection.hpp"
#include "structs.hpp"

#include <scenario_runner/scenario_json_factory.hpp>

#include <cstring>
#include <stdexcept>

namespace mlsdk::scenariorunner {

using scoria::Bytes;
using scoria::Connection;
using scoria::Remote;
using scoria::Reply;

class VgfView {
  public:
    std::vector<std::byte> bytes;
};

namespace {

class RemoteScenario final : public Scenario {
  public:
    explicit RemoteScenario(Remote remote) : remote(std::move(remote)) {}

    void run() override { run(1, false); }

    void run(int repeatCount, bool dryRun) override {
        if (repeatCount < 1)
            throw std::invalid_argument("the repeat count must be at least 1, not " + std::to_string(repeatCount));
        remote.call("run", Json::object({{"repeat_count", repeatCount}, {"dry_run", dryRun}}));
    }

    BufferId getBufferId(std::string_view uid) const override { return find<BufferId>(uid); }
    ImageId getImageId(std::string_view uid) const override { return find<ImageId>(uid); }
    TensorId getTensorId(std::string_view uid) const override { return find<TensorId>(uid); }

    void upload(BufferId id, const BufferDataView &view) override { write(id, {view.data, view.size}); }
    void upload(ImageId id, const ImageDataView &view) override { write(id, view); }
    void upload(TensorId id, const TensorDataView &view) override {
        write(id, {view.data, view.size, view.shape, view.format});
    }

    BufferData download(BufferId id) const override { return {read<TensorData>(id).data}; }
    ImageData download(ImageId id) override { return read<ImageData>(id); }
    TensorData download(TensorId id) const override { return read<TensorData>(id); }

  private:
    template <typename Id> Id find(std::string_view uid) const {
        return Id(remote.call("findId", Json::object({{"kind", kindOf(Id(0))}, {"uid", uid}})).number());
    }

    // An image's view has every member that the others have.
    void write(const Json &id, const ImageDataView &view) {
        if (!view.data && view.size > 0) throw std::runtime_error("the data to upload is a null pointer");
        const Json args = Json::object({{"id", id},
                                        {"data", Json::bytes()},
                                        {"shape", view.shape},
                                        {"format", view.format},
                                        {"mip_levels", view.mipLevels}});
        remote.call("upload", args, {view.data, view.size});
    }

    template <typename Data> Data read(const Json &id) const {
        Reply reply = remote.call("download", Json::object({{"id", id}}));
        const auto &numbers = reply.numbers;
        return {std::move(reply.bytes), {numbers.begin() + 1, numbers.end()}, static_cast<vk::Format>(numbers.front())};
    }

    Remote remote;
};

template <typename Element> Bytes bytesOf(const std::vector<Element> *elements) {
    return elements ? Bytes{elements->data(), elements->size() * sizeof(Element)} : Bytes{};
}

class RemoteBuilder final : public ScenarioBuilder {
  public:
    BufferId addBuffer(const BufferInfo &info) override { return BufferId(remote.call("addBuffer", info).number()); }
    ImageId addImage(const ImageInfo &info) override { return ImageId(remote.call("addImage", info).number()); }
    TensorId addTensor(const TensorInfo &info) override { return TensorId(remote.call("addTensor", info).number()); }
    ShaderId addShader(const ShaderInfo &info) override {
        return ShaderId(remote.call("addShader", info, bytesOf(info.src.get())).number());
    }
    RawDataId addRawData(const RawDataInfo &info) override {
        return RawDataId(remote.call("addRawData", info).number());
    }
    VgfId addVgf(const VgfInfo &info) override {
        return VgfId(remote.call("addVgf", info, bytesOf(info.src ? &info.src->bytes : nullptr)).number());
    }
    GraphConstantResourceId addGraphConstant(const GraphConstantInfo &info) override {
        return GraphConstantResourceId(remote.call("addGraphConstant", info, bytesOf(&info.data)).number());
    }
    ImageBarrierId addImageBarrier(const ImageBarrierInfo &info) override {
        return ImageBarrierId(remote.call("addImageBarrier", info).number());
    }
    BufferBarrierId addBufferBarrier(const BufferBarrierInfo &info) override {
        return BufferBarrierId(remote.call("addBufferBarrier", info).number());
    }
    TensorBarrierId addTensorBarrier(const TensorBarrierInfo &info) override {
        return TensorBarrierId(remote.call("addTensorBarrier", info).number());
    }
    MemoryBarrierId addMemoryBarrier(const MemoryBarrierInfo &info) override {
        return MemoryBarrierId(remote.call("addMemoryBarrier", info).number());
    }

    MemoryGroupId createMemoryGroup() override { return MemoryGroupId(remote.call("createMemoryGroup", {}).number()); }
    void addResourceToMemoryGroup(MemoryGroupId group, MemoryResourceId resource) override {
        remote.call("addResourceToMemoryGroup", Json::object({{"group", group}, {"resource", resource}}));
    }

    void addDispatchCompute(DispatchComputeData command) override { remote.call("addDispatchCompute", command); }
    void addDispatchFragment(DispatchFragmentData command) override { remote.call("addDispatchFragment", command); }
    void addDispatchVgf(DispatchVgfData command) override { remote.call("addDispatchVgf", command); }
    void addDispatchDataGraph(DispatchDataGraphData command) override { remote.call("addDispatchDataGraph", command); }
    void addDispatchOpticalFlow(DispatchOpticalFlowData command) override {
        remote.call("addDispatchOpticalFlow", command);
    }
    void addPipelineBarrier(PipelineBarrierData command) override { remote.call("addPipelineBarrier", command); }
    void addFrameBoundary(FrameBoundaryData command) override { remote.call("addFrameBoundary", command); }

    std::unique_ptr<Scenario> build(const ScenarioOptions &options) override {
        return std::make_unique<RemoteScenario>(remote.derive("build", Json::object({{"options", options}})));
    }

  private:
    Remote remote = Remote::create("scenario.builder", {});
};

} // namespace

std::unique_ptr<ScenarioBuilder> createScenarioBuilder() { return std::make_unique<RemoteBuilder>(); }

std::unique_ptr<Scenario> ScenarioJsonFactory::make(const std::filesystem::path &scenarioFile,
                                                    const std::filesystem::path &workDir,
                                                    const std::filesystem::path &outputDir,
                                                    const ScenarioOptions &options) {
    const Json args =
        Json::object({{"path", scenarioFile}, {"work_dir", workDir}, {"output_dir", outputDir}, {"options", options}});
    return std::make_unique<RemoteScenario>(Remote::create("scenario.load", args));
}

std::shared_ptr<const std::vector<uint32_t>> readShaderCode(const std::string &sourcePath, const ShaderInfo &info) {
    const Json args = Json::object({{"path", std::filesystem::path(sourcePath)},
                                    {"entry", info.entry},
                                    {"shader_type", info.shaderType},
                                    {"stage", info.stage},
                                    {"build_options", info.buildOpts},
                                    {"include_dirs", info.includeDirs}});
    const auto bytes = Connection::current()->call("scenario.readShader", args).bytes;
    auto words = std::make_shared<std::vector<uint32_t>>(bytes.size() / sizeof(uint32_t));
    std::memcpy(words->data(), bytes.data(), bytes.size());
    return words;
}

std::shared_ptr<const VgfView> loadVgfView(const std::string &sourcePath) {
    const Json args = Json::object({{"path", std::filesystem::path(sourcePath)}});
    return std::make_shared<VgfView>(VgfView{Connection::current()->call("scenario.readVgf", args).bytes});
}

} // namespace mlsdk::scenariorunner
