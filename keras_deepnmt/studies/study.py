"""A study's recipe and rows, kept in `study.json` so that later runs can be compared."""

import dataclasses
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from keras_deepnmt.base.errors import InputError, suggestion
from keras_deepnmt.base.files import atomic_file, require_vacant
from keras_deepnmt.config import ModelConfig, TrainingConfig, presets
from keras_deepnmt.config.flagfiles import as_text
from keras_deepnmt.config.merging import merge
from keras_deepnmt.config.options import declared_options, pick, with_absolute_paths
from keras_deepnmt.config.run import FLAGS_FILE, architecture_names, read_options, resolve
from keras_deepnmt.config.training import CORPUS_OPTIONS, LIMITS, VALIDATION_FILES
from keras_deepnmt.formats.lines import read_json

# What a run's architecture and seed decide, and what only goes with a parent model.
PER_RUN = (
    "seed",
    "init_from",
    "new_vocab",
    "freeze",
    "parent_pairs",
    *(name for name in declared_options(ModelConfig) if name.startswith(("enc_", "dec_"))),
)
_FILE = "study.json"
_BEFORE_FORMAT_4 = {"corpus_embeddings": False, "softmax_samples": 0, "subword_sampling": 0}
_TEXTS = (*CORPUS_OPTIONS, *VALIDATION_FILES)
_MAY_CHANGE = (*_TEXTS, "checkpoint_steps", "keep_checkpoints", "log_steps", "profile_steps")

# Ends a name, and is followed by another row's: the state is as wide as that row's size allows.
SIZE_OF = "+parameters_of="
_SHARED = (*_TEXTS, "train_tags", "valid_tags", "encoding", "seed", "bleu_tokenize")


@dataclasses.dataclass(frozen=True)
class Study:
    """One recipe and one budget, for any architectures and seeds.

    Attributes:
        options: those of `train` that all runs share.
        architectures: all that were ever asked for, the baseline first.
        seeds: all that were ever asked for.
        runs: the architecture and seed of each run that was last asked for.
        tests: the source file and the reference file of each test set.
        corpus: the digests of the training files.
        variants: what each architecture's name changes in `options`, as it was first read.
        search: the fields of `SearchConfig` with which test sets are translated.
        contrastive_set: the file of a contrastive set.
    """

    options: dict[str, Any] = dataclasses.field(default_factory=dict)
    architectures: Sequence[str] = ()
    seeds: Sequence[int] = ()
    runs: Sequence[tuple[str, int]] = ()
    tests: Sequence[tuple[str, str]] = ()
    corpus: Sequence[str] = ()
    variants: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)
    search: dict[str, Any] = dataclasses.field(default_factory=dict)
    contrastive_set: str | None = None

    @classmethod
    def read(cls, folder: Path) -> "Study":
        """Returns the study in `folder`; an empty one if no run has begun there."""
        path = folder / _FILE
        if not path.exists():
            return cls()
        content = read_json(path, 2**20)
        if not isinstance(content, dict) or not content.keys() & {"architectures", "valid_steps"}:
            raise InputError(f"{path} is not from keras-deepnmt. Name another --output_dir.")
        if not any(folder.glob("*/seed-*")):
            return cls()
        try:
            study = cls(**content) if "options" in content else _first_format(folder, content)
            declared = declared_options(ModelConfig, TrainingConfig)
            options, *changes = (
                {name: declared[name].convert(value) for name, value in values.items()}
                for values in (_BEFORE_FORMAT_4 | study.options, *study.variants.values())
            )
        except (TypeError, KeyError, ValueError, AttributeError) as error:
            raise InputError(f"{path} is damaged or from a later release ({error}).") from None
        variants = dict(zip(study.variants, changes, strict=True))
        return dataclasses.replace(study, options=options, variants=variants)

    def write(self, folder: Path) -> None:
        """Records the study in its own folder, or in an empty one."""
        if not (folder / _FILE).exists():
            require_vacant(folder, "output_dir")
        folder.mkdir(parents=True, exist_ok=True)
        with atomic_file(folder / _FILE, "w") as stream:
            json.dump(dataclasses.asdict(self), stream, indent=2)

    def with_options(self, given: Mapping[str, Any]) -> "Study":
        """Returns the study with `given` options, which may not change a recipe that is in use."""
        values = with_absolute_paths(merge(self.options, given), TrainingConfig)
        config = pick(TrainingConfig, values)
        if self.options:
            _check_recipe(_recipe(self.options), _recipe(values), config)
        # Defaults are recorded too, since a later release may have others.
        options = {
            n: v for n, v in (values | dataclasses.asdict(config)).items() if n not in PER_RUN
        }
        return dataclasses.replace(self, options=options)

    def with_variants(self, named: Sequence[str]) -> "Study":
        """Reads the variants that are `named` now or not known yet. None may have changed."""
        variants = dict(self.variants)
        for name in self.architectures:
            if name in named or name not in variants:
                changes = read_variant(name, self.options)
                if variants.setdefault(name, changes) != changes:
                    raise InputError(
                        f"--architectures: {name} sets other options than it did for the study's"
                        " runs. Give the changed flagfile a new name."
                    )
        return dataclasses.replace(self, variants=variants)

    def with_tests(
        self,
        sources: Sequence[str],
        references: Sequence[str],
        contrastive_set: str | None,
        search: Mapping[str, Any],
    ) -> "Study":
        """Returns the study with those of the test sets and search options that are given."""
        if len(sources) != len(references):
            raise InputError("--test_source and --test_reference must name equally many files.")
        contrastive = os.path.abspath(contrastive_set) if contrastive_set else self.contrastive_set
        tests = zip(map(os.path.abspath, sources), map(os.path.abspath, references), strict=True)
        return dataclasses.replace(
            self,
            tests=list(tests) or self.tests,
            search={**self.search, **search},
            contrastive_set=contrastive,
        )

    def with_runs(self, architectures: Sequence[str], seeds: Sequence[int]) -> "Study":
        """Asks for each architecture with each seed. By default, those are the study's own."""
        if self.runs and not architectures and not seeds:
            return self
        names, seeds = architectures or self.architectures, seeds or self.seeds or [1]
        if not names:
            raise InputError("--architectures is required.")
        # The baseline changes only by a list that puts another before it.
        reordered = set(self.architectures[:1]) <= set(names)
        order = (*names, *self.architectures) if reordered else (*self.architectures, *names)
        return dataclasses.replace(
            self,
            architectures=list(dict.fromkeys(order)),
            seeds=list(dict.fromkeys((*self.seeds, *seeds))),
            runs=list(dict.fromkeys((name, seed) for seed in seeds for name in names)),
        )


