"""Translate a test set, and report BLEU and chrF with sacreBLEU's signatures."""

import json
from collections.abc import Mapping
from typing import Any

from keras_deepnmt.cli.common import (
    SAMPLING_AND_LISTS,
    TextFlags,
    flag_group,
    load_runtime,
    output_stream,
    preprocessor,
)
from keras_deepnmt.config import SearchConfig
from keras_deepnmt.config.options import REQUIRED, option, pick
from keras_deepnmt.config.training import BLEU_TOKENIZERS
from keras_deepnmt.text.parallel import ParallelText


@flag_group
class Flags(TextFlags):
    source: str = option(REQUIRED, "The text to translate.")
    reference: str = option(REQUIRED, "Its reference translation.")
    format: str = option("text", "How the result is printed.", choices=("text", "json"))
    bleu_tokenize: str = option(
        "13a", "sacreBLEU's tokeniser; none is for tokenised text.", choices=BLEU_TOKENIZERS
    )
    translations: str | None = option(None, "Also write the translations to this file.")


OPTIONS = (Flags, SearchConfig)
LEFT_OUT = SAMPLING_AND_LISTS


def run(values: Mapping[str, Any]) -> None:
    flags = pick(Flags, values)
    sources, references = ParallelText(flags.source, flags.reference, flags.encoding, "warn").read()
    runtime, config = load_runtime(flags, values)
    from keras_deepnmt.evaluation.metrics import quality

    found = runtime.search(list(map(preprocessor(flags, runtime), sources)), config)
    texts = [hypotheses[0].text for hypotheses in found]
    if config.join_subwords:
        references = runtime.target.joined(references)
    result = quality(texts, references, flags.bleu_tokenize)
    if flags.translations:
        with output_stream(flags.translations) as stream:
            print(*texts, sep="\n", file=stream)
    if flags.format == "json":
        print(json.dumps({**result._asdict(), "sentences": len(texts)}, indent=2))
    else:
        print(f"BLEU {result.bleu:.2f}  {result.bleu_signature}")
        print(f"chrF {result.chrf:.2f}  {result.chrf_signature}")
