"""From nothing to a working export, on a synthetic corpus."""

import itertools
import json
import logging
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import atomic_file
from keras_deepnmt.config import presets
from keras_deepnmt.evaluation.metrics import quality
from keras_deepnmt.exporting.saved_model import export
from keras_deepnmt.inference.tensorflow_runtime import TensorFlowRuntime
from keras_deepnmt.storage.loading import load_models
from keras_deepnmt.studies import grammar
from keras_deepnmt.training.api import run_training

log = logging.getLogger(__name__)

SIZES = {"test": 500, "valid": 200, "train": 20_000}
_SHOWN = 4


def write_corpus(folder: Path) -> dict[str, list[grammar.Sentence]]:
    """Writes the corpus and an agreement test set. No sentence is in two of them."""
    stream = grammar.sentences(seed=1)
    splits = {name: list(itertools.islice(stream, size)) for name, size in SIZES.items()}
    files = {
        f"{name}.{language}": "".join(f"{sentence[side]}\n" for sentence in sentences)
        for name, sentences in splits.items()
        for side, language in enumerate(("en", "de"))
    }
    known = {sentence.english for sentences in splits.values() for sentence in sentences}
    agreement = grammar.agreement_set(seed=2, per_distance=100, excluded=known)
    files["agreement.json"] = json.dumps(agreement, indent=1, ensure_ascii=False) + "\n"
    for name, content in files.items():
        if (folder / name).exists() and (folder / name).read_bytes() != content.encode():
            raise InputError(f"{folder / name} is not the demo's; choose another --model_dir.")
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        with atomic_file(folder / name, "w") as file:
            file.write(content)
    return splits


def run_demo(folder: Path, options: Mapping[str, Any]) -> None:
    """Runs the demo in `folder`, and prints its results."""
    data = folder / "data"
    test = write_corpus(data)["test"]
    log.info("Wrote a synthetic English–German corpus to %s. Training a tiny BiDeep model.", data)
    files = {
        f"{split}_{side}": data / f"{split}.{language}"
        for split in ("train", "valid")
        for side, language in (("source", "en"), ("target", "de"))
    }
    run_training(folder, presets.resolve("bideep,demo", [*files.items(), *options.items()]))

    members, search = load_models([folder])
    found = TensorFlowRuntime(members).search([sentence.english for sentence in test], search)
    scores = quality([each[0].text for each in found], [sentence.german for sentence in test])
    print(f"BLEU {scores.bleu:.1f} on {len(test)} unseen sentences.")
    print(
        "The corpus is synthetic, from a small grammar: real text scores far lower.\n", flush=True
    )

    log.info("Exporting.")
    version = export(members, folder / "export", search, [str(folder)])
    loaded = tf.saved_model.load(str(version))
    shown = [sentence.english for sentence in test if sentence.distance > 3][:_SHOWN]
    translations = loaded.signatures["serving_default"](text=tf.constant(shown))["translation"]
    print(f"From the SavedModel in {version}:\n")
    for source, translation in zip(shown, translations.numpy(), strict=True):
        print(f"  {source}\n  {translation.decode()}\n")

    model, agreement = shlex.quote(str(folder)), shlex.quote(str(data / "agreement.json"))
    print(
        "Try next:\n",
        f'echo "The cats that a dog saw slept." | deepnmt translate --model={model}',
        f"deepnmt contrastive --model={model} --test_set={agreement}",
        f"deepnmt serve --export_dir={shlex.quote(str(folder / 'export'))}",
        f"tensorboard --logdir={model}",
        "deepnmt download --corpus=multi30k --output_dir=data/multi30k",
        sep="\n  ",
    )
