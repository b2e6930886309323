"""What would stop a run after its long work, checked before it."""

import uuid
from pathlib import Path

from accelerate.utils import broadcast_object_list, gather_object

from chai_hf.model.hub import open_repo
from chai_hf.training.critic.arguments import ChaiTrainingArguments
from chai_hf.training.critic.methods import get_method
from chai_hf.training.critic.metrics import Q_TERMS


def check_run(args: ChaiTrainingArguments, has_eval: bool, method: str) -> None:
    """Refuse settings that the recipe could not honour."""
    evaluating = args.do_eval or args.eval_on_start or args.eval_strategy != "no"
    metrics = ["loss", *get_method(method, args).terms, *Q_TERMS]
    best = (args.metric_for_best_model or "loss").removeprefix("eval_")
    checkpoint = args.resume_from_checkpoint
    for name, wrong, advice in [
        ("do_train", not args.do_train, "this command always trains; to measure a seller, use `chai-hf eval`"),
        ("do_predict", args.do_predict, "this command has no test set; call ChaiTrainer.predict"),
        ("eval_dataset", evaluating and not has_eval, "evaluating needs dialogues; give it, or --holdout"),
        ("eval_strategy", args.save_strategy == "best" and args.eval_strategy == "no", "saving the best needs one"),
        ("metric_for_best_model", args.save_strategy == "best" and not args.metric_for_best_model, "name one"),
        ("metric_for_best_model", best not in metrics, f"must be one of {', '.join(metrics)}"),
        ("resume_from_checkpoint", isinstance(checkpoint, str) and not Path(checkpoint).is_dir(), "no such folder"),
    ]:
        if wrong:
            raise ValueError(f"{name}: {advice}")


def check_repo(args: ChaiTrainingArguments) -> None:
    """Make the repo that the run will push to. Every process must call this."""
    args.hub_model_id = args.hub_model_id or Path(args.output_dir).resolve().name
    if args.process_index == 0:
        open_repo(args.hub_model_id, args.hub_private_repo, args.hub_token)


def check_shared(args: ChaiTrainingArguments, folders: dict[str, Path]) -> None:
    """Refuse a run whose processes do not all see these folders, by flag. Every process must call this."""
    for flag, folder in folders.items() if args.world_size > 1 else ():
        probe = folder / broadcast_object_list([f".shared-{uuid.uuid4().hex}"])[0]
        if args.process_index == 0:
            probe.mkdir(parents=True)
        args.distributed_state.wait_for_everyone()
        seen = gather_object([probe.is_dir()])
        if args.process_index == 0:
            probe.rmdir()
        if not all(seen):
            raise ValueError(
                f"{flag}: process {seen.index(False)} does not see what process 0 writes in {folder}; give every "
                "node the same folder, on a shared disk"
            )
