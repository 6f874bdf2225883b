"""Downloads published models, and writes ONNX Runtime's answers for published.ts to compare with.

python tools/onnx/published.py FOLDER [piper | kokoro | whisper | smollm ...] [--kokoro-voice FILE]
"""

import argparse
import json
import subprocess
import sys
import wave
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]

PARSER = argparse.ArgumentParser(description=__doc__)
PARSER.add_argument("folder", type=Path)
PARSER.add_argument("families", nargs="*")
PARSER.add_argument("--kokoro-voice", type=Path, help="a voice's .bin file, in place of af_heart from the hub")
ARGUMENTS = PARSER.parse_intermixed_args()

FOLDER: Path = ARGUMENTS.folder.resolve()
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
PHONEMES = "ðə wˈɛðɚ ɪz nˈaɪs tədˈeɪ."  # noqa: RUF001
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"


def download(repository: str, file: str) -> Path:
    path = FOLDER / repository / file
    if not path.exists():
        from huggingface_hub import hf_hub_download

        hf_hub_download(repository, file, local_dir=FOLDER / repository)
    return path


def session(model: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # Without this, its int8 products saturate on x86 processors that lack VNNI. It does not reach into branches.
    options.add_session_config_entry("session.x64quantprecision", "1")
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options)


def write(
    name: str, model: Path, inputs: Arrays, outputs: Arrays, nudged: Sequence[NDArray[Any]] = (), **settings: object
) -> None:
    """`nudged` has the first output again, after a change that is no more than rounding."""
    folder = FOLDER / "cases" / name
    folder.mkdir(parents=True, exist_ok=True)
    for role, arrays in {"input": inputs.values(), "output": outputs.values(), "nudged": nudged}.items():
        for at, array in enumerate(arrays):
            np.save(folder / f"{role}-{at}.npy", array if role == "input" else array.astype("f"))
    case = {"model": str(model), "inputs": list(inputs), "outputs": list(outputs), "nudged": len(nudged)}
    (folder / "case.json").write_text(json.dumps(case | settings))


def nudges(inputs: Arrays, name: str) -> list[Arrays]:
    """Each element moves by its last bit, up or down at random."""
    sides = np.random.default_rng(1).choice(np.array([-np.inf, np.inf], "f"), (3, *inputs[name].shape))
    return [inputs | {name: np.nextafter(inputs[name], side)} for side in sides]


def cut_model(
    name: str, model: Path, inputs: Arrays, cuts: Sequence[str], probes: Sequence[str] = ()
) -> tuple[Path, Arrays, Arrays]:
    """Returns a copy of the model that is cut before the steps that magnify rounding, with its inputs and its outputs.

    A tensor at a cut becomes an output, and its readers take ONNX Runtime's value of it as an input. `probes` only become outputs.
    """
    proto, path = onnx.load(model), FOLDER / f"{name}.onnx"
    graph = proto.graph
    names = [*probes, *cuts, graph.output[0].name]
    graph.output.extend(onnx.ValueInfoProto(name=each) for each in names[:-1])
    onnx.save(proto, path)
    outputs = dict(zip(names, session(path).run(names, inputs)))
    given = {f"given {cut}": outputs[cut] for cut in cuts}
    for node in graph.node:
        node.input[:] = [f"given {each}" if each in cuts else each for each in node.input]
    graph.input.extend(onnx.helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, given[x].shape) for x in given)
    onnx.save(proto, path)
    return path, inputs | given, outputs


