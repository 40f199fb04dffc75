"""Stands in for embreex under qemu-aarch64, for which it has no wheel.

The rays go to the real one, in the Python that HOST_PYTHON names.
"""
