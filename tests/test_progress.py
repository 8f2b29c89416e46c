import itertools
import logging
import sys

import pytest

from autodal_mpi import progress
from autodal_mpi.progress import LOGGER, Progress


def show_bar(monkeypatch, seconds_per_step, **options):
    clock = itertools.count(0, seconds_per_step)
    monkeypatch.setattr(progress.time, "monotonic", lambda: next(clock))
    with Progress(**options).bar("sorting", 1000) as bar:
        for _ in range(1000):
            bar.advance(1)


def test_a_long_step_leaves_a_few_plain_lines_in_a_log(monkeypatch, capsys):
    show_bar(monkeypatch, 1)
    lines = capsys.readouterr().err.split("\n")
    assert lines[5] == "sorting  50%|#####     | 08:20<08:20"
    assert len(lines) <= 12
    assert all(line.isprintable() for line in lines)


@pytest.mark.parametrize("screen", ["terminal", "notebook"])
def test_a_screen_gets_one_line_that_is_erased(monkeypatch, capsys, screen):
    if screen == "terminal":
        monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    else:
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
    show_bar(monkeypatch, 1)
    *_, drawn, blanks, rest = capsys.readouterr().err.split("\r")
    assert drawn.startswith("sorting")
    assert (blanks, rest) == (" " * len(drawn), "")


@pytest.mark.parametrize(("seconds_per_step", "quiet"), [(0.001, False), (1, True)])
def test_a_short_or_quiet_step_shows_nothing(monkeypatch, capsys, seconds_per_step, quiet):
    show_bar(monkeypatch, seconds_per_step, quiet=quiet)
    assert capsys.readouterr() == ("", "")


def test_lines_are_printed_until_logging_is_set_up_and_then_only_logged(capsys, caplog):
    Progress().line("printed")
    for logger in (None, "autodal"):
        with caplog.at_level(logging.INFO, logger):
            Progress().line("100% logged")
            Progress(quiet=True).line("quiet")
    assert capsys.readouterr().out == "printed\n"
    assert caplog.record_tuples == [("autodal", logging.INFO, "100% logged")] * 2


def test_a_raised_level_silences_lines_and_bars(monkeypatch, capsys, caplog):
    with caplog.at_level(logging.WARNING, LOGGER.name):
        Progress().line("hidden")
        show_bar(monkeypatch, 1)
    assert (capsys.readouterr(), caplog.records) == (("", ""), [])


def test_a_short_step_does_not_import_tqdm(python):
    script = (
        "import sys; from autodal_mpi import api, progress\nwith progress.Progress().bar('a', 2) as b: b.advance(1)"
    )
    assert python("-c", f"{script}\nprint('tqdm' in sys.modules)").stdout == "False\n"
