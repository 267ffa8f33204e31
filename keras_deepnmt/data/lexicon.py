"""The lexicon from which `inference.shortlist` chooses: a sparse matrix of [sources + 1, targets].

A source piece's row says how likely each target piece is to occur in the translation of a sentence
that has the source piece. The last row says the same for any sentence.
"""

import io

from scipy import sparse

from keras_deepnmt.base.sparse_rows import largest, occurrences
from keras_deepnmt.data.mixture import Mixture
from keras_deepnmt.inference.shortlist import common_count, read_lexicon
from keras_deepnmt.storage.metadata import Metadata

_SAMPLE_TOKENS = 5_000_000
_STORED = 64  # Translations of a source piece.


def learn_lexicon(mixture: Mixture, model: Metadata) -> bytes:
    """Returns a lexicon as a file, from a bounded sample. One that `model` has is added to it."""
    size = model.target.size
    if common_count(model) > 0.65 * size:  # A shortlist would save no time.
        return b""
    pairs = mixture.read(0, 0, int(_SAMPLE_TOKENS / mixture.mean_length))
    sources = occurrences([source for source, _ in pairs], model.source.size)
    targets = occurrences([target for _, target in pairs], size)
    together, shares = sources.T.tocsr() @ targets, targets.mean(0)
    # The squared count over the target's frequency ranks translations above merely frequent pieces.
    ids, counts = largest(together, together.data**2 / shares[together.indices], _STORED)
    chances, rows = counts / (sources.sum(0)[:, None] + 1), counts.nonzero()[0]
    kept = sparse.csr_array((chances[counts > 0], (rows, ids[counts > 0])), together.shape)
    lexicon, file = sparse.vstack([kept, sparse.csr_array(shares[None])]), io.BytesIO()
    sparse.save_npz(
        file, lexicon + read_lexicon(model) if model.lexicon else lexicon, compressed=False
    )
    return file.getvalue()
