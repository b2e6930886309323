"""Sampling alone, beside llama.cpp with 8-bit weights. Needs `pip install gguf`, and llama.cpp on the PATH."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.workload import load_seller, machine, parser, seconds
from chai_hf.model.proposer.adapter import merged_copy
from chai_hf.model.proposer.backends.tree import Backend, Node

CONTEXT, REPLIES, STEPS, RUNS = 64, 5, 24, 5
PROGRAM = "llama-batched-bench"


@torch.no_grad()
def sample_blindly(backend: Backend, context: int, replies: int, steps: int) -> tuple[float, float]:
    """The seconds of one context, and of stepping its replies, logits included, through tokens that all differ.

    Each step takes one token a reply: nothing is guessed.
    """
    line = Node(None, context)
    nodes = [Node(line, steps) for _ in range(replies)]
    extend = backend.open([line], nodes)

    def step_all() -> None:
        for step in range(steps):
            backend.logits(extend([(node, [step + 30 * at]) for at, node in enumerate(nodes)]))
            for at, node in enumerate(nodes):
                node.tokens.append(step + 30 * at)

    return seconds(extend, [(line, range(context))]), seconds(step_all)


def write_gguf(model: Any, path: Path) -> None:
    """A Llama model's weights in Q8_0, for timing alone: it has no tokenizer, and its rotary pairs keep our order."""
    import gguf

    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in model.named_parameters():
        kind = gguf.GGMLQuantizationType.Q8_0 if weight.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(str(names.get_name(name, [".weight"])), gguf.quantize(weight.numpy(), kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def run_llama_cpp(path: Path, attention: str) -> tuple[float, float]:
    """The same two times, as llama.cpp reports them. The replies share one context."""
    shape = ["-pps", "-kvu", "-c", 512, "-npp", CONTEXT, "-ntg", STEPS, "-npl", REPLIES, "-fa", attention]
    command = [PROGRAM, "-m", path, "-t", torch.get_num_threads(), *shape, "--output-format", "jsonl"]
    for _ in range(5):  # its logger can exit before it has printed
        ran = subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True)
        for line in ran.stdout.splitlines():
            if line.startswith("{"):
                return json.loads(line)["t_pp"], json.loads(line)["t_tg"]
    raise SystemExit(f"{PROGRAM} printed no result: {ran.stderr[-300:]}")


def main() -> None:
    """Print the median times of both."""
    seller = load_seller(parser(__doc__).parse_args())
    if shutil.which(PROGRAM) is None or seller.model.config.text_config.model_type != "llama":
        raise SystemExit(f"this needs {PROGRAM}, from a llama.cpp built for this CPU, and a Llama backbone")
    with tempfile.TemporaryDirectory() as folder:
        write_gguf(merged_copy(seller.model.language_model, torch.float32), path := Path(folder) / "model.gguf")
        runs = [
            [
                sample_blindly(seller.proposer.backend, CONTEXT, REPLIES, STEPS),
                *(run_llama_cpp(path, attention) for attention in ("on", "off")),
            ]
            for _ in range(RUNS)
        ]
    print(f"{machine()}\na context of {CONTEXT} tokens, then {REPLIES} replies of {STEPS}")
    times = np.median(runs, axis=0)
    for name, row in zip(("chai-hf", "llama.cpp, flash attention", "llama.cpp"), times, strict=True):
        print(f"{name}: context {row[0]:.3f} s, replies {row[1]:.3f} s; {row.sum() / times[0].sum():.2f}× our time")


if __name__ == "__main__":
    main()
