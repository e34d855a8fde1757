"""One file for each way to compute a network's loss and gradient.

`autograd`, `perceptron`, `compiled` and `convolution` are exact in float32, and may give the
energy. `float16` and `autocast` give a force alone.
"""
