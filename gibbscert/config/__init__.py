"""The keys of a config, their checks and presets, and what they resolve to for each experiment."""
