"""A file's bytes as text, whichever program saved it."""

import codecs
import re
from pathlib import Path

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_FIX = "save the file as UTF-8, or name its encoding, as in encoding='cp1251'"
_UTF8_SEQUENCE = re.compile(rb"[\xc2-\xc5][\x80-\xbf]|\xe2[\x80-\x82][\x80-\xbf]|\xf0\x9f[\x80-\xbf]{2}")
# What other encodings look like when read as Windows-1252: undefined bytes, long runs of accents, a capital or a
# symbol inside a word, and the Macintosh euro sign.
_NOT_WESTERN = re.compile(r"\ufffd|[À-ÿ]{4}|[a-z][À-ÖØ-ÞŽŠŒŸ‚ƒ†‡ˆ‰]|[A-Za-z][³¹¿±¶¼¾¢¤¥„][a-z]|(?<![A-Z])Û")


def read_text(path: Path, encoding: str | None, notes: list[str]) -> str:
    """The text of `path`, with Unix line ends. A guess at the encoding is added to `notes`."""
    data = path.read_bytes()
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise ValueError("this is a workbook or an archive; save the sheet as CSV, or unpack the file")
    chosen = encoding or _evident_encoding(data)
    try:
        text = data.decode(chosen or "utf-8")
    except LookupError:
        raise ValueError(f"unknown encoding {encoding!r}; use a name such as 'utf-8' or 'cp1252'") from None
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(chosen or "utf-8", "replace").count("\n") + 1
        text = data.decode("cp1252", "replace")
        if chosen or _UTF8_SEQUENCE.search(data) or _NOT_WESTERN.search(text):
            raise ValueError(f"line {line}: not valid {chosen or 'UTF-8'} text; {_FIX}") from None
        notes.append("not UTF-8, so read as Windows-1252 (if accents look wrong, give the encoding)")
    text = text.rstrip("\x00\x1a")
    if "\x00" in text:
        raise ValueError(f"this is not a text file; give CSV, JSON, JSON Lines or Parquet, or {_FIX}")
    return re.sub(r"(?m)^\ufeff+", "", re.sub(r"\r+\n|\r", "\n", text))


def _evident_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    even, odd = data[0:2000:2], data[1:2000:2]
    if odd.count(0) > len(odd) / 2 > even.count(0):
        return "utf-16-le"
    if even.count(0) > len(even) / 2 > odd.count(0):
        return "utf-16-be"
    return None
