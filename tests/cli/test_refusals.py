"""Bad usage ends in one message, exit status 2, and no file."""

import os

import pytest

from autodal_mpi import __version__, api
from autodal_mpi.errors import InputError


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": -1}, "--budget"),
        ({"budget": 2.5}, "budget must be a whole number"),
        ({"batch": 0}, "--batch"),
        ({"batch": "30:1"}, "--batch"),
        ({"initial": "101%"}, "--initial"),
        ({"initial": 0.5}, "--initial"),
        ({"initial": 241}, "more than the 240 rows"),
        ({"noise": 10}, "--noise"),
        ({"noise": float("nan")}, "--noise"),
        ({"find": "dog"}, "none of the classes"),
        ({"recall": 0.9}, "--find"),
        ({"find": "cat", "recall": 95}, "--recall"),
        ({"test": "absent.csv"}, "absent.csv"),
        ({"settle": 5}, "--settle"),
        ({"search_seconds": -1}, "--search-seconds"),
        ({"evaluations": "4,0"}, "--evaluations"),
        ({"evaluations": []}, "--evaluations"),
        ({"memory": "lots"}, "--memory"),
        ({"seed": -1}, "--seed"),
        ({"query": "psychic"}, "psychic"),
        ({"overrides": {"kk": 3}}, "kk"),
        ({"warm_start": ["absent.h5"]}, "absent.h5"),
        ({"classes": "cat,None"}, "'0' is not one of"),
        ({"oracle": "self"}, "--initial"),
        ({"oracle": "cat"}, "own labels"),
    ],
)
def test_a_bad_option_is_named_and_leaves_no_run(blobs, options, message):
    with pytest.raises(InputError, match=message):
        api.simulate((blobs.X, blobs.y), "run.h5", **{"budget": 10, **options})
    assert os.listdir() == []


def test_a_misspelt_keyword_is_not_ignored(blobs):
    with pytest.raises(TypeError, match="sede"):
        api.run(blobs.X, "run.h5", sede=1)


@pytest.mark.parametrize(
    ("words", "message", "ranks"),
    [
        ("", "required: COMMAND", None),
        ("simulat", "invalid choice", None),
        ("simulate data.csv -o run.h5", "required: --budget", 2),
        ("run data.csv -o run.h5 --set k", "NAME=VALUE", None),
        ("run data.csv -o run.h5 --oracle true", "--oracle needs --budget", None),
        ("run data.csv -o run.h5 --oracle-jobs 2", "needs --oracle", None),
        ("run data.csv -o absent/run.h5", "folder absent does not exist", None),
        ("run data.csv -o . --force", "not a regular file", None),
        ("run absent.csv -o run.h5", "absent.csv", 2),
        ("simulate data.csv -o run.h5 --id name --budget 5", "238 of 240 rows have none", None),
        ("answer run.h5", "no run file run.h5", None),
        ("inspect data.csv", "not a run file", None),
    ],
)
def test_the_command_says_it_once_and_exits_2(autodal, blobs, words, message, ranks):
    blobs.write(known=(0, 130))
    stderr = autodal(*words.split(), ranks=ranks, status=2).stderr
    assert stderr.count(message) == 1 and "Traceback" not in stderr
    assert os.listdir() == ["data.csv"]


def test_version(autodal):
    assert autodal("--version", ranks=2).stdout == f"autodal {__version__}\n"