def piper() -> NDArray[Any]:
    """Returns the speech at 16 kHz, which it also saves. With both noise scales at 0, the voice is the same in each run."""
    model = download("rhasspy/piper-voices", VOICE)
    table = json.loads(download("rhasspy/piper-voices", f"{VOICE}.json").read_text())["phoneme_id_map"]
    ids = [table[phoneme][0] for phoneme in f"^_{'_'.join(PHONEMES)}_$"]
    inputs = {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": np.array([0, 1, 0], "f")}
    [sound] = session(model).run(None, inputs)
    write("piper", model, inputs, {"output": sound})
    speech: NDArray[Any] = np.interp(np.arange(0, sound.size, 22050 / 16000), np.arange(sound.size), sound.ravel())
    with wave.open(str(FOLDER / "speech.wav"), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes((speech * 32767).astype("<i2").tobytes())
    return speech


def kokoro() -> None:
    """A voice has a style for each length of text."""
    model = download(KOKORO, "onnx/model.onnx")
    table = json.loads(download(KOKORO, "tokenizer.json").read_text())["model"]["vocab"]
    styles = np.fromfile(ARGUMENTS.kokoro_voice or download(KOKORO, "voices/af_heart.bin"), "<f4").reshape(-1, 1, 256)
    ids = [table[phoneme] for phoneme in PHONEMES]
    inputs = {"input_ids": np.array([[0, *ids, 0]]), "style": styles[len(ids)], "speed": np.ones(1, "f")}
    steps = ("m_source/l_sin_gen/Transpose_3", "Reshape_3", "STFT", "Where_1")
    phase, source, spectrum, angles = (f"/decoder/decoder/generator/{name}_output_0" for name in steps)
    # The model takes the angles of its source's spectrum, which between voiced sounds is all rounding noise. That noise is much
    # the same for neighbouring inputs, so the spread is taken with the angles of a transform in doubles.
    path, feed, outputs = cut_model("kokoro-angles", model, inputs, [angles], [source])
    frames = np.lib.stride_tricks.sliding_window_view(outputs[source].ravel(), 20)[::5]
    exact = np.angle(np.fft.rfft(frames * np.hanning(21)[:20])).T[None].astype("f")
    nudged = session(path).run(["waveform"], feed | {f"given {angles}": exact})
    write("kokoro", model, inputs, {"waveform": outputs["waveform"]}, nudged, isSound=True)
    # Where it is voiced, the source is a sine of thousands of radians.
    probes = ["/encoder/Gather_output_0", "/decoder/decoder/Unsqueeze_output_0"]  # The durations, and the pitch.
    write("kokoro-cut", *cut_model("kokoro-cut", model, inputs, [phase, spectrum], probes))


def log_mel(speech: NDArray[Any]) -> NDArray[Any]:
    padded = np.pad(np.pad(speech, (0, 480000 - speech.size)), 200, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, 400)[:480000:160]
    power = abs(np.fft.rfft(frames * np.hanning(401)[:400])) ** 2
    mels = np.linspace(0, 15 + 27 * np.log(8) / np.log(6.4), 82)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * 6.4 ** ((mels - 15) / 27))
    filters = [
        np.interp(np.arange(201) * 40, edges[i : i + 3], [0, 2 / (edges[i + 2] - edges[i]), 0]) for i in range(80)
    ]
    levels = np.log10(np.maximum(np.array(filters) @ power.T, 1e-10))
    features: NDArray[Any] = (np.maximum(levels, levels.max() - 8) + 4) / 4
    return features[None].astype("f")


def greedy(model: Path, prompt: list[int], count: int, inputs: Arrays, end: int = -1) -> tuple[list[int], Arrays]:
    """Returns the likeliest tokens, and the scores from which the first was chosen."""
    runtime = session(model)
    ports = {port.name: port for port in runtime.get_inputs()}
    outputs = [port.name for port in runtime.get_outputs() if port.name.startswith(("logits", "present"))]
    cache: Arrays = {
        key: np.zeros((1, port.shape[1], 0, 64), "e" if "float16" in port.type else "f")
        for key, port in ports.items()
        if key.startswith("past")
    }
    tokens: list[int] = []
    while len(tokens) < count and end not in tokens:
        ids, length = tokens[-1:] or prompt, len(prompt) + len(tokens)
        offered = inputs | cache | {"input_ids": np.array([ids]), "attention_mask": np.ones((1, length), np.int64)}
        offered |= {"position_ids": np.arange(length)[None, -len(ids) :], "use_cache_branch": np.array([bool(tokens)])}
        logits, *presents = runtime.run(outputs, {key: offered[key] for key in ports})
        cache |= {key.replace("present", "past_key_values"): x for key, x in zip(outputs[1:], presents) if x.size}
        if not tokens:
            first = logits
        tokens.append(int(logits[0, -1].argmax()))
    return tokens, {"logits": first}


def without_cache(name: str, merged: Path) -> Path:
    """Returns a copy of a merged decoder that has only its branch for the prompt."""
    proto, path = onnx.load(merged), FOLDER / f"{name}.onnx"
    graph = proto.graph
    [choice] = [node for node in graph.node if node.op_type == "If"]
    branch = onnx.helper.get_node_attr_value(choice, "else_branch")
    graph.node.remove(choice)
    graph.node.extend(branch.node)
    graph.initializer.extend(branch.initializer)
    del graph.output[:]
    graph.output.append(branch.output[0])
    inputs = [port for port in graph.input if not port.name.startswith(("past", "use_cache"))]
    del graph.input[:]
    graph.input.extend(inputs)
    onnx.save(proto, path)
    return path


def cut_at_rounding(name: str, model: Path, inputs: Arrays) -> None:
    """A value that is quantized to another step in one layer changes all the layers after it."""
    rounded = [node.input[0] for node in onnx.load(model).graph.node if node.op_type == "DynamicQuantizeLinear"]
    write(name, *cut_model(name, model, inputs, [each for each in rounded if each not in inputs]))


def whisper() -> None:
    inputs = {"input_features": log_mel(piper())}
    for suffix in ("", "_quantized"):
        encoder, decoder = (
            download("Xenova/whisper-tiny", f"onnx/{part}{suffix}.onnx")
            for part in ("encoder_model", "decoder_model_merged")
        )
        runtime = session(encoder)
        feeds = [inputs, *nudges(inputs, "input_features")]
        states, *nudged = (runtime.run(["last_hidden_state"], each)[0] for each in feeds)
        write(f"whisper-encoder{suffix}", encoder, inputs, {"last_hidden_state": states}, nudged)
        prompt = [50258, 50259, 50359, 50363]
        name, heard = f"whisper-decoder{suffix}", {"encoder_hidden_states": states}
        tokens, _ = greedy(decoder, prompt, 20, heard, end=50257)
        # Only outside the branch are the int8 products exact.
        branch, feed = without_cache(f"{name}-prompt", decoder), heard | {"input_ids": np.array([prompt])}
        runtime = session(branch)
        scores, *nudged = (runtime.run(None, each)[0] for each in [feed, *nudges(feed, "encoder_hidden_states")])
        write(name, decoder, heard, {"logits": scores}, nudged, prompt=prompt, tokens=tokens)
        if suffix:
            cut_at_rounding("whisper-encoder_quantized-cut", encoder, inputs)
            cut_at_rounding(f"{name}-cut", branch, feed)


def smollm() -> None:
    """The exports are those of ONNX Runtime's own builder. An accuracy level of 1 keeps the activations in floats."""
    for precision, provider in [("int4", "cpu"), ("fp16", "cuda")]:
        folder = FOLDER / f"smol-{precision}"
        if not (folder / "model.onnx").exists():
            builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-m", SMOLLM, "-o", str(folder)]
            options = ["-c", str(FOLDER / "builder"), "--extra_options", "accuracy_level=1", "hf_token=false"]
            subprocess.run([*builder, "-p", precision, "-e", provider, *options], check=True)
        # "Once upon a time, there was"
        model, prompt = folder / "model.onnx", [6403, 1980, 253, 655, 28, 665, 436]
        tokens, scores = greedy(model, prompt, 64, {})
        write(f"smollm-{precision}", model, {}, scores, prompt=prompt, tokens=tokens)


if __name__ == "__main__":
    FAMILIES = {"piper": piper, "kokoro": kokoro, "whisper": whisper, "smollm": smollm}
    for family in ARGUMENTS.families or FAMILIES:
        FAMILIES[family]()
