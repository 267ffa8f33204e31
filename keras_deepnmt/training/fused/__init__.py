"""The fast path of `deepnmt train`: our own cells' equations, with gradients written by hand.

As with Keras's `GRU` and its cuDNN kernel, the layers state what is computed, and this computes the
same sooner. Nothing outside `training` knows of it, and the tests hold the two equal.
"""
