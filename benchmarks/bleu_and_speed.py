"""Prints the BLEU and the speed of several models or exports, timed in turn."""

import statistics
from pathlib import Path

import keras_deepnmt
import measuring


def main() -> None:
    parser = measuring.parser(__doc__)
    parser.add_argument("models", type=Path, nargs="+", help="model folders or exports")
    parser.add_argument("--source", type=Path, required=True)
    parser.add_argument("--reference", type=Path, required=True)
    parser.add_argument("--repeats", type=int, default=3)
    flags = parser.parse_args()

    pairs = [measuring.lines_of(path) for path in (flags.source, flags.reference)]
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
