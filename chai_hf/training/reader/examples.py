"""The reader's tables of examples, as `recipes/reader/README.md` describes them."""

import csv
import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chai_hf.dialogue.reading import INTENTS
from chai_hf.dialogue.schema import BUYER, SELLER
from chai_hf.reading.network import FLAGS, ROLES
from chai_hf.reading.statements import statements
from chai_hf.reading.text import normalise, readable

_COLUMNS = ("role", "list_price", "intent", "flags", "text")
_MARK = re.compile(rf"\[({'|'.join(ROLES[1:])}):([^\[\]]+)\]|\{{([^{{}}]+)\}}|<(\w[^<>]+)>")
_BRACKETS = {"fact": ("{", "}"), "visit": ("<", ">")}

UNKNOWN = "?"
"""In `kinds`, a statement that has no label."""

Span = tuple[str, int, int]


@dataclass(frozen=True)
class TurnExample:
    """A labelled turn. `text` holds its marks."""

    role: str
    list_price: float
    intent: str
    flags: tuple[str, ...]
    text: str

    @property
    def commits(self) -> bool:
        """Whether the writer means a yes or a price."""
        priced = any(kind in ("price", "off", "more", "share") for kind, _, _ in unmark(self.text)[1])
        return self.intent in ("take", "yes", "ack") or (priced and self.intent not in ("withdraw", "leave"))


@dataclass(frozen=True)
class FactExample:
    """A listing, and for each question the statements that answer it. `kinds` has a letter for each statement."""

    title: str
    statements: list[str]
    questions: dict[str, list[int]]
    kinds: str = ""


def unmark(text: str, offset: int = 0) -> tuple[str, list[Span]]:
    """The text without its marks, and each mark's kind and place in that."""
    plain, spans, position = "", [], 0
    for mark in _MARK.finditer(text):
        plain += text[position : mark.start()]
        inner, nested = unmark(mark[2] or mark[3] or mark[4], offset + len(plain))
        start = offset + len(plain)
        spans += [(mark[1] or ("fact" if mark[3] else "visit"), start, start + len(inner)), *nested]
        plain, position = plain + inner, mark.end()
    return plain + text[position:], spans


def digest(text: str) -> str:
    """Stands for a text of the corpus, which is not ours to copy."""
    return hashlib.sha256(normalise(text).encode()).hexdigest()[:10]


def read_examples(paths: Iterable[Path]) -> tuple[list[TurnExample], list[FactExample]]:
    """The rows of these tables, and of the tables in these folders."""
    turns: list[TurnExample] = []
    facts: list[FactExample] = []
    for path in paths:
        for file in sorted([*path.glob("*.tsv"), *path.glob("*.jsonl")]) if path.is_dir() else [path]:
            try:
                lines = file.read_text(encoding="utf-8-sig").splitlines()
                if file.suffix == ".jsonl":
                    facts += [_fact(number, line) for number, line in enumerate(lines, 1) if line.strip()]
                else:
                    turns += _turns(lines)
            except UnicodeError:
                raise ValueError(f"{file}: is not in UTF-8; save it as UTF-8") from None
            except ValueError as error:
                raise ValueError(f"{file}: {error}") from None
    return turns, facts


