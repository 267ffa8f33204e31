"""All that is stored with a model's weights: `config.json` and the files beside it.

It is read without TensorFlow, which a LiteRT export does not need.
"""

import contextlib
import dataclasses
import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import atomic_file
from keras_deepnmt.base.limits import MAX_TARGET_TOKENS
from keras_deepnmt.config import ModelConfig
from keras_deepnmt.config.languages import LanguageOptions
from keras_deepnmt.formats.lines import read_json
from keras_deepnmt.text.profile import CorpusProfile
from keras_deepnmt.vocab.files import read_vocabulary
from keras_deepnmt.vocab.vocabulary import Vocabulary

# A field that a version lacks gets the default that gives that version's behaviour.
#   2 added `typographic`, `max_length_ratio`, `cell` and the model's `linear_path`.
#   3 added `languages`, `profile` and `tags`, and names the `cell` among the model's options.
#   4 added the model's `attention`, `reverse_profile`, the profile's `units`, and an export's
#     `license`, `parameters`, `loop_penalty` and `exact`.
FORMAT_VERSION = 4
CONFIG = "config.json"
PROFILES = ("profile", "reverse_profile")  # Each has a JSON file of that name.
LEXICON = "lexicon.npz"


@dataclasses.dataclass(frozen=True)
class Metadata:
    """A model apart from its weights.

    Attributes:
        source: never typographic, so that a kind of space cannot change a translation.
        max_length_ratio: by default, search ends after this many steps per source token, plus 10.
        languages: the source's code and the target's, if they are known.
        profile: facts about the training corpus, if they are known.
        tags: those that sources had in training, with "" if some had none; empty if all had none.
        origin: a record of how the model came to be, for people to read.
        checkpoint: the file that the weights were read from and, if known, their step and metrics.
        lexicon: the file from which `inference.shortlist` makes a vocabulary shortlist, or nothing.
        reverse_profile: if the model translates in both directions, the `profile` of the second.
    """

    config: ModelConfig
    source: Vocabulary
    target: Vocabulary
    max_length_ratio: int = 3
    languages: tuple[str, str] | None = None
    profile: CorpusProfile | None = None
    tags: tuple[str, ...] = ()
    origin: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    checkpoint: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    lexicon: bytes = dataclasses.field(default=b"", repr=False)
    reverse_profile: CorpusProfile | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "source", self.source.with_typography(False))
        if self.config.shares_embeddings and self.source.size != self.target.size:
            raise InputError(
                f"--tie_embeddings={self.config.tie_embeddings} needs one vocabulary, but the"
                f" source has {self.source.size} tokens and the target {self.target.size}."
            )
        ratio = self.max_length_ratio
        if type(ratio) is not int or not 1 <= ratio <= MAX_TARGET_TOKENS:
            raise InputError(f"max_length_ratio must be from 1 to {MAX_TARGET_TOKENS}.")
        for tag in filter(None, self.tags):
            self.source.tag_id(tag)
        if self.languages is not None:
            source, target = self.languages
            LanguageOptions(source_lang=source, target_lang=target)
            object.__setattr__(self, "languages", (source, target))

    def direction(self, tag: str) -> tuple[tuple[str, str] | None, CorpusProfile | None]:
        """Returns the languages and the profile for sources that have `tag`."""
        if self.reverse_profile and self.languages and tag == f"<2{self.languages[0]}>":
            return (self.languages[1], self.languages[0]), self.reverse_profile
        return self.languages, self.profile

    def to_json(self) -> dict[str, Any]:
        """Returns what `config.json` and a `.keras` file have in common."""
        return {
            "format_version": FORMAT_VERSION,
            "model": self.config.resolved(),
            "languages": self.languages and list(self.languages),
            **{name: (each := getattr(self, name)) and each.to_json() for name in PROFILES},
            "tags": list(self.tags),
            "typographic": self.target.typographic,
            "max_length_ratio": self.max_length_ratio,
        }

    @classmethod
    def from_json(
        cls, content: Mapping[str, Any], source: Vocabulary, target: Vocabulary
    ) -> "Metadata":
        """Reads what `to_json` gave, in this version or an earlier one."""
        check_version(content, "The model")
        options, typographic = dict(content["model"]), content.get("typographic", False)
        if cell := content.get("cell"):
            options["cell"] = _cell_of_version_2(cell)
        if type(typographic) is not bool:
            raise ValueError("typographic must be true or false.")
        profiles: dict[str, Any] = {
            name: CorpusProfile.from_json(content[name]) for name in PROFILES if content.get(name)
        }
        return cls(
            ModelConfig.from_stored(options),
            source,
            target.with_typography(typographic),
            content.get("max_length_ratio", cls.max_length_ratio),
            content.get("languages"),
            tags=tuple(content.get("tags", ())),
            origin=dict(content.get("origin", {})),
            **profiles,
        )

    def write(self, folder: Path) -> None:
        """Writes `config.json` last, so that the files which it names are complete."""
        content: dict[str, Any] = {**self.to_json(), "vocabularies": {}, "origin": self.origin}
        files = {}
        for side, own in (("source", self.source), ("target", self.target)):
            content["vocabularies"][side] = {"file": side + own.suffix, "sha256": own.digest}
            files[side + own.suffix] = own.content
        for name in filter(content.get, PROFILES):  # Their lists of words would bury the rest.
            files[f"{name}.json"], content[name] = (
                json.dumps(content[name]).encode(),
                f"{name}.json",
            )
        if self.lexicon:
            files[LEXICON], content["lexicon"] = self.lexicon, LEXICON
        files[CONFIG] = f"{json.dumps(content, indent=2)}\n".encode()
        for name, data in files.items():
            with atomic_file(folder / name) as stream:
                stream.write(data)

    @classmethod
    def read(cls, folder: Path) -> "Metadata":
        """Reads what `write` wrote."""
        content = read_versioned(folder / CONFIG)
        with reported_as_damage(folder / CONFIG):
            sides = [content["vocabularies"][side] for side in ("source", "target")]
            files = [(folder / Path(side["file"]).name, str(side["sha256"])) for side in sides]
        vocabularies: dict[str, Vocabulary] = {}
        for file, digest in files:
            if file.is_file() and file_digest(file) != digest:
                raise InputError(f"{file} is not the vocabulary that this model was trained with.")
            if digest not in vocabularies:
                vocabularies[digest] = read_vocabulary(file)
        for name in filter(content.get, PROFILES):
            content[name] = read_json(file := folder / f"{name}.json", limit=2**24)
            with reported_as_damage(file):
                CorpusProfile.from_json(content[name])
        with reported_as_damage(folder / CONFIG):
            metadata = cls.from_json(content, *(vocabularies[digest] for _, digest in files))
        if content.get("lexicon") and (folder / LEXICON).is_file():
            return dataclasses.replace(metadata, lexicon=(folder / LEXICON).read_bytes())
        return metadata


