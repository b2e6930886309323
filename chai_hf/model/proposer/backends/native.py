"""The fast path: a Llama or GPT-2 model with int8 weights, run by one call into C for each step."""

import ctypes
import mmap
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from chai_hf.model.proposer.backends.kernel import Block, Layer, Linear, Model, Norm, Unsupported, load_kernel
from chai_hf.model.proposer.backends.layers import KernelLinear
from chai_hf.model.proposer.backends.tree import Extend, Feed, Node

_TOKENS_AT_ONCE = 96  # their activations stay in the second-level cache
_MADV_PAGEOUT = 21


class NativeBackend:
    """Holds its own packed copy of the weights, so the model, and what it saves, stay as they were."""

    name = "native"

    def __init__(self, language_model: Any, positions: int) -> None:
        config = language_model.config
        _check_supported(language_model)
        self._held: list[Any] = []  # whatever the C structures point to
        self.bytes_per_step = 0
        body, llama = language_model.base_model, config.model_type == "llama"
        head = config.head_dim if llama else config.hidden_size // config.num_attention_heads
        key_heads = config.num_key_value_heads if llama else config.num_attention_heads
        inner = config.intermediate_size if llama else config.n_inner or 4 * config.hidden_size
        self._kernel = load_kernel(head, config.num_attention_heads // key_heads, (config.hidden_size, inner))
        self.tokens_per_step = self._kernel.tokens_per_step

        layers = (
            [self._llama_layer(layer) for layer in body.layers]
            if llama
            else [self._gpt2_layer(layer) for layer in body.h]
        )
        self._head = self._packed(language_model.get_output_embeddings())
        self._embeddings = language_model.get_input_embeddings().weight.detach()
        self._learned_positions = None if llama else body.wpe.weight.detach()
        cos = sin = None
        if llama:
            cos, sin = (self._floats(table) for table in body.rotary_emb(torch.zeros(1), torch.arange(positions)[None]))
        self._held.append(array := (Layer * len(layers))(*layers))
        last, epsilon = (body.norm, config.rms_norm_eps) if llama else (body.ln_f, config.layer_norm_epsilon)
        self._model = Model(
            ctypes.addressof(array),
            cos,
            sin,
            self._norm(last),
            len(layers),
            config.hidden_size,
            key_heads,
            llama,
            epsilon,
        )
        widest = max(layers[0].qkv.outputs, layers[0].up.outputs, config.hidden_size)
        self._scratch = torch.zeros(3, _TOKENS_AT_ONCE * widest, dtype=torch.float32)
        self._positions = positions
        self.bytes_per_token = len(layers) * key_heads * head * 2 * 2

    def open(self, lines: Sequence[Node], replies: Sequence[Node]) -> Extend:
        """See `Backend.open`."""
        index: dict[Node | None, int] = {None: -1, **{node: at for at, node in enumerate([*lines, *replies])}}
        blocks = (Block * (len(index) - 1))()
        for at, node in enumerate([*lines, *replies]):
            if node.start + node.capacity > self._positions:
                raise ValueError(f"{node.start + node.capacity} tokens do not fit in {self._positions} positions")
            stride = -(-node.capacity // 16) * 16
            if node.memory is None:
                node.memory = np.zeros(stride * self.bytes_per_token, np.uint8)
            blocks[at] = Block(node.memory.ctypes.data, stride, node.capacity, index[node.parent], node.start)

        twins: dict[Node, Node] = {}  # of replies that are alike so far, one is run, and holds the keys and values

        def extend(feeds: Sequence[Feed]) -> torch.Tensor:
            if any(len(node.tokens) + len(tokens) > node.capacity for node, tokens in feeds):
                raise ValueError("more tokens were fed than their node has room for")
            rows: list[tuple[int, int, int, int]] = []
            places: list[int] = []
            leaders: dict[tuple[Any, ...], tuple[Node, int]] = {}
            for node, tokens in feeds:
                said = (node.parent, node.capacity, tuple(node.tokens), tuple(tokens))
                leader, first = leaders.setdefault(said, (node, len(rows)))
                places += range(first, first + len(tokens))
                if leader is not node:
                    twins[node] = leader
                    continue
                if node in twins:
                    node.memory[:] = twins.pop(node).memory
                rows += [(index[node], at, node.start + at, token) for at, token in enumerate(tokens, len(node.tokens))]
            return self._forward(blocks, np.array(rows, np.int32))[places]

        return extend

    def logits(self, hidden: torch.Tensor) -> torch.Tensor:
        """See `Backend.logits`."""
        return self._head(hidden)

    def _forward(self, blocks: Any, rows: np.ndarray) -> torch.Tensor:
        hidden = self._embeddings[torch.from_numpy(rows[:, 3])].float()
        if self._learned_positions is not None:
            hidden += self._learned_positions[torch.from_numpy(rows[:, 2])]
        places = np.ascontiguousarray(rows[:, :2])
        scratch = [part.data_ptr() for part in self._scratch]
        for start in range(0, len(rows), _TOKENS_AT_ONCE):
            count = min(_TOKENS_AT_ONCE, len(rows) - start)
            tokens, states = places[start:].ctypes.data, hidden[start:].data_ptr()
            self._kernel.forward(
                ctypes.addressof(self._model), blocks, tokens, count, states, *scratch, torch.get_num_threads()
            )
        return hidden

    def _llama_layer(self, layer: Any) -> Layer:
        attention, mlp = layer.self_attn, layer.mlp
        return Layer(
            self._norm(layer.input_layernorm),
            self._norm(layer.post_attention_layernorm),
            self._linear(attention.q_proj, attention.k_proj, attention.v_proj),
            self._linear(attention.o_proj),
            self._linear(mlp.gate_proj, mlp.up_proj),
            self._linear(mlp.down_proj),
        )

    def _gpt2_layer(self, layer: Any) -> Layer:
        linears = (layer.attn.c_attn, layer.attn.c_proj, layer.mlp.c_fc, layer.mlp.c_proj)
        return Layer(self._norm(layer.ln_1), self._norm(layer.ln_2), *map(self._linear, linears))

    def _norm(self, module: Any) -> Norm:
        bias = getattr(module, "bias", None)
        return Norm(self._floats(module.weight), None if bias is None else self._floats(bias))

    def _linear(self, *modules: Any) -> Linear:
        return self._packed(*modules).layer

    def _packed(self, *modules: Any) -> KernelLinear:
        packed = KernelLinear(self._kernel, *modules)
        self._held += packed.held
        self.bytes_per_step += packed.held[0].nbytes
        for module in modules:
            _page_out(module.weight)
        return packed

    def _floats(self, tensor: torch.Tensor) -> int:
        self._held.append(tensor.detach().float().contiguous().clone())
        return self._held[-1].data_ptr()


def _page_out(weight: torch.Tensor) -> None:
    """Let Linux drop a weight's pages, which it reads from the model's file again if they are ever needed."""
    if sys.platform == "linux":
        offset = weight.data_ptr() % mmap.PAGESIZE
        start, size = ctypes.c_void_p(weight.data_ptr() - offset), ctypes.c_size_t(weight.nbytes + offset)
        ctypes.CDLL(None).madvise(start, size, _MADV_PAGEOUT)


def _check_supported(language_model: Any) -> None:
    config = language_model.config
    if language_model.device.type != "cpu":
        raise Unsupported("the kernel runs on a CPU")
    if config.model_type == "llama":
        known = config.hidden_act == "silu" and config.rope_parameters["rope_type"] in ("default", "linear", "llama3")
    else:
        known = config.model_type == "gpt2" and config.activation_function == "gelu_new" and config.scale_attn_weights
        known = known and not config.scale_attn_by_inverse_layer_idx
    if not known:
        raise Unsupported(f"the kernel runs standard Llama and GPT-2 models, and this {config.model_type} is neither")
