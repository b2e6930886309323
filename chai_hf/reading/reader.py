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
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from tokenizers import Tokenizer
from transformers import AutoConfig, AutoModel

from chai_hf.dialogue.reading import INTENTS, Context, Question, Reading
from chai_hf.dialogue.schema import SELLER, Listing, Turn
from chai_hf.files import DEFAULT_READER
from chai_hf.reading.decoding import Chances, Meaning, decode, doubted_flags, with_sentences
from chai_hf.reading.facts import Asked, FactFinder, Sources
from chai_hf.reading.figures import Figure, find_figures
from chai_hf.reading.history import earlier_turns, followed_up, sources
from chai_hf.reading.network import FLAGS, KINDS, ROLES, TAGS, ReaderNetwork, turn_tokens
from chai_hf.reading.packing import pack_weights, unpack_weights
from chai_hf.reading.statements import statements
from chai_hf.reading.text import lower, readable, sentences, words

READER_FORMAT = 2
RECORD, WEIGHTS, TOKENIZER = FILES = ("reader.json", "reader.safetensors", "tokenizer.json")

_LABELS = {"intents": INTENTS, "flags": FLAGS, "roles": ROLES, "tags": TAGS, "kinds": KINDS}
_FIRST_LABELS = {"intents": INTENTS, "flags": FLAGS[: FLAGS.index("arrange")], "roles": ROLES, "tags": TAGS}
SURE_FROM = 0.8
"""The evidence that a deal needs, for a reader that has not been calibrated."""
_PLAIN_REMARK = 30
_QUESTION_WORD = re.compile(
    r"(?:wh(?:at|en|ere|ich|o|y)|how|do(?:es)?|did|is|are|can|could|has|have|any)(?:'?s)? ", re.I
)
_MOST_SENTENCES = 8
_LONGEST, _MOST_TOKENS = 800, 256
"""Of a longer message the start and the end are read, and no deal rests on it."""
_KEPT, _AT_ONCE = 8192, 256
_KEEPING = threading.Lock()
"""Guards what is kept. The network runs outside it, so that a long dialogue holds up no other thread."""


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
        self._knows_small_talk = current = record["format_version"] > 1
        if record["labels"] != {name: list(own) for name, own in (_LABELS if current else _FIRST_LABELS).items()}:
            raise ValueError("its labels are not those that this chai-hf reads")
        self.training = record["training"]
        self.sure_from = self.training.get("sure_from", SURE_FROM)
        with torch.random.fork_rng(devices=[]), torch.device("cpu"):
            encoder = AutoModel.from_config(AutoConfig.for_model(**record["encoder"]), dtype=torch.float32)
            encoder.pooler = None
            self.network = ReaderNetwork(encoder).float().eval().requires_grad_(False)
        shapes = self.network.state_dict()
        if not current:
            shapes = {name: like for name, like in shapes.items() if not name.startswith("kinds.")}
            shapes["flags.weight"] = shapes["flags.weight"][: len(_FIRST_LABELS["flags"])]
        weights = unpack_weights(load(files[WEIGHTS]), shapes)
        self.network.load_state_dict(weights if current else _upgraded(weights))
        self._tokenizer = Tokenizer.from_buffer(files[TOKENIZER])
        self._tokenizer.encode_special_tokens = True  # a "[SEP]" in a message is text
        self._tokenizer.enable_truncation(min(_MOST_TOKENS, encoder.config.max_position_embeddings))
        self._facts = FactFinder(self.network, self._tokenizer)
        self._meanings: OrderedDict[tuple[str, str, Listing], Meaning] = OrderedDict()
        self._answers: OrderedDict[tuple[Asked, Sources], Question] = OrderedDict()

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
        """Read turns together. What a turn does is read from its words, and its questions with the turns before."""
        with torch.autocast("cpu", enabled=False):
            meanings = self.meanings(turns)
            asked = [self._asked(meaning, context) for meaning, (_, context) in zip(meanings, turns, strict=True)]
            answers = iter(_kept(self._answers, [item for own in asked for item in own], self._facts.answer))
            return [
                self._reading(meaning, tuple(islice(answers, len(own))))
                for meaning, own in zip(meanings, asked, strict=True)
            ]

    def meanings(self, turns: Sequence[tuple[Turn, Context]]) -> list[Meaning]:
        """What each turn's words mean, before any question is looked up or any evidence weighed."""
        return _kept(
            self._meanings, [(turn.role, turn.content, context.listing) for turn, context in turns], self._read
        )

    def clear(self) -> None:
        """Forget the readings and listings that it has kept."""
        with _KEEPING:
            self._meanings.clear()
            self._answers.clear()
            self._facts.clear()

    def _asked(self, meaning: Meaning, context: Context) -> list[tuple[Asked, Sources]]:
        asked = meaning.asked
        if meaning.again:
            earlier = self.meanings([(turn, context) for turn in earlier_turns(context)])
            facts = ([item for item in other.asked if item.kind == "fact"] for other in earlier)
            asked = (
                followed_up(asked, str(meaning.reading.text), before)
                if (before := next(filter(None, facts), []))
                else asked
            )
        return [(item, sources(context, bool(item.before))) for item in asked]

    def _reading(self, meaning: Meaning, answered: tuple[Question, ...]) -> Reading:
        reading = replace(meaning.reading, questions=(*meaning.reading.questions, *answered))
        if self._knows_small_talk and _is_unread_question(reading):
            reading = replace(reading, questions=(Question("other"),))
        return replace(reading, sure=reading.sure and meaning.evidence >= self.sure_from)

    def _read(self, turns: Sequence[tuple[Any, ...]]) -> list[Meaning]:
        written = [_text(content) for _, content, _ in turns]
        texts = [
            _own_words(text, listing) if role == SELLER else text
            for text, (role, _, listing) in zip(written, turns, strict=True)
        ]
        meanings = []
        for row, (figures, chances, embedding) in enumerate(self._chances(texts, turns)):
            role, content, listing = turns[row]
            doubted = [] if role == SELLER else doubted_flags(chances)
            if doubted and len(parts := sentences(texts[row])[:_MOST_SENTENCES]) > 1:
                alone = self._chances(parts, [turns[row]] * len(parts))
                chances = with_sentences(chances, [part for _, part, _ in alone], doubted)
            meaning = decode(texts[row], role, listing.price, figures, chances)
            sure = meaning.reading.sure and len(content) <= _LONGEST and len(chances.tokens.ids) < _MOST_TOKENS
            reading = replace(meaning.reading, sure=sure, text=written[row], embedding=embedding)
            meanings.append(replace(meaning, reading=reading))
        return meanings

    def _chances(self, texts: list[str], turns: Sequence[tuple[Any, ...]]) -> list[tuple[list[Figure], Chances, Any]]:
        """Each text's figures, logits and embedding."""
        figures = [find_figures(text, listing.price) for text, (_, _, listing) in zip(texts, turns, strict=True)]
        tokens = [
            turn_tokens(self._tokenizer, text, role, found, listing.price)
            for text, found, (role, _, listing) in zip(texts, figures, turns, strict=True)
        ]
        encoded = self.network.encode(tokens)
        assert encoded.gist is not None
        chances = map(Chances, tokens, *self.network.meaning(encoded))
        return list(zip(figures, chances, encoded.gist.numpy().astype("float16"), strict=True))


