"""Turn raw rows into a network's inputs, by scaling, fixed features and pretrained encoders."""
