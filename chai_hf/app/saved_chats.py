"""The file of `chai-hf chat --save`: JSON Lines, one dialogue a line."""

import json
import os
from pathlib import Path
from typing import Any

from chai_hf.data.records import FORMAT_VERSION
from chai_hf.files import check_folder, whole_folder


class SavedChat:
    """One chat's line in a file that other chats may share. A file that it would spoil is refused at once.

    `resumed` is the saved record that the chat goes on from. If the file holds it, the chat takes its place.
    """

    def __init__(self, path: Path, resumed: dict[str, Any] | None = None) -> None:
        self._path, self._saved = Path(os.path.realpath(path)), resumed
        if not self._path.parent.is_dir():
            raise OSError(f"--save: cannot write to {path}; give a file in a folder that exists")
        if self._path.exists() and not (self._path.is_file() and os.access(self._path, os.R_OK | os.W_OK)):
            raise OSError(f"--save: cannot write to {path}; give a plain file that you may change, or a new one")
        check_folder(self._path.parent, "--save")
        lines = {number: _record(line) for number, line in enumerate(self._lines(), 1) if line.strip()}
        if lines and not any(record.get("messages") for record in lines.values()):
            raise ValueError(f"--save: {path} is not a JSON Lines file of dialogues; give a new file")
        if broken := [number for number, record in lines.items() if "messages" not in record]:
            raise ValueError(
                f"--save: line {broken[0]} of {path} is cut off, or is no dialogue; remove it, or give a new file"
            )

    def save(self, dialogue: dict[str, Any]) -> None:
        """Store the dialogue as it stands, in place of its last save."""
        from filelock import FileLock

        line = json.dumps(dialogue | {"format_version": FORMAT_VERSION}).encode()
        with FileLock(self._path.with_name(f".{self._path.name}.lock")):
            lines = self._lines()
            own = (at for at in reversed(range(len(lines))) if self._saved and _record(lines[at]) == self._saved)
            at = next(own, len(lines))
            lines[at : at + 1] = [line]
            with whole_folder(self._path.parent, update=True) as scratch:
                (scratch / self._path.name).write_bytes(b"\n".join(lines) + b"\n")
        self._saved = _record(line)

    def _lines(self) -> list[bytes]:
        return self._path.read_bytes().splitlines() if self._path.exists() else []


def _record(line: bytes) -> dict[str, Any]:
    """The object on a line, and an empty one for anything else."""
    try:
        record = json.loads(line.decode("utf-8-sig"))
    except ValueError:
        return {}
    return record if isinstance(record, dict) else {}
