"""Seeded fuzzing of the readers and of the calls into the core: `python -m tests.fuzz --help`."""
