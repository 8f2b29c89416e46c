"""Fitting a seeker beside the blend, once the class of `--find` has a label."""

import numpy as np

from autodal_mpi.learner.auto_members import training_set
from autodal_mpi.learner.worker import Worker
from autodal_mpi.model.blend import Blend
from autodal_mpi.model.members.protocol import SCORED_LABELS
from autodal_mpi.model.seeker import fit_seeker
from autodal_mpi.model.seeking import SeekingBlend
from autodal_mpi.search.space import Params

MOST_SAY, EVEN_AT = 0.8, 200  # the seeker's share of the log odds has halved at so many positives


def with_seeker(worker: Worker, params: Params, blend: Blend) -> Blend:
    labels = worker.labels
    if labels.sought < 0 or not labels.can_fit:
        return blend
    training = training_set(worker, params, SCORED_LABELS)
    seeker = fit_seeker(training, np.setdiff1d(np.arange(len(training.unlabelled)), labels.slots))
    say = MOST_SAY / (1 + np.count_nonzero(labels.classes == labels.sought) / EVEN_AT)
    return SeekingBlend(**vars(blend), sought=labels.sought, seeker=seeker, say=float(say))
