"""Random numbers that belong to a sentence, whichever batch it is in."""

import zlib

import tensorflow as tf


def uniform(keys: tf.Tensor, width: int | tf.Tensor, purpose: str) -> tf.Tensor:
    """Returns [rows, width] numbers in [0, 1), each a hash of its row's key, column and purpose.

    TensorFlow's stateless generators take one seed per call, not one per row.
    """
    columns = tf.cast(tf.range(width), tf.uint32) + _word(zlib.crc32(purpose.encode()))
    rows = _scramble(tf.cast(keys, tf.uint32))[:, None]
    bits = _scramble(tf.bitwise.bitwise_xor(rows, _scramble(columns)))
    return tf.cast(tf.bitwise.right_shift(bits, _word(8)), tf.float32) / 2**24


def _scramble(bits: tf.Tensor) -> tf.Tensor:
    """The mixing rounds of MurmurHash3's 32-bit finaliser."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        shifted = tf.bitwise.right_shift(bits, _word(shift))
        bits = tf.bitwise.bitwise_xor(bits, shifted) * _word(factor)
    return bits


def _word(value: int) -> tf.Tensor:
    return tf.constant(value, tf.uint32)
