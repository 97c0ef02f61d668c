"""An assessment as one HTML page. Start at `pages.py`."""
