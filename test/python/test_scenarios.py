"""Every class of scenario_runner. The working folder holds the files of fixtures.ts."""

import json
import os
import tempfile
import unittest
from contextlib import chdir
from pathlib import Path

import numpy as np
import scenario_runner as sr
from numpy.testing import assert_array_equal

import scoria

F32 = sr.Format.R32Sfloat


def filled(struct, **fields):
    for name, value in fields.items():
        setattr(struct, name, value)
    return struct


def bind(*resources):
    return [sr.TypedBinding(0, at, each, sr.DescriptorType.TensorArm) for at, each in enumerate(resources)]


def add_shader(builder, path, **fields):
    language = sr.ShaderType.SpirV if path.endswith(".spv") else sr.ShaderType.Glsl
    info = filled(sr.ShaderInfo(), shader_type=language, **fields)
    info.load_source(path)
    return builder.add_shader(info)


def add_vgf(builder, path, **fields):
    info = filled(sr.VgfInfo(), **fields)
    info.load_source(path)
    return builder.add_vgf(info)


def floats(*values):
    return np.array(values, np.float32)


class Loading(unittest.TestCase):
    def test_runs_on_new_data_and_saves_where_it_was_loaded(self):
        path = Path("scenario.json").resolve()
        with tempfile.TemporaryDirectory() as folder:
            with chdir(folder):
                scenario = sr.ScenarioJsonFactory.make(path)
            scenario.run(dry_run=True)
            self.assertEqual(os.listdir(folder), [])
            scenario.run()
            assert_array_equal(np.load(f"{folder}/out.npy").view(np.float32), [102.5, 104.5, 106.5])
            scenario.upload(scenario.get_buffer_id("in"), floats(0, 10, 20).astype(">f4"))
            scenario.run(repeat_count=2)
        self.assertEqual(scenario.get_buffer_id("out"), sr.BufferId(1))
        assert_array_equal(scenario.download(sr.BufferId(1)).view(np.float32), [100.5, 120.5, 140.5])
        with self.assertRaisesRegex(RuntimeError, 'no buffer "ouT"; the nearest is "out"'):
            scenario.get_buffer_id("ouT")
        with self.assertRaisesRegex(ValueError, "repeat count"):
            scenario.run(repeat_count=0)

    def test_errors_are_ours(self):
        with self.assertRaisesRegex(scoria.ScoriaError, r"resources\[1\].buffer.src: cannot read"):
            sr.load_scenario("scenario.json", work_dir="elsewhere")
        with self.assertRaisesRegex(scoria.FormatError, "x.npy"):
            sr.VgfInfo().load_source("x.npy")
        with self.assertRaisesRegex(RuntimeError, "cannot compile scale.comp: .*EXTRA"):
            filled(sr.ShaderInfo(), shader_type=sr.ShaderType.Glsl).load_source("scale.comp")


