"""Lowercases and tokenises a LingEval97 set, for models trained on tokenised Multi30k.

It filters standard input to standard output, and needs `pip install sacremoses`.
"""

import json
import sys
from collections.abc import Callable

from sacremoses import MosesPunctNormalizer, MosesTokenizer


def tokeniser(language: str) -> Callable[[str], str]:
    normaliser, moses = MosesPunctNormalizer(language), MosesTokenizer(language)
    return lambda text: moses.tokenize(normaliser.normalize(text.lower()), return_str=True)


def main() -> None:
    english, german = tokeniser("en"), tokeniser("de")
    entries = json.load(sys.stdin.buffer)
    for entry in entries:
        entry.update(source=english(entry["source"]), reference=german(entry["reference"]))
        for error in entry["errors"]:
            error["contrastive"] = german(error["contrastive"])
    json.dump(entries, sys.stdout)


if __name__ == "__main__":
    main()
