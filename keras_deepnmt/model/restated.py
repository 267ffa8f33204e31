"""Says whether the fast paths still compute what the layers do.

Fused training and LiteRT's forms restate the layers' equations, and the tests hold them equal for
one text of those equations. With any other, whether a file was edited, a method patched or a class
replaced, the layers themselves run. Comments and docstrings do not count.
"""

import functools
import hashlib
import inspect
import logging
import re
from types import CodeType

from keras_deepnmt.layers import attention, base, block, cells, chain, projection
from keras_deepnmt.model import unrolling
from keras_deepnmt.model.embedding import OutputLayer

log = logging.getLogger(__name__)

# After an edit, make the fast paths match, and `test_fused.py` gives the new value.
TESTED_DIGEST = "35ea4c968058ce40"

_CELLS = cells.TransitionGRUCell, cells.ConditionalGRUCell, cells.ReusedContextGRUCell
_PARTS = block.GRUBlock, attention.Attention, projection.Projection, projection.NormWeights
_RESTATED = *_CELLS, *_PARTS, chain.BlockChain, base.DropoutSite, OutputLayer, unrolling.TimeLoop


def fusable(model: base.NamedLayer) -> bool:
    """Returns whether the cells of `model` hold only our own layers, as they were tested."""
    levels = (part for _, part in model.named_parts() if isinstance(part, chain.BlockChain))
    parts = (part for level in levels for _, part in level.named_parts())
    return all(type(part) in _CELLS + _PARTS for part in parts) and unedited()


def unedited() -> bool:
    """Returns whether the equations are those that the fast paths were tested against."""
    if (found := digest()) != TESTED_DIGEST:
        _warn_once(found)
    return found == TESTED_DIGEST


def digest() -> str:
    """Returns a hash of the source of the functions that the fast paths restate."""
    members = [each for kind in _RESTATED for each in vars(kind).values()]
    members += [chain.run_blocks, attention.mix, attention.Memory.of_rows, base.add_bias]
    text = "".join(_text(each.__code__) for each in members if inspect.isfunction(each))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@functools.cache
def _warn_once(_: str) -> None:
    log.warning("The layers have been edited, so they run as written, without the fast paths.")


@functools.cache
def _text(code: CodeType) -> str:
    try:
        source = inspect.getsource(code)
    except OSError:  # It was typed at a prompt.
        return "?"
    bare = re.sub(r'(?s)""".*?"""|#[^\n]*', "", source)
    return "".join(f"{line.rstrip()}\n" for line in bare.splitlines() if line.strip())


digest()  # Now, while the files are still those that were imported.
