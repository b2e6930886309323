"""Choosing settings from the log: each option trains on some listings, and is judged by the buyers of the others."""

import copy
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from accelerate.utils import broadcast_object_list
from transformers import IntervalStrategy, PrinterCallback, set_seed
from transformers.trainer_utils import SaveStrategy

from chai_hf.data.transitions import Logged
from chai_hf.model.critic.model import ChaiCriticModel
from chai_hf.training.buyers.imagined import LoggedBuyers
from chai_hf.training.buyers.model import answers, groups
from chai_hf.training.critic.arguments import ChaiTrainingArguments
from chai_hf.training.critic.trainer import ChaiTrainer

OPTIONS: tuple[dict[str, Any], ...] = (
    {"cql_alpha": 0.01},
    {"cql_alpha": 1.0},
    {"imagined_dialogues": 0},
    {"imagined_dialogues": 0, "n_step": 3},
)
"""Changes to the config's own values that are tried."""
CHOOSABLE = sorted({name for option in OPTIONS for name in option})

_FEWEST_ANSWERS = 100
_EPISODES = 2400
_LEAST_GAIN = 0.003


def choose_settings(
    model: ChaiCriticModel, log: Sequence[Logged], args: ChaiTrainingArguments, free: Collection[str]
) -> dict[str, Any]:
    """The `chosen` values of the `free` settings, `why`, and the `trials`. Every process must call this.

    The config's values stand unless an option beats them by more than the standard error of the difference.
    """
    own = {name: getattr(args, name) for name in CHOOSABLE if name in free}
    options = [own]
    for change in OPTIONS:
        if (option := own | {name: change[name] for name in change if name in own}) not in options:
            options.append(option)
    held_out = groups(log) % 3 == 0
    judging, training = ([log[at] for at in np.flatnonzero(part).tolist()] for part in (held_out, ~held_out))
    if (count := len(answers(judging))) < _FEWEST_ANSWERS:
        why = f"the held-out listings show {count} answered counters, and a comparison needs {_FEWEST_ANSWERS}"
        return {"chosen": own, "why": why, "trials": []}
    judge = LoggedBuyers(judging, seed=args.seed, reader=model.reader)
    revenues = np.array([judge.estimate(_train(model, training, args, item), _EPISODES).revenues for item in options])
    gains, errors = (revenues - revenues[0]).mean(1), (revenues - revenues[0]).std(1, ddof=1)
    best = int(np.argmax(np.where(gains > np.maximum(errors, _LEAST_GAIN), gains, 0)))
    why = (
        f"it earned {gains[best]:.3f} more than the first, with a standard error of {errors[best]:.3f}"
        if best
        else "no other earned more by over a standard error"
    )
    trials = [
        {"settings": option, "revenue": round(float(revenue.mean()), 4), "error": round(float(error), 4)}
        for option, revenue, error in zip(options, revenues, errors, strict=True)
    ]
    return broadcast_object_list([{"chosen": options[best], "why": why, "trials": trials}])[0]


def format_choice(choice: dict[str, Any]) -> str:
    """The choice as a user reads it."""
    lines = ["Estimated revenue on held-out listings:"] * bool(choice["trials"])
    lines += [f"  {trial['revenue']:.3f}  {_flags(trial['settings'])}" for trial in choice["trials"]]
    return "\n".join([*lines, f"Chose {_flags(choice['chosen'])}: {choice['why']}."])


def _flags(settings: dict[str, Any]) -> str:
    return " ".join(f"--{name} {value:g}" for name, value in settings.items())


def _train(
    model: ChaiCriticModel, log: Sequence[Logged], args: ChaiTrainingArguments, option: dict[str, Any]
) -> ChaiCriticModel:
    """A critic for which nothing is proposed, and that leaves nothing behind."""
    quiet = {"save_strategy": SaveStrategy.NO, "eval_strategy": IntervalStrategy.NO, "eval_on_start": False}
    quiet |= {"load_best_model_at_end": False, "report_to": [], "push_to_hub": False, "disable_tqdm": True}
    args = copy.copy(args)
    for name, value in (quiet | option | {"num_utterances": 0, "enable_jit_checkpoint": False}).items():
        setattr(args, name, value)
    set_seed(args.seed)
    trial = ChaiCriticModel(copy.deepcopy(model.config), model.language_model, model.tokenizer)
    trial.reader = model.reader
    trainer = ChaiTrainer(trial, args, log)
    trainer.remove_callback(PrinterCallback)
    trainer.train()
    return trial.eval()
