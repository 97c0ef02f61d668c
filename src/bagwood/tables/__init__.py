"""Files to typed frames, and back.

Reading has two steps. `files` opens a file as `Cells`: named columns, which are still text unless
the format has types. `columns` then makes each into numbers, dates or categories, either by
looking at it (`reading` and `dataset`) or as a model demands (`features` and `labelled`).
"""
