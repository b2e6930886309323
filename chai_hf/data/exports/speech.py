"""What one side said to the other, apart from the notes, repeats, placeholders and markup that an export adds."""

import html
import re
from html.parser import HTMLParser
from typing import Any

from chai_hf.data.exports.chats import Chat, Row
from chai_hf.reading.text import own_words

PRIVATE = "an internal, private or deleted row was removed"
REPEAT = "a repeated message was removed"
MEDIA = "a placeholder for a photo, a file or a deleted message was removed"
MARKUP = "HTML was turned into text"
QUOTE = "the quoted lines of an earlier e-mail were removed"

_SAID = ("content", "price", "timestamp", "turn")
_BLOCKS = ("p", "div", "br", "li", "tr", "ul", "ol", "table", "h1", "h2", "h3", "hr")
_UNSEEN = ("script", "style", "head", "blockquote")
_TAG = re.compile(
    rf"</[a-z]\w*>|<(?:br|p|div|hr|li)\s*/?>|<(?:{'|'.join(_BLOCKS)}|img|a|span)\s+[\w-]+=[^<>]*>", re.IGNORECASE
)
_KIND = r"(?:media|image|photo|picture|video|audio|voice (?:message|note)|sticker|gif|document|file|attachment)s?"
_FILE = r"\.(?:jpe?g|png|gif|heic|heif|webp|mp4|mov|opus|m4a|mp3|pdf|vcf)(?:\?\S*)?"
_INSERTED = re.compile(
    rf"[<\[](?:{_KIND}(?: omitted| attached|:[^<>\[\]]{{0,200}})?|attached: [^<>]{{0,200}}"
    r"|this message was edited)[>\]]"
    rf"|(?<!\S)\S+{_FILE} \(file attached\)",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(
    rf"{_KIND} (?:omitted|attached)|\({_KIND}\)"
    rf"|(?!I )(?:\w+ ){{0,2}}sent (?:an?|\d+) {_KIND}\.?|[📷📸📎] ?{_KIND}"
    rf"|(?:\S+{_FILE}(?:[,;]?\s+|$))+|(?:screen ?shot|whatsapp|photo|image|img)[\w .()-]{{0,60}}{_FILE}"
    r"|[<\[(]?(?:(?:this )?message (?:was |has been )?(?:deleted|removed|unsent)|you deleted this message"
    r"|(?:\w+ ){1,2}unsent a message|missed (?:voice|video) call)\.?[>\])]?|[<\[(](?:deleted|removed)[>\])]"
    r"|<[^\W\d]+ [^<>\d]{2,40}>",
    re.IGNORECASE,
)
_NOTE = re.compile(r"[\[(](?:internal|private)(?: note)?[\])]|(?:internal|private) note:", re.IGNORECASE)
_LINK = re.compile(rf"https?://\S+|{_KIND}", re.IGNORECASE)


def keep_speech(chat: Chat) -> None:
    """Leave in `chat` only the rows that the other side saw, once each and as plain text."""
    rows = []
    for row in _once_each(chat):
        if row.get("hidden") or _NOTE.match(str(row.get("content"))):
            chat.repairs.add(PRIVATE)
            continue
        if isinstance(text := row.get("content"), str):
            plain = plain_text(text)
            attached = re.fullmatch(_KIND, row["written_type"]) and _LINK.fullmatch(plain)
            own = own_words(plain)
            spoken = "" if attached else _spoken(own)
            changes = {MARKUP: plain != text, QUOTE: own != plain, MEDIA: spoken != own}
            chat.repairs |= {repair for repair, made in changes.items() if made}
            row["content"] = spoken
            if spoken != text and not spoken and row.get("type", "message") == "message" and "price" not in row:
                continue
        if row.keys() & {"role", "type"}:
            rows.append(row)
    chat.rows = rows


def plain_text(text: Any) -> Any:
    """Text without its HTML tags and entities. "<3" and "price < 200" are no tags."""
    if not isinstance(text, str):
        return text
    if not _TAG.search(text):
        return re.sub(r"&#?\w{1,10};", lambda entity: html.unescape(entity[0]), text)
    reader = _Text()
    reader.feed(text)
    reader.close()
    return "\n".join(filter(None, (" ".join(line.split()) for line in "".join(reader.parts).split("\n"))))


def _spoken(text: str) -> str:
    bare = _INSERTED.sub("", text).strip("\u200e \n")
    if len(bare) < 500 and _PLACEHOLDER.fullmatch(bare):
        return ""
    return bare if _INSERTED.search(text) else text


def _once_each(chat: Chat) -> list[Row]:
    """An edited message keeps its first place and its last words. Files that overlap may have no message ids."""
    kept: list[Row] = []
    seen: dict[tuple[str, ...], Row] = {}
    for row in chat.rows:
        named = "message_id" in row
        key = tuple(str(row.get(name)) for name in ("role", "type", *(["message_id"] if named else _SAID)))
        first = seen.setdefault(key, row)
        if first is row or not (named or first["file"] != row["file"]):
            kept.append(row)
        else:
            first.update(row | {"place": first["place"], "file": first["file"]})
            chat.repairs.add(REPEAT)
    return kept


class _Text(HTMLParser):
    """Gathers what a mail reader would show, less the quoted earlier messages."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.unseen = 0

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        self.unseen += tag in _UNSEEN
        self.parts.append("\n" if tag in _BLOCKS else " " if tag == "td" else "")

    def handle_endtag(self, tag: str) -> None:
        self.unseen = max(0, self.unseen - (tag in _UNSEEN))
        self.parts.append("\n" if tag in _BLOCKS else "")

    def handle_data(self, data: str) -> None:
        self.parts.append("" if self.unseen else data)
