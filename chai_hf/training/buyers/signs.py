"""What words foretell: ridge directions fitted to what prices leave unexplained, kept if they hold out of fold."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from chai_hf.dialogue.state import State
from chai_hf.model.critic.words import SIGNS, TRAITS, BuyerWords, SellerWords, Wording, said
from chai_hf.training.buyers.model import ACCEPT, LEAVE, RAISE, Answer, BuyerModel, situations

FEWEST = 100
"""With fewer answered counters than this, words are not looked at."""
_FOLDS = 5
_SHRINKAGE = 0.01
"""The ridge, as a share of the inputs' whole variance."""
_SIGNIFICANT = 3.5
"""A direction is dropped unless, out of fold, it foretells by this many standard errors."""
_EXTREME = 0.02
"""The share of the logged turns, at each end, whose signs lie beyond the bounds."""


@dataclass(frozen=True)
class Surprises:
    """For each answer and sign, what happened less what the prices foretold. `group` numbers each answer's listing."""

    values: np.ndarray
    raised: np.ndarray
    prices: np.ndarray
    group: np.ndarray

    @classmethod
    def of(cls, seen: Sequence[Answer], group: np.ndarray) -> "Surprises":
        """By a buyer model that sees no words. Here `group` has a number for each dialogue."""
        inputs = situations(seen, np.zeros((len(seen), 0)), np.zeros((len(seen), 0)))
        chances, mean, _ = BuyerModel.fit(seen, inputs, group, 2, 0)(inputs)
        choices, steps = np.array([item.choice for item in seen]), np.log([max(item.step, 1e-3) for item in seen])
        surprise, raised = np.eye(4)[choices] - chances.exp().mean(0).numpy(), choices == RAISE
        values = np.stack([surprise[:, LEAVE], surprise[:, ACCEPT], raised * (steps - mean.mean(0).numpy())], 1)
        prices = np.pad(inputs.double().numpy(), ((0, 0), (0, 1)), constant_values=1)
        return cls(values, raised, prices, group[[item.dialogue for item in seen]])

    def apart_from_prices(self, columns: np.ndarray) -> np.ndarray:
        """What the prices do not foretell of these columns. A seller who holds the ask also says so."""
        return columns - self.prices @ np.linalg.lstsq(self.prices, columns, rcond=1e-6)[0]


@dataclass(frozen=True)
class BuyerSigns:
    """`whole` is fitted to the whole log, for serving. Training sees each listing through the fold that lacks it."""

    whole: BuyerWords
    folds: Sequence[BuyerWords] = ()

    def __call__(self, group: int, state: State) -> np.ndarray:
        """The signs in a state, whose listing has the number `group`."""
        return (self.folds[group % _FOLDS] if self.folds else self.whole)(state)

    @classmethod
    def fit(cls, seen: Sequence[Answer], surprises: Surprises) -> "BuyerSigns":
        """Signs that are always 0, unless the buyers' words foretold their answers."""
        turns = [said(item.state) for item in seen]
        rows = [row for own in turns for row in own]
        if len({len(row) for row in rows}) != 1:
            return cls(BuyerWords(0))
        mean = np.mean(rows, 0)
        inputs = np.array([sum((row - mean for row in own), np.zeros_like(mean)) for own in turns], np.float64)
        fits, foretold = _borne_out(inputs, surprises.values, surprises.group)
        if not fits.any():
            return cls(BuyerWords(0))
        modules = [BuyerWords(len(mean)) for _ in fits]
        for module, fit in zip(modules, fits, strict=True):
            module.mean.copy_(torch.tensor(mean))
            module.directions.copy_(torch.tensor(fit * 2 / (foretold.std(0) + 1e-9)))
        return cls(modules[-1], modules[:-1])


@dataclass(frozen=True)
class SellerSigns:
    """The same for the seller's words. Where they showed no effect, `whole` is `None` and there are no signs."""

    whole: SellerWords | None = None
    folds: Sequence[SellerWords] = ()

    def __call__(self, group: int, wordings: Sequence[Wording]) -> np.ndarray:
        """A row for each wording, said about the listing that has the number `group`."""
        return self.folds[group % _FOLDS](wordings) if self.folds else np.zeros((len(wordings), 0), np.float32)

    @classmethod
    def fit(cls, probed: SellerWords, inputs: np.ndarray, surprises: Surprises) -> "SellerSigns":
        """Named traits come first, as they carry over best to new sentences. The embedding may explain the rest."""
        left, blocks = surprises.values, []
        for block in np.split(surprises.apart_from_prices(inputs), [len(TRAITS)], axis=1):
            fits, foretold = _borne_out(block, left, surprises.group)
            left = left - foretold
            blocks.append(fits)
        fits, mean = np.concatenate(blocks, 1), inputs.mean(0)
        if not fits.any():
            return cls()
        signs = _out_of_fold(inputs - mean, fits, surprises.group)
        scale = 0.7 / (signs.std(0) + 1e-9)
        modules = [copy.deepcopy(probed) for _ in fits]
        for module, fit in zip(modules, fits, strict=True):
            module.mean.copy_(torch.tensor(mean))
            module.directions.copy_(torch.tensor(fit * scale))
            module.bounds.copy_(torch.tensor(np.quantile(signs * scale, [_EXTREME, 1 - _EXTREME], axis=0)))
        return cls(modules[-1], modules[:-1])


def _borne_out(inputs: np.ndarray, targets: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The fits without each fold and then the whole fit, and what they foretell. Both are 0 for a sign that fails."""
    parts = [*(group % _FOLDS != fold for fold in range(_FOLDS)), slice(None)]
    fits = np.stack([_ridge(inputs[part], targets[part]) for part in parts])
    foretold = _out_of_fold(inputs, fits, group)
    products = np.zeros((group.max() + 1, SIGNS))
    np.add.at(products, group, (foretold - foretold.mean(0)) * targets)
    holds = products.sum(0) > _SIGNIFICANT * np.sqrt(np.square(products).sum(0))
    return fits * holds, foretold * holds


def _out_of_fold(inputs: np.ndarray, fits: np.ndarray, group: np.ndarray) -> np.ndarray:
    return (inputs @ fits)[group % _FOLDS, np.arange(len(inputs))]


def _ridge(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    gram = inputs.T @ inputs
    return np.linalg.solve(gram + (_SHRINKAGE * np.trace(gram) + 1e-3) * np.eye(len(gram)), inputs.T @ targets)
