"""Provide the Python functions, estimators and results that `gibbscert` exports."""
