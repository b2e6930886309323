"""The tree of tokens that every backend runs, and the cache of contexts."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch


@dataclass(eq=False)
class Node:
    """A run of tokens that sees its ancestors and nothing else: a line of a context, or a reply."""

    parent: "Node | None"
    capacity: int
    tokens: list[int] = field(default_factory=list)
    """The tokens that have been run."""
    memory: Any = None
    """The keys and values of those tokens, in the backend's own form."""
    hidden_sum: torch.Tensor | float = 0.0

    def __post_init__(self) -> None:
        self.start: int = 0 if self.parent is None else self.parent.start + self.parent.capacity

    def path(self) -> list["Node"]:
        """From the root down to this node."""
        return [self] if self.parent is None else [*self.parent.path(), self]


Feed = tuple[Node, Sequence[int]]
Extend = Callable[[Sequence[Feed]], torch.Tensor]


class Backend(Protocol):
    """Runs a language model. Its callers take turns."""

    name: str
    bytes_per_token: int
    """The size of a token's keys and values."""
    bytes_per_step: int
    """The size of the weights that a sampling step reads."""
    tokens_per_step: int
    """How many tokens a step runs in little more time than one. Above 1, tokens that are fed need not be kept."""

    def open(self, lines: Sequence[Node], replies: Sequence[Node]) -> Extend:
        """Start on a batch's nodes, parents first. The result runs feeds, and gives their hidden states, a row a token.

        The caller adds the tokens that it keeps to their nodes. A line is fed whole, and then keeps its `memory`.
        """

    def logits(self, hidden: torch.Tensor) -> torch.Tensor:
        """The next token's logits, for each row of hidden states."""


class ContextCache:
    """The most recently used lines, up to a number of tokens. A line is found under the node that it follows."""

    def __init__(self, max_tokens: int) -> None:
        self.max_tokens = max_tokens
        self.tokens = 0
        self._nodes: OrderedDict[tuple[Node | None, tuple[int, ...]], Node] = OrderedDict()

    def get(self, parent: Node | None, line: tuple[int, ...]) -> Node | None:
        """The node of `line` after `parent`, if it is kept."""
        return self._nodes.get((parent, line))

    def keep(self, last: Node) -> None:
        """Keep a context. Its later lines count as older, so that no line outlives the one before it."""
        for node in reversed(last.path()):
            key = (node.parent, tuple(node.tokens))
            self.tokens += 0 if key in self._nodes else node.capacity
            self._nodes[key] = node
            self._nodes.move_to_end(key)
        while self.tokens > self.max_tokens:
            self.tokens -= self._nodes.popitem(last=False)[1].capacity

    def clear(self) -> None:
        """Forget every context."""
        self._nodes.clear()
        self.tokens = 0
