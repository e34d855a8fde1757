"""A certified network in use: loading it, reading new rows for it, and exporting it."""
