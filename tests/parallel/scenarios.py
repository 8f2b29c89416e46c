"""Programs that test_team.py starts on several ranks: `python scenarios.py NAME [ARGUMENT]`."""

import json
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from autodal_mpi.errors import InputError
from autodal_mpi.parallel import channel
from autodal_mpi.parallel.launch import find_launch
from autodal_mpi.parallel.process import run_command
from autodal_mpi.parallel.sharing import team_map
from autodal_mpi.parallel.team import lead


def count_calls(team, step):
    team.state["count"] = team.state.get("count", 0) + step
    return team.rank, team.state["count"]


def cpu_seconds(team):
    return time.process_time()


def basics():
    def job(team):
        team.everywhere(count_calls, 1)
        before = team.everywhere(cpu_seconds)
        time.sleep(1)
        return {
            "idle": [b - a for a, b in zip(before, team.everywhere(cpu_seconds), strict=True)],
            "nested": lead(lambda inner: inner.everywhere(count_calls, 10)),
            "counts": team.everywhere(count_calls, 1),
            "bytes": team.bytes_exchanged,
            "mpi": "mpi4py" in sys.modules,
        }

    result = lead(job) | {"second job": lead(lambda team: team.everywhere(count_calls, 1))}
    Path(f"result-{os.getpid()}.json").write_text(json.dumps(result))


def measure_item(team, item, shared):
    return len(item), shared, team.bytes_exchanged


def own_items():
    def job(team):
        return team.each(measure_item, [bytes(size) for size in (5, 0, 300_000)], "shared")

    channel.PIECE_BYTES = 70_001
    Path(f"result-{os.getpid()}.json").write_text(json.dumps(lead(job)))


def burn(team, seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass


def uneven_work():
    def job(team):
        team.everywhere(burn, 0)
        before = team.critical_seconds
        burn(team, 0.1)
        team.each(burn, [0.05, 0.2, 0.1])
        time.sleep(0.2)
        team.each(burn, [0.1, 0.05, 0.15])
        print(team.critical_seconds - before)

    lead(job)


def signed(item):
    burn(None, 0.004)
    return 1 / item, os.getpid()


def shared_streams():
    def asking_the_team(team):
        for item in range(1, 70):
            yield item + 0 * len(team.everywhere(echo, 0))

    def slowly_read():
        for item in range(1, 200):
            burn(None, 0.004)
            yield item

    def job(team):
        for count in (*range(6), 23, 24, 25, 100):
            assert [value for value, _ in team_map(team, signed, range(1, count))] == [1 / n for n in range(1, count)]
        assert [value for value, _ in team_map(team, signed, asking_the_team(team))] == [1 / n for n in range(1, 70)]
        for start in (-40, -20, -10, -1):
            with suppress(ZeroDivisionError):
                print("no error in", list(team_map(team, signed, range(start, 40))))
        for items in (range(1, 200), slowly_read()):
            print(sum(pid == os.getpid() for _, pid in team_map(team, signed, items)) / 199)
        next(team_map(team, signed, range(1, 200)))  # abandoned while the others are at work

    lead(job)


def echo(team, payload):
    return payload if team.rank else None


def there_and_back(megabytes, piece_bytes=channel.PIECE_BYTES):
    def job(team):
        payload = os.urandom(1_000_003) * int(megabytes)
        print(len(payload), team.everywhere(echo, payload)[1] == payload)

    channel.PIECE_BYTES = int(piece_bytes)
    lead(job)


class CannotBeLoaded:
    def __reduce__(self):
        return int, ("not a number",)


class NeedsTwoArguments(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} {second}")


def misbehave(team, how, ranks):
    if team.rank not in ranks:
        return None
    match how:
        case "bad input":
            raise InputError(f"bad input on rank {team.rank}")
        case "bug":
            return 1 / 0
        case "exit":
            sys.exit(0)
        case "odd exception":
            raise NeedsTwoArguments("odd", "exception")
        case "result cannot be sent":
            return (n for n in ())
        case "result cannot be loaded":
            return CannotBeLoaded()
        case "killed":
            signal.raise_signal(signal.SIGKILL)
        case "signalled":
            signal.raise_signal(signal.SIGUSR1)


def failures():
    """Every rank writes what `lead` raised in each case. The team must still work afterwards."""
    cases = ("bad input", "bug", "exit", "odd exception", "result cannot be sent", "result cannot be loaded")
    jobs = {how: lambda team, how=how: team.everywhere(misbehave, how, [2]) for how in cases} | {
        "all ranks": lambda team: team.everywhere(misbehave, "bad input", [0, 1, 2]),
        "argument cannot be loaded": lambda team: team.everywhere(echo, CannotBeLoaded()),
        "item cannot be loaded": lambda team: team.each(echo, [0, CannotBeLoaded(), 2]),
        "too few items": lambda team: team.each(echo, [0, 1]),
        "rank 0 alone": lambda team: misbehave(team, "bad input", [0]),
        "one rank signalled": lambda team: [team.everywhere(misbehave, "signalled", [1]) for _ in range(2)],
    }
    raised = {}
    for name, job in jobs.items():
        try:
            lead(job)
        except Exception as error:
            raised[name] = f"{type(error).__name__}: {error}"
    assert lead(lambda team: len(team.everywhere(cpu_seconds))) == 3
    Path(f"result-{os.getpid()}.json").write_text(json.dumps(raised))


def command(how):
    sys.exit(run_command(lambda: lead(lambda team: team.everywhere(misbehave, how, [1, 2]) and 0)))


def deaf():
    def step_that_never_checks():
        print("started", flush=True)
        time.sleep(3600)

    sys.exit(run_command(step_that_never_checks))


def dawdle(team, seconds):
    time.sleep(seconds * team.rank)


def slow_then_finalized_by_hand(seconds):
    from mpi4py import MPI

    lead(lambda team: team.everywhere(dawdle, float(seconds)))
    MPI.Finalize()
    print("finalized")


def crash_before_lead(rank):
    if find_launch().rank == int(rank):
        raise ValueError("crashed early")
    lead(lambda team: team.everywhere(cpu_seconds))


def exit_between_jobs(rank):
    lead(lambda team: None)
    if find_launch().rank == int(rank):
        sys.exit(0)
    lead(lambda team: team.everywhere(cpu_seconds))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
