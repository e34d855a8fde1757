"""What a certificate can bound: from a model's outputs, by its rule, to a value for each row."""
