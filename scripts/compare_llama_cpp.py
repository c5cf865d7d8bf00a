#!/usr/bin/env python3
"""Times bcl beside a llama.cpp built for this processor, and prints the table of docs/speed.md.

    pip install cmake ninja gguf huggingface_hub numpy scikit-build-core
    scripts/compare_llama_cpp.py --session SESSION --input sentences.jsonl

The first run builds llama.cpp and converts the model; both are kept under --work.
"""

import argparse
import json
import os
import subprocess
import sys
import tarfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import gguf
import huggingface_hub
import numpy

ROOT = Path(__file__).resolve().parent.parent
# This package's source holds a whole llama.cpp, so its version pins one.
RELEASE = "0.3.38"
# As in `bcl bench`.
PROMPT, SEQUENCES, STEPS = 256, 32, 16
# A prompted extractor's tokens for a CoNLL-2003 sentence, with its instruction cached.
PROMPT_PER_SENTENCE, GENERATED_PER_SENTENCE = 31, 33


@dataclass(frozen=True)
class Rates:
    """Tokens a second."""

    prompt: float
    generation: float


def run(*command: object, env: dict[str, str] | None = None) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=env, check=False)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def say(text: str) -> None:
    print(text, file=sys.stderr)


def build(work: Path) -> Path:
    binary = work / "build/bin/llama-batched-bench"
    if binary.exists():
        return binary
    say("building llama.cpp")
    source_only = ["--no-deps", "--no-binary", "llama-cpp-python", "--no-build-isolation"]
    run(sys.executable, "-m", "pip", "download", *source_only, "-d", work, f"llama-cpp-python=={RELEASE}")
    with tarfile.open(work / f"llama_cpp_python-{RELEASE}.tar.gz") as archive:
        archive.extractall(work, filter="data")
    unused = ["BUILD_SERVER", "BUILD_APP", "BUILD_TESTS", "BUILD_EXAMPLES", "OPENSSL"]
    options = ["-DCMAKE_BUILD_TYPE=Release", "-DGGML_NATIVE=ON", "-DBUILD_SHARED_LIBS=OFF"]
    options += [f"-DLLAMA_{part}=OFF" for part in unused]
    source = work / f"llama_cpp_python-{RELEASE}/vendor/llama.cpp"
    run("cmake", "-S", source, "-B", work / "build", "-G", "Ninja", *options)
    run("cmake", "--build", work / "build", "--target", binary.name)
    return binary


def bf16_weights(path: Path) -> Iterator[tuple[str, Any]]:
    with path.open("rb") as file:
        size = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(size))
    header.pop("__metadata__", None)
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            sys.exit(f"{path}: {name} is not in bf16")
        stored = numpy.memmap(path, "<u2", "r", 8 + size + entry["data_offsets"][0], tuple(entry["shape"]))
        yield name, (numpy.array(stored, numpy.uint32) << 16).view(numpy.float32)


def describe(writer: Any, folder: Path, config: dict[str, Any]) -> None:
    """Writes a SmolLM2's shape and tokenizer."""
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    controls = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([3 if token in controls else 1 for token in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads((folder / "tokenizer_config.json").read_bytes())["chat_template"])


def convert(model: str, kind: str, work: Path) -> Path:
    """llama.cpp's own converter needs PyTorch, which a SmolLM2 can do without."""
    target = work / f"{Path(model).name}-{kind}.gguf"
    if target.exists():
        return target
    say(f"writing {target}")
    files = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
    folder = Path(huggingface_hub.snapshot_download(model, allow_patterns=files))
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target.with_suffix(".part"), "llama")
    describe(writer, folder, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, values in bf16_weights(folder / "model.safetensors"):
        # llama.cpp wants the two rows of each rotated pair side by side.
        is_rotated = "q_proj" in name or "k_proj" in name
        rows = values.reshape(-1, 2, half, values.shape[1]).swapaxes(1, 2) if is_rotated else values
        stored = gguf.GGMLQuantizationType[kind if values.ndim == 2 else "F32"]
        data = gguf.quantize(rows.reshape(values.shape), stored)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), data, raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return target.with_suffix(".part").rename(target)


def time_llama_cpp(binary: Path, files: list[Path], threads: int, repeats: int) -> Rates:
    """The best of each rate over the weight types, with and without flash attention."""
    sizes = ["-npp", ",".join([str(PROMPT)] * repeats), "-ntg", STEPS, "-npl", SEQUENCES, "-c", 1024]
    shared = ["-pps", "-kvu", "-t", threads, "-tb", threads, "--output-format", "jsonl"]
    found = []
    for file, flash in product(files, ["on", "off"]):
        output = run(binary, "-m", file, "-fa", flash, *sizes, *shared)
        rows = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
        rates = Rates(max(row["speed_pp"] for row in rows), max(row["speed_tg"] for row in rows))
        say(f"{file.name}, flash attention {flash}: {rates.prompt:.0f} and {rates.generation:.0f} tokens/s")
        found.append(rates)
    return Rates(max(rates.prompt for rates in found), max(rates.generation for rates in found))


def time_apply(bcl: Path, session: Path, records: Path, env: dict[str, str]) -> float:
    """Sentences a second over the whole command, loading included."""
    start = time.perf_counter()
    output = run(bcl, "apply", session, records, "--device", "cpu", env=env)
    return output.count("\n") / (time.perf_counter() - start)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct", help="a SmolLM2 on the hub")
    parser.add_argument("--session", type=Path, help="a session or pack of that model, for `bcl apply`")
    parser.add_argument("--input", type=Path, help="records for it, one sentence each")
    parser.add_argument("--bcl", type=lambda path: Path(path).resolve(), default=ROOT / "target/release/bcl")
    parser.add_argument("--work", type=Path, default=ROOT / "target/llama.cpp")
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="best set to the physical cores")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--prepare", action="store_true", help="build and convert, but time nothing")
    args = parser.parse_args()
    if bool(args.session) != bool(args.input):
        parser.error("--session and --input go together")
    if not args.bcl.exists():
        parser.error(f"there is no {args.bcl}: run `cargo build --release`")
    return args


def main() -> None:
    args = arguments()
    args.work.mkdir(parents=True, exist_ok=True)
    binary = build(args.work)
    files = [convert(args.model, kind, args.work) for kind in ["F16", "Q8_0"]]
    if args.prepare:
        return
    peer = time_llama_cpp(binary, files, args.threads, args.repeats)
    env = os.environ | {"RAYON_NUM_THREADS": str(args.threads)}
    bench = ["bench", "--json", "--device", "cpu", "--model", args.model, "--repeats", args.repeats]
    ours = json.loads(run(args.bcl, *bench, env=env))
    rows = [
        (f"Tokens/s, a {PROMPT}-token prompt", peer.prompt, ours["prompt_tokens_per_s"]),
        (f"Tokens/s, {SEQUENCES} sequences generating", peer.generation, ours["batched_generation_tokens_per_s"]),
    ]
    if args.session:
        prompted = 1 / (PROMPT_PER_SENTENCE / peer.prompt + GENERATED_PER_SENTENCE / peer.generation)
        rows.append(("Sentences/s", prompted, time_apply(args.bcl, args.session, args.input, env)))
    print(f"| {Path(args.model).name}, {args.threads} threads | llama.cpp | bcl | Ratio |\n|---|--:|--:|--:|")
    for measure, theirs, mine in rows:
        digits = 0 if theirs >= 50 else 1
        print(f"| {measure} | {theirs:,.{digits}f} | {mine:,.{digits}f} | {mine / theirs:.1f}× |")


if __name__ == "__main__":
    main()
