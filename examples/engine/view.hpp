// All that depends on the resolution: scene image -> shader -> model -> shader -> display image.
#pragma once

#include "passes.hpp"

class View {
  public:
    /// Infers shapes, compiles and allocates. That is slow, but it uses no queue, so any thread can do it.
    View(Context &context, SessionOptions options, const Workload &unshaped, vk::Extent2D size)
        : View(context, options, Workloads(unshaped, size)) {}

    vk::Extent2D size() const { return size_; }
    uint32_t latestFrame() const { return latestFrame_; }

    void record(const vk::raii::CommandBuffer &commands, uint32_t frame) {
        latestFrame_ = frame;
        commands.updateBuffer<uint32_t>(clock_.handle(), 0, frame);
        for (PreparedExecution &pass : passes_) {
            barrier(commands);
            pass.record(*commands);
        }
        barrier(commands);
    }

    /// Writes the latest frame, which must have finished, as a PPM file.
    void save(const vk::raii::Device &device, const std::filesystem::path &path) const {
        const auto *pixels = static_cast<const char *>(
            (*device).mapMemory(screen_.memory().memory, 0, vk::WholeSize, {}, *device.getDispatcher()));
        std::ofstream file(path, std::ios::binary);
        file << "P6\n" << size_.width << ' ' << size_.height << "\n255\n";
        for (std::size_t i = 0; i < std::size_t(size_.width) * size_.height; ++i) file.write(pixels + 4 * i, 3);
        (*device).unmapMemory(screen_.memory().memory, *device.getDispatcher());
        if (!file.flush()) throw std::runtime_error("cannot write " + path.string());
    }

  private:
    /// Each pass needs the one before it, and the next frame and the host need the last.
    static void barrier(const vk::raii::CommandBuffer &commands) {
        using Stage = vk::PipelineStageFlagBits2;
        using Access = vk::AccessFlagBits2;
        const vk::MemoryBarrier2 all(Stage::eAllCommands, Access::eMemoryWrite, Stage::eAllCommands | Stage::eHost,
                                     Access::eMemoryRead | Access::eMemoryWrite);
        commands.pipelineBarrier2(vk::DependencyInfo({}, all));
    }

    /// The model's one resource that is used in this way.
    static ResourceView port(const Workload &model, ResourceAccess access) {
        for (const ResourceView resource : model.resources()) {
            const ResourceRequirementsView needs = resource.requirements();
            const auto shape = needs.asTensor().shape();
            const bool isPicture = needs.format() == vk::Format::eR32Sfloat && shape.size() == 4 && shape[3] == 3;
            if (model.resourceCount() == 2 && resource.access() == access && isPicture) return resource;
        }
        throw std::runtime_error("the model must take and give one f32 tensor of [1,height,width,3]");
    }

    static vk::Extent2D outputSize(const Workload &model) {
        const auto shape = port(model, ResourceAccess::Write).requirements().asTensor().shape();
        return {uint32_t(shape[2]), uint32_t(shape[1])};
    }

    struct Workloads {
        Workloads(const Workload &unshaped, vk::Extent2D size)
            : model(unshaped.withInputShapes(
                  {{std::string(port(unshaped, ResourceAccess::Read).name()), {1, size.height, size.width, 3}}})),
              shown(outputSize(model)), scene(shader("scene", size, buffer(4), storageImage(size))),
              toTensor(shader("to_tensor", size, sampledImage(size), pictureTensor(size))),
              toImage(shader("to_image", shown, pictureTensor(shown), storageImage(shown))),
              present(shader("present", shown, storageImage(shown), buffer(4ull * shown.width * shown.height))) {}

        Workload model;
        vk::Extent2D shown;
        Workload scene, toTensor, toImage, present;
    };

    View(Context &context, SessionOptions options, const Workloads &all)
        : size_(all.shown), clock_(context.createBuffer(all.scene.resource(0), MemoryPlace::DeviceLocal)),
          screen_(context.createBuffer(all.present.resource(1))), scene_(context.createImage(all.scene.resource(1))),
          display_(context.createImage(all.toImage.resource(1))),
          input_(context.createTensor(all.toTensor.resource(1), MemoryPlace::DeviceLocal)),
          output_(context.createTensor(all.toImage.resource(0), MemoryPlace::DeviceLocal)) {
        // A pass that writes an image starts from `eUndefined`. One that reads it must say how it was left.
        const auto asWritten = [](const ImageAllocation &image) {
            ImageBindingInfo info = image.binding();
            info.layout = vk::ImageLayout::eGeneral;
            return info;
        };
        const auto add = [&](const Workload &workload, Object from, Object to) {
            passes_.push_back(prepare(context, options, workload, from, to));
        };
        const TensorBindingInfo input{input_.handle(), input_.memory()}, output{output_.handle(), output_.memory()};
        add(all.scene, BufferBindingInfo{clock_.handle()}, scene_.binding());
        add(all.toTensor, asWritten(scene_), input);
        add(all.model, input, output);
        add(all.toImage, output, display_.binding());
        add(all.present, asWritten(display_), BufferBindingInfo{screen_.handle()});
    }

    vk::Extent2D size_;
    uint32_t latestFrame_ = 0;
    BufferAllocation clock_, screen_;
    ImageAllocation scene_, display_;
    TensorAllocation input_, output_;
    std::vector<PreparedExecution> passes_;
};
