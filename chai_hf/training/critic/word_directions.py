"""What buyers' words foretell: ridge directions in the reader's embedding, fitted to what prices leave unexplained."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from chai_hf.dialogue.state import State
from chai_hf.model.critic.known_values import SIGNS, BuyerWords, said
from chai_hf.training.buyers.model import ACCEPT, LEAVE, RAISE, Answer, BuyerModel, situations

_FOLDS = 5
_FEWEST = 100
_SHRINKAGE = 0.01
"""The ridge, as a share of the embeddings' whole variance."""
_SIGNIFICANT = 3.5
"""A direction is dropped unless, out of fold, it foretells by this many standard errors."""


@dataclass(frozen=True)
class Signs:
    """`whole` is fitted to the whole log, for serving. Training sees each dialogue through the folds that lack it."""

    whole: BuyerWords
    folds: Sequence[BuyerWords]
    group: np.ndarray

    def __call__(self, dialogue: int, state: State) -> np.ndarray:
        """The signs in a state of the log's `dialogue`."""
        return self.folds[self.group[dialogue] % len(self.folds)](state)

    @classmethod
    def none(cls, group: np.ndarray) -> "Signs":
        """Signs that are always 0."""
        return cls(BuyerWords(0), [BuyerWords(0)], group)

    @classmethod
    def fit(cls, seen: Sequence[Answer], group: np.ndarray) -> "Signs":
        """Fit to a log's answers. `group` numbers each dialogue's listing."""
        turns = [said(item.state) for item in seen]
        rows = [row for own in turns for row in own]
        if len(seen) < _FEWEST or len({len(row) for row in rows}) != 1:
            return cls.none(group)
        mean = np.mean(rows, 0)
        inputs = np.array([sum((row - mean for row in own), np.zeros_like(mean)) for own in turns], np.float64)
        targets, fold = _unexplained(seen, group), group[[item.dialogue for item in seen]] % _FOLDS
        fits = [_ridge(inputs[fold != at], targets[fold != at]) for at in range(_FOLDS)]
        foretold = np.stack([inputs @ fit for fit in fits])[fold, np.arange(len(seen))]
        products = (foretold - foretold.mean(0)) * targets
        holds = products.sum(0) > _SIGNIFICANT * np.sqrt(np.square(products).sum(0))
        if not holds.any():
            return cls.none(group)

        def words(directions: np.ndarray) -> BuyerWords:
            module = BuyerWords(len(mean))
            module.mean.copy_(torch.tensor(mean))
            module.directions.copy_(torch.tensor(directions * holds * 2 / (foretold.std(0) + 1e-9)))
            return module

        return cls(words(_ridge(inputs, targets)), [words(fit) for fit in fits], group)


def _unexplained(seen: Sequence[Answer], group: np.ndarray) -> np.ndarray:
    """Each answer, less what a buyer model expects from the prices alone."""
    blank = np.zeros((len(seen), SIGNS), np.float32)
    chances, mean, _ = BuyerModel.fit(seen, blank, group, 2, 0)(situations(seen, blank))
    choices, steps = np.array([item.choice for item in seen]), np.log([max(item.step, 1e-3) for item in seen])
    surprise = np.eye(4)[choices] - chances.exp().mean(0).numpy()
    return np.stack([surprise[:, LEAVE], surprise[:, ACCEPT], (choices == RAISE) * (steps - mean.mean(0).numpy())], 1)


def _ridge(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    gram = inputs.T @ inputs
    return np.linalg.solve(gram + (_SHRINKAGE * np.trace(gram) + 1e-9) * np.eye(len(gram)), inputs.T @ targets)
