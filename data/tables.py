"""Tables with text and missing cells, as the plain numbers that the peers need."""

from pathlib import Path

import numpy as np
import pandas as pd


def as_numbers(table: pd.DataFrame) -> np.ndarray:
    """One 0/1 column per text value (one for a yes/no column), and the median in place of a missing number."""
    table = table.dropna(axis="columns", how="all")
    numbers = table.select_dtypes("number")
    columns = [numbers.fillna(numbers.median())]
    for name in table.columns.difference(numbers.columns, sort=False):
        columns.append(pd.get_dummies(table[name], drop_first=table[name].nunique() <= 2))
    return pd.concat(columns, axis="columns").to_numpy(np.float32)


def table_arrays(path: Path) -> tuple[np.ndarray, np.ndarray]:
    table = pd.read_csv(path, na_values="?", dtype={"label": str})
    return as_numbers(table.drop(columns="label")), table["label"].to_numpy(str)
