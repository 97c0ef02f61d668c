"""Numbers, dates, categories and missing values, as people write them."""
