"""The slots for oracle calls on all ranks, as rank 0 directs them."""

import os
import pickle
import subprocess
import sys
import weakref
from collections import Counter
from contextlib import suppress

from autodal_mpi.errors import AutodalError
from autodal_mpi.oracles import runner
from autodal_mpi.oracles.runner import CallResult, Order
from autodal_mpi.parallel.environment import clean_environment
from autodal_mpi.parallel.team import Team

_STATE = "oracle runner"


class Workers:
    """`count` slots. Orders beyond the free ones wait on the ranks, and begin as slots free up."""

    def __init__(self, team: Team, count: int) -> None:
        self._team = team
        # Slots go round the hosts before a host gets its second.
        hosts = [seat.host for seat in team.seats]
        ranks = sorted(range(team.size), key=lambda rank: hosts[:rank].count(hosts[rank]))
        self._slots = Counter(ranks[slot % team.size] for slot in range(count))
        self._rank_of: dict[int, int] = {}
        self._load: Counter[int] = Counter()
        self._unsent: list[list[Order]] = [[] for _ in range(team.size)]

    @property
    def free(self) -> int:
        return (self._slots - self._load).total()

    @property
    def overbooked(self) -> bool:
        return bool(self._load - self._slots)

    def give(self, order: Order) -> None:
        """It is sent with the next `exchange`."""
        rank = min(self._slots, key=lambda rank: self._load[rank] / self._slots[rank])
        self._rank_of[order.key] = rank
        self._load[rank] += 1
        self._unsent[rank].append(order)

    def exchange(self, withdraw: bool = False) -> tuple[list[CallResult], list[int]]:
        """The calls that have ended, and the keys of those not yet begun, which `withdraw` takes back."""
        items = [(self._slots[rank], orders) for rank, orders in enumerate(self._unsent)]
        self._unsent = [[] for _ in items]
        replies = self._team.each(_exchange, items, withdraw)
        ended = [CallResult._make(result) for results, _ in replies for result in results]
        queued = sorted(key for _, keys in replies for key in keys)
        self._load.subtract(self._rank_of.pop(key) for key in [each.key for each in ended] + queued * withdraw)
        return ended, queued

    def close(self, everywhere: bool) -> None:
        """End whatever the calls have left running. After a stop, the other ranks do so when their job's state goes."""
        if everywhere:
            self._team.everywhere(_close)
        _close(self._team)


def _exchange(team: Team, item: tuple[int, list[Order]], withdraw: bool) -> tuple[list[tuple], list[int]]:
    slots, orders = item
    if orders and _STATE not in team.state:
        team.state[_STATE] = _RunnerProcess(slots)
    return team.state[_STATE].exchange(orders, withdraw) if _STATE in team.state else ([], [])


def _close(team: Team) -> None:
    if _STATE in team.state:
        team.state.pop(_STATE).close()


class _RunnerProcess:
    def __init__(self, slots: int) -> None:
        mark = os.urandom(8).hex()
        # In its own session, it outlives a launcher that kills this rank's whole process group.
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", runner.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.close = weakref.finalize(self, _end, self._process, mark)
        self._greeting = pickle.dumps((mark, slots, clean_environment()))

    def exchange(self, orders: list[Order], withdraw: bool) -> tuple[list[tuple], list[int]]:
        assert self._process.stdin and self._process.stdout
        message, self._greeting = self._greeting + pickle.dumps((list(map(tuple, orders)), withdraw)), b""
        try:
            self._process.stdin.write(message)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise AutodalError("the process that runs the oracle has died, perhaps for lack of memory") from error


def _end(process: subprocess.Popen[bytes], mark: str) -> None:
    with suppress(OSError):
        process.communicate()
    if process.wait():  # it was killed, and has left its calls running
        runner.end([], [mark])
