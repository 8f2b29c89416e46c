"""A value or an exception, in a form that always survives the trip to another rank."""

import pickle
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

from autodal_mpi.errors import AutodalError


class Outcome(NamedTuple):
    value: Any = None
    error: BaseException | None = None

    @staticmethod
    def of(action: Callable[[], Any]) -> "Outcome":
        try:
            return Outcome(action())
        except BaseException as error:
            return Outcome(error=error)

    @staticmethod
    def unpack(message: bytes | bytearray) -> "Outcome":
        loaded = Outcome.of(lambda: pickle.loads(message))
        return loaded.value or loaded

    def pack(self, rank: int) -> bytes:
        if self.error is None:
            packed = Outcome.of(lambda: pickle.dumps(self, pickle.HIGHEST_PROTOCOL))
            return packed.value or packed.pack(rank)
        copy = Outcome.of(lambda: pickle.loads(pickle.dumps(self.error))).value
        if not isinstance(copy, BaseException) or (rank and not isinstance(copy, Exception)):
            copy = AutodalError(f"rank {rank} failed: {self.error!r}")
        if not isinstance(self.error, AutodalError):
            copy.add_note(f"On rank {rank}:\n{''.join(traceback.format_tb(self.error.__traceback__)).rstrip()}")
        return pickle.dumps(Outcome(error=copy))

    def unwrap(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.value