def _first_format(folder: Path, recipe: dict[str, Any]) -> Study:
    """In format 1, the file holds the recipe alone. Its runs and its report tell the rest."""
    places = sorted(folder.glob("*/seed-*"))
    flags = next((read_options(p / FLAGS_FILE) for p in places if (p / FLAGS_FILE).exists()), {})
    options = {name: flags[name] for name in _TEXTS if name in flags} | recipe
    reported = read_json(folder / "report.json", 2**24) if (folder / "report.json").exists() else {}
    runs = [(place.parent.name, int(place.name.removeprefix("seed-"))) for place in places]
    names = sorted({name for name, _ in runs}, key=lambda name: (name != "shallow", name))
    return Study(
        {name: value for name, value in options.items() if name not in PER_RUN},
        list(dict.fromkeys((*reported, *names))),
        sorted({seed for _, seed in runs}),
        runs,
    )


def _recipe(values: Mapping[str, Any]) -> dict[str, Any]:
    values = with_absolute_paths(values, TrainingConfig)
    full = dataclasses.asdict(pick(TrainingConfig, values)) | pick(ModelConfig, values).resolved()
    return {name: value for name, value in full.items() if name not in _MAY_CHANGE}


def _check_recipe(old: Mapping[str, Any], new: Mapping[str, Any], config: TrainingConfig) -> None:
    changed = [name for name in old if old[name] != new[name]]
    only_raised = all(n in LIMITS and 0 < (old[n] or 0) < (new[n] or 0) for n in changed)
    if not changed or (only_raised and not config.ends_at_limit):
        return
    said = ", ".join(f"--{n} was {as_text(old[n])}, now {as_text(new[n])}" for n in changed)
    if only_raised:
        raise InputError(
            f"The study's budget cannot grow ({said}): with --schedule={config.schedule}, a run"
            " that went on would have another schedule than a new one. Use a new --output_dir."
        )
    raise InputError(
        f"The study's runs had another recipe: {said}. It remembers its own, so leave out such"
        " flags and presets, or use a new --output_dir."
    )


def read_variant(name: str, study: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the options that a row sets over those of the `study`.

    Its name, such as `bideep+state_size=384`, says which. Architecture presets set every
    architectural option, but for any that was typed for the whole study. The name's other parts
    follow in their order.
    """
    parts, known = name.partition(SIZE_OF)[0].split("+"), architecture_names()
    base = resolve("shallow")
    architecture = resolve(["shallow", *(part for part in parts if part in known)])
    typed = {option: value for option, value in study.items() if option in base}
    try:
        changes = merge(architecture, typed, *(_read_part(x) for x in parts if x not in known))
        for group in (ModelConfig, TrainingConfig):
            pick(group, merge(study, changes))  # Finds a mistake now, not hours into the study.
    except InputError as error:
        raise InputError(f"--architectures: {name}: {error}") from None
    for option in changes.keys() & _SHARED:
        raise InputError(f"--architectures: {name} sets --{option}, which all rows must share.")
    return with_absolute_paths(changes, TrainingConfig)


def _read_part(part: str) -> dict[str, Any]:
    declared = declared_options(ModelConfig, TrainingConfig)
    name, equals, value = part.partition("=")
    if name in declared and (equals or declared[name].kind is bool):
        return resolve((), [(name, value if equals else True)])
    if part in presets.preset_names():
        return resolve([part])
    if (path := Path(part).expanduser()).is_file():
        return read_options(path)
    hint = suggestion(name, [*presets.preset_names(), *presets.GROUPS, *declared])
    raise InputError(f"{part!r} is no preset, flagfile or option=value.{hint}")
