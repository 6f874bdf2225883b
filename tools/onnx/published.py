"""Downloads published models, and writes ONNX Runtime's answers for published.ts to compare with.

python tools/onnx/published.py FOLDER [piper | kokoro | whisper | smollm ...]
"""

import json
import subprocess
import sys
import wave
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]

FOLDER = Path(sys.argv[1]).resolve()
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
PHONEMES = "ðə wˈɛðɚ ɪz nˈaɪs tədˈeɪ."  # noqa: RUF001
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"


def download(repository: str, file: str) -> Path:
    path = FOLDER / repository / file
    if not path.exists():
        from huggingface_hub import hf_hub_download

        hf_hub_download(repository, file, local_dir=FOLDER / repository)
    return path


def session(model: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options)


def write(name: str, model: Path, inputs: Arrays, expected: NDArray[Any], **settings: object) -> None:
    """`expected` is the model's first output."""
    folder = FOLDER / "cases" / name
    folder.mkdir(parents=True, exist_ok=True)
    for key, array in {**inputs, "expected": expected.astype(np.float32)}.items():
        np.save(folder / f"{key}.npy", array)
    (folder / "case.json").write_text(json.dumps({"model": str(model), "inputs": list(inputs), **settings}))


def piper() -> NDArray[Any]:
    """Returns the speech at 16 kHz, which it also saves. With both noise scales at 0, the voice is the same in each run."""
    model = download("rhasspy/piper-voices", VOICE)
    table = json.loads(download("rhasspy/piper-voices", f"{VOICE}.json").read_text())["phoneme_id_map"]
    ids = [table[phoneme][0] for phoneme in f"^_{'_'.join(PHONEMES)}_$"]
    inputs = {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": np.array([0, 1, 0], "f")}
    [sound] = session(model).run(None, inputs)
    write("piper", model, inputs, sound)
    speech: NDArray[Any] = np.interp(np.arange(0, sound.size, 22050 / 16000), np.arange(sound.size), sound.ravel())
    with wave.open(str(FOLDER / "speech.wav"), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes((speech * 32767).astype("<i2").tobytes())
    return speech


def kokoro() -> None:
    """The style is made up, so that no voice file is needed."""
    model = download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx")
    style = np.random.default_rng(1).normal(0, 0.1, (1, 256)).astype("f")
    inputs = {"input_ids": np.array([[0, 50, 83, 54, 156, 57, 135, 0]]), "style": style, "speed": np.ones(1, "f")}
    runtime = session(model)
    [sound] = runtime.run(None, inputs)
    write("kokoro", model, inputs, sound)
    # The phase of its source is ill-conditioned. This shows how far ONNX Runtime's own result moves by rounding.
    nudged = [runtime.run(None, inputs | {"style": np.nextafter(style, side)})[0] for side in np.array([-9, 9], "f")]
    write("kokoro", model, inputs, sound, spread=max(distance(other, sound) for other in nudged))


def distance(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))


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


def greedy(name: str, model: Path, prompt: list[int], count: int, inputs: Arrays, end: int = -1) -> None:
    """Writes the likeliest tokens, and the scores from which the first was chosen."""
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
    write(name, model, inputs, first, prompt=prompt, tokens=tokens)


def whisper() -> None:
    inputs = {"input_features": log_mel(piper())}
    for suffix in ("", "_quantized"):
        encoder, decoder = (
            download("Xenova/whisper-tiny", f"onnx/{part}{suffix}.onnx")
            for part in ("encoder_model", "decoder_model_merged")
        )
        runtime = session(encoder)
        [states] = runtime.run(["last_hidden_state"], inputs)
        # A value that is rounded to another step in one layer changes all the layers after it.
        [nudged] = runtime.run(["last_hidden_state"], {key: x * np.float32(1 + 2**-22) for key, x in inputs.items()})
        write(f"whisper-encoder{suffix}", encoder, inputs, states, spread=distance(nudged, states))
        prompt = [50258, 50259, 50359, 50363]
        greedy(f"whisper-decoder{suffix}", decoder, prompt, 20, {"encoder_hidden_states": states}, end=50257)


def smollm() -> None:
    """The exports are those of ONNX Runtime's own builder. An accuracy level of 1 keeps the activations in floats."""
    for precision, provider in [("int4", "cpu"), ("fp16", "cuda")]:
        folder = FOLDER / f"smol-{precision}"
        if not (folder / "model.onnx").exists():
            builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-m", SMOLLM, "-o", str(folder)]
            options = ["-c", str(FOLDER / "builder"), "--extra_options", "accuracy_level=1", "hf_token=false"]
            subprocess.run([*builder, "-p", precision, "-e", provider, *options], check=True)
        # "Once upon a time, there was"
        greedy(f"smollm-{precision}", folder / "model.onnx", [6403, 1980, 253, 655, 28, 665, 436], 64, {})


if __name__ == "__main__":
    FAMILIES = {"piper": piper, "kokoro": kokoro, "whisper": whisper, "smollm": smollm}
    for family in sys.argv[2:] or FAMILIES:
        FAMILIES[family]()
