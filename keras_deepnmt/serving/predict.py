"""TensorFlow Serving's predict call, between REST's or gRPC's reading and writing of it."""

from collections.abc import Sequence

import numpy as np

from keras_deepnmt.serving.calls import Call
from keras_deepnmt.serving.real_text import TextTranslator
from keras_deepnmt.serving.servable import Row, Servable
from keras_deepnmt.serving.service import Service


async def predict(
    service: Service, call: Call, servable: Servable, signature: str, rows: Sequence[Row]
) -> dict[str, np.ndarray]:
    """Returns a signature's outputs, each [rows, …] and padded to its own longest row."""
    call.signature = signature
    if signature == "translate_text":
        # In the graph, a whole document would be one row: it could not be shared out or dropped.
        texts = await TextTranslator(service, call, servable).by_sentence([x["text"] for x in rows])
        results = [{"translation": text} for text in texts]
    else:
        results = await service.run(call, servable, signature, rows, padded=True)
    return servable.stacked(signature, results)
