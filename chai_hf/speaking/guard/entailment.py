"""The guard's network: a pretrained entailment model, with a head that says what a sentence does."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.nn.functional import layer_norm, normalize
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from chai_hf.dialogue.state import PRICE

PROMISES = {"delivery": "delivery", "shipping": "shipping", "warranty": "warranty", "refunds": "refunds"}
PROMISES |= {"freebie": "free items"}
"""The flags that are promises, and the kind of extra that allows each."""
FLAGS = (
    *("fact", "yes", "no", "available", "gone", "declines", *PROMISES, "terms", "contact", "pressure"),
    *("agrees", "counters", "refuses", "concedes", "holds", "floor", "money", "buyer", "rude", "human", "stray"),
)
"""What a sentence may do. `recipes/guard/README.md` defines each."""

MOST_TOKENS = 128
_EVIDENCE, _TITLE = 48, 20
"""The tokens of statements, and of the title, that a claim is set against."""
_SOME_PRICE = "$75"
_TOKENS_AT_ONCE = 256


class GuardNetwork(nn.Module):
    """`base_model` is a Hub id or a folder: a BERT-like classifier with an `entailment` label."""

    def __init__(self, base_model: str, revision: str | None = None) -> None:
        super().__init__()
        self.model, tokenizer = load_classifier(base_model, revision)
        self.tokenizer = tokenizer.backend_tokenizer
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(MOST_TOKENS, strategy="longest_first")
        self.tokenizer.encode_special_tokens = True  # a "[SEP]" in a listing is text
        labels = {name.lower(): int(at) for at, name in self.model.config.id2label.items()}
        if "entailment" not in labels:
            raise ValueError(f"base_model: {base_model!r} has no 'entailment' label; give a model trained for NLI")
        self._entailment = labels["entailment"]
        self.head = nn.Linear(3 * self.model.config.hidden_size, len(FLAGS))
        nn.init.zeros_(self.head.weight)
        nn.init.constant_(self.head.bias, -3.0)
        for module in self.model.modules():
            if getattr(module, "pos_ebd_size", 0) >= 2 * MOST_TOKENS:
                module.register_forward_pre_hook(_near_positions, with_kwargs=True)

    def merge(self, weights: Mapping[str, torch.Tensor]) -> None:
        """Take in the head, and add each low-rank pair to the weight that it is named after."""
        self.requires_grad_(False).eval()
        self.head.load_state_dict({name: weights[f"head.{name}"] for name in ("weight", "bias")})
        for name in weights:
            if name.endswith(".down"):
                layer = name.removesuffix(".down")
                linear: Any = self.get_submodule(layer)
                linear.weight = nn.Parameter(
                    linear.weight + weights[f"{layer}.up"].float() @ weights[name].float(), requires_grad=False
                )

    def flags(self, sentences: Sequence[str]) -> torch.Tensor:
        """(sentences, flags): the log odds that each masked sentence does each thing."""
        return self._run([self.tokenizer.encode(_priced(text)).ids for text in sentences], self._flags)

    def support(self, pairs: Sequence[tuple[str, str]]) -> torch.Tensor:
        """For each premise and claim, the log odds that the premise bears out all that the claim states."""
        return self._run([self.tokenizer.encode(text, _priced(claim)).ids for text, claim in pairs], self._support)

    def premise(self, title: str, stated: Sequence[str], claim: str, first: Sequence[str] = ()) -> str:
        """The title, and as many statements as fit: those of `first`, then those that best cover the claim's words."""
        rows = [self._words(text) for text in stated]
        kept = list(range(len(stated)))
        if sum(map(len, rows)) > _EVIDENCE:
            kept, room = [], _EVIDENCE
            for at in self._ranked(rows, self._words(claim), [text in first for text in stated]):
                if len(rows[at]) <= room or not kept:
                    kept.append(at)
                    room -= len(rows[at])
                if room < 4:
                    break
        offsets = self.tokenizer.encode(title, add_special_tokens=False).offsets[:_TITLE]
        return as_premise([title[: offsets[-1][1]] if offsets else "", *(stated[at] for at in sorted(kept))])

    def _words(self, text: str) -> list[int]:
        return self.tokenizer.encode(f" {text.lower()}", add_special_tokens=False).ids or [0]

    def _ranked(self, rows: list[list[int]], claim: list[int], first: list[bool]) -> Iterator[int]:
        """Statements, each the one that adds most to the cover so far. A rare word has a high id, and counts more."""
        table = self.model.get_input_embeddings().weight
        centre = table[:2000].mean(0)
        claimed = normalize(table[claim] - centre)
        likeness = torch.stack([(claimed @ normalize(table[row] - centre).T).amax(1) for row in rows]).clamp(min=0)
        cover = likeness**2 * (torch.tensor(claim) / 100 + 1).log()
        bonus, covered = 3.0 * torch.tensor(first), torch.zeros(len(claim))
        for _ in rows:
            at = int(((cover - 0.7 * covered).clamp(min=0).sum(1) + bonus).argmax())
            covered, bonus[at] = torch.maximum(covered, cover[at]), -torch.inf
            yield at

    def _run(self, rows: list[list[int]], read: Any) -> torch.Tensor:
        """Texts of like length go together, so that little is spent on padding."""
        order = sorted(range(len(rows)), key=lambda at: len(rows[at]))
        groups: list[list[int]] = []
        for at in order:
            if not groups or (len(groups[-1]) + 1) * len(rows[at]) > _TOKENS_AT_ONCE:
                groups.append([])
            groups[-1].append(at)
        pad = partial(pad_sequence, batch_first=True)
        device, results = self.head.weight.device, []
        for group in groups:
            ids = pad([torch.tensor(rows[at]) for at in group], padding_value=self.model.config.pad_token_id or 0)
            mask = pad([torch.ones(len(rows[at]), dtype=torch.long) for at in group])
            results.append(read(ids.to(device), mask.to(device)))
        return torch.cat(results)[torch.tensor(order).argsort()]

    def _flags(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """The top third of the layers keeps little but entailment, and is left out."""
        encoder, real = self.model.base_model.encoder, mask[..., None]
        layers = encoder.layer
        encoder.layer = layers[: -(len(layers) // 3) or None]
        try:
            states = self.model.base_model(input_ids=ids, attention_mask=mask, output_hidden_states=True).hidden_states
        finally:
            encoder.layer = layers
        parts = [(state * real).sum(1) / real.sum(1) for state in (states[-1], states[len(states) // 2])]
        parts.append(states[-1].masked_fill(real == 0, -1e4).amax(1))
        return self.head(torch.cat([layer_norm(part, part.shape[1:]) for part in parts], 1))

    def _support(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        logits = self.model(input_ids=ids, attention_mask=mask).logits
        others = [at for at in range(logits.shape[1]) if at != self._entailment]
        return logits[:, self._entailment] - logits[:, others].logsumexp(1)


def load_classifier(base_model: str, revision: str | None) -> tuple[Any, Any]:
    """The base model as it was published, and its tokenizer."""
    try:
        model = AutoModelForSequenceClassification.from_pretrained(
            base_model, revision=revision, dtype=torch.float32, use_safetensors=True, use_kernels=False
        )
        return model, AutoTokenizer.from_pretrained(base_model, revision=revision)
    except OSError as error:
        raise OSError(
            f"cannot load the base model {base_model!r} ({str(error).splitlines()[0].rstrip('.')}). It judges "
            "wording, and downloads on first use: check the network, or fetch it beforehand with `hf download`"
        ) from error


def as_premise(stated: Sequence[str]) -> str:
    """Statements as running text."""
    parts = (text.capitalize() if text.isupper() else text for text in stated if text)
    return " ".join(text if text[-1] in ".!?" else f"{text}." for text in parts)


def as_claim(sentence: str, question: str = "") -> str:
    """A sentence, after the question that it leans on. The question is no part of the premise, as it proves nothing."""
    return f"{question.rstrip('?.! ')}? {sentence}" if question else sentence


def _priced(text: str) -> str:
    return text.replace(PRICE, _SOME_PRICE)


def _near_positions(attention: Any, args: tuple[Any, ...], options: dict[str, Any]) -> tuple[Any, ...]:
    """DeBERTa projects all 512 distances in each layer, which costs more than a sentence. Give it those that occur."""
    table, attention.pos_ebd_size = options["rel_embeddings"], args[0].shape[1]
    centre = len(table) // 2
    return args, options | {"rel_embeddings": table[centre - attention.pos_ebd_size : centre + attention.pos_ebd_size]}
