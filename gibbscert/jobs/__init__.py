"""How a stage is declared and run: jobs, launching, digests, devices and progress."""
