"""The Dask frame that holds predictions."""

from typing import Any

import dask.dataframe as dd


class LabelledFrame(dd.DataFrame):
    """Its columns are named by class or output, which may be numbers. Parquet takes only text."""

    def to_parquet(self, path: Any, **options: Any) -> Any:
        return self.rename(columns=str).to_parquet(path, **options)
