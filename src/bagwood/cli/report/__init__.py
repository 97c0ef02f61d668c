"""The HTML reports: `charts` draws, `pages` writes, and the other modules find what they say."""