def _kept(kept: OrderedDict[Any, Any], keys: list[Any], work: Callable[[list[Any]], list[Any]]) -> list[Any]:
    """The value of each key. Those that are not among the latest kept are worked out in batches."""
    with _KEEPING:
        found = {key: kept.pop(key) for key in keys if key in kept}
        kept.update(found)
    missing = [key for key in dict.fromkeys(keys) if key not in found]
    for start in range(0, len(missing), _AT_ONCE):
        part = missing[start : start + _AT_ONCE]
        found.update(zip(part, work(part), strict=True))
    with _KEEPING:
        kept.update(found)
        while len(kept) > _KEPT:
            kept.popitem(last=False)
    return [found[key] for key in keys]


def _text(content: str) -> str:
    """What is read of a turn."""
    return readable(content if len(content) <= _LONGEST else f"{content[: _LONGEST // 2]} {content[-_LONGEST // 2 :]}")


def _is_unread_question(reading: Reading) -> bool:
    """Whether words that fit no label, small talk aside, are worth the owner's time: "hmm" and "??" are not."""
    text = str(reading.text)
    if reading.is_blank:
        return len(words(text)) >= (2 if "?" in text or _QUESTION_WORD.match(text) else _PLAIN_REMARK)
    asks = any(part.endswith("?") and _QUESTION_WORD.match(part) and len(words(part)) > 3 for part in sentences(text))
    return asks and "wellbeing" not in reading.remarks and replace(reading, remarks=()).is_blank


def _own_words(text: str, listing: Listing) -> str:
    """What a seller repeats of the listing is no move of its own. Every other character keeps its place."""
    for part in (listing.description, *listing.notes):
        for stated in statements(part):
            if " " in stated and (at := lower(text).find(lower(stated))) >= 0:
                text = text[:at] + "so".ljust(len(stated)) + text[at + len(stated) :]
    return text


def _upgraded(weights: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """A version 1 reader's weights, with heads that raise none of the newer labels and trust every yes as before."""
    known, width = weights["flags.weight"].shape
    biases = torch.tensor([4.0 if flag == "commits" else -4.0 for flag in FLAGS[known:]])
    return weights | {
        "flags.weight": torch.cat([weights["flags.weight"], torch.zeros(len(biases), width)]),
        "flags.bias": torch.cat([weights["flags.bias"], biases]),
        "kinds.weight": torch.zeros(len(KINDS), width),
        "kinds.bias": torch.full([len(KINDS)], -4.0),
    }


@lru_cache(maxsize=4)
def _shared(*contents: bytes) -> Reader:
    return Reader(dict(zip(FILES, contents, strict=True)))


@cache
def _default() -> Reader:
    return Reader.from_pretrained(DEFAULT_READER)
