"""From raw rows to a network's inputs: scaling, fixed features and pretrained encoders."""
