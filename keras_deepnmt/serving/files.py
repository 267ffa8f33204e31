"""Documents that clients send."""

import itertools
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from keras_deepnmt.documents.document import SUFFIXES, Document, document_type
from keras_deepnmt.serving.errors import RequestError
from keras_deepnmt.serving.servable import Servable
from keras_deepnmt.serving.service import Call

FILE_SUFFIXES = [".txt", *SUFFIXES]


def read_upload(upload: object, target_lang: str | None) -> tuple[PurePosixPath, Document]:
    """Returns the name and the content of a form's file, as `web.parameters` gives it."""
    if not isinstance(upload, tuple):
        raise RequestError(400, "Invalid request: missing file parameter")
    name = PurePosixPath(re.split(r"[/\\]", upload[0])[-1][-200:])
    kind = document_type(name)  # For a format such as PDF, the error says how to convert it.
    if name.suffix.lower() not in FILE_SUFFIXES:
        known = ", ".join(FILE_SUFFIXES)
        raise RequestError(400, f"{name}: this file format is not supported. These are: {known}.")
    return name, Document(upload[1], kind, name=str(name), target_lang=target_lang)


async def translate_file(call: Call, servable: Servable, upload: object) -> tuple[str, str]:
    """Returns the translated file's name and text."""
    target = servable.translator.target_lang

    def translated() -> tuple[str, str]:
        name, document = read_upload(upload, target)
        call.check_text(document.lines)
        ((text,),) = translate_documents(servable, [document])
        return f"{name.stem}.{target or 'translated'}{name.suffix}", text

    size = len(upload[1]) if isinstance(upload, tuple) else 0
    return await call.run(servable, size, translated)


def translate_documents(
    servable: Servable, documents: Sequence[Document], n_best: int = 1
) -> list[list[str]]:
    """Returns each document with its best translations, then with its second best, and so on."""
    lines = [line for document in documents for line in document.lines]
    found = iter(servable.translate(lines, input_type="markup", n_best=n_best))
    results = []
    for document in documents:
        own = [[x.text, *x.alternatives] for x in itertools.islice(found, len(document.lines))]
        ranks = range(max(map(len, own), default=1))
        results.append([document.assemble(x[min(n, len(x) - 1)] for x in own) for n in ranks])
    return results
