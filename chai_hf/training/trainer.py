"""`ChaiTrainer`: offline Q-learning of the critic."""

import os
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from transformers import Trainer, TrainerCallback

from chai_hf.data.rewards import SCALE
from chai_hf.dialogue.state import Act
from chai_hf.model.card import model_card
from chai_hf.model.critic import ChaiCriticModel, ChaiCriticOutput
from chai_hf.model.deals import PACE
from chai_hf.model.features import ACT, PRICE
from chai_hf.training.arguments import RECORDED, ChaiTrainingArguments
from chai_hf.training.guards import TrainingDiverged
from chai_hf.training.losses import Losses, bellman_loss, bellman_target, cql_loss, policy_loss
from chai_hf.training.storage import MarkWholeCheckpoints, last_whole_checkpoint
from chai_hf.training.table import TransitionTable, prepare_table

_FIT_STATES = 2048
_Q_MARGIN = 10  # times the largest return


class ChaiTrainer(Trainer):
    """Trains a seller's critic by Bellman backups over proposals, with the CQL or BRAC terms that its config names.

    `train_dataset` and `eval_dataset` are dialogues, as from `load_dialogues`, or a `TransitionTable`. Dialogues are
    proposed for once, and the proposals are cached.
    """

    loss_is_scaled_for_ga = False

    def __init__(
        self,
        model: ChaiCriticModel,
        args: ChaiTrainingArguments | None = None,
        train_dataset: Any = None,
        eval_dataset: Any = None,
        processing_class: Any = None,
        **kwargs: Any,
    ) -> None:
        args = args or ChaiTrainingArguments()
        if not isinstance(model, ChaiCriticModel) or not isinstance(args, ChaiTrainingArguments):
            raise ValueError("ChaiTrainer takes a ChaiCriticModel (see its from_proposer) and ChaiTrainingArguments")
        model.tokenizer = processing_class or model.tokenizer
        tables = [_as_table(model.to(args.device), train_dataset, args, True), _as_table(model, eval_dataset, args)]
        super().__init__(model, args, _as_is, *tables, **kwargs)
        self.add_callback(_FollowWithTarget(model, args.tau))
        self.add_callback(MarkWholeCheckpoints())
        self._metrics: dict[str, dict[str, list[torch.Tensor]]] = {"": defaultdict(list), "eval_": defaultdict(list)}
        self._q_limit = np.inf
        if tables[0] is not None:
            self._start_from(tables[0])

    def compute_loss(
        self, model: Any, inputs: Mapping[str, torch.Tensor], return_outputs: bool = False, **kwargs: Any
    ) -> Any:
        """The Bellman term, plus α times the CQL term or BRAC's policy term."""
        method = self.model.config.method
        inputs = _at_random_paces(inputs) if self.model.config.known_values and self.model.training else inputs
        with torch.no_grad():
            choices = self.model.with_policy_prices(inputs["next_states"], inputs["next_candidates"])
            following = self.model(inputs["next_states"], inputs["next_embeddings"], choices, target=True)
            target = bellman_target(inputs["reward"], inputs["discount"], following.scores)
        alpha = self.args.cql_alpha if method == "cql" else 0.0
        candidates = inputs["candidates"] if alpha else inputs["candidates"][:, :1]
        # `model` is the wrapped one, through which processes share their gradients.
        output = model(inputs["states"], inputs["embeddings"], candidates, with_policy=True)

        bellman, cql = bellman_loss(output.q_values[:, 0], target), cql_loss(output.q_values)
        losses = Losses(bellman + alpha * cql, bellman, cql)
        if method == "brac":
            losses.policy = policy_loss(
                output.policy_q, output.policy_kl, _counters(candidates[:, 0]), self.args.brac_kl_weight
            )
            losses.total = losses.total + losses.policy
        self._gather(losses, output, inputs["returns"])
        return (losses.total, output) if return_outputs else losses.total

    def train(self, resume_from_checkpoint: str | bool | None = None, **kwargs: Any) -> Any:
        """Train. `resume_from_checkpoint=True` takes the newest whole checkpoint, or starts afresh if there is none."""
        if resume_from_checkpoint is True:
            resume_from_checkpoint = last_whole_checkpoint(self.args.output_dir)
        return super().train(resume_from_checkpoint, **kwargs)

    def evaluate(self, eval_dataset: Any = None, **kwargs: Any) -> dict[str, float]:
        """The loss and its terms on dialogues or a table; by default, on the trainer's `eval_dataset`."""
        return super().evaluate(_as_table(self.model, eval_dataset, self.args), **kwargs)

    def prediction_step(self, model: Any, inputs: Any, prediction_loss_only: bool, ignore_keys: Any = None) -> Any:
        """The loss, and for `predict`, each logged action's score beside its logged return."""
        inputs = self._prepare_inputs(inputs)
        with torch.no_grad(), self.compute_loss_context_manager():
            loss, output = self.compute_loss(model, inputs, return_outputs=True)
        return (loss, None, None) if prediction_loss_only else (loss, output.scores[:, 0], inputs["returns"])

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        """Add the means of the terms since the last log, and stop a run that has diverged."""
        prefix = "eval_" if any(name.startswith("eval_") for name in logs) else ""
        gathered, self._metrics[prefix] = self._metrics[prefix], defaultdict(list)
        means = {
            name: self.accelerator.reduce(torch.stack(values).mean(), "mean").item()
            for name, values in gathered.items()
        }
        if means:
            means["mean_return"] /= max(means.pop("known_returns"), 1e-9)
            self._check(means)
        logs.update({prefix + name: value for name, value in means.items()})
        self.model.config.training.setdefault("results", {}).update(
            {prefix + name: value for name, value in means.items()}
        )
        super().log(logs, start_time)

    def create_model_card(self, **kwargs: Any) -> None:
        """Write the card of this run into `output_dir`."""
        if self.is_world_process_zero():
            os.makedirs(self.args.output_dir, exist_ok=True)
            with open(os.path.join(self.args.output_dir, "README.md"), "w", encoding="utf-8") as file:
                file.write(model_card(self.model.config))

    def push_to_hub(self, commit_message: str | None = "End of training", **options: Any) -> Any:
        """Push the seller alone to `hub_model_id`, or to a repo named after `output_dir`."""
        if not self.is_world_process_zero():
            return None
        args = self.args
        given = {"private": args.hub_private_repo, "token": args.hub_token, "revision": args.hub_revision}
        repo_id = (
            options.pop("repo_id", None) or args.hub_model_id or os.path.basename(os.path.abspath(args.output_dir))
        )
        options.pop("blocking", None)
        return self.model.push_to_hub(repo_id, commit_message=commit_message, **(given | options))

    def init_hf_repo(self, token: str | None = None) -> None:
        """Do nothing: the repo is made when the seller is pushed."""

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        """Do nothing: checkpoints hold optimiser state, and are never pushed."""

    def _finish_current_push(self) -> None:
        """Do nothing: no push runs in the background."""

    def _save(self, output_dir: str | None = None, state_dict: Any = None) -> None:
        """Save the seller, and no pickled arguments."""
        self.model.save_pretrained(output_dir or self.args.output_dir, is_main_process=self.args.should_save)

    def _issue_warnings_after_load(self, load_result: Any) -> None:
        """A checkpoint leaves the base model out on purpose."""
        load_result.missing_keys[:] = [key for key in load_result.missing_keys if not key.startswith("language_model.")]
        super()._issue_warnings_after_load(load_result)

    def _start_from(self, table: TransitionTable) -> None:
        """Fit what is not learned by gradient, unless the critic has been trained before, and record the settings."""
        training = self.model.config.training
        if "settings" not in training:
            rows = np.linspace(0, len(table.states) - 1, min(len(table.states), _FIT_STATES)).astype(int)
            states, logged = torch.tensor(table.states[rows]), torch.tensor(table.candidates[rows, 0, 0])
            embeddings = torch.tensor(table.embeddings[rows, :2]).float()
            self.model.state_text.fit(embeddings[:, 0])
            self.model.action_text.fit(embeddings[logged[:, ACT] <= Act.AGREE, 1])
            if self.model.price_policy is not None:
                self.model.price_policy.fit_prior(states[_counters(logged)], logged[_counters(logged), PRICE])
        training["settings"] = {name: _plain(getattr(self.args, name)) for name in RECORDED}
        self._q_limit = _Q_MARGIN * max(1.0, np.abs(table.reward).max(), np.abs(np.nan_to_num(table.returns)).max())

    def _gather(self, losses: Losses, output: ChaiCriticOutput, returns: torch.Tensor) -> None:
        assert output.scores is not None
        logged = output.scores[:, 0]
        values = {
            "bellman_loss": losses.bellman,
            "cql_loss": losses.cql,
            "policy_loss": losses.policy,
            "mean_q": logged.mean(),
        }
        values |= {"mean_return": returns.nan_to_num().mean(), "known_returns": returns.isfinite().float().mean()}
        for name, value in (values | {"largest_q": logged.abs().max()}).items():
            if value is not None:
                self._metrics["" if self.model.training else "eval_"][name].append(value.detach().float())

    def _check(self, means: dict[str, float]) -> None:
        step = self.state.global_step
        if not np.isfinite(list(means.values())).all():
            raise TrainingDiverged(
                f"the loss is not finite at step {step}; lower --learning_rate, or train without --fp16"
            )
        if means["largest_q"] > self._q_limit:
            raise TrainingDiverged(
                f"Q-values reached {means['largest_q']:.3g} at step {step}, and the rewards allow about "
                f"{self._q_limit / _Q_MARGIN:.3g}; lower --learning_rate, --tau or --gamma, or change --cql_alpha"
            )


