"""Read tables as people save them.

Reading has two steps. `files` turns a file into `Cells`: named columns, still as text unless
the format carries types. `columns` then turns each into numbers, dates or categories, either
by looking at it (training) or as a model demands (prediction).
"""
