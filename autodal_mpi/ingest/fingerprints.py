"""A pool's fingerprints: of the ids and all that is learnt from, and of the labels. Run files hold them for good."""

import hashlib
import json
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from autodal_mpi.ingest.dealing import Dealer
from autodal_mpi.parallel.signals import check_stop
from autodal_mpi.parallel.team import Team
from autodal_mpi.storage.schema import Schema
from autodal_mpi.storage.sorting import Stored, as_bytes

SEGMENT_BYTES = 1 << 20
_FEW_SEGMENTS = 16  # a longer dataset counts as the hashes of its segments, which any rank can take
_PER_HAND = 256
Segment = tuple[str, int, int]  # a dataset's name, and the start and stop of some rows


def fingerprints_of(
    datasets: dict[str, Stored], schema: Schema, label_counts: dict[str, int], dealer: Dealer
) -> list[str]:
    others = sorted(name for name in datasets if name.startswith(("group", "marks", "sparse/", "texts/")))
    names = ["features", "label", "outcome", "id/start", "id/bytes", *others]
    segments = {name: list(_segments(name, datasets[name])) if name in datasets else [] for name in names}
    long = [segment for own in segments.values() if len(own) > _FEW_SEGMENTS and schema.rules > 1 for segment in own]
    known = dict(zip(long, dealer.map(partial(_digest, datasets), long, _PER_HAND), strict=True))

    def hashed(name: str, facts: object = None) -> Any:
        digest = hashlib.sha256(b"" if facts is None else json.dumps(facts).encode())
        for segment in segments[name]:
            digest.update(known.get(segment) or _content(datasets, segment))
        return digest

    columns = [(column.offset, column.categories) for column in schema.learnt + schema.wide]
    ids, features = hashed("id/start").hexdigest() + hashed("id/bytes").hexdigest(), datasets["features"]
    data, labels = (
        hashed("features", [*features.shape, features.dtype.name, ids, columns]),
        hashed("label", label_counts),
    )
    for name in others:
        data.update(hashed(name).digest())
    if "outcome" in datasets:
        labels.update(hashed("outcome").digest())
    return [data.hexdigest(), labels.hexdigest()]


def _segments(name: str, dataset: Stored) -> Iterator[Segment]:
    rows, step = dataset.shape[0] - (name == "id/start"), max(SEGMENT_BYTES // max(dataset.row_bytes, 1), 1)
    return ((name, start, min(start + step, rows)) for start in range(0, rows, step))


def _content(datasets: dict[str, Stored], segment: Segment) -> memoryview:
    check_stop()
    name, start, stop = segment
    if name == "id/start":  # as the ids' lengths
        return as_bytes(np.diff(datasets[name].read(start, stop + 1)).astype(np.int32))
    return as_bytes(datasets[name].read(start, stop))


def _digest(datasets: dict[str, Stored], team: Team, segment: Segment) -> bytes:
    return hashlib.sha256(_content(datasets, segment)).digest()
