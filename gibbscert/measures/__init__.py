"""Define what a certificate can bound: each measure turns a model's outputs into a loss per row."""
