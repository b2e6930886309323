"""Rewards: the paper's, its variants, and users' own."""

import math
from collections.abc import Callable
from functools import partial

from chai_hf.data.transitions import Transition
from chai_hf.plugins import load_object

Reward = Callable[[Transition], float]

SCALE = 10.0
"""The reward for a deal at the list price."""


def revenue(transition: Transition, penalty: float) -> float:
    """10 × price ÷ list price for a deal, and −`penalty` for none."""
    if not transition.done:
        return 0.0
    return -penalty if transition.deal_price is None else SCALE * transition.deal_price / transition.state.listing.price


def deal_only(transition: Transition, penalty: float) -> float:
    """10 for a deal at any price, and −`penalty` for none."""
    return SCALE if transition.done and transition.deal_price else revenue(transition, penalty)


def utility(transition: Transition, penalty: float) -> float:
    """Revenue, with no penalty."""
    return revenue(transition, 0.0)


def fairness(transition: Transition, penalty: float) -> float:
    """10 × (1 − |price − midpoint| ÷ list price), where the midpoint is that of list price and buyer's target."""
    if not transition.done or transition.deal_price is None:
        return revenue(transition, penalty)
    if transition.buyer_target is None:
        raise ValueError("reward: 'fairness' needs a buyer_target for every deal; add that column, or use 'revenue'")
    list_price = transition.state.listing.price
    return SCALE * (1 - abs(transition.deal_price - (list_price + transition.buyer_target) / 2) / list_price)


def no_raising(transition: Transition, penalty: float) -> float:
    """Revenue, less 10 for each turn that raises the ask."""
    raised = transition.move.act.type != "accept" and (transition.move.price or 0.0) > transition.state.ask
    return revenue(transition, penalty) - SCALE * raised


REWARDS = {reward.__name__: reward for reward in (revenue, deal_only, utility, fairness, no_raising)}
PRICED_REWARDS = {"revenue": 1.0, "no_raising": 1.0, "utility": 0.0}
"""The rewards under which a deal is known to be worth its price, and the share of the penalty that each applies."""


def get_reward(reward: str | Reward, no_deal_penalty: float) -> Reward:
    """A name in `REWARDS`, or a user's function of a transition: itself, `module:function` or `file.py:function`."""
    if callable(reward):
        return reward
    if reward in REWARDS:
        return partial(REWARDS[reward], penalty=no_deal_penalty)
    return load_object(reward, "reward", REWARDS)


def dialogue_rewards(transitions: list[Transition], reward: Reward) -> list[float]:
    """Each transition's reward. The last of a dialogue with an unknown result has none, and is never trained on."""
    rewards = [float(reward(item)) for item in transitions if not (item.done and item.outcome == "unknown")]
    if not all(map(math.isfinite, rewards)):
        raise ValueError("reward: the function gave a value that is not finite; return a number for every transition")
    return rewards
