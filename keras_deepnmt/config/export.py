"""The options of an export, apart from those of search."""

import dataclasses
import re

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.config.languages import LanguageOptions
from keras_deepnmt.config.options import option

# The options of search that only a call may set. An export or a measurement has no use for them.
SAMPLING_AND_LISTS = ("n_best", "sample", "temperature", "top_k", "seed")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ExportConfig(LanguageOptions):
    """What kind of export it is, and between which languages it translates."""

    format: str = option(
        "saved_model",
        "A SavedModel for TensorFlow Serving, or a LiteRT file that runs without TensorFlow.",
        choices=("saved_model", "litert"),
        topic="Format",
    )
    quantize: str | None = option(
        None, "Store LiteRT's matrices in this type, not in float32.", choices=("int8",)
    )
    shortlist: bool = option(
        True,
        "Let the export search only among the pieces that are likely for each sentence,"
        " which is faster. It needs the lexicon that training writes.",
    )
    license: str | None = option(
        None, "The licence for the model card, by its identifier on the Hub, such as cc-by-4.0."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.quantize and self.format != "litert":
            raise InputError("--quantize needs --format=litert.")
        if self.license:
            self._resolve("license", self.license.lower())
            if not re.fullmatch(r"[a-z0-9][a-z0-9.+-]*", self.license):
                raise InputError(
                    "--license must be an identifier such as mit, apache-2.0, cc-by-4.0 or other,"
                    f" not {self.license!r:.40}."
                )
