"""`Reader`: the learned reader of English turns, and its folder.

reader.json          the format's version, the encoder's config, the heads' labels and how it was trained
reader.safetensors   the whole network, packed
tokenizer.json
"""

import hashlib
import json
import os
import re
import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from tokenizers import Tokenizer
from transformers import AutoConfig, AutoModel

from chai_hf.dialogue.reading import INTENTS, Context, Question, Reading
from chai_hf.dialogue.schema import SELLER, Turn
from chai_hf.files import DEFAULT_READER
from chai_hf.reading.decoding import Chances, decode
from chai_hf.reading.facts import FactFinder
from chai_hf.reading.figures import find_figures
from chai_hf.reading.network import FLAGS, ROLES, TAGS, ReaderNetwork, turn_tokens
from chai_hf.reading.packing import pack_weights, unpack_weights
from chai_hf.reading.text import readable

READER_FORMAT = 1
RECORD, WEIGHTS, TOKENIZER = FILES = ("reader.json", "reader.safetensors", "tokenizer.json")

_LABELS = {"intents": INTENTS, "flags": FLAGS, "roles": ROLES, "tags": TAGS}
_LONGEST, _MOST_TOKENS = 800, 256
"""Of a longer message the start and the end are read, and no deal rests on it."""
_KEPT, _AT_ONCE = 8192, 256
_QUOTATION = re.compile(r'(?<=says),? ".*"')


