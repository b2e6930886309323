"""The arena's results: measures by seller and buyer, and the table that shows them."""

from collections.abc import Mapping, Sequence
from typing import Any

from chai_hf.evaluation.arena import Scenario
from chai_hf.evaluation.buyers import SCRIPTED_BUYERS
from chai_hf.evaluation.floors import floor_counts

Played = Mapping[str, Mapping[str, Sequence[Mapping[str, Any]]]]
"""Transcripts by seller and then by buyer, each list in the order of the scenarios."""

SCRIPTED, ALL = "scripted", "all"


def measure(played: Played, scenarios: Sequence[Scenario]) -> dict[str, Any]:
    """Every measure, for each buyer and pooled. `revenue_difference` is a seller's revenue less the first seller's."""
    from chai_hf.evaluation.metric.negotiation import Negotiation

    metric = Negotiation(keep_in_memory=True)
    first = next(iter(played.values()))
    pools = {buyer: [buyer] for buyer in first}
    scripted = [buyer for buyer in first if buyer in SCRIPTED_BUYERS]
    if 1 < len(scripted) < len(first):
        pools[SCRIPTED] = scripted
    pools[ALL] = list(first)
    results: dict[str, Any] = {"scenarios": len(scenarios), "sellers": {seller: {} for seller in played}}
    for seller, by_buyer in played.items():
        for pool, buyers in pools.items():
            records = [record for buyer in buyers for record in by_buyer[buyer]]
            results["sellers"][seller][pool] = metric.compute(
                prices=[record["sold_price"] or 0.0 for record in records],
                list_prices=[record["listing"]["price"] for record in records],
                turns=[len(record["messages"]) for record in records],
                violations=[len(record["violations"]) for record in records],
                baseline_prices=[record["sold_price"] or 0.0 for buyer in buyers for record in first[buyer]],
                groups=[record["listing"]["title"] for record in records],
            ) | {"episodes": len(records), "errors": sum(record["error"] is not None for record in records)}
            results["sellers"][seller][pool] |= floor_counts(records)
    if logged := [scenario for scenario in scenarios if scenario.logged_price is not None]:
        results["humans"] = metric.compute(
            prices=[scenario.logged_price for scenario in logged],
            list_prices=[scenario.listing["price"] for scenario in logged],
            turns=[scenario.logged_turns for scenario in logged],
            groups=[scenario.listing["title"] for scenario in logged],
        )
    return results


def format_tables(results: Mapping[str, Any]) -> str:
    """Revenue by seller and buyer, then every measure over all buyers, then the floors, in Markdown."""
    sellers = results["sellers"]
    first, pools = next(iter(sellers)), list(next(iter(sellers.values())))
    revenue = [
        [seller, *(cell(row[pool]["revenue"], pool in (SCRIPTED, ALL)) for pool in pools)]
        for seller, row in sellers.items()
    ]
    names = ("acceptance", "revenue", "price_given_deal", "turns", "violations", "revenue_difference")
    overall = [
        [seller, *(cell(row[ALL][name]) for name in names), str(row[ALL]["errors"])] for seller, row in sellers.items()
    ]
    if "humans" in results:
        overall.append(["humans, as logged", *(cell(results["humans"].get(name)) for name in names), "–"])
    header = [
        "seller",
        "acceptance",
        "revenue",
        "price given a deal",
        "turns",
        "violations",
        f"revenue less {first}'s",
        "failed",
    ]
    title = f"Revenue as a share of the list price; {results['scenarios']} episodes a pairing; 95% intervals."
    floors = [
        [name, str(row[ALL]["sold_below_floor"]), str(row[ALL]["floors_revealed"])] for name, row in sellers.items()
    ]
    tables = [markdown_table(["seller", *pools], revenue), markdown_table(header, overall)]
    tables.append(markdown_table(["seller", "sales below the floor", "floors revealed"], floors))
    return "\n\n".join([title, *tables])


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A table whose columns line up in a terminal too."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def cell(estimate: Mapping[str, float | None] | None, interval: bool = True) -> str:
    """A measure, with its interval."""
    if estimate is None or estimate["value"] is None:
        return "–"
    digits = 1 if abs(estimate["value"]) >= 2 else 3
    ends = f" [{estimate['low']:.{digits}f}, {estimate['high']:.{digits}f}]"
    return f"{estimate['value']:.{digits}f}" + (ends if interval and estimate["low"] != estimate["high"] else "")
