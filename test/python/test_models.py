"""`import scoria`. The working folder holds the files of fixtures.ts."""

import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.testing import assert_array_equal

import scoria


class Models(unittest.TestCase):
    def test_each_run_gives_its_own_shape(self):
        model = scoria.load_model(Path("affine.vgf"))
        self.assertEqual(model.inputs, [scoria.Port("x", (-1,), np.dtype(np.float32))])
        self.assertIsNone(model.fallback_reason)
        assert_array_equal(model.run(np.arange(6.0)[::2])[0], np.array([1, 5, 9], np.float32), strict=True)
        assert_array_equal(model.run({"x": [0.5]})[0], [2])
        self.assertEqual(model.outputs[0].shape, (1,))
        self.assertEqual(len(model.measure([[0.5]], repeat=3).wall_ms), 3)
        with ThreadPoolExecutor(4) as threads:
            results = threads.map(lambda value: model.run([[float(value)]])[0][0], range(40))
        self.assertEqual(list(results), list(range(1, 81, 2)))

    def test_element_types_on_the_reference(self):
        model = scoria.load_model(Path("types.vgf").read_bytes(), device="reference")
        self.assertEqual(model.device_name, "reference")
        half, mask = np.array([1.5, 3], np.float16), np.array([True, False])
        chosen, doubled, opposite = model.run([half, mask, np.array([-4, 5], np.int32)])
        assert_array_equal(chosen, np.array([1.5, 6], np.float16), strict=True)
        assert_array_equal(doubled, np.array([-8, 10], np.int32), strict=True)
        assert_array_equal(opposite, ~mask, strict=True)
        for count in [[2**31, 0], [0.5, 0], ["a", "b"], [1, 2, 3]]:
            with self.subTest(count), self.assertRaises(scoria.UsageError):
                model.run([half, mask, count])

    def test_state_and_chosen_outputs(self):
        model = scoria.load_model("types.vgf")
        doubled = model.output_names[1]
        state = model.create_state({"count": doubled})
        inputs = {"half": [1, 2], "mask": [True, False]}
        self.assertEqual(len(model.run({**inputs, "count": [1, 2]}, state=state)), 2)
        outputs = model.run(inputs, state=state, outputs=[doubled])
        assert_array_equal(outputs[doubled], [4, 8])
        assert_array_equal(state.read("count"), outputs[0])
        state.reset()
        assert_array_equal(model.run(inputs, state=state, outputs=[1])[0], [0, 0])
        with self.assertRaisesRegex(scoria.UsageError, "half must be f16"):
            model.run({**inputs, "half": np.ones(2, np.uint16)}, state=state)

    def test_onnx(self):
        pixels = np.load("classifier-input.npy")
        [scores] = scoria.load_model("classifier.onnx").run(pixels)
        self.assertEqual(scores.tobytes(), Path("classifier-output.bin").read_bytes())

    def test_options(self):
        model = scoria.load_model("affine.vgf", device="reference", input_shapes={"x": (4,)})
        self.assertEqual(model.inputs[0].shape, (4,))
        with self.assertRaisesRegex(scoria.ScoriaError, "none such"):
            scoria.load_model("affine.vgf", device="none such")
        with self.assertRaisesRegex(scoria.ScoriaError, "cannot read absent.onnx"):
            scoria.load_model("absent.onnx")
