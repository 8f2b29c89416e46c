"""A campaign for people who answer one row at a time: each fit chooses the queue afresh."""

import time

from autodal_mpi.campaign.loop import Campaign, doubts_of
from autodal_mpi.campaign.sampling import has_run_dry
from autodal_mpi.campaign.stopping import reason_to_stop
from autodal_mpi.storage.run import Questions

DOUBTS_EVERY = 10  # answers
SAVING_SHARE = 0.1  # of the time, at most. The journal holds the answers meanwhile


class LiveCampaign(Campaign):
    _next_save = 0.0
    _doubted_at = 0

    def start(self) -> None:
        """Load the learner, so that the first answer's fit is as quick as any."""
        self._by_person = False  # no fit then scores the whole pool, or minds the queries file
        if self.run.fit_is_current:
            self.fitter.restore(everywhere=False)

    def could_ask_more(self) -> bool:
        waiting = self.run.waiting
        return (
            bool(waiting.chosen.all())
            and self.plan.room(self.run) > len(waiting)
            and not reason_to_stop(self.plan, self.run)
        )

    def refill(self, held: Questions, count: int) -> None:
        """Fit, and ask about `count` new rows besides those `held` on people's screens."""
        run, doubts = self.run, self.run.doubts
        # Rows that were drawn at random have to be answered, all of them and with none between.
        sampling = not run.waiting.chosen.all() or bool(self.plan.recall and has_run_dry(run, self.plan.recall))
        run.unlabelled, run.pending = (
            rows[~(rows.chosen & run.is_open(rows.row))] for rows in (run.unlabelled, run.pending)
        )
        if not sampling:
            run.pending += held[held.chosen & run.is_open(held.row)]
        size = len(run.waiting) + (0 if sampling and len(run.waiting) else count)
        self.fitter.batch = size, size
        self._round()
        if len(run.history) >= self._doubted_at + DOUBTS_EVERY:
            doubts, self._doubted_at = doubts_of(run, self.fitter), len(run.history)
        run.doubts = doubts
        if time.monotonic() >= self._next_save:
            started = time.monotonic()
            self._save()
            self._next_save = started + (time.monotonic() - started) / SAVING_SHARE

    def store_predictions(self) -> None:
        self._finish()
