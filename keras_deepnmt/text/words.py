"""What counts as a word, where terms are matched and where tags are put."""

import regex

# Scripts that are written without spaces, in which any character may start a word.
UNSPACED = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\u3001-\u303fー！-／：-？]"
)
LETTER = rf"(?:(?!{UNSPACED})[\p{{L}}\p{{M}}\p{{N}}\u200c\u200d])"
WORD = regex.compile(rf"{LETTER}+|\S\p{{M}}*")  # A mark of punctuation is a word too.
