"""Prints the BLEU and the speed of several models or exports, timed in turn."""

import statistics
from pathlib import Path

import keras_deepnmt
import measuring


def main() -> None:
    parser = measuring.parser(__doc__)
    parser.add_argument("models", type=Path, nargs="+", help="English–German models or exports")
    parser.add_argument("--data", type=Path, required=True, help="a folder with Multi30k")
    parser.add_argument("--split", default="test2016", help="the files to translate")
    parser.add_argument("--repeats", type=int, default=3)
    flags = parser.parse_args()

    pairs = [measuring.lines_of(flags.data / f"{flags.split}.{side}") for side in ("en", "de")]
    translators = [keras_deepnmt.Translator.load(model) for model in flags.models]
    with measuring.workspace():
        rounds = [
            [keras_deepnmt.evaluate(translator, *pairs) for translator in translators]
            for _ in range(flags.repeats)
        ]
    rows = (
        [model.name, own[0].bleu, len(pairs[0]) / statistics.median(each.seconds for each in own)]
        for model, *own in zip(flags.models, *rounds, strict=True)
    )
    measuring.print_table(["", "BLEU", "Sentences/s"], rows)


if __name__ == "__main__":
    main()