class Building(unittest.TestCase):
    def test_compute_with_every_barrier(self):
        builder = sr.ScenarioBuilder()
        constants = [sr.SpecializationConstant.from_float32(0, 3)]
        shader = add_shader(builder, "scale.comp", build_options="-DEXTRA=1", specialization_constants=constants)
        offset = builder.add_raw_data(filled(sr.RawDataInfo(), src="offset.npy"))
        first = builder.add_buffer(filled(sr.BufferInfo(), size=12, debug_name="same"))
        second = builder.add_buffer(12, debug_name="same")
        tensor = builder.add_tensor([2], F32, memory_offset=0)
        image = builder.add_image([1, 2, 2, 1], sr.Format.R8Uint)
        access = {"src_access": sr.MemoryAccess.ComputeShaderWrite, "dst_access": sr.MemoryAccess.ComputeShaderRead}
        barriers = sr.PipelineBarrierData()
        memory = filled(sr.MemoryBarrierInfo(), src_stages=[sr.PipelineStage.Compute], **access)
        barriers.memory_barriers = [builder.add_memory_barrier(memory)]
        whole = filled(sr.BufferBarrierInfo(), buffer=second, size=2**64 - 1, **access)
        barriers.buffer_barriers = [builder.add_buffer_barrier(whole)]
        barriers.tensor_barriers = [builder.add_tensor_barrier(filled(sr.TensorBarrierInfo(), tensor=tensor, **access))]
        change = filled(sr.ImageBarrierInfo(), image=image, new_layout=sr.ImageLayout.General, **access)
        change.range = sr.SubresourceRange()
        barriers.image_barriers = [builder.add_image_barrier(change)]
        for name, buffers in {"there": (first, second), "back": (second, first)}.items():
            command = filled(sr.DispatchComputeData(shader), bindings=bind(*buffers), push_data=offset)
            command.implicit_barrier = False
            command.compute_dispatch = filled(sr.ComputeDispatch(), group_count_x=3, profile_name=name)
            builder.add_dispatch_compute(command)
            builder.add_pipeline_barrier(barriers)
        builder.add_frame_boundary(filled(sr.FrameBoundaryData(), buffers=[first], images=[image], tensors=[tensor]))
        options = filled(sr.ScenarioOptions(), profiling_path=Path("times.json"), enable_pipeline_caching=True)
        options.pipeline_cache_path = "python.cache"
        scenario = builder.build(options=options)
        scenario.upload(first, floats(0, 1, 2))
        scenario.run()
        assert_array_equal(scenario.download(first).view(np.float32), [6, 15, 24])
        times = json.loads(Path("times.json").read_text())["Timestamps"]
        self.assertEqual([each["Command name"] for each in times], ["there", "back"])
        self.assertTrue(Path("python.cache").exists())
        with self.assertRaisesRegex(RuntimeError, "has built its scenario"):
            builder.add_buffer(4)

    def test_models_give_the_bytes_that_typescript_does(self):
        builder = sr.ScenarioBuilder()
        pixels = np.load("network-input.npy")
        x = builder.add_tensor(pixels.shape, sr.Format.R8Sint)
        with scoria.load_model("network.vgf") as model:
            [scores] = model.run(pixels)
        y = builder.add_tensor(filled(sr.TensorInfo(), shape=[-1] * scores.ndim, format=sr.Format.R8Sint))
        builder.add_dispatch_vgf(filled(sr.DispatchVgfData(add_vgf(builder, "network.vgf")), bindings=bind(x, y)))
        with builder.build() as scenario:
            scenario.upload(x, pixels)
            scenario.run()
            assert_array_equal(scenario.download(y), scores, strict=True)
        self.assertEqual(scores.tobytes(), Path("network-output.bin").read_bytes())
        with self.assertRaisesRegex(scoria.UsageError, "has been closed"):
            scenario.run()

    def test_vgf_with_a_shader_and_a_data_graph(self):
        builder = sr.ScenarioBuilder()
        x, y = (builder.add_tensor([1, 2, 3, 1], F32) for _ in range(2))
        constants = filled(sr.SpecializationConstantMap(), shader_target="mirror")
        command = sr.DispatchVgfData(add_vgf(builder, "three.vgf", specialization_constant_maps=[constants]))
        command.bindings = bind(x, y)
        command.shader_substitutions = [sr.ShaderSubstitution(add_shader(builder, "mirror.comp"), "mirror")]
        offset = builder.add_raw_data(filled(sr.RawDataInfo(), src="offset.npy"))
        command.push_constants = [sr.PushConstantMap(offset, "mirror")]
        builder.add_dispatch_vgf(command)
        a, b = (builder.add_tensor([64], F32) for _ in range(2))
        graph = filled(sr.DispatchDataGraphData(add_shader(builder, "graph.spv")), bindings=bind(a, b))
        datas = [list(Path("constant0.bin").read_bytes()), np.fromfile("constant1.bin", np.float32)]
        graph.graph_constants = [
            builder.add_graph_constant(filled(sr.GraphConstantInfo(), format=F32, dims=[64], data=data))
            for data in datas
        ]
        builder.add_dispatch_data_graph(graph)
        scenario = builder.build()
        scenario.upload(x, np.arange(6, dtype=np.float32).reshape(1, 2, 3, 1))
        scenario.upload(a, np.arange(64, dtype=np.float32))
        scenario.run()
        assert_array_equal(scenario.download(y).ravel(), [56, 36, 16, 116, 96, 76])
        assert_array_equal(scenario.download(b)[:3], [1, 11, 21])

    def test_fragment_with_a_sampler(self):
        builder = sr.ScenarioBuilder()
        info = filled(sr.ImageInfo(), shape=[1, 2, 2, 1], format=sr.Format.R8Unorm, is_sampled=True)
        info.sampler_settings = filled(
            sr.SamplerSettings(),
            mag_filter=sr.FilterMode.Nearest,
            address_mode_u=sr.AddressMode.Repeat,
            address_mode_v=sr.AddressMode.ClampBorder,
            border_color=sr.BorderColor.FloatOpaqueWhite,
        )
        source = builder.add_image(info)
        target = builder.add_image([1, 2, 1, 1], sr.Format.R8G8B8A8Unorm, is_color_attachment=True)
        vertex = add_shader(builder, "cover.vert", stage=sr.ShaderStage.Vertex)
        command = sr.DispatchFragmentData(vertex, add_shader(builder, "outside.frag", stage=sr.ShaderStage.Fragment))
        command.bindings = bind(source)
        command.color_attachments = [sr.FragmentAttachment(target, lod=0)]
        command.render_extent = sr.Extent2D(2, 1)
        builder.add_dispatch_fragment(command)
        scenario = builder.build()
        scenario.upload(source, np.array([10, 20, 30, 40], np.uint8).reshape(1, 2, 2, 1))
        scenario.run()
        drawn = scenario.download(target)
        self.assertEqual((drawn.shape, drawn.dtype), ((1, 2, 1, 1), np.dtype("V4")))
        self.assertEqual(list(drawn.tobytes()), [10, 255, 0, 255] * 2)

    def test_optical_flow_gives_the_bytes_that_typescript_does(self):
        builder = sr.ScenarioBuilder()
        frames = [builder.add_image([1, 64, 64, 1], sr.Format.R8G8B8A8Unorm, is_sampled=True) for _ in range(2)]
        flow = builder.add_image([1, 16, 16, 1], sr.Format.R16G16Sfloat, is_storage=True)
        command = filled(sr.DispatchOpticalFlowData(*bind(*frames, flow)), width=64, height=64, execution_flags=1)
        command.grid_size = sr.OpticalFlowGridSize.FourByFour
        command.performance_level = sr.OpticalFlowPerformanceLevel.Medium
        builder.add_dispatch_optical_flow(command)
        scenario = builder.build()
        for image, name in zip(frames, ["search.bin", "template.bin"]):
            scenario.upload(image, np.fromfile(name, "V4").reshape(1, 64, 64, 1))
        scenario.run()
        self.assertEqual(scenario.download(flow).tobytes(), Path("flow.bin").read_bytes())

    def test_memory_groups_and_transfers(self):
        builder = sr.ScenarioBuilder()
        whole = builder.add_buffer(512)
        part = builder.add_tensor([2, 2], sr.Format.R8Sint, tiling=sr.Tiling.Linear, memory_offset=256)
        scalar = builder.add_tensor([], sr.Format.R16Sfloat)
        group = builder.create_memory_group()
        for each in (whole, part):
            builder.add_resource_to_memory_group(group, each)
        scenario = builder.build()
        scenario.upload(whole, (np.arange(512) // 2).astype(np.uint8))
        assert_array_equal(scenario.download(part), np.array([[-128, -128], [-127, -127]], np.int8), strict=True)
        scenario.upload(scalar, np.array(1.5, np.float16))
        assert_array_equal(scenario.download(scalar), np.array(1.5, np.float16), strict=True)
        for error, message, args in [
            (RuntimeError, r"is \[2,2\], but the data is \[4\]", (part, np.zeros(4, np.int8))),
            (RuntimeError, "takes 4 bytes, but the data has 32", (part, np.zeros((2, 2), np.int64))),
            (RuntimeError, "no image with the id 0", (sr.ImageId(0), np.zeros(1))),
            (ValueError, "C-contiguous", (part, np.zeros((2, 2), np.int8).T)),
            (TypeError, "NumPy array", (whole, [0] * 512)),
            (TypeError, "expected the id of a buffer or image or tensor", (group, np.zeros(1))),
        ]:
            with self.subTest(message), self.assertRaisesRegex(error, message):
                scenario.upload(*args)

    def test_misuse_is_refused_at_its_call(self):
        builder = sr.ScenarioBuilder()
        for error, message, misuse in [
            (TypeError, "size: expected number", lambda: builder.add_buffer("16")),
            (TypeError, "size", lambda: builder.add_buffer(-1)),
            (TypeError, "its shape and format", lambda: builder.add_tensor([1])),
            (TypeError, "expected a ShaderInfo", lambda: builder.add_shader(sr.BufferInfo())),
            (TypeError, "BufferId", lambda: bind(3)),
            (TypeError, "cannot be -1", lambda: sr.SpecializationConstant.from_uint32(0, -1)),
            (AttributeError, "no field 'sise'", lambda: filled(sr.BufferInfo(), sise=4)),
            (RuntimeError, "MemoryAccess must be given", lambda: builder.add_memory_barrier(sr.MemoryBarrierInfo())),
            (RuntimeError, "no graph with the id 0", lambda: builder.add_dispatch_vgf(sr.DispatchVgfData(sr.VgfId(0)))),
        ]:
            with self.subTest(message), self.assertRaisesRegex(error, message):
                misuse()
        self.assertEqual(builder.add_buffer(np.int64(4)), sr.BufferId(0))
        self.assertEqual(len({sr.BufferId(0), sr.BufferId(0), sr.TensorId(0)}), 2)
        self.assertEqual(sr.SpecializationConstant.from_int32(0, -1).bits, 2**32 - 1)

    def test_fields_take_copies(self):
        groups = sr.ComputeDispatch()
        command = filled(sr.DispatchComputeData(sr.ShaderId(0)), compute_dispatch=groups)
        groups.group_count_x = 7
        command.compute_dispatch.group_count_y = 5
        self.assertEqual((command.compute_dispatch.group_count_x, command.compute_dispatch.group_count_y), (1, 5))
