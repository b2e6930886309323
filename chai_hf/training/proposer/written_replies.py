"""The written replies that a proposer learns, and their recombination. recipes/proposer/README.md has the format."""

import csv
import random
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from chai_hf.dialogue.state import OTHER_AMOUNT
from chai_hf.files import shipped
from chai_hf.speaking.brief import Brief
from chai_hf.speaking.naming import NAMES, Item, item_of
from chai_hf.speaking.occasions import COUNTERS, TALK
from chai_hf.speaking.phrases import PHRASES, draw
from chai_hf.training.reader.variations import carelessly

_COLUMNS = {"talk": ("act", "item", "buyer", "replies"), "phrases": ("kind", "texts")}
_UNLEARNED = ("answers.tsv", "reasons.tsv")
_ALTERNATIVE = re.compile(r"\|(?![^()]*\))")
_GREETING = re.compile(r"^(?:hi|hello|hey|good (?:morning|evening))(?: there)?[!.,]\s+(?:and )?", re.I)
_HEARD = {
    "counter": ("{see}, so {lower}.", "{see}. {lower}."),
    "hold": ("{see}, but {keep}.",),
}
_HEARD |= {"closer": _HEARD["counter"], "discount": _HEARD["counter"], "stand": _HEARD["hold"], "stay": _HEARD["hold"]}
"""How a row's words of understanding open each kind of counter."""


@dataclass(frozen=True)
class Reply:
    """`kind` is a key of `PHRASES`, and `reason` the clause that the reply was given."""

    kind: str
    text: str
    reason: str = ""


@dataclass(frozen=True)
class Example:
    """A brief, and replies to it."""

    brief: Brief
    replies: tuple[Reply, ...]


def row_files(folder: str | None = None) -> list[Path]:
    """The tables in a folder; by default, those that ship."""
    paths = [Path(folder or shipped("recipes") / "proposer") / f"{name}.tsv" for name in _COLUMNS]
    if missing := [path for path in paths if not path.is_file()]:
        raise ValueError(f"proposer_rows: {missing[0]} is missing; start from a copy of recipes/proposer")
    return paths


def as_written(name: str, text: str) -> Reply:
    """A finished reply for an occasion. A counter that ends by asking has that tactic, and any other is plain."""
    tactic = "" if name not in COUNTERS else " question" if text.endswith("?") else " plain"
    text = _GREETING.sub("", text)  # code greets
    return Reply(name + tactic, text[:1].upper() + text[1:])


class Rows:
    """The tables. Each pass over them draws other items, bids and wordings, typed in other ways."""

    def __init__(self, folder: str | None, rng: random.Random) -> None:
        self.rng = rng
        self.talk, phrases = map(_read, paths := row_files(folder))
        self.phrases = {kind: _ALTERNATIVE.split(texts) for kind, texts in phrases}
        if left := [name for name in _UNLEARNED if paths[0].with_name(name).exists()]:
            warnings.warn(
                f"proposer_rows: {left[0]} is not learned, as code takes facts from the listing", stacklevel=2
            )

    def phrase(self, kind: str, words: dict[str, str]) -> str:
        """One wording of a kind: the table's where it has one, and else a plain phrase."""
        texts = self.phrases.get(kind) or self.phrases.get(kind.removesuffix(" plain")) or PHRASES.get(kind)
        if not texts:
            raise ValueError(f"proposer_rows: phrases.tsv has no row of the kind {kind!r}; add one")
        return self._draw(self.rng.choice(texts), words)

    def examples(self) -> Iterator[Example]:
        """The rows, in pass after pass, each in a random order."""
        while True:
            for row in self.rng.sample(self.talk, len(self.talk)):
                yield self._example(*map(_ALTERNATIVE.split, row))

    def _example(self, acts: list[str], titles: list[str], said: list[str], replies: list[str]) -> Example:
        rng, title = self.rng, self.rng.choice(titles)
        item = item_of(title) if title else item_of(rng.choice(NAMES)) if rng.random() < 0.8 else Item()
        words = {kind: rng.choice(texts) for kind, texts in self.phrases.items()} | item.words()
        buyer = self._draw(rng.choice(said), words)
        if acts == ["understanding"]:
            bids = OTHER_AMOUNT in buyer or rng.random() < 0.65
            asks = "" if OTHER_AMOUNT in buyer else self.phrase("bid" if bids else "asks discount", words)
            parts = [buyer, asks if bids or rng.random() < 0.7 else ""]
            opening = self.phrase("chatter", words) if rng.random() < 0.25 else ""
            buyer = " ".join(filter(None, [opening, *(parts if rng.random() < 0.75 else parts[::-1])]))
            names = [rng.choice(["counter", "counter", "closer"]), rng.choice(["hold", "stand"])]
            made = [self._heard(name, replies, words) for name in (names if bids else ["discount", "stay"])]
        else:
            chosen = rng.sample(acts, min(2, len(acts)))
            made = [as_written(act, self._draw(rng.choice(replies), words)) for act in chosen]
        return Example(Brief(words["item"], buyer and carelessly(buyer, rng)), tuple(made))

    def _heard(self, name: str, replies: list[str], words: dict[str, str]) -> Reply:
        heard = words | {"see": self._draw(self.rng.choice(replies), words)}
        return Reply(f"{name} understanding", self._draw(self.rng.choice(_HEARD[name]), heard))

    def _draw(self, phrase: str, words: dict[str, str]) -> str:
        try:
            return draw(phrase, words, self.rng)
        except KeyError as error:
            raise ValueError(f"proposer_rows: {phrase!r} names {error}, which is no kind in phrases.tsv") from None


def _read(path: Path) -> list[list[str]]:
    columns = _COLUMNS[path.stem]
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise ValueError(f"{path}: is not UTF-8; save it as that") from None
    rows = []
    for number, row in enumerate(csv.reader(lines[1:], delimiter="\t", quoting=csv.QUOTE_NONE), 2):
        if not any(map(str.strip, row)):
            continue
        known = path.stem != "talk" or {*row[0].strip().split("|")} <= {*TALK, "understanding", "answer"}
        if len(row) != len(columns) or not known:
            raise ValueError(f"{path}, line {number}: must hold {', '.join(columns)}, parted by tabs")
        rows.append([cell.strip() for cell in row])
    if not rows:
        raise ValueError(f"{path}: has no rows; start from a copy of recipes/proposer")
    return rows
