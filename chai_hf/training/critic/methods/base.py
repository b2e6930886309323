"""What a method is, and what it is given: a batch of transitions, and the critic."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import torch
from torch import nn

from chai_hf.model.critic.model import ChaiCriticModel, ChaiCriticOutput


class Step(NamedTuple):
    """States, and the candidates in each, as `ChaiCriticModel.forward` takes them."""

    states: torch.Tensor
    embeddings: torch.Tensor
    candidates: torch.Tensor

    @property
    def logged(self) -> "Step":
        """With only the first candidate."""
        return self._replace(candidates=self.candidates[:, :1])


@dataclass(frozen=True)
class Batch:
    """Transitions.

    Args:
        now: s, with the logged action a and then every legal candidate.
        next: s′, with every legal candidate.
        next_logged: s′, with the action that was logged there.
        reward: r.
        discount: γ (1 − done). Where it is 0, s′ means nothing.
        returns: The discounted return that the dialogue went on to; NaN if it is unknown or imagined.
    """

    now: Step
    next: Step
    next_logged: Step
    reward: torch.Tensor
    discount: torch.Tensor
    returns: torch.Tensor

    @classmethod
    def of(cls, columns: Mapping[str, torch.Tensor]) -> "Batch":
        """From the columns of a `TransitionTable`."""
        now, following = (Step(*(columns[prefix + name] for name in Step._fields)) for prefix in ("", "next_"))
        then = following._replace(candidates=columns["next_logged"])
        return cls(now, following, then, columns["reward"], columns["discount"], columns["returns"])


@dataclass(frozen=True)
class Critic:
    """The model in training. Call this and not `model`: only `wrapped` shares gradients among processes."""

    model: ChaiCriticModel
    wrapped: Any

    def __call__(self, step: Step, with_policy: bool = False) -> ChaiCriticOutput:
        """Q. Its `q_values` are (states, candidates, networks), with minus infinity where there is no candidate."""
        return self.wrapped(*step, with_policy=with_policy)

    @torch.no_grad()
    def target(self, step: Step) -> torch.Tensor:
        """Q̄, the least of the target networks: (states, candidates)."""
        return self.model(*step, target=True).scores

    def head(self, name: str, step: Step) -> torch.Tensor:
        """One of the method's own heads, applied to the states."""
        return self.model.method_heads[name](step.states).float()


@dataclass
class Method(ABC):
    """A way to train the critic. Subclass it as a dataclass, whose fields are its arguments and become flags."""

    terms: ClassVar[tuple[str, ...]] = ("bellman_loss",)
    """The terms that `--metric_for_best_model` may name."""
    learns_prices: ClassVar[bool] = False
    """The seller is to draw its prices from a learned policy, and not uniformly."""

    @property
    def name(self) -> str:
        """What a saved seller calls it."""
        return type(self).__name__.lower() if type(self).__module__.startswith(__package__) else type(self).__name__

    def heads(self, model: ChaiCriticModel) -> dict[str, nn.Module]:
        """Networks of its own, by name, over `model.q_heads.width` features of a state. A seller runs without them."""
        return {}

    def target(self, critic: Critic, batch: Batch) -> torch.Tensor:
        """y for each transition."""
        return bellman_target(batch.reward, batch.discount, critic.target(batch.next))

    @abstractmethod
    def loss(self, critic: Critic, batch: Batch) -> dict[str, torch.Tensor]:
        """`"loss"`, whose mean is minimised, and any terms to log. Each is one number, or one for each transition."""


def bellman_target(reward: torch.Tensor, discount: torch.Tensor, next_scores: torch.Tensor) -> torch.Tensor:
    """y = r + γ (1 − done) max_i Q̄(s′, a′_i), where `discount` is γ (1 − done) and Q̄ is the smallest target."""
    return reward + discount * torch.where(discount > 0, next_scores.amax(-1), 0.0)


def bellman_loss(logged_q: torch.Tensor, target: torch.Tensor, dim: int | None = None) -> torch.Tensor:
    """(Q(s, a) − y)², averaged over transitions and networks; with `dim=1`, over the networks alone."""
    return (logged_q - target[:, None]).square().mean(dim)
