"""The options of an export, apart from those of search."""

import dataclasses
import re

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.config.options import Options, option


@dataclasses.dataclass(frozen=True, kw_only=True)
class ExportConfig(Options):
    """What kind of export it is, and between which languages it translates."""

    format: str = option(
        "saved_model",
        "A SavedModel for TensorFlow Serving, or a LiteRT file that runs without TensorFlow.",
        choices=("saved_model", "litert"),
    )
    quantize: str | None = option(
        None, "Store LiteRT's matrices in this type, not in float32.", choices=("int8",)
    )
    source_lang: str | None = option(None, "The source's language code, such as en, for servers.")
    target_lang: str | None = option(None, "The target's, such as de or pt-BR.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.quantize and self.format != "litert":
            raise InputError("--quantize needs --format=litert.")
        if (self.source_lang is None) != (self.target_lang is None):
            raise InputError("Give both --source_lang and --target_lang, or neither.")
        for name, code in (("source_lang", self.source_lang), ("target_lang", self.target_lang)):
            if code and not re.fullmatch("[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8}){0,3}", code):
                raise InputError(f"--{name} must be a code such as en or pt-BR, not {code!r:.40}.")
