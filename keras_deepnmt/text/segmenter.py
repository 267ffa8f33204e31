"""Segments text with subword-nmt codes, for models that read text in that form."""

import io
import re
from collections.abc import Callable

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import PathLike
from keras_deepnmt.base.limits import MAX_LINE_BYTES
from keras_deepnmt.text.normalise import normalise
from keras_deepnmt.text.reader import read_text

_CACHED_WORDS = 100_000


def segmenter(codes: PathLike) -> Callable[[str], str]:
    """Returns a function that applies the merges in the file `codes` to a line."""
    from subword_nmt.apply_bpe import BPE

    lines = [line.strip(" \t") for line in read_text(codes, limit=2**26).split("\n")]
    # The library would end the process on a bad line, so they are found here.
    for number, line in enumerate(lines, 1):
        pattern = r"#version: 0\.[12]" if line.startswith("#version:") else r"([^ ]+ [^ ]+)?"
        if not re.fullmatch(pattern, line):
            raise InputError(f"{codes}, line {number}: expected a merge of two symbols.")
    if not any(line and not line.startswith("#version:") for line in lines):
        raise InputError(f"There are no merges in {codes}.")
    merges = BPE(io.StringIO("\n".join(filter(None, lines))))

    def segment(line: str) -> str:
        if len(merges.cache) > _CACHED_WORDS:
            merges.cache.clear()
        return merges.segment(normalise(line)[: MAX_LINE_BYTES + 1])

    return segment