class _FollowWithTarget(TrainerCallback):
    """The soft update, once for each optimiser step however gradients are accumulated."""

    def __init__(self, model: ChaiCriticModel, tau: float) -> None:
        self.model, self.tau = model, tau

    def on_optimizer_step(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.model.update_target(self.tau)


def _at_random_paces(batch: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Each transition as an owner of some pace would value it. No buyer sees the pace, so one log teaches them all."""
    pace = (1.3 * torch.rand_like(batch["reward"]) - 0.4).clamp(min=0)
    paced = {name: batch[name].clone() for name in ("states", "next_states")}
    for states in paced.values():
        states[:, PACE] = pace
    return {**batch, **paced, "reward": batch["reward"] + SCALE * pace * batch["unsold"]}


def _as_table(
    model: ChaiCriticModel, dataset: Any, args: ChaiTrainingArguments, training: bool = False
) -> TransitionTable | None:
    if dataset is None or isinstance(dataset, TransitionTable):
        return dataset
    if model.tokenizer is None and args.num_utterances:
        raise ValueError("proposing needs the backbone's tokenizer; pass it as processing_class=")
    return prepare_table(model, dataset, args, training)


def _as_is(batch: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return batch


def _counters(rows: torch.Tensor) -> torch.Tensor:
    return rows[:, ACT] == Act.ASK


def _plain(value: Any) -> Any:
    """An argument as JSON. A user's reward keeps its name, and no folder."""
    value = getattr(value, "value", None) or getattr(value, "__qualname__", value)
    return os.path.basename(value) if isinstance(value, str) else value
