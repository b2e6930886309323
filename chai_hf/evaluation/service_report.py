"""`chai-hf report`: what each seller in a service's log did and earned, and whether one earns more than another."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from operator import attrgetter
from pathlib import Path
from statistics import NormalDist, fmean, variance
from typing import Any

from chai_hf.data.report import printable
from chai_hf.data.service_log.histories import History, doubts, read_histories
from chai_hf.data.service_log.location import Location, is_address, is_service_log, shown
from chai_hf.dialogue.money import format_price
from chai_hf.dialogue.schema import parse_listing

FEWEST = 30
"""With fewer dialogues than this on either side, no interval is given."""
WORTH_KNOWING = 0.02
"""The difference in revenue for which the report says how many dialogues are needed."""
_UNNAMED = "(not recorded)"
_SLIP = 1.5


def measure_log(location: Location) -> dict[str, Any]:
    """The figures of each seller, and the difference between each two that shared the same buyers at random."""
    location = location if is_address(location) else Path(location).expanduser()
    if not is_service_log(location):
        raise ValueError(f"{shown(location)} is no log of `chai-hf serve`; give what its --log had")
    histories = read_histories(location)
    comparisons = []
    for among, shared in _grouped(histories, attrgetter("among")).items():
        pairs = list(combinations(among, 2))
        for pair in pairs:
            first, second = ([_revenue(each) for each in shared if each.seller == name] for name in pair)
            comparisons.append({"sellers": list(pair), **compare(first, second, len(pairs))})
    sellers = _grouped(histories, lambda history: history.seller or _UNNAMED)
    return {
        "format_version": 1,
        "sellers": {
            name: _figures(own) | {"explored": _figures([each for each in own if each.explored])}
            for name, own in sellers.items()
        },
        "comparisons": comparisons,
        "notes": doubts(histories) + _odd_prices(histories),
    }


def compare(first: Sequence[float], second: Sequence[float], pairs: int = 1) -> dict[str, Any]:
    """The second's mean revenue less the first's, with an interval. Those of all `pairs` hold together 95% of the time.

    As in Agresti and Caffo's interval, each side's variance counts one more failure and one more full price, so that a
    run of equal results does not look certain.
    """
    counts = {"dialogues": [len(first), len(second)]}
    if min(len(first), len(second)) < FEWEST:
        return counts | dict.fromkeys(("difference", "low", "high", "needed"))
    normal, spreads = NormalDist(), [variance([*side, 0.0, 1.0]) for side in (first, second)]
    z, difference = normal.inv_cdf(1 - 0.025 / pairs), fmean(second) - fmean(first)
    margin = z * math.sqrt(spreads[0] / len(first) + spreads[1] / len(second))
    needed = math.ceil(sum(spreads) * ((z + normal.inv_cdf(0.8)) / WORTH_KNOWING) ** 2)
    return counts | {
        "difference": difference,
        "low": difference - margin,
        "high": difference + margin,
        "needed": needed,
    }


def format_report(figures: Mapping[str, Any]) -> str:
    """A table of the sellers, and then sentences."""
    sellers = figures["sellers"]
    if not sellers:
        return "The log holds no dialogue yet."
    rows = [["seller", "dialogues", "deals", "no deal", "no result", "price", "revenue", "handoffs"]]
    for name, own in sellers.items():
        rows.append([printable(name), *_cells(own)])
        rows += [["  of which explored", *_cells(own["explored"])]] if own["explored"]["dialogues"] else []
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
    legend = "Price is a deal's share of the list price. Revenue is that share over all dialogues, with 0 for no deal."
    verdicts = list(map(_verdict, figures["comparisons"]))
    if len(sellers) > 1 and not verdicts:
        verdicts = ["These sellers met different buyers, so they are not compared. Serve them together: --model A B."]
    notes = [f"Note: {note}." for note in figures["notes"]]
    if unknown := sum(own["no_result"] for own in sellers.values()):
        notes.append(f"Note: {unknown:,} with no result count as 0. Report each dialogue's outcome to /v1/outcomes.")
    parts = ([*table, legend], [_details(name, own) for name, own in sellers.items()], verdicts, notes)
    return "\n\n".join("\n".join(printable(line, 2000) for line in part) for part in parts if part)


def _grouped(histories: Sequence[History], key: Callable[[History], Any]) -> dict[Any, list[History]]:
    groups = defaultdict(list)
    for history in histories:
        groups[key(history)].append(history)
    return groups


def _revenue(history: History) -> float:
    price = history.result()[1]
    return price / parse_listing(history.dialogue["listing"]).price if price else 0.0


def _odd_prices(histories: Sequence[History]) -> list[str]:
    kinds = {
        "a deal has no price, and counts as 0": [h.id for h in histories if h.result() == ("deal", None)],
        f"a sold price is over {_SLIP} times the list price": [h.id for h in histories if _revenue(h) > _SLIP],
    }
    return [f"{what} ({len(ids)}, such as {ids[0][:60]!r}); report it again" for what, ids in kinds.items() if ids]


def _figures(histories: Sequence[History]) -> dict[str, Any]:
    outcomes, revenues = Counter(each.result()[0] for each in histories), list(map(_revenue, histories))
    sales: dict[str, float] = defaultdict(float)
    for history in histories:
        if price := history.result()[1]:
            sales[parse_listing(history.dialogue["listing"]).currency] += price
    return {
        "dialogues": len(histories),
        "deals": outcomes["deal"],
        "no_deals": outcomes["no_deal"],
        "no_result": outcomes["unknown"],
        "price": fmean(filter(None, revenues)) if any(revenues) else None,
        "revenue": fmean(revenues) if revenues else None,
        "sales": {currency: round(total, 3) for currency, total in sales.items()},
        "handed_over": sum(bool(each.handoffs) for each in histories),
        "handoffs": dict(Counter(reason for each in histories for reason in sorted(each.handoffs)).most_common()),
        "fallbacks": dict(Counter(job for each in histories for job in sorted(each.fallbacks)).most_common()),
    }


def _cells(own: Mapping[str, Any]) -> list[str]:
    counts = [f"{own[name]:,}" for name in ("dialogues", "deals", "no_deals", "no_result")]
    shares = ["-" if own[name] is None else f"{own[name]:.3f}" for name in ("price", "revenue")]
    return [*counts, *shares, f"{own['handed_over']:,}"]


def _details(name: str, own: Mapping[str, Any]) -> str:
    sales = " and ".join(format_price(total, currency) for currency, total in own["sales"].items())
    counted = {kind: ", ".join(f"{key} {n:,}" for key, n in own[kind].items()) for kind in ("handoffs", "fallbacks")}
    lists = [f" Dialogues with {kind}: {text}." for kind, text in counted.items() if text]
    return f"{name} sold {f'for {sales} in all' if sales else 'nothing'}.{''.join(lists)}"


def _verdict(found: Mapping[str, Any]) -> str:
    (first, second), counts = found["sellers"], " and ".join(f"{count:,}" for count in reversed(found["dialogues"]))
    opening = f"{second} against {first}, over {counts} dialogues split at random:"
    if found["difference"] is None:
        return f"{opening} too few to tell. An interval needs {FEWEST} for each."
    interval = (
        f"{opening} revenue {found['difference']:+.3f} (95% interval {found['low']:+.3f} to {found['high']:+.3f})."
    )
    if found["low"] > 0 or found["high"] < 0:
        return f"{interval} {second if found['low'] > 0 else first} earns more."
    if min(found["dialogues"]) >= found["needed"]:
        return f"{interval} Neither is shown to earn more, and any difference is small."
    needed = f"about {found['needed']:,} for each would show a difference of {WORTH_KNOWING}"
    return f"{interval} These are too few to tell which earns more; {needed}."
