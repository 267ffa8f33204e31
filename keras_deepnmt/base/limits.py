"""The limits on one line of text, which bound the work and memory that it can ask for."""

MAX_BEAM_SIZE = 100
MAX_SOURCE_TOKENS = 512
MAX_TARGET_TOKENS = 1024
MAX_LINE_BYTES = 16_384
