"""Pushing a seller to the Hub."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, ModelCard, get_token
from huggingface_hub.errors import HfHubHTTPError

from chai_hf.model import checkpoint

OPTIONS = ("private", "token", "revision", "commit_message", "commit_description", "create_pr")


def require_token(token: str | bool | None) -> None:
    """Fail early where a push could not be signed."""
    if not isinstance(token, str) and get_token() is None:
        raise OSError("pushing needs a Hugging Face token: run `hf auth login`, or set HF_TOKEN")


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
    tags: Sequence[str] | None = None,
) -> Any:
    """Save to a scratch folder and upload that, so no dialogue, proposal or optimiser state can go along.

    The repo, and the branch `revision`, are made if need be. A seller over a base model in a local folder is merged,
    as nobody else could load it otherwise.
    """
    require_token(token)
    if model.tokenizer is None:
        raise ValueError("the seller has no tokenizer, so its repo could not be used; set model.tokenizer first")
    api = HfApi(token=token)
    with tempfile.TemporaryDirectory() as folder:
        checkpoint.save(model, folder, merge or os.path.isdir(model.config.base_model or ""))
        if tags:
            card = ModelCard.load(Path(folder) / "README.md")
            card.data.tags = [*card.data.tags, *tags]
            card.save(Path(folder) / "README.md")
        try:
            repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
            if revision is not None and not revision.startswith("refs/pr/"):
                api.create_branch(repo_id, branch=revision, exist_ok=True)
            return api.upload_folder(
                repo_id=repo_id,
                folder_path=folder,
                revision=revision,
                commit_message=commit_message or "Upload a CHAI seller",
                commit_description=commit_description,
                create_pr=create_pr,
            )
        except HfHubHTTPError as error:
            raise OSError(
                f"the Hub refused the push to {repo_id} (status {error.response.status_code}); check the repo's name, "
                "and that your token may write to it (`hf auth whoami`)"
            ) from error
        except Exception as error:
            if not any(kind.__name__ in ("TransportError", "ConnectionError") for kind in type(error).__mro__):
                raise  # the client's HTTP library, and so the class of its errors, differs between versions
            raise OSError(f"cannot reach the Hub ({error}); check the network, and push again") from error
