// Shaders and graphs from descriptions, contexts, and the lifetimes of objects.
#pragma once

#include "../harness.hpp"

/// Runs a form of `scaling` on 1, 2, 3, 4, with the addend 100.
static Ints runScaling(Context &context, const ComputeShaderDescription &description) {
    const Workload workload = Workload::fromComputeShader(description);
    const Ports ports(context, workload);
    Session session(context, workload);
    session.configure();
    BindingSet bindings = ports.bind(session);
    const int32_t addend = 100;
    bindings.bindPushConstants(&addend, 4);
    ports.write(0, Ints{1, 2, 3, 4});
    session.prepare(bindings).run();
    return ports.read<int32_t>(1);
}

CASE(runs_a_shader_on_a_device_without_graphs) {
    const Application application(false);
    Context context = application.wrap();
    CHECK(&context.contextView().device.get() == &application.device);
    ComputeShaderDescription description = scaling();
    CHECK(runScaling(context, description) == Ints{102, 104, 106, 108});
    description.specializationInfo = {{{3, 4, 4}}, as<uint8_t>(Ints{0, 7})};
    CHECK(runScaling(context, description) == Ints{107, 114, 121, 128});
}

CASE(keeps_a_snapshot_of_bindings) {
    Context context = Context::create();
    const Workload workload = Workload::fromComputeShader(scaling());
    const Ports first(context, workload), second(context, workload);
    Session session(context, workload);
    session.configure();
    std::vector<PreparedExecution> executions;
    BindingSet bindings = session.createBindingSet();
    for (const int32_t addend : {10, 20}) {
        const Ports &ports = addend == 10 ? first : second;
        ports.write(0, Ints{addend, 0, 0, 1});
        bindings = ports.bind(session);
        bindings.bindPushConstants(&addend, 4);
        executions.push_back(session.prepare(bindings));
    }
    std::swap(executions[0], executions[1]);
    for (PreparedExecution &each : executions) each.run();
    CHECK(first.read<int32_t>(1) == Ints{30, 10, 10, 12} && second.read<int32_t>(1) == Ints{60, 20, 20, 22});
}

CASE(runs_a_graph_on_borrowed_constants) {
    Context context = Context::create();
    Ints addends(4);
    DataGraphDescription description = adding(addends, 2);
    description.resources[1].resource.tensor.stride = {32, 4};
    description.constants[0].sparse2To4 = DataGraphConstant::Sparsity{1};
    const Workload workload = Workload::fromDataGraph(description);
    addends[1] = 10, addends[3] = 20;
    const Ports ports(context, workload);
    Session session(context, workload);
    session.configure();
    ports.write(0, Ints{1, 2, 3, 4, 5, 6, 7, 8});
    ports.write(1, Ints(12));
    session.prepare(ports.bind(session)).run();
    CHECK(ports.read<int32_t>(1) == Ints{1, 12, 3, 24, 0, 0, 0, 0, 5, 16, 7, 28});
}

CASE(moves_allocations) {
    Context context = Context::create();
    ComputeShaderDescription description = scaling();
    description.resources[1].resource = imageOf(vk::DescriptorType::eStorageImage);
    description.resources.push_back({"tensor", 0, 5, ResourceAccess::Read, tensorOf({3})});
    const Workload workload = Workload::fromComputeShader(description);
    const auto move = [](auto from, auto to) {
        const auto handle = from.handle();
        const vk::DeviceMemory memory = from.memory().memory;
        CHECK(handle && memory && handle != to.handle());
        to = std::move(from);
        CHECK(to.handle() == handle && to.memory().memory == memory);
        return to;
    };
    move(context.createBuffer(workload.resource(0)), context.createBuffer(workload.resource(0)));
    move(context.createTensor(workload.resource(2)), context.createTensor(workload.resource(2)));
    const auto image = move(context.createImage(workload.resource(1)), context.createImage(workload.resource(1)));
    CHECK(image.binding().image == image.handle() && image.binding().imageView && !image.binding().sampler);
    CHECK(image.binding().layout == vk::ImageLayout::eUndefined);
}

CASE(enables_what_the_application_asks) {
    vk::PhysicalDeviceCustomBorderColorFeaturesEXT border(true, true);
    Context context = Context::create({{"VK_EXT_custom_border_color"}, &border});
    const vk::SamplerCustomBorderColorCreateInfoEXT color;
    vk::SamplerCreateInfo info;
    info.setBorderColor(vk::BorderColor::eFloatCustomEXT).setPNext(&color);
    // Validation objects to this unless both the extension and the feature are enabled.
    CHECK(*vk::raii::Sampler(context.contextView().device, info));
    REFUSES("VK_EXT_absent", Context::create({{"VK_EXT_absent"}, nullptr}));
    REFUSES("is null", Context::create({{nullptr}, nullptr}));
}
