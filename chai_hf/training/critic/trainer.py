"""`ChaiTrainer`: offline Q-learning of the critic."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import Trainer, TrainerCallback, set_seed

from chai_hf.data.transitions import read_log
from chai_hf.dialogue.state import Act
from chai_hf.model.card import CARD, Details, model_card
from chai_hf.model.checkpoint import CONFIG
from chai_hf.model.critic.features import ACT, PRICE
from chai_hf.model.critic.model import ChaiCriticModel
from chai_hf.model.critic.networks import PricePolicy
from chai_hf.model.hub import open_repo
from chai_hf.training.critic.arguments import RECORDED, ChaiTrainingArguments
from chai_hf.training.critic.divergence import TrainingDiverged
from chai_hf.training.critic.methods import get_method
from chai_hf.training.critic.methods.base import Batch, Critic, Method
from chai_hf.training.critic.metrics import summarise, term_rows
from chai_hf.training.critic.preparation import prepare_table
from chai_hf.training.critic.table import TransitionTable
from chai_hf.training.storage import last_whole_checkpoint, mark_whole

_FIT_STATES = 2048
_Q_MARGIN = 10  # times the largest return
_WRONG_KIND = "ChaiTrainer takes a ChaiCriticModel (see its from_proposer) and ChaiTrainingArguments"


class ChaiTrainer(Trainer):
    """Trains a seller's critic by the `Method` that its config names, or by `method` if one is given.

    A data set is any finite iterable of dialogues, as from `load_dialogues`, or a `TransitionTable`. Dialogues are
    proposed for once, and the proposals are cached. A `data_collator` is given a list of transitions, and a
    `compute_loss_func` the critic's output and, as labels, the Bellman targets.
    """

    loss_is_scaled_for_ga = False

    def __init__(
        self,
        model: ChaiCriticModel | None = None,
        args: ChaiTrainingArguments | None = None,
        train_dataset: Any = None,
        eval_dataset: Any = None,
        processing_class: Any = None,
        data_collator: Callable[[list[Any]], Any] | None = None,
        method: Method | None = None,
        **kwargs: Any,
    ) -> None:
        args = args or ChaiTrainingArguments()
        if not isinstance(model, ChaiCriticModel | None) or not isinstance(args, ChaiTrainingArguments):
            raise ValueError(_WRONG_KIND)
        self._given_method = method
        if model is not None:
            self._take_method(model, args)
        super().__init__(model, args, partial(_collate, data_collator), eval_dataset=eval_dataset, **kwargs)
        self.add_callback(_FollowWithTarget())
        # By whether the model is training.
        self._rows: dict[bool, list[dict[str, torch.Tensor]]] = {True: [], False: []}
        self._q_limit, self._tokenizer = np.inf, processing_class
        self._given = train_dataset, eval_dataset
        self._make_tables()

    def call_model_init(self, trial: Any = None) -> Any:
        """A new model, with its method's heads."""
        model = super().call_model_init(trial)
        self._take_method(model, self.args)
        return model

    def get_train_dataloader(self) -> Any:
        """With `model_init`, each run has a new model, and perhaps new arguments, so it gets its own tables."""
        if self.model_init is not None:
            self._make_tables()
        return super().get_train_dataloader()

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        """Of dialogues, a table, or the trainer's own set of that name."""
        named = isinstance(eval_dataset, str)
        return super().get_eval_dataloader(eval_dataset if named else self._table(eval_dataset))

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        """Of dialogues or a table."""
        return super().get_test_dataloader(self._table(test_dataset))

    def compute_loss(
        self, model: Any, inputs: dict[str, torch.Tensor], return_outputs: bool = False, **kwargs: Any
    ) -> Any:
        """The method's loss. With `return_outputs`, also the critic's output for the logged actions."""
        batch = Batch.of(self.model.q_heads.varied(inputs) if self.model.training else inputs)
        critic = Critic(self.model, model)
        terms = self.method.loss(critic, batch)
        if self.compute_loss_func is not None:
            given = critic(batch.now, with_policy=True), self.method.target(critic, batch)
            terms["loss"] = self.compute_loss_func(*given, num_items_in_batch=kwargs.get("num_items_in_batch"))
        loss = terms.pop("loss").mean()
        with torch.no_grad():
            output = self.model(*batch.now.logged)
        rows = term_rows(terms, output.scores[:, 0], batch.returns)
        self._rows[self.model.training].append(rows if self.model.training else self.gather_function(rows))
        return (loss, output) if return_outputs else loss

    def train(self, resume_from_checkpoint: str | bool | None = None, *args: Any, **kwargs: Any) -> Any:
        """Train. `resume_from_checkpoint=True` takes the newest whole checkpoint, or starts afresh if there is none."""
        if resume_from_checkpoint is True:
            resume_from_checkpoint = last_whole_checkpoint(self.args.output_dir)
        self._rows[True].clear()
        return super().train(resume_from_checkpoint, *args, **kwargs)

    def evaluation_loop(
        self,
        dataloader: Any,
        description: str,
        prediction_loss_only: bool | None = None,
        ignore_keys: list[str] | None = None,
        metric_key_prefix: str = "eval",
    ) -> Any:
        """Add the terms of the loss to the metrics. Those of an evaluation are also recorded for the card."""
        self._rows[False].clear()
        output = super().evaluation_loop(dataloader, description, prediction_loss_only, ignore_keys, metric_key_prefix)
        terms = {f"{metric_key_prefix}_{name}": value for name, value in self._summary(self._rows[False]).items()}
        output.metrics.update(terms)
        if metric_key_prefix.split("_")[0] == "eval":
            self.model.config.training.setdefault("results", {}).update(terms)
        return output

    def prediction_step(self, model: Any, inputs: Any, prediction_loss_only: bool, ignore_keys: Any = None) -> Any:
        """The loss, and for `predict`, each logged action's score beside its logged return."""
        inputs = self._prepare_inputs(inputs)
        with torch.no_grad(), self.compute_loss_context_manager():
            loss, output = self.compute_loss(model, inputs, return_outputs=True)
        return (loss, None, None) if prediction_loss_only else (loss, output.scores[:, 0], inputs["returns"])

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        """To a training loss, add its terms since the last one, and stop a run that has diverged."""
        if self._rows[True] and logs.keys() & {"loss", "train_loss"}:
            terms = self._summary(self.accelerator.gather(self._rows[True]))
            self._rows[True].clear()
            logs.update(terms)
            self.model.config.training.setdefault("results", {}).update(terms)
        super().log(logs, start_time)

    def create_model_card(self, *details: Any, **named: Any) -> None:
        """Write the card of this run into `output_dir`. It takes what `Trainer.create_model_card` takes."""
        if self.is_world_process_zero():
            path = Path(self.args.output_dir) / CARD
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(model_card(self.model.config, path, Details(*details, **named)), encoding="utf-8")

    def init_hf_repo(self, token: str | None = None, private: bool | None = None) -> None:
        """Make the repo now, so that a bad name or token fails before training."""
        if self.is_world_process_zero():
            self.hub_model_id = open_repo(**self._repo(token, private))

    def push_to_hub(
        self,
        commit_message: str | None = "End of training",
        blocking: bool = True,
        token: str | None = None,
        revision: str | None = None,
        private: bool | None = None,
        **options: Any,
    ) -> Any:
        """Push the seller alone, where `Trainer` would upload all of `output_dir`. `options` may be the card's."""
        self.callback_handler.on_push_begin(self.args, self.state, self.control)
        if not self.is_world_process_zero():
            return None
        commit = {
            "commit_message": commit_message,
            "blocking": blocking,
            "revision": revision or self.args.hub_revision,
        }
        return self.model.push_to_hub(**(self._repo(token, private) | commit | options))

    def _repo(self, token: str | None, private: bool | None) -> dict[str, Any]:
        args = self.args
        return {
            "repo_id": args.hub_model_id or self.hub_model_id or Path(args.output_dir).resolve().name,
            "private": args.hub_private_repo if private is None else private,
            "token": token or args.hub_token,
        }

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        if self.args.hub_strategy == "every_save":
            self.push_to_hub(f"Training in progress, step {self.state.global_step}")

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        """Marked here, since the checkpoint that SIGTERM asks for reaches no callback."""
        super()._save_checkpoint(model, trial)
        mark_whole(Path(self._get_output_dir(trial)) / f"checkpoint-{self.state.global_step}", self.args)

    def _load_best_model(self) -> None:
        """With the results that go with it."""
        super()._load_best_model()
        best = json.loads((Path(self.state.best_model_checkpoint) / CONFIG).read_bytes())
        self.model.config.training["results"] = best["training"].get("results", {})

    def _save(self, output_dir: str | None = None, state_dict: Any = None) -> None:
        """Save the seller, and no pickled arguments."""
        self.model.save_pretrained(output_dir or self.args.output_dir, is_main_process=self.args.should_save)

    def _issue_warnings_after_load(self, load_result: Any) -> None:
        """A checkpoint leaves the base model out on purpose."""
        load_result.missing_keys[:] = [key for key in load_result.missing_keys if not key.startswith("language_model.")]
        super()._issue_warnings_after_load(load_result)

    def _take_method(self, model: Any, args: ChaiTrainingArguments) -> None:
        """Its heads become part of the model, so that they are optimised, shared among processes and checkpointed."""
        if not isinstance(model, ChaiCriticModel):
            raise ValueError(_WRONG_KIND)
        self.method = self._given_method or get_method(model.config.method, args)
        if self._given_method is not None:
            model.config.method = self.method.name
        if self.method.learns_prices and model.price_policy is None:
            model.price_policy, model.config.learns_prices = PricePolicy(model.config.head_size), True
        heads = self.method.heads(model)
        if heads.keys() != model.method_heads.keys():
            model.method_heads = torch.nn.ModuleDict(heads)

    def _make_tables(self) -> None:
        self.model.to(self.args.device).tokenizer = self._tokenizer or self.model.tokenizer
        training, held_out = self._given = _each(self._read, self._given[0]), _each(self._read, self._given[1])
        self.train_dataset, self.eval_dataset = self._table(training, True), _each(self._table, held_out)
        if self.train_dataset is not None:
            self._start_from(self.train_dataset)
        set_seed(self.args.seed)  # so that a run is the same whether or not its proposals were cached

    def _read(self, dataset: Any) -> Any:
        """Once, as a stream may not come again."""
        return dataset if isinstance(dataset, TransitionTable | None) else read_log(dataset, self.model.reader)

    def _table(self, dataset: Any, training: bool = False) -> Any:
        if isinstance(dataset, TransitionTable | None):
            return dataset
        if self.model.tokenizer is None and self.args.num_utterances:
            raise ValueError("proposing needs the backbone's tokenizer; pass it as processing_class=")
        return prepare_table(self.model, dataset, self.args, training)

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
        settings = {name: getattr(self.args, name) for name in RECORDED} | asdict(self.method)
        training["settings"] = {name: _plain(value) for name, value in settings.items()}
        self._q_limit = _Q_MARGIN * max(1.0, np.abs(table.reward).max(), np.abs(np.nan_to_num(table.returns)).max())

    def _summary(self, rows: list[dict[str, torch.Tensor]]) -> dict[str, float]:
        terms = summarise(rows)
        if self.is_in_train:
            self._check(terms)
        return terms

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

    def on_optimizer_step(self, args: Any, state: Any, control: Any, model: Any = None, **kwargs: Any) -> None:
        model.update_target(args.tau)


def _each(job: Callable[[Any], Any], datasets: Any) -> Any:
    """For one data set, or a dict of them."""
    return {name: job(item) for name, item in datasets.items()} if isinstance(datasets, Mapping) else job(datasets)


def _collate(collator: Callable[[list[Any]], Any] | None, batch: dict[str, torch.Tensor]) -> Any:
    """A table gives whole batches, and a user's collator takes a list."""
    if collator is None:
        return batch
    return collator([dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True)])


def _counters(rows: torch.Tensor) -> torch.Tensor:
    return rows[:, ACT] == Act.ASK


def _plain(value: Any) -> Any:
    """An argument as JSON. A user's reward keeps its name, and no folder."""
    value = getattr(value, "value", None) or getattr(value, "__qualname__", value)
    return os.path.basename(value) if isinstance(value, str) else value
