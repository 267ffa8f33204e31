"""Prints the machine's GFLOP/s on a large float32 product, in NumPy or TensorFlow if that is more.

Which is faster depends on the processor, and the difference can be twofold.
"""

import os
import statistics
import timeit

import numpy as np

SIZE = 4096


def main() -> None:
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"
    import tensorflow as tf

    def rate(matrix: object) -> float:
        seconds = timeit.repeat(lambda: matrix @ matrix, number=1, repeat=6)[1:]
        return 2 * SIZE**3 / statistics.median(seconds) / 1e9

    values = np.random.default_rng(0).random((SIZE, SIZE), np.float32)
    with tf.device("CPU"):
        print(max(rate(tf.constant(values)), rate(values)))


if __name__ == "__main__":
    main()
