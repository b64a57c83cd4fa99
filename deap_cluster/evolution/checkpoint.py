"""Checkpoint files: a NumPy .npz archive of arrays and one JSON manifest. Nothing in them is pickled."""

import json
import os
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..files import atomic_path

FORMAT = "deap_cluster.checkpoint"
VERSION = 1
_SHORTEST_INTERVAL = 0.1  # seconds
_WORK_PER_SAVE = 20  # the run works this many times as long as the last save took


class Checkpoint:
    """The file in `folder` for the run with this `fingerprint`."""

    def __init__(self, folder: str | os.PathLike[str], fingerprint: str) -> None:
        if not isinstance(folder, str | os.PathLike):
            raise ValueError(f"checkpoint must be the path of a folder, got {folder!r}")
        if Path(folder).exists() and not Path(folder).is_dir():
            raise ValueError(f"checkpoint must be a folder, but {folder} is a file")
        Path(folder).mkdir(parents=True, exist_ok=True)
        self.path = Path(folder) / f"{fingerprint}.npz"
        self._leftovers = list(Path(folder).glob(f".{fingerprint}.*.partial.npz"))  # from killed runs
        self._unsaved: Callable[[], dict[str, Any]] | None = None
        self._due = 0.0

    def read(self) -> dict[str, Any] | None:
        return read_checkpoint(self.path, self.path.stem) if self.path.exists() else None

    def note(self, snapshot: Callable[[], dict[str, Any]]) -> None:
        """Remember the latest whole generation, and write it if a save is due."""
        self._unsaved = snapshot
        if (started := time.monotonic()) >= self._due:
            self._write()
            now = time.monotonic()
            self._due = now + max(_SHORTEST_INTERVAL, _WORK_PER_SAVE * (now - started))

    def close(self) -> None:
        self._write()
        for leftover in self._leftovers:
            leftover.unlink(missing_ok=True)

    def _write(self) -> None:
        if self._unsaved is None:
            return
        arrays: dict[str, Any] = {}
        manifest = {"format": FORMAT, "version": VERSION, "fingerprint": self.path.stem}
        text = json.dumps(manifest | {"state": _encode(self._unsaved(), arrays)})
        with atomic_path(self.path) as temporary:
            np.savez(temporary, manifest=np.frombuffer(text.encode(), np.uint8), allow_pickle=False, **arrays)
        self._unsaved = None


def read_checkpoint(path: str | os.PathLike[str], fingerprint: str | None = None) -> dict[str, Any]:
    """The state in a checkpoint file. A file that cannot be used is named and left as it is."""
    with open(path, "rb") as file:
        try:
            archive = np.load(file, allow_pickle=False)
            manifest = json.loads(archive["manifest"].tobytes())
            if manifest["format"] != FORMAT or fingerprint not in (None, manifest["fingerprint"]):
                raise ValueError("it belongs to something else")
            if manifest["version"] == VERSION:
                return dict(_decode(manifest["state"], archive))
        except Exception as error:  # a damaged archive can raise nearly anything
            cause = str(error) if isinstance(error, zipfile.BadZipFile) else type(error).__name__
            raise ValueError(
                f"checkpoint {path} is damaged ({cause}); move or delete it to start again"
            ) from error
    raise ValueError(
        f"checkpoint {path} has format version {manifest['version']} and this release reads {VERSION}; "
        "upgrade deap_cluster"
    )


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, list):
        return [_encode(each, arrays) for each in value]
    if isinstance(value, tuple):
        return {"tuple": _encode(list(value), arrays)}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"dict": {key: _encode(each, arrays) for key, each in value.items()}}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        if value.size <= 16:  # a log can hold thousands of small arrays
            return {"values": value.ravel().tolist(), "dtype": value.dtype.name, "shape": value.shape}
        arrays[name := f"array{len(arrays)}"] = value
        return {"array": name}
    raise TypeError(
        f"a checkpoint cannot hold a {type(value).__name__}; statistics and attributes of individuals "
        "must be numbers, text, arrays, or lists and dicts of them"
    )


def _decode(value: Any, archive: Any) -> Any:
    match value:
        case list():
            return [_decode(each, archive) for each in value]
        case {"tuple": items}:
            return tuple(_decode(items, archive))
        case {"dict": items}:
            return {key: _decode(each, archive) for key, each in items.items()}
        case {"values": values, "dtype": dtype, "shape": shape}:
            return np.array(values, dtype).reshape(shape)
        case {"array": name}:
            return np.array(archive[name])
    return value
