"""One folder for each method. docs/contributing.md says what it holds."""
