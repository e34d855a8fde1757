"""The `gibbscert` command."""
