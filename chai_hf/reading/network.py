"""The reader's network: a small pretrained encoder, with heads for a turn's meaning and for matching facts."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch.nn.functional import normalize
from torch.nn.utils.rnn import pad_sequence

from chai_hf.dialogue.reading import INTENTS, REMARKS
from chai_hf.dialogue.schema import SELLER
from chai_hf.reading.figures import Figure

ASKS = ("available", "price", "discount", "describe", "contact", "bot")
TERMS = ("delivery", "shipping", "warranty", "refunds", "freebie", "bundle", "trade", "hold", "instalments", "other")
FLAGS = (
    *(*ASKS, "scam", "complaint", "language", "person", *TERMS),
    *("arrange", "total", "inclusive", "collects", "faults", "again", *REMARKS, "commits"),
)
"""New flags go last, so that an earlier reader's head is the start of this one. `commits` is derived from a row's other
labels: the writer means a yes or a price."""
KINDS = ("defect", "condition", "best", "noise")
"""What a statement of a listing may be."""
ROLES = ("none", "price", "off", "more", "share", "money")
"""What a figure is for."""
TAGS = ("outside", "opens fact", "fact", "opens visit", "visit")
"""Each token's place in a question."""

_SIZES = (0.02, 0.1, 0.25, 0.5, 0.9999, 1.0001, 1.3, 2.5)
"""A figure's tokens are told between which of these shares of the list price it lies."""
_ROW, _LONGEST_FACT = 64, 64
_SELLING, _IN_TITLE, _SHORTHAND, _PHRASE, _FIRST_SIZE = range(1, 6)


@dataclass(frozen=True)
class Tokens:
    """A text's token ids, a hint for each, and their places in the text."""

    ids: list[int]
    hints: list[int]
    offsets: list[tuple[int, int]]

    def within(self, start: int, end: int) -> list[int]:
        """The tokens that overlap a span."""
        return [at for at, (first, last) in enumerate(self.offsets) if first < end and last > start]


def turn_tokens(tokenizer: Any, text: str, role: str, figures: Sequence[Figure], list_price: float) -> Tokens:
    """A turn, with its speaker and the size of each figure as hints."""
    encoded = tokenizer.encode(text)
    tokens = Tokens(encoded.ids, [_SELLING * (role == SELLER)] * len(encoded.ids), encoded.offsets)
    for figure in figures:
        size = _FIRST_SIZE + bisect(_SIZES, figure.value / list_price)
        hint = _PHRASE if figure.kind != "number" else _SHORTHAND if figure.in_full != figure.value else size
        for at in tokens.within(figure.start, figure.end):
            tokens.hints[at] = hint
    return tokens


def fact_tokens(tokenizer: Any, texts: Sequence[str], title: str) -> list[Tokens]:
    """Questions or statements, with the title's words hinted: they name the item, and answer little."""
    named = set(tokenizer.encode(title).ids[1:-1])
    rows = [tokenizer.encode(text).ids for text in texts]
    rows = [ids[:-1][: _LONGEST_FACT - 1] + ids[-1:] for ids in rows]
    return [Tokens(ids, [_IN_TITLE * (token in named) for token in ids], []) for ids in rows]


@dataclass(frozen=True)
class Encoded:
    """Texts' ids and hidden states, padded with zeros, and which places are real."""

    ids: torch.Tensor
    hidden: torch.Tensor
    mask: torch.Tensor
    gist: torch.Tensor | None = None
    """Each text's mean state in the middle layers. They keep its tone, which the last ones give up for its topic."""

    def __getitem__(self, rows: Any) -> "Encoded":
        width = int(self.mask[rows].sum(1).max())
        return Encoded(self.ids[rows, :width], self.hidden[rows, :width], self.mask[rows, :width])

    @classmethod
    def joined(cls, texts: Sequence["Encoded"]) -> "Encoded":
        """Single texts as one batch."""
        parts = ([getattr(text, name)[0] for text in texts] for name in ("ids", "hidden", "mask"))
        return cls(*(pad_sequence(part, batch_first=True) for part in parts))

    def pooled(self) -> torch.Tensor:
        """Each text's mean state."""
        return self.hidden.sum(1) / self.mask.sum(1, keepdim=True)


