"""The HTML reports: `findings` computes what they say, `charts` draws, and `pages` writes."""
