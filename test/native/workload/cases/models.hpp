// Runs any VGF on files. These cases take arguments, so the tests call them by name.
#pragma once

#include "../harness.hpp"

#include <algorithm>
#include <ctime>

/// A placeholder takes `NAME.spv`, and push constants come from `MODEL.push`.
static PreparedExecution prepareModel(Session &session, const Workload &workload, const Ports &ports,
                                      vk::Sampler sampler) {
    for (const PlaceholderModuleView each : workload.placeholderModules())
        session.bindModule(each, spirv(std::string(each.module().name())));
    session.configure();
    BindingSet bindings = ports.bind(session, sampler);
    if (const std::string file = arguments[0] + ".push"; std::filesystem::exists(assets / file)) {
        const Bytes pushed = readFile(file);
        bindings.bindPushConstants(pushed.data(), pushed.size());
    }
    return session.prepare(bindings);
}

/// Each input comes from `MODEL.NAME.in`. Each output must equal `MODEL.NAME.RUN` after each of two runs.
static void runModel(Context &context, bool records) {
    const std::string &model = arguments.at(0);
    const Workload workload = Workload::fromVGF(assets / (model + ".vgf"));
    const vk::raii::Sampler sampler(context.contextView().device, vk::SamplerCreateInfo());
    const Ports ports(context, workload);
    Session session(context, workload);
    PreparedExecution execution = prepareModel(session, workload, ports, *sampler);
    for (const char *run : {".0", ".1"}) {
        const auto file = [&](ResourceView each) { return model + "." + std::string(each.name()); };
        const auto isInput = [&](ResourceView each) { return std::filesystem::exists(assets / (file(each) + ".in")); };
        for (const ResourceView each : workload.resources())
            if (isInput(each)) ports.write(each.index(), readFile(file(each) + ".in"));
        if (records)
            submit(context, [&](const vk::raii::CommandBuffer &commands) { execution.record(*commands); });
        else
            execution.run();
        for (const ResourceView each : workload.resources())
            if (!isInput(each) && ports.read<char>(each.index()) != readFile(file(each) + run))
                FAIL(file(each) + run + " differs");
    }
}

CASE(model_in_own_context) {
    Context context = Context::create();
    runModel(context, false);
}

CASE(model_in_wrapped_context) {
    const Application application;
    Context context = application.wrap();
    runModel(context, true);
}

/// Prints the median processor time of one `record`, in nanoseconds.
CASE(model_record_time) {
    constexpr int ROUNDS = 101, RECORDS = 50;
    const Application application;
    Context context = application.wrap();
    const Workload workload = Workload::fromVGF(assets / (arguments.at(0) + ".vgf"));
    const Ports ports(context, workload);
    Session session(context, workload);
    PreparedExecution execution = prepareModel(session, workload, ports, {});
    const vk::raii::CommandPool pool(application.device, {vk::CommandPoolCreateFlagBits::eResetCommandBuffer, 0});
    const vk::raii::CommandBuffers buffers(application.device, {*pool, vk::CommandBufferLevel::ePrimary, 1});
    const auto now = [] {
        timespec time;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
        return time.tv_sec * 1'000'000'000L + time.tv_nsec;
    };
    std::vector<long> times;
    for (int round = 0; round < ROUNDS; ++round) {
        buffers[0].begin({});
        const long start = now();
        for (int i = 0; i < RECORDS; ++i) execution.record(*buffers[0]);
        times.push_back((now() - start) / RECORDS);
        buffers[0].end();
    }
    std::sort(times.begin(), times.end());
    std::printf("%ld\n", times[ROUNDS / 2]);
}
