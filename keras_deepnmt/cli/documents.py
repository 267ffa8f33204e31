"""What `deepnmt translate` does with a whole document."""

import logging
from collections.abc import Sequence
from typing import IO, TYPE_CHECKING

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.progress import progress_bar
from keras_deepnmt.documents.document import Document
from keras_deepnmt.documents.plain_text import looks_wrapped

if TYPE_CHECKING:
    from keras_deepnmt.inference.translator import Translator
    from keras_deepnmt.text.glossary import Glossary

log = logging.getLogger(__name__)

_WINDOW = 512  # The pieces of prose between two steps of the progress bar.


def write_translation(
    document: Document, translator: "Translator", glossary: "Glossary | None", output: IO[str]
) -> bool:
    """Writes a document's translation once it is whole, and says whether it holds a term."""
    texts: list[str] = []
    cut_off, has_terms = 0, False
    with progress_bar("Translating", total=len(document.lines), unit=" pieces") as bar:
        for start in range(0, len(document.lines), _WINDOW):
            translations = translator.translate_detailed(
                document.lines[start : start + _WINDOW],
                input_type="markup",
                glossary=glossary,
                first_line=start + 1,
            )
            texts += [each.text for each in translations]
            sentences = [sentence for each in translations for sentence in each.sentences]
            cut_off += sum(not each.finished for each in sentences)
            has_terms |= any(each.terms for each in sentences)
            bar.update(len(translations))
    output.write(document.assemble(texts))
    if cut_off:
        log.warning("%d sentence(s) reached the length limit, and are cut off.", cut_off)
    return has_terms


def check_line_breaks(lines: Sequence[str], name: str, input_type: str | None) -> None:
    """Stops at text that seems hard-wrapped, or only warns if its input type was given."""
    if input_type == "segment" or not looks_wrapped(lines):
        return
    cause = f"{name} seems to be hard-wrapped: its sentences go on from line to line."
    remedy = "--input_type=wrapped translates whole paragraphs"
    if input_type is None:
        raise InputError(f"{cause} {remedy}, and --input_type=text each line alone.")
    log.warning("%s Each line is translated alone; %s.", cause, remedy)