class ReaderNetwork(nn.Module):
    """Heads over a BERT-like `encoder` from transformers."""

    def __init__(self, encoder: Any) -> None:
        super().__init__()
        width = encoder.config.hidden_size
        self.encoder = encoder
        self.hints = nn.Embedding(_FIRST_SIZE + len(_SIZES) + 1, width, padding_idx=0)
        nn.init.zeros_(self.hints.weight)
        self.dropout = nn.Dropout(0.1)
        self.intent, self.flags = nn.Linear(2 * width, len(INTENTS)), nn.Linear(2 * width, len(FLAGS))
        self.role, self.tag = nn.Linear(width, len(ROLES)), nn.Linear(width, len(TAGS))
        self.importance, self.answerable = nn.Linear(width, 1), nn.Linear(width, 1)
        self.match_weights = nn.Parameter(torch.tensor([1.0, 0.6, 0.3, -0.8]))
        self.kinds = nn.Linear(2 * width, len(KINDS))
        nn.init.constant_(self.flags.bias, -4.0)

    def encode(self, texts: Sequence[Tokens]) -> Encoded:
        """Run the encoder once. Texts share rows, and each attends to itself alone, so little is spent on padding."""
        lengths = [len(text.ids) for text in texts]
        width = max(max(lengths), min(sum(lengths), _ROW))
        width, filled, starts = -(-width // 8) * 8, [0], [0] * len(texts)
        for at in sorted(range(len(texts)), key=lambda at: -lengths[at]):
            row = next((row for row, used in enumerate(filled) if used + lengths[at] <= width), len(filled))
            filled += [0] * (row == len(filled))
            starts[at], filled[row] = row * width + filled[row], filled[row] + lengths[at]
        ids, hints = (
            pad_sequence([torch.tensor(getattr(text, name)) for text in texts], batch_first=True)
            for name in ("ids", "hints")
        )
        mask = torch.arange(ids.shape[1]) < torch.tensor(lengths)[:, None]
        owner, position = mask.nonzero(as_tuple=True)
        places = torch.tensor(starts)[owner] + position
        packed = torch.zeros(4, len(filled) * width, dtype=torch.long)
        packed[:, places] = torch.stack([ids[mask], hints[mask], position, owner + 1])
        device = self.match_weights.device
        words, hinted, positions, owners = packed.view(4, -1, width).to(device)
        layers = self.encoder(
            inputs_embeds=self.encoder.get_input_embeddings()(words) + self.hints(hinted),
            position_ids=positions,
            token_type_ids=torch.zeros_like(words),
            attention_mask=-1e4 * (owners[:, None, :, None] != owners[:, None, None, :]),
            output_hidden_states=True,
        ).hidden_states
        states, half = layers[-1].flatten(0, 1), len(layers) // 2
        middle = torch.stack(layers[half : half + 2]).detach().sum(0).flatten(0, 1)[places].float()
        gist = normalize(middle.new_zeros(len(texts), middle.shape[1]).index_add(0, owner.to(device), middle))
        hidden = torch.zeros(*ids.shape, states.shape[1], device=device)
        hidden[mask] = states[places].float()
        return Encoded(ids.to(device), hidden, mask.to(device), gist)

    def meaning(self, turns: Encoded) -> tuple[torch.Tensor, ...]:
        """Logits of each turn's intent and flags, and of each token's role and tag."""
        hidden = self.dropout(turns.hidden)
        summary = _summary(hidden, turns.mask)
        return tuple(
            part.float() for part in (self.intent(summary), self.flags(summary), self.role(hidden), self.tag(hidden))
        )

    def kind_of(self, statements: Encoded) -> torch.Tensor:
        """Each statement's logit for each of `KINDS`."""
        return self.kinds(_summary(self.dropout(statements.hidden), statements.mask)).float()

    def match(self, questions: Encoded, statements: Encoded) -> torch.Tensor:
        """(questions, statements): the log odds that a statement answers, against none doing so.

        It weighs the likeness of the two texts as wholes, and how well the statement covers each word of the question
        that matters, both in context and as a bare word.
        """
        with torch.autocast(questions.ids.device.type, enabled=False):
            weights = self.importance(questions.hidden)[..., 0].masked_fill(~questions.mask, -1e4).softmax(1)
            table = self.encoder.get_input_embeddings()
            evidence = [normalize(questions.pooled()) @ normalize(statements.pooled()).T]
            for asked, stated in ((questions.hidden, statements.hidden), (table(questions.ids), table(statements.ids))):
                likeness = torch.einsum("qid,sjd->qsij", normalize(asked, dim=-1), normalize(stated, dim=-1))
                covered = likeness.masked_fill(~statements.mask[None, :, None], -1).amax(-1)
                evidence.append((covered * weights[:, None]).sum(-1))
            evidence.append(torch.ones_like(evidence[0]))
            return 10 * torch.stack(evidence, -1) @ self.match_weights + self.answerable(questions.pooled())


def _summary(hidden: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return torch.cat([hidden[:, 0], hidden.masked_fill(~mask[..., None], -10).amax(1)], dim=1)