class Reader:
    """Reads turns with a small encoder, on the CPU. It keeps its latest readings, and threads may share it.

    `Reader.from_pretrained(folder)` loads one that `recipes/train_reader.py` wrote; with no folder, the default.
    """

    def __init__(self, files: dict[str, bytes]) -> None:
        self._files = files
        self.fingerprint = hashlib.sha256(files[WEIGHTS]).hexdigest()[:16]
        record = json.loads(files[RECORD])
        if record["format_version"] > READER_FORMAT:
            raise ValueError(f"it was saved in a newer format ({record['format_version']}); upgrade chai-hf")
        if record["labels"] != {name: list(labels) for name, labels in _LABELS.items()}:
            raise ValueError("its labels are not those that this chai-hf reads")
        self.training = record["training"]
        with torch.random.fork_rng(devices=[]), torch.device("cpu"):
            encoder = AutoModel.from_config(AutoConfig.for_model(**record["encoder"]), dtype=torch.float32)
            encoder.pooler = None
            self.network = ReaderNetwork(encoder).float().eval().requires_grad_(False)
        self.network.load_state_dict(unpack_weights(load(files[WEIGHTS]), self.network.state_dict()))
        self._tokenizer = Tokenizer.from_buffer(files[TOKENIZER])
        self._tokenizer.encode_special_tokens = True  # a "[SEP]" in a message is text
        self._tokenizer.enable_truncation(min(_MOST_TOKENS, encoder.config.max_position_embeddings))
        self._facts = FactFinder(self.network, self._tokenizer)
        self._kept: OrderedDict[tuple[Any, ...], Reading] = OrderedDict()
        self._lock = threading.Lock()

    @classmethod
    def from_pretrained(cls, folder: str | os.PathLike[str] | None = None) -> "Reader":
        """The reader in `folder`. Readers with the same files are one object, so they take memory once."""
        if folder is None:
            return _default()
        try:
            return _shared(*((Path(folder) / name).read_bytes() for name in FILES))
        except (OSError, ValueError, KeyError, RuntimeError, SafetensorError) as error:
            raise OSError(
                f"cannot load the reader in {folder} ({error}); give a whole folder that train_reader.py wrote"
            ) from error

    @classmethod
    def from_network(
        cls, network: ReaderNetwork, tokenizer: Tokenizer, bits: int, word_bits: int, training: dict[str, Any]
    ) -> "Reader":
        """A reader with a trained network's weights, rounded as they will be stored."""
        encoder = {name: value for name, value in network.encoder.config.to_diff_dict().items() if name[0] != "_"}
        record = {"format_version": READER_FORMAT, "encoder": encoder, "labels": _LABELS, "training": training}
        weights = save(pack_weights(network.state_dict(), bits, word_bits))
        return cls(
            {RECORD: json.dumps(record, indent=1).encode(), WEIGHTS: weights, TOKENIZER: tokenizer.to_str().encode()}
        )

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Write its files, the record last."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name in reversed(FILES):
            (Path(folder) / name).write_bytes(self._files[name])

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared, tuple(self._files[name] for name in FILES)

    def __call__(self, turn: Turn, context: Context) -> Reading:
        """Read one turn."""
        return self.read_batch([(turn, context)])[0]

    @torch.no_grad()
    def read_batch(self, turns: Sequence[tuple[Turn, Context]]) -> list[Reading]:
        """Read turns together. A reading depends on the words, the speaker and the listing, not on earlier turns."""
        keys = [(turn.role, turn.content, context.listing) for turn, context in turns]
        with self._lock, torch.autocast("cpu", enabled=False):
            found = {key: self._kept.pop(key) for key in keys if key in self._kept}
            missing = [key for key in dict.fromkeys(keys) if key not in found]
            for start in range(0, len(missing), _AT_ONCE):
                part = missing[start : start + _AT_ONCE]
                found.update(zip(part, self._read(part), strict=True))
            self._kept.update(found)
            while len(self._kept) > _KEPT:
                self._kept.popitem(last=False)
        return [found[key] for key in keys]

    def clear(self) -> None:
        """Forget the readings and listings that it has kept."""
        with self._lock:
            self._kept.clear()
            self._facts.clear()

    def _read(self, turns: Sequence[tuple[Any, ...]]) -> list[Reading]:
        written = [_text(content) for _, content, _ in turns]
        texts = [_unquoted(text) if turn[0] == SELLER else text for text, turn in zip(written, turns, strict=True)]
        figures = [find_figures(text, listing.price) for text, (_, _, listing) in zip(texts, turns, strict=True)]
        tokens = [
            turn_tokens(self._tokenizer, text, role, found, listing.price)
            for text, found, (role, _, listing) in zip(texts, figures, turns, strict=True)
        ]
        encoded = self.network.encode(tokens)
        assert encoded.gist is not None
        logits, embeddings = self.network.meaning(encoded), encoded.gist.numpy()
        readings, asked = [], []
        for row, (role, content, listing) in enumerate(turns):
            chances = Chances(tokens[row], *(part[row] for part in logits))
            reading, questions = decode(texts[row], role, listing.price, figures[row], chances)
            whole = len(content) <= _LONGEST and len(tokens[row].ids) < _MOST_TOKENS
            embedding = embeddings[row].astype("float16")
            readings.append(replace(reading, sure=reading.sure and whole, text=written[row], embedding=embedding))
            asked += [(row, kind, question, listing) for kind, question in questions]
        answered: list[list[Question]] = [[] for _ in turns]
        for (row, *_), question in zip(asked, self._facts.answer([item[1:] for item in asked]), strict=True):
            answered[row].append(question)
        return [
            replace(reading, questions=(*reading.questions, *own))
            for reading, own in zip(readings, answered, strict=True)
        ]


def _text(content: str) -> str:
    """What is read of a turn."""
    return readable(content if len(content) <= _LONGEST else f"{content[: _LONGEST // 2]} {content[-_LONGEST // 2 :]}")


def _unquoted(text: str) -> str:
    """What a seller quotes is not its own word. Every other character keeps its place."""
    return _QUOTATION.sub(lambda quoted: ' "so"'.ljust(len(quoted[0]))[: len(quoted[0])], text)


@lru_cache(maxsize=4)
def _shared(*contents: bytes) -> Reader:
    return Reader(dict(zip(FILES, contents, strict=True)))


@cache
def _default() -> Reader:
    return Reader.from_pretrained(DEFAULT_READER)
