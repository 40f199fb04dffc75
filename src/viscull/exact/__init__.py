"""Exact answers. Import them from `viscull` itself."""
