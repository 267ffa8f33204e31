"""Runs a LiteRT export, without TensorFlow."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.machine import cores
from keras_deepnmt.config import SearchConfig
from keras_deepnmt.inference.runtime import Padded, Rows, Runtime, padded
from keras_deepnmt.storage import exports


class LiteRTRuntime(Runtime):
    """Runs the export in `folder`.

    Up to format 3, a graph has a fixed beam and no loop penalty, and cannot pad or sample.
    """

    _most_slots = 80  # More would only take memory, and in a server, padding.

    def __init__(self, folder: Path) -> None:
        super().__init__(exports.read_metadata(folder), cores())
        record = exports.read_record(folder)
        self.defaults, self._has_shortlist = record.search, record.shortlist
        path = folder / exports.LITERT_GRAPH
        try:
            # Not mapped: the file may be replaced while it is in use.
            self._interpreters = _Interpreters(path.read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(f"{path} is damaged or incomplete ({error!s:.100}).") from None

        self._is_current = "threshold" in self._interpreters.inputs["search"]
        if not self._is_current:
            self.widest_beam = self.defaults.width

    def _check(self, config: SearchConfig, prefixed: bool) -> None:
        if prefixed:
            raise InputError("A LiteRT export cannot start from a prefix. Use the model's folder.")
        if config.exact and self._has_shortlist:
            raise InputError("This export has a shortlist. For --exact, export again with --exact.")
        if config.sample and "sample" not in self._interpreters.inputs:
            raise InputError(
                "This export cannot --sample: it is from an earlier release, or has over"
                f" {exports.MOST_WEIGHTS_TO_SAMPLE:,} parameters. Use the model's folder."
            )
        needs = {
            f"a beam of {config.width}": config.width > self.widest_beam,
            "--loop_penalty": config.loop_penalty not in (0, SearchConfig.loop_penalty),
        }
        for name in () if self._is_current else filter(needs.get, needs):
            raise InputError(f"This export is from an earlier release. For {name}, export again.")

    def _search_batch(
        self, sources: Rows, config: SearchConfig, prefixes: Rows | None, keys: Sequence[int]
    ) -> Mapping[str, np.ndarray]:
        given = {"source": padded(sources, -1), "beam_size": config.width, "keys": keys}
        given |= {"max_length": config.max_length or 0, "threshold": config.threshold}
        return self._interpreters.run("sample" if config.sample else "search", vars(config) | given)

    def _score_batch(self, sources: Rows, targets: Sequence[Rows]) -> Padded:
        for source, group in zip(sources, targets, strict=True):
            for ids in group:  # The graph takes no empty target. A stand-in is trimmed away later.
                found = self._interpreters.run(
                    "score", {"source": [source], "target": [ids or [0]]}
                )
                yield found["token_log_probs"][0], found["attention"][0]

    def _batches(self, sizes: Sequence[int], most: int, budget: int) -> list[list[int]]:
        if self._is_current:
            return super()._batches(sizes, most, budget)
        order = sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True)
        equal = (list(group) for _, group in itertools.groupby(order, sizes.__getitem__))
        most = min(most, 4)  # More would only take memory.
        return [rows[at : at + most] for rows in equal for at in range(0, len(rows), most)]


class _Interpreters:
    """Gives each call that is under way an interpreter to itself, so none waits for another.

    Attributes:
        inputs: for each signature, the type of each input.
    """

    def __init__(self, graph: bytes) -> None:
        self.graph = graph
        self._idle = [self._interpreter()]
        self.inputs = {
            signature: {name: x["dtype"] for name, x in runner.get_input_details().items()}
            for signature, runner in self._idle[0].items()
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.graph,)

    def run(self, signature: str, values: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """Runs a signature on those of `values` that it takes."""
        inputs = {name: np.array(values[name], x) for name, x in self.inputs[signature].items()}
        try:
            runners = self._idle.pop()
        except IndexError:
            runners = self._interpreter()
        outputs = runners[signature](**inputs)
        self._idle.append(runners)
        return outputs

    def _interpreter(self) -> dict[str, Any]:
        interpreter = Interpreter(model_content=self.graph, num_threads=1)
        return {
            name: interpreter.get_signature_runner(name)
            for name in interpreter.get_signature_list()
        }
