"""An export's `README.md`, which is a Hugging Face model card."""

import json
import re
from collections.abc import Sequence

from keras_deepnmt.inference.runtime import language_tags
from keras_deepnmt.storage.exports import ExportRecord
from keras_deepnmt.storage.metadata import Metadata

_CARD = """\
---
{front_matter}
---

# {title}

This is a recurrent translation model, made with keras-deepnmt {version}.
{format}

```python
from keras_deepnmt import Translator
translator = Translator.load("."{target})  # This folder, its zip file, or "hf://user/name".
print(translator.translate(["Your text."]))
```

{members}

## Limits

The model knows the words and the style of its training corpus. On text of another kind it scores
far lower than above, and it may leave out or invent words while it reads fluently. It translates
one sentence at a time, without context, and repeats the biases of its corpus. Have a person check
whatever matters.

## What these files reveal

They hold no sentence of the corpus. The vocabularies spell out its frequent words and parts of
words, and `profile.json` lists some of its abbreviations, short words, first words and names.
Which words translate each other can be read from the model, and it may write a training sentence
that it has memorised.
"""
_MEMBER = """\
## {heading}

| | |
|---|---|
{facts}

| Architecture | |
|---|---|
{options}"""
_FORMATS = {
    "litert": "It is a LiteRT export in {}, which needs only the package keras-deepnmt-lite.",
    "saved_model": "It is a SavedModel in {}, for TensorFlow Serving or the package keras-deepnmt.",
}
_SCORES = {"bleu": "BLEU", "chrf": "chrF", "cross_entropy": "cross-entropy per token"}


def model_card(record: ExportRecord, models: Sequence[Metadata]) -> str:
    """Describes an export of `models`."""
    tags = language_tags(models[0].tags)
    targets = [*filter(None, (code or record.target_lang for code in tags))]
    codes = [*filter(None, [record.source_lang]), *targets]
    front_matter = {
        # The Hub takes only ISO 639's codes as `language`.
        "language": [*dict.fromkeys(re.split("[-_]", code)[0].lower() for code in codes)],
        "language_bcp47": [x.replace("_", "-") for x in dict.fromkeys(codes) if not x.isalpha()],
        "license": record.license,
        "pipeline_tag": "translation",
        "library_name": "keras-deepnmt",
    }
    origin = f" from {record.source_lang}" if record.source_lang else ""
    title = f"Translation{origin} into {', '.join(targets)}" if targets else "Translation model"
    members = [
        _MEMBER.format(
            heading=f"Model {index + 1} of the ensemble" if models[1:] else "The model",
            facts=_rows(_facts(record, index, model)),
            options=_rows(
                {f"`{k}`": f"`{v}`" for k, v in model.config.resolved().items() if v is not None}
            ),
        )
        for index, model in enumerate(models)
    ]
    return _CARD.format(
        # As JSON, which YAML includes, since plain YAML reads Norwegian's `no` as false.
        front_matter="\n".join(f"{k}: {json.dumps(v)}" for k, v in front_matter.items() if v),
        title=f"Translation between {' and '.join(targets)}"
        if models[0].reverse_profile
        else title,
        version=record.origin["keras_deepnmt"],
        format=_FORMATS[record.format].format(record.quantize or "float32"),
        target=f', target_lang="{targets[0]}"' if targets[1:] else "",
        members="\n\n".join(members),
    )


def _facts(record: ExportRecord, index: int, model: Metadata) -> dict[str, str]:
    sizes = [corpus["pairs"] for corpus in model.origin["corpora"]]
    pairs = sum(sizes) // (2 if model.reverse_profile else 1)
    corpus = f"{pairs:,} sentence pairs" if sizes and all(sizes) else "Size not recorded"
    metrics = record.models[index].get("metrics") or {}
    scores = [f"{name} {metrics[key]:.2f}" for key, name in _SCORES.items() if key in metrics]
    return {
        "Parameters": f"{sum(record.parameters[index].values()):,}",
        "Vocabularies": f"{model.source.size:,} source and {model.target.size:,} target pieces",
        "Corpus": corpus + ", starting from another model" * model.origin["init_from"],
        "Validation, during training": ", ".join(scores) or "Not recorded",
    }


def _rows(cells: dict[str, str]) -> str:
    return "\n".join(f"| {name} | {value} |" for name, value in cells.items())
