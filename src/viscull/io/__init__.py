"""Readers for scenes, cameras and terrain. Import them from `viscull` itself."""
