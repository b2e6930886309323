"""`Guard`: judges what free wording means, and its folder.

guard.json          the format's version, the base model, the flags, the thresholds and how it was trained
guard.safetensors   the head, and a low-rank change to the base model's weights
base/               the base model and its tokenizer, where the guard was saved with `merge`
"""

import json
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load

from chai_hf.dialogue.state import Act
from chai_hf.files import whole_folder
from chai_hf.reading.text import normalise
from chai_hf.speaking.guard.claims import Case, Claim, Fault, claim, misfit, own_sentences
from chai_hf.speaking.guard.entailment import FLAGS, PROMISES, GuardNetwork, load_classifier
from chai_hf.speaking.guard.literals import broken_literal

__all__ = ["DEFAULT_GUARD", "Case", "Guard"]

GUARD_FORMAT = 1
RECORD = "guard.json"
FILES = (RECORD, "guard.safetensors")
BASE = "base"
BASE_FILES = tuple(
    f"{BASE}/{name}" for name in ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
)
DEFAULT_GUARD = str(Path(__file__).resolve().parents[2] / "default_guard")
"""The guard of any seller that was saved without one of its own."""

_OF_THE_MOVE, _SURE = ("counters", "refuses", "concedes", "holds", "gone"), 0.8
"""To miss one of these flags does little harm, so they are raised only from this chance."""
_KEPT = 16_384
_MOST_SENTENCES, _LONGEST_SENTENCE = 10, 300
"""Beyond these the model would not see every word, or would take long."""


