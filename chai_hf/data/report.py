"""What became of a source's dialogues, and whether they can teach a seller."""

import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from chai_hf.dialogue.money import format_price

FEW_DIALOGUES = 200
EXAMPLES = 3
PLACES = 100


def printable(text: str, limit: int = 300) -> str:
    """`text` on one line, cut to `limit`, with nothing in it that a terminal would obey."""
    text = text if len(text) <= limit else text[: limit - 1] + "…"
    unsafe = ("Cc", "Cf", "Cs", "Zl", "Zp")
    return "".join(ascii(char)[1:-1] if unicodedata.category(char) in unsafe else char for char in text)


class Faults(ValueError):
    """An error of several lines, one for each fault, that are safe to print as they are."""


@dataclass
class Report:
    """The tally of one source.

    `dropped` maps each reason to the dialogues dropped for it, and `repairs` counts dialogues by repair.
    `notes` are assumptions made about the file as a whole. `faults` has the places of each fault, by its column and
    its text, and `doubts` the dialogues of each doubt. `readings` says what each header and word was taken to mean.
    """

    source: str
    dropped: dict[str, list[str]] = field(default_factory=dict)
    repairs: Counter[str] = field(default_factory=Counter)
    outcomes: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    faults: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    doubts: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    readings: dict[str, dict[tuple[str, str | None], None]] = field(default_factory=dict)
    seller_turns: int = 0
    list_prices: dict[str, list[float]] = field(default_factory=dict, repr=False)
    sold_prices: dict[str, list[float]] = field(default_factory=dict, repr=False)

    def keep(self, row: Mapping[str, Any]) -> None:
        """Count a cleaned row."""
        currency = row["listing"]["currency"]
        self.outcomes[row["outcome"]] += 1
        self.seller_turns += sum(turn["role"] == "seller" for turn in row["messages"])
        self.list_prices.setdefault(currency, []).append(row["listing"]["price"])
        if row["sold_price"] is not None:
            self.sold_prices.setdefault(currency, []).append(row["sold_price"])

    def drop(self, reason: str, example: str) -> None:
        """Count a dropped dialogue; `example` tells the owner which it is."""
        self.dropped.setdefault(reason, []).append(example)

    def fault(self, place: str, problem: str, column: str = "") -> None:
        """List what is wrong at `place`."""
        self.faults.setdefault((column, problem), []).append(place)

    def doubt(self, dialogue: str, cause: str, subject: str = "The order") -> None:
        """Warn that a dialogue, which is kept, may have been misread."""
        self.doubts.setdefault((subject, cause), []).append(dialogue)

    def read_as(self, kind: str, word: Any, meaning: str | None) -> None:
        """Record what a header or a word was taken to mean, if anything."""
        self.readings.setdefault(kind, {})[str(word), meaning] = None

    def fault_lines(self) -> list[str]:
        """One line for each fault, with its places."""
        return [
            f"{_some(list(dict.fromkeys(places)), PLACES)}{printable(f'{column}: {problem}', 500)}"
            for (column, problem), places in self.faults.items()
        ]

    def doubt_lines(self) -> list[str]:
        """One line for each doubt, with its first dialogues."""
        return [
            f"{subject} is in doubt in {_some(names, EXAMPLES)}: {printable(cause)}."
            for (subject, cause), names in self.doubts.items()
        ]

    @property
    def num_faults(self) -> int:
        return sum(len(set(places)) for places in self.faults.values())

    @property
    def kept(self) -> int:
        return self.outcomes.total()

    @property
    def num_dropped(self) -> int:
        return sum(map(len, self.dropped.values()))

    @property
    def total(self) -> int:
        return self.kept + self.num_dropped

    @property
    def deal_rate(self) -> float | None:
        """The share of deals among the kept dialogues whose result is known."""
        known = self.outcomes["deal"] + self.outcomes["no_deal"]
        return self.outcomes["deal"] / known if known else None

    @property
    def warnings(self) -> list[str]:
        """Why these dialogues may not teach a seller, each with its fix."""
        if not self.kept:
            return ["No usable dialogues: there is nothing to train on."]
        found = self.doubt_lines()
        if self.deal_rate is None:
            found.append(
                "No outcomes: no dialogue says how it ended, so nothing shows which replies pay. "
                "Add an 'outcome' (sold or lost) or a 'sold_price' to each."
            )
        elif not self.outcomes["no_deal"]:
            found.append(
                "No failures: every known result is a deal, so the seller cannot learn what loses a buyer. "
                "Add chats that came to nothing, with the outcome 'lost'."
            )
        elif not self.outcomes["deal"]:
            found.append(
                "No deals: every known result is a failure, so the seller cannot learn what closes a sale. "
                "Add chats that ended in one, with the outcome 'sold'."
            )
        if not self.seller_turns:
            found.append("No seller turns: there are no replies to learn from. Export both sides of each chat.")
        if self.kept < FEW_DIALOGUES:
            found.append(f"Too few dialogues: {self.kept} to learn from. Gather {FEW_DIALOGUES} or more.")
        return found

    def summary(self) -> str:
        """One line: kept, dropped and why."""
        line = f"{printable(self.source)}: kept {self.kept:,} of {self.total:,} dialogues"
        if self.dropped:
            reasons = "; ".join(f"{reason}: {len(examples):,}" for reason, examples in self.dropped.items())
            line += f", dropped {self.num_dropped:,} ({reasons})"
        if self.faults:
            line += f"; faults: {self.num_faults:,}, which `chai-hf check` lists ({self.fault_lines()[0][:300]})"
        return line + "".join(f"; {printable(note)}" for note in self.notes)

    def format(self) -> str:
        """The whole report, for a terminal."""
        lines = [f"{printable(self.source)}: kept {self.kept:,} of {self.total:,} dialogues"]
        lines += [f"Note: {printable(note)}" for note in self.notes]
        for kind, meanings in self.readings.items():
            known = [word if word == meaning else f"{word} as {meaning}" for word, meaning in meanings if meaning]
            others = [word for word, meaning in meanings if word.strip() and not meaning]
            for title, words in ((kind, known), (f"{kind} {'ignored' if kind == 'Columns' else 'unknown'}", others)):
                lines += [f"{title}: {_some(words, PLACES)}"] if words else []
        if self.faults:
            lines += [f"Faults: {self.num_faults:,}", *(f"  {line}" for line in self.fault_lines())]
        if self.dropped:
            lines.append(f"Dropped: {self.num_dropped:,}")
        for reason, examples in sorted(self.dropped.items(), key=lambda item: -len(item[1])):
            lines.append(f"{len(examples):>7,}  {reason}")
            lines += [f"           {printable(example)}" for example in examples[:EXAMPLES]]
        if self.repairs:
            lines.append("Repaired and kept:")
            lines += [f"{count:>7,}  {repair}" for repair, count in self.repairs.most_common()]
        if self.kept:
            deals, failures, unknown = (self.outcomes[name] for name in ("deal", "no_deal", "unknown"))
            lines.append(f"Results: {deals:,} deal, {failures:,} no deal, {unknown:,} unknown")
        if self.deal_rate is not None:
            lines.append(f"Deal rate: {self.deal_rate:.0%} of known results")
        for name, prices in (("List prices", self.list_prices), ("Sold prices", self.sold_prices)):
            if prices:
                lines.append(f"{name}: {'; '.join(_range(*item) for item in prices.items())}")
        lines += [f"Warning: {warning}" for warning in self.warnings]
        return "\n".join(lines)


def _some(items: list[str], limit: int) -> str:
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(printable(item, 120) for item in items[:limit]) + more


def _range(currency: str, prices: list[float]) -> str:
    return " to ".join(format_price(price, currency) for price in sorted({min(prices), max(prices)}))
