"""What a seller would have earned from a log's buyers: off-policy evaluation by a model of those buyers."""

import json
import random
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from chai_hf.data.holdout import shares_dialogues
from chai_hf.data.transitions import read_log
from chai_hf.dialogue.keys import FLOOR_KEYS, fold
from chai_hf.dialogue.schema import Listing, parse_listing, parse_pace
from chai_hf.files import whole_folder
from chai_hf.training.buyers.imagined import FEWEST_ANSWERS, LoggedBuyers, revenue_of

_EPISODES, _MOST_DIALOGUES = 4000, 5000
_T = 2.365
"""Student's t at 95%, for the eight members of the buyer model."""
_MISFIT = 0.02
"""The members agree on what they all get wrong. This is about the size of that error in the simulated markets."""
_ENOUGH_ANSWERS, _MOST_UNTRIED, _MOST_UNKNOWN = 300, 0.2, 0.2


def estimate_revenue(
    seller: Any,
    dialogues: Iterable[Mapping[str, Any]],
    pace: str | float = "fast",
    floor: float | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Estimate a seller's revenue, as a share of the list price with no deal as 0, from logged dialogues.

    Args:
        seller: A pipeline.
        dialogues: As from `load_dialogues`.
        pace: The seller's pace in every dialogue.
        floor: As a share of the list price. By default each listing's own, and 0 where it gives none.
        seed: Seeds the samples of the listings, and the imagined buyers.

    Returns:
        `revenue` and its 95% bounds `low` and `high`; `logged`, what the logged sellers earned; `deals`, the share of
        buyers who would buy; and `warnings`, which are raised as well. A log with too little haggling to model gives
        the logged revenue, with the bounds 0 and 1.
    """
    if not hasattr(seller, "reader") or not hasattr(seller, "model"):
        raise ValueError('seller: must be a pipeline, as from pipeline("chai-negotiation", model=...)')
    if floor is not None and not 0 <= floor <= 1:
        raise ValueError(f"floor: must be a share of the list price from 0 to 1, not {floor!r}")
    worth, rows = parse_pace(pace), list(dialogues)
    log = read_log(rows, seller.reader)
    known = [logged for logged in log if logged.outcome != "unknown"]
    if not known:
        raise ValueError("dialogues: none has a known result; add an outcome or sold_price (see `chai-hf check`)")
    earned, buyers = fmean(map(revenue_of, known)), LoggedBuyers(log, seed=seed, reader=seller.model.reader)
    result = {"revenue": earned, "low": 0.0, "high": 1.0, "logged": earned}
    result["deals"] = fmean(logged.outcome == "deal" for logged in known)
    doubts, count = [], len(buyers.answers)
    if buyers.model is None:
        doubts.append(
            f"the log shows how buyers answered only {count} counters, and an estimate needs {FEWEST_ANSWERS}; "
            "the figure is the logged sellers' own"
        )
    else:
        listings = [
            replace(own, pace=worth, available=True, floor=own.price * floor if floor is not None else own.floor)
            for own in (_listing(row["listing"]) for row in rows)
        ]
        found = buyers.estimate(seller.model, _EPISODES, listings)
        revenue = float(found.revenues.mean())
        margin = _T * float(found.revenues.std(ddof=1)) + _MISFIT
        low, high = revenue * (1 - found.untried) - margin, revenue + found.untried * (1 - revenue) + margin
        result |= {"revenue": revenue, "low": max(0.0, low), "high": max(revenue, min(1.0, high))}
        result["deals"] = float(found.deals.mean())
        if count < _ENOUGH_ANSWERS:
            doubts.append(f"the log shows how buyers answered only {count} counters, so the estimate is rough")
        if found.untried > _MOST_UNTRIED:
            doubts.append(
                f"{found.untried:.0%} of this seller's counters are unlike those in the log, which cannot say how "
                "buyers take them; the interval is widened for that"
            )
    if len(known) < (1 - _MOST_UNKNOWN) * len(log):
        doubts.append(f"{len(log) - len(known)} of {len(log)} dialogues have no known result, which may hide failures")
    if len({logged.outcome for logged in known}) == 1:
        doubts.append(f"every known result is {known[0].outcome}; export the other dialogues too")
    if shares_dialogues(seller.model.config.training.get("sketch", ""), log):
        doubts.append(
            "the seller was trained on these dialogues, which may flatter it; use others, or --holdout in both train "
            "and eval"
        )
    for doubt in doubts:
        warnings.warn(doubt, stacklevel=2)
    return result | {"warnings": doubts}


def save_estimate(seller: Any, rows: Sequence[Mapping[str, Any]], folder: Path, **options: Any) -> str:
    """Write `estimate.json`, from a sample of a long log, and return the estimate in words."""
    if all(row.get("outcome") in (None, "unknown") for row in rows):
        return "No estimate from this log's buyers: no dialogue has a known result."
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they are in the text
        chosen = random.Random(0).sample(rows, _MOST_DIALOGUES) if len(rows) > _MOST_DIALOGUES else rows
        estimate = estimate_revenue(seller, chosen, **options)
    with whole_folder(folder, update=True) as scratch:
        (scratch / "estimate.json").write_text(json.dumps({"format_version": 1} | estimate, indent=1), encoding="utf-8")
    lines = [
        "From this log's buyers the seller would earn an estimated {revenue:.3f} of the list price (95% interval "
        "{low:.3f} to {high:.3f}). The logged sellers earned {logged:.3f}.".format(**estimate)
    ]
    return "\n".join(lines + [f"Warning: {doubt}." for doubt in estimate["warnings"]])


def _listing(raw: Mapping[str, Any]) -> Listing:
    given = any(fold(key) in FLOOR_KEYS and value is not None for key, value in raw.items())
    return parse_listing(raw if given else {**raw, "floor": 0})