class Guard:
    """Judges utterances on the CPU, a sentence at a time. It keeps its latest judgements, and threads may share it.

    `Guard.from_pretrained(folder)` loads one that `recipes/train_guard.py` wrote; with no folder, the default. The base
    model is loaded when it is first needed, or by `load()`.
    """

    def __init__(self, record: bytes, weights: bytes, base_folder: str | None = None) -> None:
        self._files, self.base_folder = (record, weights), base_folder
        fields = json.loads(record)
        if fields["format_version"] > GUARD_FORMAT:
            raise ValueError(f"it was saved in a newer format ({fields['format_version']}); upgrade chai-hf")
        if fields["flags"] != list(FLAGS):
            raise ValueError("its flags are not those that this chai-hf reads")
        self.base_model, self._revision, self.training = fields["base_model"], fields["revision"], fields["training"]
        self.thresholds = {name: float(fields["thresholds"][name]) for name in ("flag", "fact", "support")}
        self.weights = load(weights)
        self._network: GuardNetwork | None = None
        self._kept: OrderedDict[Any, Any] = OrderedDict()
        self._lock = threading.RLock()

    @classmethod
    def from_pretrained(cls, folder: str | os.PathLike[str] | None = None) -> "Guard":
        """The guard in `folder`. Guards with the same files are one object, so they take memory once."""
        folder = DEFAULT_GUARD if folder is None else folder
        base = Path(folder, BASE).absolute()
        try:
            record, weights = ((Path(folder) / name).read_bytes() for name in FILES)
            return _shared(record, weights, str(base) if base.is_dir() else None)
        except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
            raise OSError(
                f"cannot load the guard in {folder} ({error}); give a whole folder that train_guard.py wrote"
            ) from error

    def save_pretrained(self, folder: str | os.PathLike[str], merge: bool = False) -> None:
        """Write its files, the record last. They name the base model, and with `merge` hold a copy of it."""
        with whole_folder(Path(folder), update=True, last=RECORD) as scratch:
            if merge:
                for part in load_classifier(*self._base()):
                    part.save_pretrained(scratch / BASE)
            for name, content in zip(FILES, self._files, strict=True):
                (scratch / name).write_bytes(content)

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared, (*self._files, self.base_folder)

    def load(self) -> GuardNetwork:
        """The network. The first call loads the base model, which downloads on first use."""
        with self._lock:
            if self._network is None:
                with torch.random.fork_rng(devices=[]), torch.device("cpu"):
                    network = GuardNetwork(*self._base())
                network.merge(self.weights)
                self._network = network
            return self._network

    def clear(self) -> None:
        """Forget the judgements that it has kept."""
        with self._lock:
            self._kept.clear()

    def reasons(self, cases: Iterable[Sequence[Any]], banned_words: Collection[str] = ()) -> list[str | None]:
        """For each `Case`, why it may not be sent, or `None` if it may."""
        banned_words = [banned_words] if isinstance(banned_words, str) else banned_words
        plain = [Case(normalise(text), Act(act), *rest) for text, act, *rest in cases]
        found = [broken_literal(case.text, case.act, case.state.listing, banned_words) for case in plain]
        faults = iter(self.faults([case for case, reason in zip(plain, found, strict=True) if reason is None]))
        return [reason or next((fault.reason for fault in next(faults)), None) for reason in found]

    def faults(self, cases: Sequence[Case]) -> list[list[Fault]]:
        """What the model alone finds in normalised cases. It spends no more on one with a fault."""
        parts = [own_sentences(case.text, case.state.listing) for case in cases]
        found: list[list[Fault]] = [[] for _ in cases]
        for at, own in enumerate(parts):
            if len(own) > _MOST_SENTENCES or any(len(sentence) > _LONGEST_SENTENCE for sentence in own):
                found[at].append(Fault("length", "is too long to check"))
                parts[at] = []
        chances = self._recall([sentence for own in parts for sentence in own], self._flag_chances)
        claims: list[tuple[int, Claim]] = []
        for at, case in enumerate(cases):
            flagged = [(sentence, self._raised(chances[sentence])) for sentence in parts[at]]
            found[at] += filter(None, (misfit(sentence, flags, case) for sentence, flags in flagged))
            made = list(filter(None, (claim(sentence, flags, case.state) for sentence, flags in flagged)))
            found[at] += [item.fault for item in made if not (item.title or item.stated)]
            claims += [(at, item) for item in made if (item.title or item.stated) and not found[at]]
        support = self._recall([item for _, item in claims], self._support_chances)
        for at, item in claims:
            found[at] += [item.fault] * (support[item] < self.thresholds["support"])
        return found

    def _base(self) -> tuple[str, str | None]:
        return (self.base_folder, None) if self.base_folder else (self.base_model, self._revision)

    def _raised(self, chances: Sequence[float]) -> set[str]:
        """A sentence that may well promise or press is set against the listing too, for a second opinion."""
        chance = dict(zip(FLAGS, chances, strict=True))
        doubts = (chance[flag] for flag in (*PROMISES, "terms", "contact", "pressure"))
        chance["fact"] += sum(doubt for doubt in doubts if doubt < self.thresholds["flag"])
        bars = dict.fromkeys(FLAGS, self.thresholds["flag"]) | dict.fromkeys(_OF_THE_MOVE, _SURE)
        bars |= dict.fromkeys(("fact", "yes", "no"), self.thresholds["fact"])
        return {flag for flag in FLAGS if chance[flag] >= bars[flag]}

    def _flag_chances(self, sentences: list[str]) -> torch.Tensor:
        return self.load().flags(sentences).sigmoid()

    def _support_chances(self, claims: list[Claim]) -> torch.Tensor:
        network = self.load()
        pairs = [(network.premise(item.title, item.stated, item.text, item.answers), item.text) for item in claims]
        return network.support(pairs).sigmoid()

    @torch.no_grad()
    def _recall(self, keys: list[Any], compute: Callable[[list[Any]], torch.Tensor]) -> dict[Any, Any]:
        with self._lock, torch.autocast("cpu", enabled=False):
            found = {key: self._kept.pop(key) for key in keys if key in self._kept}
            if missing := [key for key in dict.fromkeys(keys) if key not in found]:
                found.update(zip(missing, compute(missing).tolist(), strict=True))
            self._kept.update(found)
            while len(self._kept) > _KEPT:
                self._kept.popitem(last=False)
        return found


@lru_cache(maxsize=4)
def _shared(record: bytes, weights: bytes, base_folder: str | None) -> Guard:
    return Guard(record, weights, base_folder)
