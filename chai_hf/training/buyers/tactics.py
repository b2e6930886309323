"""Tactics: a probe that finds them in a seller's sentences, and an account of how a log's buyers answered each."""

import csv
from statistics import NormalDist
from typing import Any

import numpy as np
import torch

from chai_hf.dialogue.schema import Listing
from chai_hf.files import shipped
from chai_hf.model.critic.words import PROBED, SIGNS, TRAITS, SellerWords, describe_wordings
from chai_hf.training.buyers.signs import Surprises

CANNOT_SAY = "The log cannot say whether its buyers respond to the seller's words."

_MEANINGS = {
    "reason": "gives a reason for the price",
    "understanding": "shows warmth or understanding",
    "question": "asks a question",
    "pickup": "ties the price to cash or a quick pickup",
    "refusal": "refuses bluntly",
    "listing": "uses the description's words",
    "length": "is longer than ten words",
}
_FEWEST_USES = 30
_Z = NormalDist().inv_cdf(1 - 0.025 / (len(TRAITS) * SIGNS))
"""Intervals this wide all hold together 95% of the time."""


@torch.enable_grad()
def fit_probe(reader: Any) -> SellerWords:
    """Seller's words with no directions yet, whose probe is a logistic fit to `recipes/critic/tactics.tsv`."""
    with (shipped("recipes") / "critic/tactics.tsv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    wordings = describe_wordings([(row["sentence"], Listing("item", 100.0)) for row in rows], reader)
    if len({len(item.sentences[0]) if item.sentences else 0 for item in wordings}) != 1 or not wordings[0].sentences:
        return SellerWords(0)
    inputs = torch.tensor(np.array([item.sentences[0] for item in wordings]))
    labels = torch.tensor([[float(name in row["tactics"].split()) for name in PROBED] for row in rows])
    mean, spread = inputs.mean(0), inputs.var(0).sum().sqrt().clamp(min=1e-6)
    layer = torch.zeros(len(mean) + 1, len(PROBED), requires_grad=True)
    optimizer = torch.optim.LBFGS([layer], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        logits = (inputs - mean) / spread @ layer[:-1] + layer[-1]
        value = torch.nn.functional.binary_cross_entropy_with_logits(logits, labels, reduction="sum")
        (value := value + 0.01 * layer[:-1].square().sum()).backward()
        return value

    optimizer.step(loss)
    words, weights = SellerWords(len(mean)), layer.detach()[:-1] / spread
    words.probe.copy_(torch.cat([weights, (layer.detach()[-1] - mean @ weights)[None]]))
    return words


def responses(inputs: np.ndarray, surprises: Surprises) -> str:
    """In Markdown: how buyers answered counters with each trait, against those without it at like prices."""
    lines, found = [], False
    for name, used in zip(TRAITS, inputs[:, : len(TRAITS)].T > 0.5, strict=False):
        cells = ["too few to say"] * SIGNS
        if min(used.sum(), (~used).sum()) >= _FEWEST_USES:
            apart = surprises.apart_from_prices(used.astype(float))
            among = (np.ones_like(used), np.ones_like(used), surprises.raised)
            for sign, counted in enumerate(among):
                if min((used & counted).sum(), (~used & counted).sum()) >= _FEWEST_USES:
                    effect, margin = _slope(apart * counted, surprises.values[:, sign], surprises.group)
                    cells[sign] = f"{100 * effect:+.0f} ± {100 * margin:.0f}"
                    if abs(effect) > margin:
                        cells[sign], found = f"**{cells[sign]}**", True
        lines.append(f"| {_MEANINGS[name]} | {used.sum()} | {' | '.join(cells)} |")
    return "\n".join(
        [
            "Buyers answered differently after the counters in bold." if found else CANNOT_SAY,
            f"Of its {len(inputs)} answered counters, a row compares one kind with the rest at like prices.",
            "The intervals hold together at 95%. This was observed and not randomised, so a cause is not proved.",
            "",
            "| the counter | uses | leaves (points) | accepts (points) | size of a raise (%) |",
            "|---|---|---|---|---|",
            *lines,
        ]
    )


def _slope(column: np.ndarray, values: np.ndarray, group: np.ndarray) -> tuple[float, float]:
    """By least squares, with a margin that allows for answers about one listing being alike."""
    size = column @ column + 1e-6
    slope = column @ values / size
    return slope, _Z * np.linalg.norm(np.bincount(group, column * (values - slope * column))) / size
