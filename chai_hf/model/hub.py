"""Pushing a seller to the Hub."""

import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError, RemoteEntryNotFoundError

from chai_hf.model import checkpoint
from chai_hf.model.card import CARD, Details, as_list, model_card

OPTIONS = ("private", "token", "revision", "commit_message", "commit_description", "create_pr", "tags")


def open_repo(repo_id: str, private: bool | None, token: str | bool | None) -> str:
    """Make the repo if need be, and give its full name. This fails where a push would."""
    if not isinstance(token, str) and get_token() is None:
        raise OSError("pushing needs a Hugging Face token: run `hf auth login`, or set HF_TOKEN")
    api = HfApi(token=token)
    with _explained(repo_id):
        repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
        if private is not None and api.model_info(repo_id).private is (not private):
            if private:
                raise ValueError(
                    f"private: {repo_id} exists and is public, so nothing was pushed; make it private in its "
                    "settings, or give another name"
                )
            warnings.warn(f"{repo_id} exists and stays private; change that in its settings", stacklevel=2)
    return repo_id


def push(
    model: Any,
    repo_id: str,
    merge: bool = False,
    *,
    private: bool | None = None,
    token: str | bool | None = None,
    revision: str | None = None,
    commit_message: str | None = None,
    commit_description: str | None = None,
    create_pr: bool = False,
    blocking: bool = True,
    max_shard_size: int | str = checkpoint.SHARD,
    **details: Any,
) -> Any:
    """Save to a scratch folder and upload that, so no dialogue, proposal or optimiser state can go along.

    The repo, and the branch `revision`, are made if need be. A seller over a base model in a local folder is merged,
    as nobody else could load it otherwise. `details`, such as `tags` and `license`, are the fields of `card.Details`.
    If not `blocking`, the upload goes on in a thread, and the result is a `Future`.
    """
    added = Details(**details)
    added = replace(added, tags=as_list(model.model_tags) + as_list(added.tags) or None)
    if model.tokenizer is None:
        raise ValueError("the seller has no tokenizer, so its repo could not be used; set model.tokenizer first")
    repo_id, api, scratch = open_repo(repo_id, private, token), HfApi(token=token), tempfile.TemporaryDirectory()
    folder, earlier = Path(scratch.name) / "seller", None
    checkpoint.save(model, folder, merge, max_shard_size, portable=True)
    with _explained(repo_id):
        if revision is not None and not revision.startswith("refs/pr/"):
            api.create_branch(repo_id, branch=revision, exist_ok=True)
        with suppress(RemoteEntryNotFoundError):
            earlier = Path(api.hf_hub_download(repo_id, CARD, revision=revision, cache_dir=scratch.name))
    (folder / CARD).write_text(model_card(model.config, earlier, added), encoding="utf-8")

    def upload() -> Any:
        with scratch, _explained(repo_id):
            return api.upload_folder(
                repo_id=repo_id,
                folder_path=folder,
                revision=revision,
                commit_message=commit_message or "Upload a CHAI seller",
                commit_description=commit_description,
                create_pr=create_pr,
            )

    return upload() if blocking else api.run_as_future(upload)


@contextmanager
def _explained(repo_id: str) -> Iterator[None]:
    try:
        yield
    except HfHubHTTPError as error:
        raise OSError(
            f"the Hub refused the push to {repo_id} (status {error.response.status_code}); check the repo's name, "
            "and that your token may write to it (`hf auth whoami`)"
        ) from error
    except Exception as error:
        if not any(kind.__name__ in ("TransportError", "ConnectionError") for kind in type(error).__mro__):
            raise  # the client's HTTP library, and so the class of its errors, differs between versions
        raise OSError(f"cannot reach the Hub ({error}); check the network, and push again") from error
