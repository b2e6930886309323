"""The portable path: the model's own forward pass, on any device, with each tree packed into one sequence."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import torch
from transformers import DynamicCache

from chai_hf.model.backbone import text_body
from chai_hf.model.proposer.backends.tree import Extend, Feed, Node


class PortableBackend:
    """Stores a context's keys and values once. A 4D mask lets each reply see the context and itself."""

    tokens_per_step = 1

    def __init__(self, language_model: Any, name: str, bytes_per_step: int) -> None:
        self.name, self.bytes_per_step = name, bytes_per_step
        self._model, self._body = language_model, text_body(language_model)
        config = language_model.config.get_text_config()
        self.bytes_per_token = 2 * config.num_hidden_layers * config.hidden_size * language_model.dtype.itemsize
        self._token = torch.zeros(1, 1, dtype=torch.long, device=language_model.device)
        self._output = self._body(input_ids=self._token, use_cache=False)

    def open(self, lines: Sequence[Node], replies: Sequence[Node]) -> Extend:
        """See `Backend.open`."""
        return _PackedBatch(self._body, lines, replies).extend

    def logits(self, hidden: torch.Tensor) -> torch.Tensor:
        """See `Backend.logits`. The model's own forward pass makes them, as each family scales or caps them its way."""
        output = replace(self._output, last_hidden_state=hidden[None].to(self._output.last_hidden_state.dtype))
        with patch.object(self._body, "forward", lambda *_, **__: output):
            return self._model(input_ids=self._token, use_cache=False).logits[0].float()


class _PackedBatch:
    """A row for each tree. Each slot of the cache is owned by a node, or by padding, which is node 0."""

    def __init__(self, model: Any, lines: Sequence[Node], replies: Sequence[Node]) -> None:
        self.model, self.lines = model, set(lines)
        nodes = [*lines, *replies]
        roots = {node: row for row, node in enumerate(node for node in lines if node.parent is None)}
        self.number = {node: at for at, node in enumerate(nodes, 1)}
        self.row = {node: roots[node.path()[0]] for node in nodes}
        pairs = [(0, 0), *((self.number[node], self.number[seen]) for node in nodes for seen in node.path())]
        self.sees = torch.zeros(len(nodes) + 1, len(nodes) + 1, dtype=torch.bool, device=model.device)
        self.sees[tuple(torch.tensor(pairs, device=model.device).T)] = True
        self.rows = len(roots)
        self.cache = DynamicCache()
        known = [(node, node.tokens) for node in lines if node.memory is not None]
        grid, starts = self._lay_out(known)
        self.owners, self.positions = grid[..., 0], grid[..., 1]
        if known:
            layers, _, heads, _, width = known[0][0].memory.shape
            memory = known[0][0].memory.new_zeros(layers, 2, self.rows, heads, grid.shape[1], width)
            for (node, tokens), start in zip(known, starts, strict=True):
                memory[:, :, self.row[node], :, start : start + len(tokens)] = node.memory
            for layer, (keys, values) in enumerate(memory):
                self.cache.update(keys, values, layer)

    def extend(self, feeds: Sequence[Feed]) -> torch.Tensor:
        grid, starts = self._lay_out(feeds)
        owners, positions, tokens = grid.unbind(-1)
        earlier, width = self.owners.shape[1], owners.shape[1]
        self.owners = torch.cat([self.owners, owners], dim=1)
        causal = torch.ones(width, earlier + width, dtype=torch.bool, device=owners.device).tril(earlier)
        visible = self.sees[owners[:, :, None], self.owners[:, None, :]] & causal
        self.positions = torch.cat([self.positions, positions], dim=1)
        mask = self._mask(visible, positions[:, :, None] - self.positions[:, None, :])
        hidden = self.model(
            input_ids=tokens, position_ids=positions, attention_mask=mask, cache=self.cache, use_cache=True
        ).last_hidden_state
        if any(node in self.lines for node, _ in feeds):
            fresh = torch.stack(
                [torch.stack([layer.keys[:, :, earlier:], layer.values[:, :, earlier:]]) for layer in self.cache.layers]
            )
            for (node, fed), start in zip(feeds, starts, strict=True):
                if node in self.lines:
                    node.memory = fresh[:, :, self.row[node], :, start : start + len(fed)].clone()
        places = [
            self.row[node] * width + start + at
            for (node, fed), start in zip(feeds, starts, strict=True)
            for at in range(len(fed))
        ]
        return hidden.flatten(0, 1)[torch.tensor(places, device=hidden.device)].float()

    def _mask(self, visible: torch.Tensor, distance: torch.Tensor) -> Any:
        """What is added to the attention scores. Where only some layers see through a window, one for each kind."""
        config, dtype = self.model.config, self.model.dtype
        window = getattr(config, "sliding_window", None)
        full, sliding = (
            torch.where(seen, 0.0, torch.finfo(dtype).min / 2).to(dtype)[:, None]
            for seen in (visible, visible & (distance < window) if window else visible)
        )
        if window and getattr(config, "layer_types", None):
            return {"full_attention": full, "sliding_attention": sliding}
        return sliding

    def _lay_out(self, feeds: Sequence[Feed]) -> tuple[torch.Tensor, list[int]]:
        """Each token's (owner, position, id) by row and column, and the column where each feed starts."""
        rows: list[list[tuple[int, int, int]]] = [[] for _ in range(self.rows)]
        starts = []
        for node, tokens in feeds:
            starts.append(len(rows[self.row[node]]))
            first = node.start + (0 if node in self.lines else len(node.tokens))
            rows[self.row[node]] += [(self.number[node], at, token) for at, token in enumerate(tokens, first)]
        width = max(map(len, rows))
        padded = [row + [(0, 0, 0)] * (width - len(row)) for row in rows]
        return torch.tensor(padded, dtype=torch.long, device=self.model.device).view(self.rows, width, 3), starts


class PlainBackend(PortableBackend):
    """A whole forward pass for every feed. Slow, but right for any causal model: recurrent ones and ALiBi too."""

    def open(self, lines: Sequence[Node], replies: Sequence[Node]) -> Extend:
        """See `Backend.open`."""
        return self._extend

    def _extend(self, feeds: Sequence[Feed]) -> torch.Tensor:
        fed, hidden = dict(feeds), []
        for node, tokens in feeds:
            whole = [token for seen in node.path() for token in (*seen.tokens, *fed.get(seen, ()))]
            output = self._body(input_ids=torch.tensor([whole], device=self._model.device), use_cache=False)
            hidden.append(output.last_hidden_state[0, -len(tokens) :])
        return torch.cat(hidden).float()
