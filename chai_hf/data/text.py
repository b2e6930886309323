"""A file's bytes as text."""

import re

import chardet

from chai_hf.data.options import Options
from chai_hf.dialogue.keys import fold

ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp1251")
"""What is read without being named. Other Latin code pages are too like Windows-1252 to be told from it."""
_START_OF_EMOJI = re.compile(rb"\xf0\x9f|\xe2[\x80-\x9e]|\xed[\xa0-\xbf]")


def decode(data: bytes, options: Options, notes: list[str]) -> str:
    """Text with Unix line ends. `notes` is told of a code page that was not named, and of broken characters."""
    if fold(options.encoding or "utf-8") in ("utf8", "utf8sig") and (line := _broken_utf8(data)):
        notes.append(f"broken characters, the first on line {line}, were replaced by \ufffd")
        data = data.decode(errors="replace").encode()
    found = options.encoding or chardet.detect(data, max_bytes=len(data) + 1, include_encodings=ENCODINGS)["encoding"]
    try:
        text = data.decode(found or "utf-8")
    except LookupError:
        raise ValueError(f"{options.name('encoding')}: {found!r} is unknown; use a name such as 'cp1252'") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        fix = f"save the file as UTF-8, or name its encoding, as in {options.example('encoding', 'cp1250')}"
        raise ValueError(f"line {line}: not valid {found or 'UTF-8'} text; {fix}") from None
    if not options.encoding and str(found).startswith("Windows"):
        notes.append(f"not UTF-8, so read as {found} (if accents look wrong, give {options.name('encoding')})")
    return re.sub(r"(?m)^\ufeff+", "", re.sub(r"\r+\n|\r", "\n", text)).rstrip("\x00\x1a")


def _broken_utf8(data: bytes) -> int | None:
    """The first bad line of a file that is UTF-8 but for some characters, as when a limit on length cut an emoji."""
    text = data.decode(errors="surrogateescape")
    broken = [run.start() for run in re.finditer("[\udc80-\udcff]+", text)]
    if not broken or b"\0" in data[:100]:  # UTF-16 and UTF-32 have zeros
        return None
    signs = len(re.findall("[^\0-\x7f\udc80-\udcff]", text)) + len(_START_OF_EMOJI.findall(data))
    return text.count("\n", 0, broken[0]) + 1 if signs >= len(broken) else None