def call_text(name: str, arguments: Mapping[str, Any]) -> str:
    """Spells a cell or a loss as its option does.

    >>> call_text("LSTMCell", {"dropout": 0.2})
    'LSTMCell(dropout=0.2)'
    """
    listed = ", ".join(f"{key}={value!r}" for key, value in sorted(arguments.items()))
    return f"{name}({listed})" if listed else name


def _cell_of_version_2(stored: Mapping[str, Any]) -> str:
    name = stored["registered_name"]
    if ">" not in name:
        name = ("keras.layers." if stored["module"] == "keras.layers" else "Custom>") + name
    return call_text(name, dict(stored["config"]))


@contextlib.contextmanager
def reported_as_damage(path: Path) -> Iterator[None]:
    """Turns what goes wrong in reading a file's JSON values into an error that names the file."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{path} is damaged: it lacks {error}.") from None
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error}") from None


def read_versioned(path: Path) -> dict[str, Any]:
    """Reads a JSON file of ours, and refuses one from a later release."""
    content = read_json(path, limit=2**22)
    check_version(content, str(path))
    return dict(content)


def check_version(content: Any, name: str) -> None:
    """Refuses JSON values that are not ours, or are from a later release."""
    version = content.get("format_version") if isinstance(content, dict) else None
    if type(version) is not int or version < 1:
        raise InputError(f"{name} is not from keras-deepnmt: it has no format_version.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{name} has format_version {version}, but this release reads up to {FORMAT_VERSION}."
            " Upgrade keras-deepnmt."
        )


def file_digest(path: Path) -> str:
    """Returns the SHA-256 of a file."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
