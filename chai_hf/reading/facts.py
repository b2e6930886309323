"""Which of a listing's statements answer a question, if any do."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch

from chai_hf.dialogue.reading import Question
from chai_hf.dialogue.schema import Listing
from chai_hf.reading.network import Encoded, ReaderNetwork, fact_tokens
from chai_hf.reading.statements import MAX_STATEMENTS, statements
from chai_hf.reading.text import normalise

ANSWERED, BEARS_ON = 0.5, 0.08
"""From the first of these chances the listing answers. From the second it is quoted, and the owner is asked too."""
_RUNNER_UP = 0.05
"""A second statement is quoted if it has this share of the best one's chance."""
_OVERVIEW = "What is it, and what condition is it in?"


class FactFinder:
    """Matches questions to statements. A listing is encoded when it is first asked about, and the latest are kept."""

    def __init__(self, network: ReaderNetwork, tokenizer: Any) -> None:
        self.network, self.tokenizer = network, tokenizer
        self._stated = lru_cache(maxsize=16)(self._encode)
        self.clear = self._stated.cache_clear

    def answer(self, asked: Sequence[tuple[str, str, Listing]]) -> list[Question]:
        """A `Question` for each kind, wording and listing."""
        texts = [
            fact_tokens(self.tokenizer, [_OVERVIEW if kind == "describe" else words], listing.title)[0]
            for kind, words, listing in asked
        ]
        encoded = self.network.encode(texts) if texts else None
        return [
            self._answer(kind, encoded[at : at + 1], listing) for at, (kind, _, listing) in enumerate(asked) if encoded
        ]

    def _answer(self, kind: str, question: Encoded, listing: Listing) -> Question:
        texts, encoded = self._stated(listing.title, listing.description, listing.notes)
        logits = self.network.match(question, encoded)[0]
        if kind == "describe":  # the title would only repeat the question
            return Question(kind, tuple(texts[at] for at in logits[:-1].argsort(descending=True)[:4]))
        chances = torch.nn.functional.pad(logits, (0, 1)).softmax(0)[:-1]
        answered = float(chances.sum())
        if answered < (BEARS_ON if kind == "fact" else ANSWERED):
            return Question(kind)
        best = [at for at in chances.argsort(descending=True)[:2] if chances[at] >= _RUNNER_UP * chances.max()]
        best = [at for at in best if at < len(texts) - 1 or at == best[0]]
        return Question(kind, tuple(texts[at] for at in best), partly=answered < ANSWERED)

    def _encode(self, title: str, description: str, notes: tuple[str, ...]) -> tuple[list[str], Encoded]:
        stated = [text for passage in (*notes, description) for text in statements(passage)]
        texts = [*stated[:MAX_STATEMENTS], normalise(title)]
        return texts, self.network.encode(fact_tokens(self.tokenizer, texts, title))
