"""The Python functions and the estimator that `gibbscert` exports."""
