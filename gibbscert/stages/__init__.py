"""One module per job of the workflow: read inputs, call the library, write outputs."""
