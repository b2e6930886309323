"""The corpus from its publisher, kept under the Hugging Face cache."""

import hashlib
import http.client
import json
import os
import urllib.request
from pathlib import Path

from chai_hf.data.splits import choose_split
from chai_hf.files import whole_folder

URL_VARIABLE = "CHAI_HF_CORPUS_URL"
PUBLISHER = "https://worksheets.codalab.org/rest/bundles"
FILES = {
    "train": "0xd34bbbc5fb3b4fccbd19e10756ca8dd7/contents/blob/parsed.json",
    "validation": "0x15c4160b43d44ee3a8386cca98da138c/contents/blob/parsed.json",
    "test": "0x54d325bbcfb2463583995725ed8ca42b/contents/blob/",
}
TIMEOUT = 30


def corpus_file(split: str | None) -> Path:
    """The cached file of one split, downloaded first if it is absent or damaged."""
    from huggingface_hub import constants

    split = choose_split(FILES, split)
    url = f"{(os.environ.get(URL_VARIABLE) or PUBLISHER).rstrip('/')}/{FILES[split]}"
    name = f"{split}-{hashlib.sha256(url.encode()).hexdigest()[:12]}.json"
    path = Path(constants.HF_ASSETS_CACHE) / "chai_hf" / "craigslist_bargain" / name
    if path.is_file() and _is_whole(path.read_bytes()):
        return path
    if constants.HF_HUB_OFFLINE and not os.environ.get(URL_VARIABLE):
        raise _failure(url, "HF_HUB_OFFLINE is set")
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT) as response:
            data = response.read()
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise _failure(url, str(error)) from None
    if not _is_whole(data):
        raise _failure(url, "the answer was cut off, or is not the corpus")
    with whole_folder(path.parent, update=True) as scratch:
        (scratch / name).write_bytes(data)
    return path


def _is_whole(data: bytes) -> bool:
    try:
        records = json.loads(data)
    except ValueError:
        return False
    return isinstance(records, list) and bool(records) and all(isinstance(r, dict) and "events" in r for r in records)


def _failure(url: str, cause: str) -> ConnectionError:
    return ConnectionError(
        f"could not download CraigslistBargain from {url} ({cause}). Fetch it on another machine and pass the local "
        f"file, as in load_dialogues('train.json') or --dataset train.json; or set {URL_VARIABLE} to a mirror."
    )
