"""Sampling replies to the end of their lines, several tokens a step where the next ones can be guessed.

A step on a CPU waits for memory, so a few more tokens in it cost little. Each reply's random numbers are fixed
beforehand, and a guess is kept only if it is the token that they draw: guessing changes the time, and never a result.
"""

from bisect import bisect_left
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from chai_hf.model.proposer.backends.tree import Backend, Extend, Feed, Node

Choice = tuple[Sequence[int], Sequence[float]]
"""The likeliest next tokens, and their cumulative probabilities."""

_RUNS = {4: 0.95, 3: 0.85, 2: 0.7, 1: 0.4}
"""A guess follows the longest run of tokens that was seen before. For each length, roughly how often it is right."""
_LEAST_CHANCE = 0.3
_KEPT_RUNS, _KEPT_TOKENS = 50_000, 6
_MOST_GUESSES = 8
_BLOCK = 64


class Sampler:
    """Samples at the config's temperature and top-k. It remembers what followed each short run of tokens."""

    def __init__(self, backend: Backend, config: Any, ends_line: Callable[[int], bool]) -> None:
        self.backend, self.config, self.ends_line = backend, config, ends_line
        self._followed: OrderedDict[tuple[int, ...], Choice] = OrderedDict()

    def clear(self) -> None:
        """Forget what it guesses from."""
        self._followed.clear()

    def sample(self, extend: Extend, feeds: Sequence[Feed], draws: Mapping[Node, np.ndarray]) -> dict[Node, list[int]]:
        """Feed every node, parents first, then go on with those that have `draws`, a uniform number for each place.

        Gives the tokens that each of those drew, up to the one that ends its line or until its room runs out.
        """
        said: dict[Node, list[int]] = {node: [] for node in draws}
        prompts = _Prompts(dict(feeds))
        while feeds:
            going = [(node, fed) for node, fed in feeds if node in draws and len(node.tokens + [*fed]) < node.capacity]
            most = min(_MOST_GUESSES, self.backend.tokens_per_step // max(1, len(going)) - 1)
            guesses = {node: self._guess(node, fed, most, draws[node], prompts) for node, fed in going}
            whole = [(node, [*fed, *guesses.get(node, ())]) for node, fed in feeds]
            hidden = extend(whole)
            states = hidden.cpu().split([len(tokens) for _, tokens in whole])

            rows: dict[tuple[Node | None, tuple[int, ...]], int] = {}  # replies that are alike share their logits
            end = 0
            for (node, fed), own in zip(feeds, states, strict=True):
                _keep(node, fed, own[: len(fed)])
                for ahead in range(len(guesses[node]) + 1 if node in guesses else 0):
                    rows.setdefault((node.parent, (*node.tokens, *guesses[node][:ahead])), end + len(fed) - 1 + ahead)
                end += len(own)
            choices = dict(zip(rows, self._choices(hidden[list(rows.values())]), strict=True)) if rows else {}
            for (_, tokens), choice in choices.items():
                self._remember(tokens, choice)

            following: list[Feed] = []
            for (node, fed), own in zip(feeds, states, strict=True):
                for at, guess in enumerate([*guesses[node], None] if node in guesses else [], len(fed)):
                    token, _ = _draw(choices[node.parent, tuple(node.tokens)], draws[node][len(node.tokens)])
                    said[node].append(token)
                    if token != guess:
                        following += [] if self.ends_line(token) else [(node, [token])]
                        break
                    _keep(node, [token], own[at : at + 1])
            feeds = following
        return said

    def _choices(self, hidden: torch.Tensor) -> list[Choice]:
        best, tokens = (
            part.cpu().numpy() for part in likeliest(self.backend.logits(hidden), self.config.sampling_top_k)
        )
        mass = np.exp(np.nan_to_num(best - best[:, :1]) / self.config.sampling_temperature).cumsum(1)
        return list(zip(tokens.tolist(), (mass / mass[:, -1:]).tolist(), strict=True))

    def _guess(self, node: Node, fed: Sequence[int], most: int, draws: np.ndarray, prompts: "_Prompts") -> list[int]:
        """What the node would draw after `fed`, if each run of tokens were followed as it last was."""
        tokens = [*node.tokens, *fed]
        known, chance = len(tokens), 1.0
        while len(tokens) < min(known + most, node.capacity - 1):
            tables = prompts[node.parent], self._followed
            found = ((run, table[key]) for run in _RUNS for table in tables if (key := tuple(tokens[-run:])) in table)
            if (longest := next(found, None)) is None:
                break
            token, probability = _draw(longest[1], draws[len(tokens)])
            chance *= _RUNS[longest[0]] * probability**0.5
            if chance < _LEAST_CHANCE or self.ends_line(token):
                break
            tokens.append(token)
        return tokens[known:]

    def _remember(self, tokens: tuple[int, ...], choice: Choice) -> None:
        likeliest = choice[0][:_KEPT_TOKENS], choice[1][:_KEPT_TOKENS]
        for length in _RUNS:
            self._followed[tokens[-length:]] = likeliest
            self._followed.move_to_end(tokens[-length:])
        while len(self._followed) > _KEPT_RUNS:
            self._followed.popitem(last=False)


class _Prompts(dict[Node | None, dict[tuple[int, ...], Choice]]):
    """What follows each run of tokens in a context, since a reply often quotes it."""

    def __init__(self, fed: Mapping[Node, Sequence[int]]) -> None:
        self.fed = fed

    def __missing__(self, last: Node | None) -> dict[tuple[int, ...], Choice]:
        tokens = [token for line in (last.path() if last else ()) for token in self.fed.get(line, line.tokens)]
        self[last] = {
            tuple(tokens[at - length : at]): ([tokens[at]], [1.0])
            for length in _RUNS
            for at in range(length, len(tokens))
        }
        return self[last]


def likeliest(logits: torch.Tensor, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """As `topk`, but several times faster on a CPU: they all lie in the `count` blocks whose largest are largest."""
    blocks = logits.shape[1] // _BLOCK
    if blocks <= count:
        return logits.topk(min(count, logits.shape[1]))
    chosen = logits[:, : blocks * _BLOCK].unflatten(1, (blocks, _BLOCK)).amax(2).topk(count, sorted=False).indices
    tokens = (chosen[:, :, None] * _BLOCK + torch.arange(_BLOCK, device=logits.device)).flatten(1)
    rest = torch.arange(blocks * _BLOCK, logits.shape[1], device=logits.device)
    tokens = torch.cat([tokens, rest.expand(len(logits), -1)], 1)
    best, places = logits.gather(1, tokens).topk(count)
    return best, tokens.gather(1, places)


def _draw(choice: Choice, uniform: float) -> tuple[int, float]:
    """A token, and its probability."""
    tokens, mass = choice
    at = min(bisect_left(mass, uniform), len(tokens) - 1)
    return tokens[at], mass[at] - (mass[at - 1] if at else 0.0)


def _keep(node: Node, tokens: Sequence[int], hidden: torch.Tensor) -> None:
    node.tokens += tokens
    node.hidden_sum = node.hidden_sum + hidden.sum(0)
