// A frame loop with a model in it. When the resolution changes, another thread builds the new view while the old one
// goes on rendering, and later destroys the old one. The render thread only records and submits.
#include "frames.hpp"
#include "view.hpp"

#include <chrono>
#include <cstdio>
#include <future>
#include <thread>
#include <utility>

/// How long each resolution is shown before the next is asked for.
constexpr uint32_t FRAMES_PER_SIZE = 8;
constexpr std::chrono::microseconds FRAME_TIME(16667);

static vk::Extent2D parseSize(const char *text) {
    int width = 0, height = 0;
    char more;
    if (std::sscanf(text, "%5dx%5d%c", &width, &height, &more) != 2 || width < 1 || height < 1)
        throw std::runtime_error(std::string(text) + " is no size such as 1280x720");
    return {uint32_t(width), uint32_t(height)};
}

static void play(const char *modelPath, const std::filesystem::path &folder, const std::vector<vk::Extent2D> &sizes) {
    const Workload model = Workload::fromVGF(modelPath);
    // An engine that has a device already calls Context::wrap instead.
    Context context = Context::create({{}, nullptr, LAYER_FOLDER});
    const vk::raii::Device &device = context.contextView().device;
    const vk::raii::PipelineCache cache(device, vk::PipelineCacheCreateInfo());
    std::filesystem::create_directories(folder);

    const auto build = [&](vk::Extent2D size) {
        return std::make_unique<View>(context, SessionOptions{*cache}, model, size);
    };
    const auto retire = [&](std::unique_ptr<View> old) {
        const std::string size = std::to_string(old->size().width) + "x" + std::to_string(old->size().height);
        old->save(device, folder / (size + "-frame-" + std::to_string(old->latestFrame()) + ".ppm"));
    };

    std::unique_ptr<View> view = build(sizes.front()), replaced;
    std::vector<std::future<void>> retirements;
    Frames frames(context.contextView());
    const auto renderFrame = [&] {
        const auto next = std::chrono::steady_clock::now() + FRAME_TIME;
        frames.render([&](const vk::raii::CommandBuffer &commands, uint32_t frame) { view->record(commands, frame); });
        std::this_thread::sleep_until(next);
    };

    for (auto size = sizes.begin();;) {
        for (uint32_t i = 0; i < FRAMES_PER_SIZE; ++i) renderFrame();
        static_assert(FRAMES_PER_SIZE >= Frames::IN_FLIGHT, "by now the replaced view's frames have finished");
        if (replaced) retirements.push_back(std::async(std::launch::async, retire, std::move(replaced)));
        if (++size == sizes.end()) break;

        std::future<std::unique_ptr<View>> next = std::async(std::launch::async, build, *size);
        uint32_t meanwhile = 0;
        for (; next.wait_for(std::chrono::seconds(0)) != std::future_status::ready; ++meanwhile) renderFrame();
        replaced = std::exchange(view, next.get());
        std::printf("changed to %ux%u, with %u frames rendered meanwhile\n", size->width, size->height, meanwhile);
    }
    frames.finish();
    retire(std::move(view));
    for (std::future<void> &each : retirements) each.get();
}

int main(int argc, char **argv) {
    if (argc < 4) {
        std::fputs("usage: engine MODEL.vgf OUTPUT_FOLDER WIDTHxHEIGHT...\n", stderr);
        return 2;
    }
    try {
        std::vector<vk::Extent2D> sizes;
        for (int i = 3; i < argc; ++i) sizes.push_back(parseSize(argv[i]));
        play(argv[1], argv[2], sizes);
    } catch (const std::exception &error) {
        std::fprintf(stderr, "engine: %s\n", error.what());
        return 1;
    }
}
