"""Reads users' text files, plain or compressed.

Only LF and CRLF end a line, or CR in a file that has no LF. Memory is bounded whatever the file
holds. A byte order mark overrides `encoding`. An `encoding` of None means that the user gave no
`--encoding`: the file is read as UTF-8, and errors suggest the flag.
"""

import codecs
import itertools
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import PathLike
from keras_deepnmt.formats.opening import display_name, is_regular, read_blocks, read_bytes

LONGEST_LINE = 2**20  # In characters.
UNDECODABLE = "\udcff"  # No decoder produces a lone surrogate, so it can stand for bad bytes.
codecs.register_error("keras_deepnmt.mark", lambda error: (UNDECODABLE, error.end))

_MARKED = ("utf-8-sig", "utf-16", "utf-32")
# What comes before the name of the encoding, in the formats that declare one.
_DECLARATIONS = {
    "html": rb"""<meta[^<>]*charset=["']?""",
    "po": rb'"Content-Type:.*charset=(?!CHARSET|ASCII)',
    "xml": rb"""\A<\?xml[^>]*encoding\s*=\s*["']""",
}
_ADVICE = (
    "Save the file as UTF-8. Only if all the inputs share another encoding, name it with --encoding"
)


def read_lines(path: PathLike, encoding: str | None = None) -> Iterator[str]:
    """Yields the lines of a file, or of standard input for "-", in NFC and without their ends."""
    return itertools.chain.from_iterable(_groups(path, encoding))


def read_available(path: PathLike, encoding: str | None = None) -> Iterator[list[str]]:
    """Like `read_lines`, but yields lines in groups: those that are available without waiting.

    A regular file is checked whole first, so that no work is spent on one that will be refused.
    """
    if is_regular(path):
        for _ in _groups(path, encoding):
            pass
    yield from _groups(path, encoding)


def read_text(path: PathLike, limit: int) -> str:
    """Returns a whole file of at most `limit` bytes, with LF line ends and not normalised."""
    return re.sub("\r\n?", "\n", decode_all(read_bytes(path, limit), display_name(path), "UTF-8"))


def read_json(path: PathLike, limit: int) -> Any:
    """Returns the content of a JSON file of at most `limit` bytes."""
    text = read_text(path, limit)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}: not valid JSON (a value is too deep or too long).") from None


def declared_encoding(start: bytes, syntax: str) -> str | None:
    """Returns the encoding that the start of an "html", "po" or "xml" file declares, if any."""
    match = re.search(_DECLARATIONS[syntax] + rb"(?!utf-16)([\w.-]+)", start[:8192], re.I)
    return match[1].decode().lower() if match else None


def decode_all(content: bytes, name: str, encoding: str | None) -> str:
    """Returns the text of the file `name`, or raises an error that has the line of bad bytes."""
    text = "".join(decode([content], name, encoding))
    if UNDECODABLE in text:
        raise _bad_bytes(name, text.count("\n", 0, text.index(UNDECODABLE)) + 1, encoding)
    return text


def decode(blocks: Iterable[bytes], name: str, encoding: str | None) -> Iterator[str]:
    """Yields the text of the file `name` in parts, with `UNDECODABLE` in place of bad bytes."""
    blocks = iter(blocks)
    start = next(blocks, b"")
    blocks = itertools.chain([start], blocks)
    codec: str = json.detect_encoding(start)  # The standard library's reader of byte order marks.
    if codec.endswith(("-le", "-be")) and not encoding:  # No mark, but NUL bytes.
        raise InputError(f"{name} is not UTF-8 text. {_ADVICE}={codec}.")
    try:
        if encoding and codec not in _MARKED:
            "".encode(encoding)  # Refuses codecs that are not for text, such as base64.
            codec = codecs.lookup(encoding).name
        if codec not in ("utf-8", *_MARKED):
            blocks = _refuse_utf8(blocks, name, codec)
        yield from codecs.iterdecode(blocks, codec, "keras_deepnmt.mark")
    except (LookupError, UnicodeError) as error:
        raise InputError(f"Cannot read {name} as {encoding}: {error}.") from None


def _refuse_utf8(blocks: Iterable[bytes], name: str, encoding: str) -> Iterator[bytes]:
    """Refuses a file in UTF-8: an encoding that was named for another file would garble it."""
    decoder = codecs.getincrementaldecoder("utf-8")("keras_deepnmt.mark")
    is_utf8 = is_ascii = True
    for block in blocks:
        is_utf8 = is_utf8 and UNDECODABLE not in decoder.decode(block)
        is_ascii = is_ascii and block.isascii()
        yield block
    if is_utf8 and not is_ascii and not decoder.decode(b"", final=True):
        raise InputError(
            f"{name} is in UTF-8, and reading it as {encoding} would garble it. Save all the inputs"
            " as UTF-8, and name no other encoding."
        )


def _bad_bytes(name: str, line: int, encoding: str | None) -> InputError:
    what = encoding or f"UTF-8. {_ADVICE}"
    return InputError(f"{name}, line {line}: some bytes are not {what}.")


def _groups(path: PathLike, encoding: str | None) -> Iterator[list[str]]:
    name, done = display_name(path), 0
    for lines in _split(decode(read_blocks(path), name, encoding)):
        for number, line in enumerate(lines, done + 1):
            if UNDECODABLE in line:
                raise _bad_bytes(name, number, encoding)
            if len(line) > LONGEST_LINE:
                raise InputError(
                    f"{name}, line {number}: a line may have at most {LONGEST_LINE:,} characters."
                    " Break it between sentences."
                )
        done += len(lines)
        yield [unicodedata.normalize("NFC", line.removeprefix("\ufeff")) for line in lines]


def _split(parts: Iterator[str]) -> Iterator[list[str]]:
    """Yields groups of lines. One that is too long comes at once, without waiting for its end."""
    ending, pending = None, ""
    for part in itertools.chain(parts, [None]):
        pending += part or ""
        if ending is None:
            if "\n" in pending:
                ending = "\n"
            elif "\r" in pending and (part is None or len(pending) > LONGEST_LINE + 1):
                ending = "\r"
        *lines, pending = pending.split(ending or "\n")
        if len(pending) > LONGEST_LINE + 1 or (part is None and pending not in ("", "\ufeff")):
            lines.append(pending)
        if lines:
            yield [line.removesuffix("\r") for line in lines]
