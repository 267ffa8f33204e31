"""The rules of text processing for one model."""

from keras_deepnmt.text.patterns import COUNT, NAME
from keras_deepnmt.text.profile import CorpusProfile
from keras_deepnmt.text.sentences import SentenceSplitter
from keras_deepnmt.text.spans import SpanFinder
from keras_deepnmt.text.truecasing import Truecaser
from keras_deepnmt.vocab.vocabulary import Vocabulary

_NUMBERS = ("12", "10", "15", "20", "30", "24")  # Common, and too large to be spelt out.
_FULL_STOP = r"([^. ]) ?[.。]\z"
_ENDINGS = (
    (rf"[\p{{L}}\p{{M}}\p{{N}}{NAME}{COUNT}]", (_FULL_STOP, r"\1")),
    *((mark, (_FULL_STOP, rf"\1{mark}")) for mark in ",;:"),
)


class TextRules:
    """The rules for a model with this `profile`, if one was stored, and this source `vocabulary`.

    Attributes:
        stand_ins: for each mask, pairs of what the model may read for it and what it then writes.
        endings: how a label or a clause ends, and the rule that takes the full stop off its
            translation. A model of whole sentences writes one whatever it reads.
    """

    def __init__(self, profile: CorpusProfile | None, vocabulary: Vocabulary) -> None:
        profile = profile or CorpusProfile.infer(vocabulary)
        self.spans = SpanFinder(profile)
        self.sentences = SentenceSplitter(profile, vocabulary)
        self.case = Truecaser(profile, vocabulary)
        self.endings = _ENDINGS if profile.has_stops else ()
        self.stand_ins = {NAME: profile.names, COUNT: tuple((x, x) for x in _NUMBERS)}
