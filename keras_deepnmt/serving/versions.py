"""The loaded versions of a model, which are kept up to date while its folder changes."""

import contextlib
import dataclasses
import gc
import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.limits import MAX_REQUESTED_BEAM
from keras_deepnmt.inference.runtime import language_tags
from keras_deepnmt.inference.translation import Translation
from keras_deepnmt.inference.translator import Translator
from keras_deepnmt.storage import exports
from keras_deepnmt.text.glossary import Glossary

log = logging.getLogger(__name__)

_WARM_UP = ["This is a test.", 'Dr. Lee\'s 2 dogs & {name} saw "a.org" 🐕 at 5:30. SO IS THIS']


@dataclasses.dataclass(frozen=True, eq=False)
class Servable:
    """What a request works with, from any thread.

    Attributes:
        widest_beam: the most hypotheses that a request may ask for.
        targets: if the model has several target languages, what to work with for each of them.
    """

    translator: Translator
    widest_beam: int
    glossary: Glossary | None = None
    targets: Mapping[str, "Servable"] = dataclasses.field(default_factory=dict)

    @classmethod
    def load(
        cls,
        folder: Path,
        read_glossary: Callable[..., Glossary] | None = None,
        start_tensorflow: Callable[[], None] = lambda: None,
    ) -> "Servable":
        """Returns the export in `folder`, warmed up. A SavedModel's graph is never loaded."""
        gc.collect()  # A retired version is held by reference cycles.
        if not exports.find_litert([folder]):
            start_tensorflow()
        translator = Translator.load(folder)
        widest = max(translator.defaults.width, MAX_REQUESTED_BEAM)
        widest = min(widest, translator.runtime.widest_beam)
        targets: dict[str, Servable] = {}
        for code in language_tags(translator.runtime.tags):
            own = translator.to(code)
            if read_glossary and targets and not own.languages:
                raise InputError("For a glossary, export with --source_lang and --target_lang.")
            glossary = read_glossary(languages=own.languages) if read_glossary else None
            # These trace the graphs and compile the rules for text.
            own.translate(_WARM_UP, glossary=glossary)
            own.align(_WARM_UP)
            targets[code] = cls(own, widest, glossary)
        return cls(translator, widest, targets=targets) if len(targets) > 1 else targets[code]

    def to(self, target: str) -> "Servable":
        """Returns what to work with for a target language, unless the model does not write it."""
        if self.targets and target not in self.targets:
            raise InputError(f"target_lang must be one of {list(self.targets)}.")
        self.translator.to(target)
        return self.targets.get(target, self)

    def pairs(self) -> dict[str, tuple[str, str] | None]:
        """Returns the languages of each choice for `to`, if the export records them."""
        return {code: x.translator.languages for code, x in (self.targets or {"": self}).items()}

    @property
    def languages(self) -> dict[str, Any]:
        """The arguments that tell a `Document` of the model's languages."""
        return {name: getattr(self.translator, name) for name in ("source_lang", "target_lang")}

    @property
    def beam(self) -> int:
        """The export's own beam size."""
        return self.translator.defaults.width

    def translate(self, texts: Sequence[str], **options: Any) -> list[Translation]:
        """Returns `Translator.translate_detailed`, with the model's glossary."""
        return self.translator.translate_detailed(texts, glossary=self.glossary, **options)


@dataclasses.dataclass
class Model:
    """A name to serve, and its highest versions that load. A request keeps the one it began with.

    Attributes:
        folder: holds the numbered versions, or is one itself.
        latest: how many are served, the highest first; None is all.
        specific: if given, no other version is served.
        labels: other names for versions.
        load: takes a version's folder.
        served: by version, the highest first. After `start` it is never empty.
        errors: why each version that was tried did not load.
    """

    name: str
    folder: Path
    latest: int | None = 1
    specific: frozenset[int] | None = None
    labels: Mapping[str, int] = dataclasses.field(default_factory=dict)
    load: Callable[[Path], Servable] = Servable.load
    served: Mapping[int, Servable] = dataclasses.field(default_factory=dict)
    errors: Mapping[int, str] = dataclasses.field(default_factory=dict)
    _tried: Mapping[int, frozenset[object]] = dataclasses.field(default_factory=dict)

    def start(self) -> "Model":
        """Loads the first versions, of which there must be one."""
        self.refresh()
        if self.served:
            return self
        if self.errors:
            raise InputError(f"No version under {self.folder} can be loaded.")
        if self.specific is not None:
            raise InputError(f"{self.folder} holds none of the specific versions named.")
        raise InputError(f"{self.folder} holds no export; make one with deepnmt export.")

    @property
    def newest(self) -> Servable:
        """The highest version that is served."""
        return next(iter(self.served.values()))

    def status(self) -> dict[int, dict[str, Any]]:
        """Describes, as TensorFlow Serving does, the served versions and then those that failed."""
        served = self.served
        return {
            version: {
                "version": str(version),
                "state": "AVAILABLE" if version in served else "END",
                "status": {"error_code": "UNKNOWN" if error else "OK", "error_message": error},
            }
            for version, error in {**dict.fromkeys(served, ""), **self.errors}.items()
        }

    def refresh(self) -> None:
        """Loads what is new or has changed. If nothing loads, what was served stays."""
        served: dict[int, Servable] = {}
        tried, errors = {}, {}
        for version, folder in sorted(self._folders().items(), reverse=True):
            if len(served) == self.latest:
                break
            tried[version], servable = _file_states(folder), self.served.get(version)
            if tried[version] != self._tried.get(version):
                try:
                    servable = self.load(folder)
                except Exception as error:  # Neither runtime has one error for a damaged file.
                    errors[version] = f"{' '.join(str(error).split()):.300}" or repr(error)
                    log.warning("Cannot load the export %s: %s", folder, errors[version])
            elif version in self.errors:
                errors[version] = self.errors[version]
            if servable:
                served[version] = servable
                if self.served and servable is not self.served.get(version):
                    log.info("Now serving version %d of %s.", version, self.name)
        # Other threads read these, so they are replaced and never changed.
        self.served, self.errors, self._tried = served or self.served, errors, tried

    def _folders(self) -> dict[int, Path]:
        if (self.folder / exports.RECORD).is_file():
            return {int(self.folder.name) if self.folder.name.isdecimal() else 1: self.folder}
        found = exports.versions(self.folder)
        return {v: path for v, path in found.items() if self.specific is None or v in self.specific}


def _file_states(folder: Path) -> frozenset[object]:
    """Changes with any write, even one that keeps the sizes and the modification times."""
    files: set[object] = set()
    for path in folder.rglob("*"):
        with contextlib.suppress(OSError):  # It may be gone already.
            status = path.stat()
            files.add((path, status.st_ino, status.st_size, status.st_ctime_ns))
    return frozenset(files)
