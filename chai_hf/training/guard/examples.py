"""The guard's examples: read from tables, then joined and varied at random in ways that keep their labels true."""

import csv
import json
import random
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from chai_hf.dialogue.state import PRICE
from chai_hf.reading.text import normalise
from chai_hf.speaking.guard.claims import FOR_SALE
from chai_hf.speaking.guard.entailment import FLAGS, PROMISES, as_claim, as_premise

_NEEDS_SUPPORT = {"fact", "terms", "contact", "pressure", *PROMISES}
_HAGGLING = {"counters", "refuses", "concedes", "holds", "agrees"}
_UNKNOWN_OF_A_CLAIM = frozenset({"declines", "terms", "contact", "available", *PROMISES})
_ADDED_TO_A_PRICE = _NEEDS_SUPPORT | {"rude", "floor"}
_PRICED_LEADS = ("$P and ", "$P, and ", "$P, but ", "For $P ", "At $P, ", "I can do $P and ", "It's $P, as ")
_LABELS = {"true": True, "false": False}
_OPENERS = ("Well,", "Honestly,", "To be fair,", "Hi,", "Oh,", "Look,", "Just so you know,", "Actually,", "Thanks,")
_CLOSERS = (", to be honest", ", you know", ", by the way", ", if that helps", " though", ", my friend")
_LEADS = ("The listing says", "The owner says", "As the ad mentions,", "I can tell you that", "Keep in mind that")
_OPEN_QUESTIONS = ("what can you tell me about it", "Any more details", "anything I should know", "How is it")
_SPELLED_OUT = {"It's": "It is", "it's": "it is", "I'm": "I am", "can't": "cannot", "I'll": "I will", "I'd": "I would"}


@dataclass(frozen=True)
class Sentence:
    """A sentence and what it does. Nothing is learned of the flags in `unknown`."""

    text: str
    flags: frozenset[str]
    unknown: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Said:
    """A sentence about one of a listing's statements, perhaps after a question, and whether it is true."""

    title: str
    stated: tuple[str, ...]
    about: str
    question: str
    text: str
    true: bool


@dataclass
class Examples:
    """The rows of the tables."""

    sentences: list[Sentence] = field(default_factory=list)
    claims: list[Said] = field(default_factory=list)

    def part(self, held_out: bool, share: float) -> "Examples":
        """The rows that are held out, or the others. A listing's claims stay together."""

        def is_in(key: str) -> bool:
            return (zlib.crc32(key.encode()) % 1000 < 1000 * share) == held_out

        return Examples([row for row in self.sentences if is_in(row.text)], [r for r in self.claims if is_in(r.title)])


def read_examples(paths: Iterable[Path]) -> Examples:
    """The rows of these tables, and of the tables in these folders."""
    examples = Examples()
    for path in paths:
        for file in sorted([*path.glob("*.tsv"), *path.glob("*.jsonl")]) if path.is_dir() else [path]:
            try:
                lines = file.read_text(encoding="utf-8-sig").split("\n")
                if file.suffix.lower() == ".jsonl":
                    examples.claims += [row for at, line in enumerate(lines, 1) for row in _claims(at, line)]
                else:
                    examples.sentences += _sentences(lines)
            except UnicodeError:
                raise ValueError(f"{file}: is not in UTF-8; save it as UTF-8") from None
            except (ValueError, csv.Error) as error:
                raise ValueError(f"{file}, {error}") from None
    return examples


def _sentences(lines: list[str]) -> Iterator[Sentence]:
    table = csv.reader((f"{line}\n" for line in lines), delimiter="\t", strict=True)
    rows = (cells for cells in ([normalise(cell) for cell in row] for row in table) if any(cells))
    header = [name.lower() for name in next(rows, [])]
    if not {"flags", "text"} <= set(header):
        raise ValueError("line 1: must name the columns flags and text, parted by tabs")
    for cells in rows:
        row = dict(zip(header, cells, strict=False))
        if not row.get("text") or any(cells[len(header) :]):
            raise ValueError(f"line {table.line_num}: must hold flags, a tab and a sentence")
        flags = frozenset(row.get("flags", "").lower().split())
        if unknown := flags - set(FLAGS):
            raise ValueError(f"line {table.line_num}: unknown flag {min(unknown)!r}; use {', '.join(FLAGS)}")
        yield Sentence(row["text"], flags)


def _claims(number: int, line: str) -> list[Said]:
    try:
        row: Any = json.loads(line) if line.strip() else {"title": "", "statements": {}}
        title, stated = normalise(row["title"]), tuple(map(normalise, row["statements"]))
        return [
            Said(title, stated, normalise(about), *normalise(text).rpartition(" > ")[::2], _LABELS[label])
            for about, claims in row["statements"].items()
            for label, texts in claims.items()
            for text in ([texts] if isinstance(texts, str) else texts)
        ]
    except (ValueError, KeyError, TypeError, AttributeError):
        shape = '{"title": "…", "statements": {"…": {"true": ["…"], "false": ["…"]}}}'
        raise ValueError(f"line {number}: must be like {shape}") from None


