"""Measures `--input_type=markup` and `--glossary`."""

import random
import re
from collections.abc import Iterator
from xml.etree import ElementTree

import captions
import measuring
from captions import WORD, Captions, bleu, percent
from keras_deepnmt import Glossary, Translator


def structure(element: ElementTree.Element, order=list) -> tuple:
    return element.tag, sorted(element.items()), order(structure(x, order) for x in element)


def tags(data: Captions) -> Iterator[list[object]]:
    def parsed(lines: list[str]) -> list[ElementTree.Element]:
        return [ElementTree.fromstring(f"<root>{line}</root>") for line in lines]

    english, german = (measuring.lines_of(data.data / f"markup/dev.{x}") for x in ("en", "de"))
    outputs = parsed(data.translator.translate(english, input_type="markup"))
    for name, lines, order in (
        ("The source's tags, nested as they were", english, sorted),
        ("The reference's tags, in its order", german, list),
    ):
        pairs = zip(outputs, parsed(lines), strict=True)
        yield [
            name,
            len(lines),
            percent([structure(a, order) == structure(b, order) for a, b in pairs]),
        ]
    elements = [each for root in outputs for each in root.findall(".//*")]
    yield ["Elements with text", len(elements), percent([any(x.itertext()) for x in elements])]

    nouns = random.Random(0).sample(data.nouns(), 1000)
    sources = [noun.source_with(f"<b>{noun.source[0]}</b>") for noun in nouns]
    outputs = data.translator.translate(sources, input_type="markup")
    cases = [
        (n.target[0], re.search("<b>(.*)</b>", x)[1]) for n, x in zip(nouns, outputs, strict=True)
    ]
    yield ["Around the noun's translation", len(cases), percent([a in b for a, b in cases])]
    yield ["Around that and nothing else", len(cases), percent([a == b for a, b in cases])]


def true_terms(data: Captions) -> list[dict[str, str]]:
    """Returns for each caption the terms of the lexicon that its reference uses."""
    return [
        {
            x: data.lexicon[x]
            for x in WORD.findall(source)
            if data.lexicon.get(x) in WORD.findall(truth)
        }
        for source, truth in zip(data.sources, data.references, strict=True)
    ]


def with_terms(data: Captions, sources: list[str], terms: list[dict[str, str]]) -> list[str]:
    return [
        data.translator.translate([source], input_type="text", glossary=own)[0]
        for source, own in zip(sources, terms, strict=True)
    ]


def terms(data: Captions) -> Iterator[list[object]]:
    wanted = true_terms(data)
    for name, outputs in (
        ("No glossary", data.plain),
        ("The terms that each reference uses", with_terms(data, data.sources, wanted)),
        (
            f"All {len(data.lexicon)} nouns, right or not",
            data.translator.translate(data.sources, input_type="text", glossary=data.lexicon),
        ),
    ):
        cases = zip(wanted, outputs, strict=True)
        present = [
            bool(re.search(rf"\b{term}\b", output))
            for own, output in cases
            for term in own.values()
        ]
        yield [name, len(present), percent(present), bleu(outputs, data.references)]

    glossary = Glossary.load(data.data / "kyoto/lexicon.csv", ("2", "1"))
    sources = measuring.lines_of(data.data / "kyoto/test.en")
    outputs = data.translator.translate(sources, input_type="text", glossary=glossary)
    cases = zip(sources, outputs, strict=True)
    present = [term in output for source, output in cases for *_, term in glossary.find(source)]
    yield ["Kyoto's lexicon, on its test set", len(present), percent(present), ""]


def main() -> None:
    flags = captions.parser(__doc__).parse_args()
    with measuring.workspace():
        data = Captions(Translator.load(flags.model), flags.data, flags.split)
        measuring.print_table(["Tags", "Cases", "%"], tags(data))
        measuring.print_table(["Glossary", "Terms", "Present, %", "BLEU"], terms(data))


if __name__ == "__main__":
    main()
