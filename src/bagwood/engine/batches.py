"""Work on many members at once, in batches of bounded size."""

BATCH = 2**23  # numbers held at once, such as the leaves of so many (tree, row) pairs


def batches(n_members: int, numbers_each: int, least: int = 1) -> list[slice]:
    """Runs of members that are short enough to hold so many numbers for each."""
    size = max(BATCH // numbers_each, least)
    return [slice(first, min(first + size, n_members)) for first in range(0, n_members, size)]
