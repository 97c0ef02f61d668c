"""Read tables as people save them.

Reading has two steps. `files` turns a file into `Cells`: named columns, still as text unless
the format carries types. `columns` then turns each into numbers, dates or categories, either
by looking at it (training) or as a model demands (prediction).

- Files: `paths`, `encoding`, and for each format `delimited`, `parquet`, `workbook` with `xlsx`,
  and `ml_formats`.
- The table in a grid of text: `header` with `rows` and `orange`, then `body`.
- Cells: `kinds` guesses; `numbers` with `units`, `times`, `dates`, `categories` and `missing`
  parse; `conventions` decides what is ambiguous.
"""
