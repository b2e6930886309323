"""The networks over the frozen language model."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.distributions import Normal

from chai_hf.dialogue.state import State
from chai_hf.model.critic import features
from chai_hf.model.critic.features import ASK, BID, HAS_BID, STATE_FEATURES


def mlp(inputs: int, width: int, outputs: int, activation: type[nn.Module] = nn.ReLU) -> nn.Sequential:
    """Two hidden layers."""
    return nn.Sequential(
        nn.Linear(inputs, width), activation(), nn.Linear(width, width), activation(), nn.Linear(width, outputs)
    )


def widened(columns: torch.Tensor, width: int) -> torch.Tensor:
    """Filled out with columns of zeros."""
    return nn.functional.pad(columns, (0, width - columns.shape[1]))


class Heads(nn.Module, ABC):
    """A kind of critic: independent networks that value a candidate in a state. It is built from a seller's config."""

    width: int
    """The columns of a state."""
    heeds_pace = False

    @abstractmethod
    def describe(self, state: State, signs: np.ndarray) -> np.ndarray:
        """A state as `forward` takes it, given the signs in the buyer's words."""

    @abstractmethod
    def forward(
        self, states: torch.Tensor, candidates: torch.Tensor, context: torch.Tensor, utterance: torch.Tensor
    ) -> torch.Tensor:
        """Rows of states, of candidates, and of the language model's projected embeddings, to (rows, networks)."""

    def varied(self, batch: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        """A batch of transitions as this kind is to learn from it."""
        return batch


class QHeads(Heads):
    """The paper's free Q-networks, of two hidden layers."""

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.added, self.derived = config.added_features, config.derived_features
        self.width = STATE_FEATURES + len(self.added)
        inputs = self.width + features.ACTION_FEATURES + 2 * config.text_features
        self.networks = nn.ModuleList(mlp(inputs, config.head_size, 1) for _ in range(config.num_critics))

    def describe(self, state: State, signs: np.ndarray) -> np.ndarray:
        return features.state_features(state, self.added)

    def forward(
        self, states: torch.Tensor, candidates: torch.Tensor, context: torch.Tensor, utterance: torch.Tensor
    ) -> torch.Tensor:
        action = features.action_features(states, candidates)
        if not self.derived:
            states = widened(states[:, : len(features.PUBLISHED)], self.width)
            action = widened(action[:, : features.BASIC_ACTION], action.shape[1])
        inputs = torch.cat([widened(states, self.width), action, context, utterance], dim=1)
        return torch.cat([network(inputs) for network in self.networks], dim=-1).float()


class TextProjection(nn.Module):
    """An embedding's leading principal components. Raw embeddings would swamp the prices, and learned ones memorise."""

    mean: torch.Tensor
    components: torch.Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("components", torch.zeros(inputs, outputs))

    def fit(self, embeddings: torch.Tensor, spread: float = 0.25) -> None:
        """Find the components, and scale each to a standard deviation of `spread`."""
        if len(embeddings) < 2:
            return
        mean = embeddings.double().mean(0)
        variances, directions = torch.linalg.eigh(torch.cov((embeddings - mean).T))
        count = min(self.components.shape[1], len(variances), len(embeddings) - 1)
        variances, directions = variances.flip(0)[:count], directions.flip(1)[:, :count]
        self.mean.copy_(mean)
        self.components[:, :count] = directions * spread * (variances > 1e-8) / variances.clamp(min=1e-8).sqrt()

    def forward(self, embeddings: torch.Tensor) -> torch.Tensor:
        """Project the last dimension."""
        return ((embeddings.float() - self.mean) @ self.components).float().clamp(-1, 1)


class PricePolicy(nn.Module):
    """BRAC's Gaussian over the next ask, and its prior: a Gaussian whose mean is linear in the previous ask and bid."""

    prior_weights: torch.Tensor
    prior_spread: torch.Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.network = mlp(STATE_FEATURES, width, 2)
        self.register_buffer("prior_weights", torch.tensor([0.9, 0.0, 0.0, 0.0]))
        self.register_buffer("prior_spread", torch.tensor(0.1))

    def fit_prior(self, states: torch.Tensor, prices: torch.Tensor) -> None:
        """Least squares on the logged asks."""
        if len(prices) > len(self.prior_weights):
            inputs = self._prior_inputs(states)
            self.prior_weights.copy_(torch.linalg.pinv(inputs) @ prices)
            self.prior_spread.copy_((inputs @ self.prior_weights.to(inputs) - prices).std().clamp(min=0.01))

    def prior(self, states: torch.Tensor) -> Normal:
        """How people in the data priced such states."""
        return Normal((self._prior_inputs(states) * self.prior_weights).sum(-1), self.prior_spread, validate_args=False)

    def forward(self, states: torch.Tensor) -> Normal:
        """The policy, as a correction to the prior."""
        prior = self.prior(states)
        shift, stretch = self.network(states[:, :STATE_FEATURES]).float().unbind(-1)
        return Normal(prior.loc + prior.scale * shift, prior.scale * stretch.clamp(-4, 1).exp(), validate_args=False)

    @staticmethod
    def _prior_inputs(states: torch.Tensor) -> torch.Tensor:
        return nn.functional.pad(states[:, [ASK, BID, HAS_BID]], (0, 1), value=1.0)
