"""Models as files and as pickles. docs/file-format.md describes both."""
