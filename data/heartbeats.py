"""The MIT-BIH heartbeats, cut as in Kachuee, Fazeli and Sarrafzadeh (2018), or read from their Kaggle files."""

from pathlib import Path

import numpy as np
import pandas as pd
import wfdb
from scipy.signal import resample_poly

from autodal_mpi.errors import InputError
from autodal_mpi.storage.atomic import replacing
from data.arrays import write_arrays
from data.download import download, verified

SERVER = "https://physionet.org/files/mitdb/1.0.0"
CHECKSUMS = "SHA256SUMS.txt"
KAGGLE_FILES = ("mitbih_train.csv", "mitbih_test.csv")
AAMI_CLASSES = {"N": "NLRej", "S": "AaJS", "V": "VE", "F": "F", "Q": "/fQ"}  # in the order of Kaggle's codes
CLASS_OF_SYMBOL = {symbol: name for name, symbols in AAMI_CLASSES.items() for symbol in symbols}
SOURCE_RATE, RATE = 360, 125
WINDOW = 10 * RATE
WIDTH = 187


def cut_beats(signal: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """1.2 median intervals from each peak, scaled by the 10 s window that holds the peak, as bytes."""
    beats = np.zeros((len(peaks), WIDTH))
    for window in np.unique(peaks // WINDOW):
        inside = np.flatnonzero(peaks // WINDOW == window)
        interval = np.median(np.diff(peaks[inside] if len(inside) > 1 else peaks))
        length = min(round(1.2 * interval), WIDTH)
        samples = signal[window * WINDOW : (window + 1) * WINDOW]
        for beat in inside:
            values = signal[peaks[beat] : peaks[beat] + length]
            beats[beat, : len(values)] = (values - samples.min()) / np.ptp(samples)
    return np.round(255 * beats.clip(0, 1)).astype(np.uint8)


def read_record(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The beats and classes of one WFDB record, less its last beat. `path` has no suffix."""
    record, notes = wfdb.read_record(path, layout="uniform"), wfdb.read_annotations(path, annotator="atr")
    if record.metadata.fs != SOURCE_RATE:
        raise InputError(f"{path} is sampled at {record.metadata.fs} Hz, and MIT-BIH records at {SOURCE_RATE} Hz")
    leads = [lead.name for lead in record.metadata.signals]
    samples = record.signals.values[:, leads.index("MLII") if "MLII" in leads else 0]
    signal = resample_poly(samples, RATE, SOURCE_RATE, padtype="line")
    classes = np.array([CLASS_OF_SYMBOL.get(symbol, "") for symbol in notes.symbol])
    is_beat = classes != ""
    peaks = np.round(notes.sample[is_beat] * RATE / SOURCE_RATE).astype(int)
    return cut_beats(signal, peaks)[:-1], classes[is_beat][:-1]


def record_checksums(listing: str) -> dict[str, str]:
    """The lines of a `sha256sum` listing that belong to the database's records."""
    pairs = (line.split(maxsplit=1) for line in listing.splitlines())
    return {name: digest for digest, name in pairs if name[:3].isdigit() and name[3:] in (".hea", ".dat", ".atr")}


def fetch(folder: Path, server: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    listing = download(f"{server}/{CHECKSUMS}").decode()
    (folder / CHECKSUMS).write_text(listing)
    for name, digest in record_checksums(listing).items():
        if not (folder / name).exists():
            content = verified(download(f"{server}/{name}"), "sha256", digest, f"{server}/{name}")
            with replacing(folder / name) as temporary:
                temporary.write_bytes(content)


def from_records(source: Path, path: Path) -> None:
    names = sorted(header.stem for header in source.glob("[0-9][0-9][0-9].hea"))
    if not names:
        raise InputError(f"{source} holds neither WFDB records, such as 100.hea, nor {' and '.join(KAGGLE_FILES)}")
    if (source / CHECKSUMS).exists():
        for name, digest in record_checksums((source / CHECKSUMS).read_text()).items():
            if name[:3] in names:
                verified((source / name).read_bytes(), "sha256", digest, source / name)
    beats, classes = zip(*(read_record(source / name) for name in names), strict=True)
    record = np.repeat(np.array(names, np.int16), [len(part) for part in classes])
    write_arrays(path, np.concatenate(beats), np.concatenate(classes), record=record)


def from_kaggle(source: Path, path: Path) -> None:
    rows = np.concatenate([pd.read_csv(source / name, header=None, dtype=np.float32) for name in KAGGLE_FILES])
    if rows.shape[1] != WIDTH + 1 or not np.isin(rows[:, -1], range(len(AAMI_CLASSES))).all():
        raise InputError(f"{source}: each Kaggle row must hold {WIDTH} samples and then a class from 0 to 4")
    write_arrays(path, rows[:, :-1], np.array(list(AAMI_CLASSES))[rows[:, -1].astype(int)])


def build(folder: Path, source: Path | None, server: str) -> None:
    if (path := folder / "heartbeats.h5").exists():
        return
    if source is None:
        source = folder / "mitdb"
        fetch(source, server)
    if (source / KAGGLE_FILES[0]).exists():
        from_kaggle(source, path)
    else:
        from_records(source / "mitdb" if (source / "mitdb").is_dir() else source, path)
