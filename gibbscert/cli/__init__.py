"""This package is the `gibbscert` command, with one module for each of its commands."""
