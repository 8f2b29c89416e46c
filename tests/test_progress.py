import itertools
import sys

import pytest

from autodal_mpi import progress
from autodal_mpi.progress import Progress


def show_bar(monkeypatch, seconds_per_step, **options):
    clock = itertools.count(0, seconds_per_step)
    monkeypatch.setattr(progress.time, "monotonic", lambda: next(clock))
    with Progress(**options).bar("sorting", 1000) as bar:
        for _ in range(1000):
            bar.advance(1)


def test_a_long_step_leaves_a_few_plain_lines_in_a_log(monkeypatch, capsys):
    show_bar(monkeypatch, 1)
    lines = capsys.readouterr().err.split("\n")
    assert lines[5] == "sorting [##########..........]  50% 500 s"
    assert len(lines) <= 12
    assert all(line.isprintable() for line in lines)


def test_a_terminal_gets_one_line_that_is_erased(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    show_bar(monkeypatch, 1)
    shown = capsys.readouterr().err
    assert "\n" not in shown
    assert shown.endswith("100% 1000 s\r\033[K")


@pytest.mark.parametrize(("seconds_per_step", "quiet"), [(0.001, False), (1, True)])
def test_a_short_or_quiet_step_shows_nothing(monkeypatch, capsys, seconds_per_step, quiet):
    show_bar(monkeypatch, seconds_per_step, quiet=quiet)
    assert capsys.readouterr() == ("", "")
