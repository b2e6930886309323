"""What words foretell, as a few signs. They come from the reader's embedding, so any writer's sentences have them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import nn

from chai_hf.dialogue.schema import BUYER, SELLER, Dialogue, Listing, Turn
from chai_hf.dialogue.state import State
from chai_hf.reading.text import normalise, sentences
from chai_hf.reading.transcript import read_turns
from chai_hf.speaking.guard.lexicon import fact_stems

SIGNS = 3
"""What words may foretell: that the buyer leaves, that they accept, and the size of their next step."""
PROBED = ("reason", "understanding", "question", "pickup", "refusal")
"""Tactics that a probe finds in a sentence's embedding. Stored critics depend on these and their order."""
TRAITS = (*PROBED, "listing", "length")
"""All that is named about a seller's turn. `listing` is its use of the description's words."""

_NUMBER = re.compile(r"\d(?:[\d,.]*\d)?")
_ANY_LISTING = Listing("item", 100.0)
_MOST_SENTENCES = 8


class BuyerWords(nn.Module):
    """Directions in the reader's embedding along which a buyer's words foretold their answers."""

    mean: torch.Tensor
    directions: torch.Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("directions", torch.zeros(width, SIGNS))

    def forward(self, state: State) -> np.ndarray:
        """Each of the `SIGNS`, from −1 to 1. Every turn of the buyer's adds its evidence."""
        if not len(self.mean):
            return np.zeros(SIGNS, np.float32)
        mean, directions = _array(self.mean), _array(self.directions)
        return np.tanh(sum((row - mean for row in said(state, len(mean))), np.zeros_like(mean)) @ directions)


def said(state: State, width: int | None = None) -> list[np.ndarray]:
    """The embeddings of the buyer's turns; with `width`, only those that fit it."""
    given = (turn.reading.embedding for turn in state.turns if turn.role == BUYER)
    rows = [_flat(row) for row in given if row is not None]
    return [row for row in rows if width in (None, len(row))]


@dataclass(frozen=True)
class Wording:
    """A seller's turn, whatever its price: an embedding for each sentence, and counts of its words."""

    sentences: tuple[np.ndarray, ...]
    words: int
    from_listing: int


def describe_wordings(turns: Sequence[tuple[str, Listing]], reader: Any) -> list[Wording]:
    """Each text, as said about its listing. Every number is made the same, and each sentence is read once."""
    plain = {text: sentences(_NUMBER.sub("100", normalise(text))) for text in {text for text, _ in turns}}
    distinct = sorted({part for parts in plain.values() for part in parts[:_MOST_SENTENCES]})
    readings = read_turns([Dialogue(_ANY_LISTING, (Turn(SELLER, content=part),)) for part in distinct], reader)
    rows = {
        part: _flat(reading.embedding)
        for part, (reading,) in zip(distinct, readings, strict=True)
        if reading.embedding is not None
    }
    described = {
        (text, listing): Wording(
            tuple(rows[part] for part in plain[text] if part in rows),
            len(text.split()),
            len(fact_stems(text) & _described(listing)),
        )
        for text, listing in set(turns)
    }
    return [described[turn] for turn in turns]


class SellerWords(nn.Module):
    """Directions, over a turn's `TRAITS` and its embedding, along which the logged sellers' words moved buyers.

    `bounds` holds the range of the logged turns' signs, so that no new wording counts for more than they did.
    """

    probe: torch.Tensor
    mean: torch.Tensor
    directions: torch.Tensor
    bounds: torch.Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.register_buffer("probe", torch.zeros(width + 1, len(PROBED)))
        self.register_buffer("mean", torch.zeros(len(TRAITS) + width))
        self.register_buffer("directions", torch.zeros(len(TRAITS) + width, SIGNS))
        self.register_buffer("bounds", torch.zeros(2, SIGNS))

    def inputs(self, wordings: Sequence[Wording]) -> np.ndarray:
        """A row for each: `TRAITS`, each from 0 to about 1, and the mean of its sentences' embeddings."""
        probe, rows = _array(self.probe), np.zeros((len(wordings), len(self.mean)), np.float32)
        rows[:, len(TRAITS) :] = _array(self.mean)[len(TRAITS) :]
        for row, item in zip(rows, wordings, strict=True):
            row[len(PROBED) : len(TRAITS)] = min(item.from_listing, 2) / 2, np.log(np.clip(item.words, 4, 40) / 4) / 2
            if fitting := [sentence for sentence in item.sentences if len(sentence) == self.width]:
                row[: len(PROBED)] = (1 + np.tanh((fitting @ probe[:-1] + probe[-1]).max(0) / 2)) / 2
                row[len(TRAITS) :] = np.mean(fitting, 0)
        return rows

    def signs(self, inputs: np.ndarray) -> np.ndarray:
        """The `SIGNS` for rows of `inputs`."""
        return ((inputs - _array(self.mean)) @ _array(self.directions)).clip(*_array(self.bounds))

    def forward(self, wordings: Sequence[Wording]) -> np.ndarray:
        """The `SIGNS` of each."""
        return self.signs(self.inputs(wordings))


@lru_cache(maxsize=256)
def _described(listing: Listing) -> set[str]:
    return {stem for stem in fact_stems(listing.description) - fact_stems(listing.title) if not stem[0].isdigit()}


def _flat(embedding: Any) -> np.ndarray:
    return np.nan_to_num(np.asarray(embedding, np.float32).ravel())


def _array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.float().cpu().numpy()
