"""The command line, its pictures, and the generated city."""
