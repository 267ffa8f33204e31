"""`corpus.json`, which records that the endings of `train.en` and `train.de` are languages."""

import json
from collections.abc import Sequence
from pathlib import Path

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import PathLike, atomic_file
from keras_deepnmt.config.languages import LANGUAGE_CODE
from keras_deepnmt.formats.lines import read_json
from keras_deepnmt.formats.parallel import ParallelText

RECORD = "corpus.json"


def record_languages(folder: PathLike, languages: Sequence[str]) -> None:
    """Records the languages of the corpus in `folder`."""
    with atomic_file(Path(folder, RECORD), "w") as stream:
        print(json.dumps({"languages": list(languages)}), file=stream)


def recorded_languages(texts: Sequence[ParallelText]) -> tuple[str, str] | None:
    """Returns the source and the target language, if all the `texts` that have a record agree."""
    found = [(_language(text.source), _language(text.target)) for text in texts if text.target]
    known = {(source, target) for source, target in found if source and target}
    return known.pop() if len(known) == 1 else None


def _language(path: PathLike) -> str | None:
    record = Path(path).with_name(RECORD)
    try:
        languages = list(read_json(record, 2**16)["languages"])
    except (InputError, LookupError, TypeError):  # There is none, or it is another program's.
        return None
    endings = filter(LANGUAGE_CODE.fullmatch, reversed(Path(path).name.split(".")[1:]))
    return next((ending for ending in endings if ending in languages), None)
