"""The written replies that a proposer learns, and their recombination. recipes/proposer/README.md has the format."""

import csv
import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from chai_hf.files import shipped
from chai_hf.speaking.brief import TASKS, Brief
from chai_hf.training.reader.variations import carelessly

_COLUMNS = {
    "answers": ("item", "buyer", "facts", "replies"),
    "reasons": ("item", "merit", "hold", "counter"),
    "talk": ("act", "item", "buyer", "replies"),
    "phrases": ("kind", "texts"),
}
_UNKNOWN = "?"
_CASES: list[Callable[[str], str]] = [str, str.lower, str.upper]
_FIRST_POINTS = ("bot", "available")
_ASKED = (
    *["available"] * 8,
    *["declined delivery", "visit"] * 4,
    *["declined free items", "offered delivery"] * 2,
    *("bot", "contact", "declined shipping", "declined warranty", "declined refunds"),
    *("offered shipping", "offered warranty", "offered refunds", "offered free items"),
)
"""The points of a brief, each about as often as it is needed."""


@dataclass(frozen=True)
class Example:
    """A brief, and replies to it, each with its act."""

    brief: Brief
    replies: tuple[tuple[str, str], ...]


def row_files(folder: str | None = None) -> list[Path]:
    """The tables in a folder; by default, those that ship."""
    paths = [Path(folder or shipped("recipes") / "proposer") / f"{name}.tsv" for name in _COLUMNS]
    if missing := [path for path in paths if not path.is_file()]:
        raise ValueError(f"proposer_rows: {missing[0]} is missing; start from a copy of recipes/proposer")
    return paths


class Rows:
    """The tables. Each pass over them joins the rows to other bids and questions, typed in other ways."""

    def __init__(self, folder: str | None, rng: random.Random) -> None:
        self.rng = rng
        self.answers, self.reasons, self.talk, phrases = map(_read, row_files(folder))
        self.phrases = {kind: texts.split("|") for kind, texts in phrases}

    def phrase(self, kind: str) -> str:
        """One wording of a kind."""
        if kind not in self.phrases:
            raise ValueError(f"proposer_rows: phrases.tsv has no row of the kind {kind!r}; add one")
        return self.rng.choice(self.phrases[kind])

    def with_points(self, points: tuple[str, ...], answer: str = "") -> str:
        """An answer, between the sentences for the other points."""
        first = [self.phrase(point) for point in points if point in _FIRST_POINTS]
        last = [self.phrase(point) for point in points if point not in (*_FIRST_POINTS, "unlisted")]
        return " ".join(filter(None, [*first, answer, *last]))

    def examples(self) -> list[Example]:
        """One pass, in a random order."""
        made = [self._answer(*row) for row in self.answers] + [self._reason(*row) for row in self.reasons]
        for act, item, buyer, replies in self.talk:
            made.append(Example(Brief(item, buyer), tuple((act, reply) for reply in replies.split("|"))))
        for point in _ASKED * 2:
            made.append(self._extended(Brief(self.rng.choice(self.answers)[0]), [""], point, 0.5))
        typed = [replace(item, brief=self._typed(item.brief)) for item in made]
        return self.rng.sample(typed, len(typed))

    def _answer(self, item: str, buyer: str, given: str, replies: str) -> Example:
        facts = [fact for fact in given.split("|") if fact != _UNKNOWN]
        points = ("unlisted",) if _UNKNOWN in given.split("|") else ()
        if len(facts) == 1 and self.rng.random() < 0.3:  # a reader's second choice is often beside the point
            facts.append(self.phrase("aside") if self.rng.random() < 0.5 else self.rng.choice(self.reasons)[1])
        point = self.rng.choice(_ASKED) if self.rng.random() < 0.1 else None
        return self._extended(Brief(item, buyer, tuple(facts), points), replies.split("|"), point, 0.12)

    def _extended(self, brief: Brief, answers: list[str], point: str | None, bidding: float) -> Example:
        """The buyer also raises `point`, and with the chance `bidding` turns to the price."""
        said, points = [brief.buyer], brief.points
        if point:
            said.append(self.phrase(f"asks {point.removeprefix('offered ').removeprefix('declined ')}"))
            points = (point, *points) if point in _FIRST_POINTS else (*points, point)
        acts = ["answer"] * len(answers)
        if self.rng.random() < bidding:
            bids = self.rng.random() < 0.85
            said.append(self.phrase("bid" if bids else "asks price"))
            acts = self.rng.sample(["hold", "counter", "agree"], 2) if bids else ["quote"]
        self.rng.shuffle(said)
        self.rng.shuffle(answers)
        replies = []
        for at, act in enumerate(acts):
            answer = self.with_points(points, answers[at % len(answers)])
            replies.append((act, answer if act == "answer" else f"{answer} {self.phrase(act)}"))
        return Example(replace(brief, buyer=" ".join(filter(None, said)), points=points), tuple(replies))

    def _reason(self, item: str, merit: str, hold: str, counter: str) -> Example:
        bids = self.rng.random() < 0.8
        replies = [("hold", hold), ("counter", counter)]
        if bids:
            replies = [
                (act, f"{self.phrase('refusal')} {text}" if self.rng.random() < 0.2 else text) for act, text in replies
            ]
            replies += [("agree", self.phrase("agree"))] * (self.rng.random() < 0.4)
        return Example(Brief(item, self.phrase("bid" if bids else "asks discount"), merit=merit), tuple(replies))

    def _typed(self, brief: Brief) -> Brief:
        """As a real listing and buyer might put it."""
        chance = self.rng.random
        buyer = (
            f"{self.phrase('chatter')} {brief.buyer}" if brief.points + brief.facts and chance() < 0.3 else brief.buyer
        )
        item = f"{brief.item} {self.phrase('title')}" if chance() < 0.25 else brief.item
        case = self.rng.choices(_CASES, [85, 12, 3])[0]
        facts = tuple(map(case, brief.facts))
        return Brief(item, buyer and carelessly(buyer, self.rng), facts, brief.points, case(brief.merit))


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
        if len(row) != len(columns) or (path.stem == "talk" and row[0].strip() not in TASKS):
            raise ValueError(f"{path}, line {number}: must hold {', '.join(columns)}, parted by tabs")
        rows.append([cell.strip() for cell in row])
    if not rows:
        raise ValueError(f"{path}: has no rows; start from a copy of recipes/proposer")
    return rows
