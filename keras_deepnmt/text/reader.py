"""The one reader of users' text files.

Only LF and CRLF end a line, or CR in a file that has no LF. Gzip, byte order marks and UTF-16 are
recognised by content. Lines come in NFC. Memory is bounded whatever the file holds.
"""

import codecs
import contextlib
import gzip
import io
import itertools
import json
import logging
import os
import re
import sys
import unicodedata
import zlib
from collections.abc import Iterator
from typing import Any, Literal

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import PathLike

BadBytes = Literal["fail", "warn", "replace"]
STANDARD_STREAM = "-"
LONGEST_LINE = 2**20  # Characters kept of a line: far above every limit that is applied later.

_BLOCK = 2**18
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_UNDECODABLE = "\udcff"  # No decoder produces a lone surrogate, so it can stand for bad bytes.
codecs.register_error("keras_deepnmt.mark", lambda error: (_UNDECODABLE, error.end))

log = logging.getLogger(__name__)


def display_name(path: PathLike) -> str:
    """Returns what messages call `path`."""
    return "standard input" if path == STANDARD_STREAM else os.fspath(path)


def read_lines(
    path: PathLike, encoding: str | None = None, on_bad_bytes: BadBytes = "fail"
) -> Iterator[str]:
    """Yields the lines of a file, or of standard input for "-", without their line ends.

    Args:
        path: the file.
        encoding: used unless a byte order mark says otherwise; by default UTF-8.
        on_bad_bytes: undecodable bytes are an error, or become U+FFFD with a warning or without.
    """
    return itertools.chain.from_iterable(read_available(path, encoding, on_bad_bytes))


def read_available(
    path: PathLike, encoding: str | None = None, on_bad_bytes: BadBytes = "fail"
) -> Iterator[list[str]]:
    """Like `read_lines`, but yields lines in groups: all that can be had without waiting."""
    number = 0
    for lines in _split(_decode(_blocks(path), encoding)):
        for index, line in enumerate(lines):
            if _UNDECODABLE in line:
                problem = _undecodable(path, number + index + 1, encoding)
                if on_bad_bytes == "fail":
                    raise InputError(
                        f"{problem} Name the file's encoding, as in --encoding=cp1252."
                    )
                if on_bad_bytes == "warn":
                    log.warning("%s They are read as U+FFFD.", problem)
                line = line.replace(_UNDECODABLE, "\ufffd")
            lines[index] = unicodedata.normalize("NFC", line.removeprefix("\ufeff"))
        number += len(lines)
        yield lines


def read_text(path: PathLike, limit: int) -> str:
    """Returns a whole file of at most `limit` characters, with LF line ends and not normalised."""
    parts, size = [], 0
    for part in _decode(_blocks(path), None):
        parts.append(part)
        size += len(part)
        if size > limit:
            raise InputError(f"{display_name(path)} is too large: over {limit:,} characters.")
    text = re.sub("\r\n?", "\n", "".join(parts).removeprefix("\ufeff"))
    if _UNDECODABLE in text:
        raise InputError(
            _undecodable(path, text.count("\n", 0, text.index(_UNDECODABLE)) + 1, None)
        )
    return text


def read_json(path: PathLike, limit: int) -> Any:
    """Returns the content of a JSON file of at most `limit` characters."""
    text = read_text(path, limit)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}: not valid JSON (a value is too deep or too long).") from None


def _undecodable(path: PathLike, line: int, encoding: str | None) -> str:
    return f"{display_name(path)}, line {line}: some bytes are not {encoding or 'UTF-8'}."


def _blocks(path: PathLike) -> Iterator[bytes]:
    try:
        with contextlib.ExitStack() as stack:
            stream: Any = sys.stdin.buffer
            if path != STANDARD_STREAM:
                stream = stack.enter_context(open(path, "rb"))
            if isinstance(stream, io.BufferedReader):
                start = stream.peek(2)
                if not start:
                    return
                if start.startswith(b"\x1f\x8b"):
                    stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
            # A pipe hands over what it has; a file, which cannot keep us waiting, a full block.
            read = stream.read if path != STANDARD_STREAM and os.path.isfile(path) else stream.read1
            while block := read(_BLOCK):
                yield block
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{display_name(path)} is a damaged gzip file ({error}).") from None
    except OSError as error:
        raise InputError(f"Cannot read {display_name(path)}: {error.strerror}.") from None


def _decode(blocks: Iterator[bytes], encoding: str | None) -> Iterator[str]:
    start = b""
    for block in blocks:
        start += block
        if not any(mark.startswith(start) for mark, _ in _MARKS):
            break
    name = next((name for mark, name in _MARKS if start.startswith(mark)), encoding)
    try:
        name = name or _unmarked_encoding(start)
        "".encode(name)  # Refuses codecs that are not for text, such as base64.
        decoder = codecs.getincrementaldecoder(name)(errors="keras_deepnmt.mark")
        for block in itertools.chain([start], blocks):
            yield decoder.decode(block)
        yield decoder.decode(b"", final=True)
    except (LookupError, UnicodeError) as error:
        raise InputError(f"--encoding={encoding} cannot be used: {error}.") from None


def _unmarked_encoding(start: bytes) -> str:
    """UTF-16 without a mark shows in NUL bytes, at odd or at even places only."""
    even, odd = start[:4096:2].count(0), start[1:4096:2].count(0)
    if len(start) >= 4 and min(even, odd) * 8 <= max(even, odd) >= max(2, len(start[:4096]) / 4):
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8"


def _split(parts: Iterator[str]) -> Iterator[list[str]]:
    ending, pending = None, ""
    for part in itertools.chain(parts, [None]):
        pending += part or ""
        if ending is None:
            if "\n" in pending:
                ending = "\n"
            elif "\r" in pending and (part is None or len(pending) > LONGEST_LINE):
                ending = "\r"
        *lines, pending = pending.split(ending or "\n")
        pending = pending[: LONGEST_LINE + 1]
        if part is None and pending not in ("", "\ufeff"):
            lines.append(pending)
        if lines:
            yield [line.removesuffix("\r")[:LONGEST_LINE] for line in lines]
