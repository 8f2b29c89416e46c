"""The paper's five small sets, as CSV files whose last column is `label`."""

import io
import json
from pathlib import Path

import arff
import pandas as pd

from autodal_mpi.errors import InputError
from autodal_mpi.storage.atomic import replacing
from data.download import download, verified

SERVER = "https://www.openml.org"
SMALL_SETS = {"banana": 1460, "breast_cancer": 1510, "diabetes": 37, "image": 36, "thyroid": 38}


def parse(text: str, label: str | None = None) -> pd.DataFrame:
    """An ARFF file's rows, with the class (by default the last attribute) moved to a last column `label`."""
    content = arff.load(io.StringIO(text))
    table = pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]])
    table["label"] = table.pop(label or table.columns[-1])
    return table


def fetch(name: str, server: str) -> pd.DataFrame:
    description = json.loads(download(f"{server}/api/v1/json/data/{SMALL_SETS[name]}"))["data_set_description"]
    content = verified(download(description["url"]), "md5", description["md5_checksum"], description["url"])
    return parse(content.decode(), description["default_target_attribute"])


def read(name: str, source: Path) -> pd.DataFrame:
    if (path := source / f"{name}.arff").exists():
        return parse(path.read_text(encoding="utf-8"))
    if (path := source / f"{name}.csv").exists():
        table = pd.read_csv(path, dtype=str, keep_default_na=False)
        return table.rename(columns={table.columns[-1]: "label"})
    raise InputError(f"{source} holds neither {name}.arff nor {name}.csv")


def build(folder: Path, source: Path | None, server: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in SMALL_SETS:
        if not (path := folder / f"{name}.csv").exists():
            table = read(name, source) if source else fetch(name, server)
            with replacing(path) as temporary:
                table.to_csv(temporary, index=False, na_rep="?")
