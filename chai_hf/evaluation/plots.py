"""Figures for the arena and the demo. They use no global plotting state, so threads can draw at once."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from chai_hf.dialogue.moves import Move
from chai_hf.dialogue.schema import SELLER
from chai_hf.dialogue.state import Act
from chai_hf.evaluation.players import as_meant
from chai_hf.model.proposer.proposer import Request
from chai_hf.reading.transcript import read_states
from chai_hf.speaking.candidates import Candidate


def _axes(x_label: str, y_label: str, size: tuple[float, float] = (6.4, 3.6)) -> tuple[Figure, Any]:
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def revenue_plot(results: Mapping[str, Any]) -> Figure:
    """Revenue by seller and buyer, with intervals."""
    sellers = results["sellers"]
    pools = list(next(iter(sellers.values())))
    figure, axes = _axes("buyer", "revenue ÷ list price", (11, 4))
    width = 0.85 / len(sellers)
    for at, (seller, row) in enumerate(sellers.items()):
        value, low, high = (np.array([row[pool]["revenue"][end] for pool in pools]) for end in ("value", "low", "high"))
        axes.bar(
            np.arange(len(pools)) + at * width, value, width, yerr=np.abs([value - low, high - value]), label=seller
        )
    if "humans" in results:
        axes.axhline(results["humans"]["revenue"]["value"], color="black", linestyle=":", label="humans, as logged")
    axes.set_xticks(np.arange(len(pools)) + (0.85 - width) / 2, pools)
    figure.legend(loc="outside right center", frameon=False)
    return figure


def haggling_plot(by_buyer: Mapping[str, Sequence[Mapping[str, Any]]]) -> Figure:
    """The mean ask and bid after each of the seller's turns, over the episodes that reach it."""
    figure, axes = _axes("seller's turn", "÷ list price: ask (solid), bid (dashed)", (8, 4))
    for buyer, records in by_buyer.items():
        prices = defaultdict(list)
        for record in records:
            for state in read_states(record, as_meant)[1:]:
                if state.turns[-1].role == SELLER and state.bid and not state.ended:
                    prices[state.seller_turns].append(np.array([state.ask, state.bid]) / state.listing.price)
        if turns := sorted(prices):
            asks, bids = np.transpose([np.mean(prices[turn], axis=0) for turn in turns])
            (line,) = axes.plot(turns, asks, label=buyer)
            axes.plot(turns, bids, "--", color=line.get_color())
    if axes.lines:
        figure.legend(loc="outside right center", frameon=False)
    return figure


def dialogue_plot(dialogue: Mapping[str, Any], reader: Any = None) -> Figure:
    """One dialogue's ask and bid, turn by turn, over its floor."""
    states = read_states(dialogue, reader)
    figure, axes = _axes("turn", "price", (5.2, 2.8))
    axes.plot([state.deal_price or state.ask for state in states], "o-", label="ask")
    axes.plot([state.deal_price or state.bid or np.nan for state in states], "s--", label="bid")
    axes.axhline(states[0].listing.floor, color="grey", linestyle=":", label="floor")
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.yaxis.set_major_formatter("{x:,.12g}")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def q_plot(seller: Any, dialogue: Mapping[str, Any]) -> Figure:
    """Q against price in one state, for a counter in words and a formal offer."""
    state = read_states(dialogue, seller.reader)[-1]
    proposals = seller.proposer.propose([Request(state.public(), [])])[0]
    prices = np.linspace(min(state.bid or state.ask / 2, state.ask), state.ask, 60)
    figure, axes = _axes("price ÷ list price", "Q")
    for act, label, shown in (
        (Act.ASK, "counter", prices[1:]),
        (Act.OFFER, "formal offer", prices[1:]),
        (Act.AGREE, "take the bid", prices[:1]),
    ):
        scores = seller.score(state, [Candidate(Move(act, price), "") for price in shown], proposals)
        axes.plot(shown / state.listing.price, scores, "o" if act == Act.AGREE else "-", label=label)
    axes.legend(frameon=False)
    return figure
