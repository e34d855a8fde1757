"""Thresholds, abstention, sets, subgroups and regression, from a model's outputs on new rows."""
