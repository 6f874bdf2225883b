"""Makes a TensorFlow Lite model in fp32 and in int8, and records what TensorFlow Lite computes with it.

usage: export_tflite.py FOLDER

FOLDER/fp32 and FOLDER/int8 each get model.tflite, input.npy and expected.npy.
"""

import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from keras import layers

SHAPE = (1, 32, 32, 3)


def build():
    """A small network with most of what image models are made of."""
    keras.utils.set_random_seed(1)
    bias = keras.initializers.RandomNormal(stddev=0.1)
    image = keras.Input(batch_shape=SHAPE)
    stem = layers.Conv2D(16, 3, strides=2, padding="same", activation="relu6", bias_initializer=bias)(image)
    x = layers.DepthwiseConv2D(3, padding="same", activation="relu", bias_initializer=bias)(stem)
    x = layers.Add()([stem, layers.Conv2D(16, 1, bias_initializer=bias)(x)])
    x = layers.Multiply()([x, layers.Conv2D(16, 1, activation="sigmoid")(x)])
    x = layers.UpSampling2D()(layers.MaxPooling2D()(x))
    x = layers.Concatenate()([x, stem])
    x = layers.Conv2DTranspose(8, 2, strides=2, bias_initializer=bias)(x)
    x = layers.Conv2D(8, 3, strides=2, activation="tanh")(layers.ZeroPadding2D(1)(x))
    x = layers.Flatten()(layers.AveragePooling2D(4)(x))
    return keras.Model(image, layers.Dense(10, activation="softmax", bias_initializer=bias)(x))


def export(model, folder, quantized):
    random = np.random.default_rng(1)
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if quantized:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([random.normal(0, 4, SHAPE).astype("f4")] for _ in range(8))
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = tf.int8
    content = converter.convert()

    image = random.integers(-128, 128, SHAPE, "i1") if quantized else random.normal(0, 4, SHAPE).astype("f4")
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], image)
    interpreter.invoke()

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.tflite").write_bytes(content)
    np.save(folder / "input.npy", image)
    np.save(folder / "expected.npy", interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))


if __name__ == "__main__":
    network = build()
    export(network, Path(sys.argv[1]) / "fp32", quantized=False)
    export(network, Path(sys.argv[1]) / "int8", quantized=True)
