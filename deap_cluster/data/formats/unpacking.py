"""From a file's bytes to its contents: compression and text encodings."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from pathlib import Path
from typing import Any

MAX_UNPACKED = 1 << 30  # bytes
OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": zipfile.ZipFile}
# Tables hold too few words to tell rarer code pages from these.
_ENCODINGS = [
    *("utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp932", "cp949", "gb18030", "big5"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
]


def unpacked(data: bytes, path: Path) -> tuple[bytes, str]:
    """The contents of a file that may be compressed, and the suffix that says their format."""
    if (suffix := path.suffix.lower()) not in OPENERS:
        return data, suffix
    try:
        stream, name = OPENERS[suffix](io.BytesIO(data)), path.stem
        if suffix == ".zip":
            files = [n for n in stream.namelist() if not n.endswith("/") and not Path(n).name.startswith(".")]
            if len(files) != 1:
                raise ValueError(f"it holds {len(files)} files; unpack it, and name the table")
            stream, name = stream.open(files[0]), files[0]
        contents = io.BytesIO()
        while contents.write(stream.read(1 << 24)):
            if contents.tell() > MAX_UNPACKED:
                raise ValueError(
                    f"it unpacks to more than the limit of {MAX_UNPACKED:,} bytes; unpack it first"
                )
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise ValueError(f"it cannot be unpacked ({error})") from error
    return contents.getvalue(), Path(name).suffix.lower()


def encoding_of(data: bytes) -> str:
    """The likeliest encoding. Western European wins a tie, as few accents fit many code pages."""
    if data.isascii() and b"\0" not in data[:8]:
        return "utf_8"
    from charset_normalizer import from_bytes

    if not (matches := from_bytes(data, cp_isolation=_ENCODINGS, preemptive_behaviour=False)):
        raise ValueError("it is not text, and its suffix names no other format that can be read")
    ranks = {
        name: (name != "utf_8", match.chaos, name != "cp1252")
        for match in matches
        for name in match.could_be_from_charset
    }
    return min(ranks, key=ranks.__getitem__)


def as_utf8(data: bytes, encoding: str) -> bytes:
    try:
        return data.decode(encoding).removeprefix("\ufeff").encode()
    except UnicodeError as error:
        raise ValueError(f"it is not {encoding} text ({error}); give its --encoding") from error


def text_of(data: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
