"""The one change made to raw text: NFC, and a single space for any run of white space."""

import re
import unicodedata

# Unicode's White_Space property, in a form that Python and TensorFlow's RE2 both read.
WHITE_SPACE = "[\t-\r \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]+"
_WHITE_SPACE = re.compile(WHITE_SPACE)


def normalise(text: str) -> str:
    """Returns `text` in NFC and on one line."""
    return one_line(unicodedata.normalize("NFC", text))


def one_line(text: str) -> str:
    """Turns every run of white space, line breaks included, into one space."""
    return _WHITE_SPACE.sub(" ", text).strip(" ")