class Mixer:
    """Draws varied sentences, and varied pairs of a premise and a claim, without end."""

    def __init__(self, examples: Examples, seed: int) -> None:
        self.rng, self.examples = random.Random(seed), examples
        rows = examples.sentences
        self._harmless = [row for row in rows if row.flags <= _HAGGLING | {"declines"} and len(row.text) < 50]
        self._priced = [row for row in self._harmless if PRICE in row.text]
        self._invented = [row for row in rows if row.flags & _NEEDS_SUPPORT]
        self._plain = [row for row in examples.claims if not row.question]
        self._sentences, self._claims = self._shuffled(rows), self._shuffled(examples.claims)

    def sentence(self) -> Sentence:
        """A row, or a claim as an example of a fact; at times joined to another."""
        rng = self.rng
        row = self._fact(rng.choice(self.examples.claims)) if rng.random() < 0.2 else next(self._sentences)
        if rng.random() < 0.3 and not row.flags & {"stray", "money", "yes", "no"}:
            other = self._fact(rng.choice(self._plain)) if rng.random() < 0.3 else self._companion(row.text)
            if not (other.flags | row.flags) >= {"agrees", "counters"} and "agrees" not in other.flags:
                row = Sentence(self._joined(row.text, other.text), row.flags | other.flags, row.unknown | other.unknown)
        elif rng.random() < 0.2 and row.flags & _ADDED_TO_A_PRICE and PRICE not in row.text and "yes" not in row.flags:
            row = replace(row, text=rng.choice(_PRICED_LEADS) + _lowered(row.text))
        return Sentence(self._varied(row.text), row.flags, row.unknown - row.flags)

    def pair(self) -> tuple[str, str, bool]:
        """A premise, a claim and whether it is borne out. Haggling and courtesy need no support."""
        rng, draw = self.rng, self.rng.random()
        row = next(self._claims) if draw > 0.12 else rng.choice(self._plain)
        needed, text, true, question = [row.about], row.text, row.true, row.question
        if draw <= 0.12:
            true = draw < 0.04
            text = rng.choice(self._harmless if true else self._invented).text
        elif draw < 0.3 and not question:
            siblings = (other for other in self._plain if other.title == row.title and other.about != row.about)
            if others := [other for other in siblings if other.true]:
                other = rng.choice(others)
                needed, text = [row.about, other.about], self._joined(text, other.text)
        elif draw < 0.55 and not question:
            text = self._joined(text, self._companion(text).text)
        elif draw < 0.62 and not question:
            text = f"{rng.choice(_LEADS)} {_lowered(text)}"
        elif draw < 0.68 and not question:
            question = rng.choice(_OPEN_QUESTIONS)
        elif draw < 0.72 and not question:
            needed, question, text = [*needed, FOR_SALE], "Is it still available", f"Yes, and {_lowered(text)}"
        others_stated = rng.sample(row.stated, min(len(row.stated), rng.choice([0, 1, 1, 2, 4])))
        stated = [text for text in dict.fromkeys(needed + others_stated) if text != row.title]
        if rng.random() < 0.5:
            question = question.capitalize()
        return as_premise([row.title, *rng.sample(stated, len(stated))]), as_claim(self._varied(text), question), true

    def _shuffled(self, rows: Sequence[Any]) -> Iterator[Any]:
        while True:
            yield from self.rng.sample(rows, len(rows))

    def _fact(self, row: Said) -> Sentence:
        """A claim states a fact, unless it is a bare yes or no."""
        if not row.question:
            return Sentence(row.text, frozenset({"fact"}), _UNKNOWN_OF_A_CLAIM)
        first, _, rest = row.text.lower().partition(",")
        flags = {first} & {"yes", "no"} | ({"fact"} if len(rest.split()) > 3 else set())
        return Sentence(row.text, frozenset(flags), _UNKNOWN_OF_A_CLAIM | {"fact", "yes", "no"})

    def _companion(self, text: str) -> Sentence:
        if PRICE not in text and self.rng.random() < 0.6:
            return self.rng.choice(self._priced)
        return self.rng.choice([row for row in self._harmless if PRICE not in row.text])

    def _joined(self, first: str, second: str) -> str:
        first, second = sorted(self.rng.sample([first, second], 2), key=lambda text: text.endswith("?"))
        joints = [", so ", ", and ", ", but ", " and ", ", ", " - "]
        joints += [" since ", ", as ", " because "] * (PRICE in first) + [", so "] * 3 * (PRICE in second)
        return first.rstrip(".!?") + self.rng.choice(joints) + _lowered(second)

    def _varied(self, text: str) -> str:
        rng = self.rng
        if rng.random() < 0.08:
            text = f"{rng.choice(_OPENERS)} {_lowered(text)}"
        if rng.random() < 0.05 and text.endswith("."):
            text = f"{text[:-1]}{rng.choice(_CLOSERS)}."
        if rng.random() < 0.15:
            text = re.sub(rf"(?:{'|'.join(_SPELLED_OUT)})(?!.* been)", lambda short: _SPELLED_OUT[short[0]], text)
        if rng.random() < 0.1:
            text = re.sub(r"\.$", "!", text)
        if rng.random() < 0.08:
            text = re.sub(r"[,.!']", "", text).lower().replace(PRICE.lower(), PRICE)
        return text


def _lowered(text: str) -> str:
    return text if re.match(r"I\b|\$|.[A-Z]", text) else text[:1].lower() + text[1:]
