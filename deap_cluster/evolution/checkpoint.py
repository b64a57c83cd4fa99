"""Checkpoint files: a NumPy .npz archive of arrays and one JSON manifest. Nothing in them is pickled."""

import io
import json
import os
import time
import warnings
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
    """The file in `folder` for the run with this `fingerprint`.

    is_seeded: False if the same call should give a new result each time, once a run has finished.
    """

    def __init__(self, folder: str | os.PathLike[str], fingerprint: str, *, is_seeded: bool = True) -> None:
        if not isinstance(folder, str | os.PathLike):
            raise ValueError(f"checkpoint must be the path of a folder, got {folder!r}")
        if Path(folder).exists() and not Path(folder).is_dir():
            raise ValueError(f"checkpoint must be a folder, but {folder} is a file")
        Path(folder).mkdir(parents=True, exist_ok=True)
        self.path = Path(folder) / f"{fingerprint}.npz"
        self.is_seeded = is_seeded
        self._leftovers = list(Path(folder).glob(f".{fingerprint}.*.partial.npz"))  # from killed runs
        self._snapshot: Callable[[], dict[str, Any]] | None = None
        self._state: dict[str, Any] = {}
        self._is_saved = True
        self._has_warned = False
        self._due = 0.0

    def read(self) -> dict[str, Any] | None:
        """The stored state, if there is one."""
        return read_checkpoint(self.path, self.path.stem) if self.path.exists() else None

    def note(self, snapshot: Callable[[], dict[str, Any]]) -> None:
        """Remember the latest whole generation, and write it if a save is due."""
        self._snapshot = snapshot
        if (started := time.monotonic()) >= self._due:
            self.save()
            now = time.monotonic()
            self._due = now + max(_SHORTEST_INTERVAL, _WORK_PER_SAVE * (now - started))

    def save(self, **additions: Any) -> None:
        """Write the latest generation. If that fails, warn and go on: the run is worth more than its copy."""
        if self._snapshot is not None:
            self._state, self._snapshot, self._is_saved = self._snapshot(), None, False
        if not self._state or (self._is_saved and not additions):
            return
        self._state |= additions
        try:
            _write(self.path, self._state)
            self._is_saved = True
            while self._leftovers:
                self._leftovers.pop().unlink(missing_ok=True)
        except OSError as error:
            if not self._has_warned:
                self._has_warned = True
                cause = error.strerror or error
                warnings.warn(
                    f"Could not save the checkpoint {self.path} ({cause}); the run goes on.", stacklevel=2
                )


def _write(path: Path, state: dict[str, Any]) -> None:
    arrays: dict[str, Any] = {}
    manifest = {"format": FORMAT, "version": VERSION, "fingerprint": path.stem}
    text = json.dumps(manifest | {"state": _encode(state, arrays)})
    archive = io.BytesIO()  # a zip file that fails on disk complains again when it is collected
    np.savez(archive, manifest=np.frombuffer(text.encode(), np.uint8), **arrays)
    with atomic_path(path) as temporary:
        temporary.write_bytes(archive.getbuffer())


def read_checkpoint(path: str | os.PathLike[str], fingerprint: str | None = None) -> dict[str, Any]:
    """The state in a checkpoint file. A file that cannot be used is named and left as it is."""
    with open(path, "rb") as file:
        try:
            archive = np.load(file, allow_pickle=False)
            manifest = json.loads(archive["manifest"].tobytes())
            if manifest["format"] != FORMAT or fingerprint not in (None, manifest["fingerprint"]):
                raise ValueError("it belongs to something else")
            if manifest["version"] == VERSION:
                return _completed(_decode(manifest["state"], archive))
        except Exception as error:  # a damaged archive can raise nearly anything
            cause = str(error) if isinstance(error, zipfile.BadZipFile) else type(error).__name__
            raise ValueError(
                f"checkpoint {path} is damaged ({cause}); move or delete it to start again"
            ) from error
    raise ValueError(
        f"checkpoint {path} has format version {manifest['version']} and this release reads {VERSION}; "
        "upgrade deap_cluster"
    )


def _completed(state: dict[str, Any]) -> dict[str, Any]:
    """Fill in what release 0.1.0 did not write. Its fitness was always maximised."""
    log = state["log"]
    if "seconds" not in log:
        log["seconds"] = [0.0] * len(log["entries"])
        log["entries"] = [{"best": entry["max"]} | entry for entry in log["entries"]]
        archives = (each.get("archive") for each in state["hooks"] if isinstance(each, dict))
        state["answer"] = next(filter(None, archives), None)
    return (
        dict.fromkeys(["origin", "answer", "numpy_random"])
        | {"finished": False, "approximate": False}
        | state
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
