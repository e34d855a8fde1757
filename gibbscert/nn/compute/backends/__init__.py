"""Compute a network's loss and gradient, with one file for each way to do so.

`autograd`, `perceptron`, `compiled` and `convolution` are exact in float32, and may give the
energy. `float16` gives a force alone.
"""