def corpus_examples(
    dialogues: Iterable[Mapping[str, Any]], labels: Path
) -> tuple[list[TurnExample], list[FactExample]]:
    """Those turns and questions of `dialogues` that the folder `labels` has labels for, by their digests."""
    known, asked, marked_up = (
        [json.loads(line) for line in (labels / name).read_text(encoding="utf-8").splitlines()]
        for name in ("turns.jsonl", "facts.jsonl", "listings.jsonl")
    )
    listings: dict[str, Any] = {}
    texts: dict[str, Any] = {}
    for dialogue in dialogues:
        listing = dialogue["listing"]
        listings[digest(listing["title"] + listing["description"])] = listing
        texts |= {digest(turn["content"]): (turn, listing["price"]) for turn in dialogue["messages"]}
    turns = []
    for row in known:
        if row["text"] in texts:
            turn, price = texts[row["text"]]
            marked = _marked(readable(turn["content"]), row["marks"])
            turns.append(TurnExample(turn["role"], price, row["intent"], tuple(row["flags"]), marked))
    facts: dict[str, FactExample] = {}
    for row in asked:
        if row["listing"] in listings and row["text"] in texts:
            title, description = (listings[row["listing"]][name] for name in ("title", "description"))
            stated = [*statements(description), normalise(title)]
            whole = normalise(f"{title} {description}")
            passages = [whole[start:end].strip(".,;:!") for start, end in row["answers"]]
            answers = [at for at, text in enumerate(stated) if any(passage in text for passage in passages)]
            question = readable(texts[row["text"]][0]["content"])[slice(*row["question"])]
            if answers or not passages:
                facts.setdefault(row["listing"], FactExample(title, stated, {})).questions[question] = answers
    for row in (row for row in marked_up if row["listing"] in listings):
        title, description = (listings[row["listing"]][name] for name in ("title", "description"))
        stated = [*statements(description), normalise(title)]
        names = [digest(text)[:6] for text in stated]
        questions = {
            question: [names.index(name) for name in answers]
            for question, answers in row["questions"].items()
            if set(answers) <= set(names)
        }
        questions |= facts[row["listing"]].questions if row["listing"] in facts else {}
        kinds = "".join(row["kinds"].get(name, UNKNOWN) for name in names)
        facts[row["listing"]] = FactExample(title, stated, questions, kinds)
    return turns, [item for item in facts.values() if item.questions]


def _marked(text: str, spans: list[Span]) -> str:
    edges = []
    for kind, start, end in spans:
        opening, closing = _BRACKETS.get(kind, (f"[{kind}:", "]"))
        edges += [(start, 1, -end, opening), (end, 0, -start, closing)]
    for position, _, _, mark in sorted(edges, reverse=True):
        text = text[:position] + mark + text[position:]
    return text


def _turns(lines: list[str]) -> Iterator[TurnExample]:
    rows = csv.reader(lines, delimiter="\t")
    if tuple(name.strip().lower() for name in next(rows, [])) != _COLUMNS:
        raise ValueError(f"the first line must name the columns {', '.join(_COLUMNS)}, parted by tabs")
    for row in rows:
        if not "".join(row).strip():
            continue
        try:
            role, price, intent, flags, text = (cell.strip() for cell in row)
            example = TurnExample(
                role.lower(), float(price), intent.lower(), tuple(flags.lower().split()), readable(text)
            )
        except ValueError:
            raise ValueError(
                f"line {rows.line_num}: needs {len(_COLUMNS)} cells, and a plain number as list_price"
            ) from None
        for name, values, allowed in [
            ("role", [example.role], (BUYER, SELLER)),
            ("intent", [example.intent], INTENTS),
            ("flag", example.flags, FLAGS[:-1]),
        ]:
            if unknown := set(values) - set(allowed):
                raise ValueError(f"line {rows.line_num}: {unknown.pop()!r} is no {name}; use {', '.join(allowed)}")
        if not example.list_price > 0 or not example.text:
            raise ValueError(f"line {rows.line_num}: needs a list_price above 0, and a text")
        yield example


def _fact(number: int, line: str) -> FactExample:
    try:
        example = FactExample(**json.loads(line))
        whole = all(0 <= at < len(example.statements) for answers in example.questions.values() for at in answers)
    except (ValueError, TypeError, AttributeError):
        whole = False
    if not whole or not example.statements or not example.questions:
        raise ValueError(f"line {number}: must hold a title, statements, and questions with their answers' places")
    if example.kinds and not re.fullmatch(rf"[dcasftn?]{{{len(example.statements)}}}", str(example.kinds), re.I):
        raise ValueError(f"line {number}: kinds must have one of the letters d, c, a, s, f, t and n for each statement")
    return example
