"""What each option means, said once for `--help` and for the docstrings of the Python API."""

import inspect
import textwrap
from collections.abc import Callable
from typing import TypeVar

from autodal_mpi.query.catalogue import STRATEGIES
from autodal_mpi.search.catalogue import SEARCHES

F = TypeVar("F", bound=Callable[..., object])

HELP = {
    "run": "the run file",
    "data": "where the data has moved",
    "force": "start afresh; an earlier run file is renamed",
    "labels": "carry labels over from a run file or a table of id,label",
    "record_only": "stop after recording; needs no MPI, and no data for rows that were asked about",
    "prefer": "whether the file or the run wins where they disagree about a row and neither is known to be newer",
    "size": "rows to ask about, outside the budget",
    "per_class": "split the sample evenly over the predicted classes",
    "per_group": "split the sample evenly over the groups",
    "by": "also score the rows apart for each value of this column, such as a patient or a site",
    "port": "the port to listen on (default: one of the run's own, or else any free one)",
    "host": "the address to listen on (default 127.0.0.1, which only this computer reaches)",
    "overlap": "with several people, the number of further answers for each row, on average (default 0.2)",
    # Asking
    "budget": "rows that the run may ask about, in all",
    "batch": "rows per round, or a range to choose in (default 100 for a person, else 1:30, or 1% to 5% of a budget "
    "above 600)",
    "settle": "stop once less than this share of a class's predictions has changed over the last quarter of the labels",
    "recall": "when finding a class, stop once this share of its rows is found, with 95% confidence",
    "test": "labelled rows outside the pool, on which each round is scored",
    "vary": "an option or a hyperparameter, and the values to compare, as in query=cover,margin,random",
    "seeds": "how many times to simulate each combination (default 5)",
    "classes": "accept only these classes, such as N,S,V; more can be added later",
    "initial": "random labels given at the start, outside the budget: a number, or a share such as 1% (default none)",
    "noise": "the share of answers that name a random other class",
    "oracle": "a shell command that reads the queries CSV on standard input and prints id,label, or self for the "
    "model's own guesses; needs a budget",
    "oracle_jobs": "run the oracle's command once per row, this many at a time",
    "oracle_timeout": "time limit of one call of the oracle's command, in seconds (default none)",
    "refill": "with several oracle jobs, give each worker a new row as it frees, and refit meanwhile; the rows picked "
    "then depend on timing",
    # Learning
    "task": "classes, or number if each label is a measurement (default classes)",
    "level": "for numbers: ask where the outcome crosses this value, and export each row's chance of being above it",
    "minimise": "for numbers: look for the rows with the lowest outcome",
    "maximise": "for numbers: look for the rows with the highest outcome",
    "group": "the column that marks rows which belong together, such as one patient's",
    "find": "look for the rows of this class, instead of labelling all rows well",
    "seed": "decides every random choice (default 0)",
    "method": "auto, or paper for the published algorithm as written (default auto)",
    "metric": "error, or balanced to give rare classes equal weight (default error)",
    "query": f"how rows are chosen: {', '.join(STRATEGIES.built_in)}, or package.module:name "
    "(default: the method's and the goal's own)",
    "search": f"how hyperparameters are tuned: {', '.join(SEARCHES.built_in)}, or package.module:name (default ga-gss)",
    "members": "a scikit-learn classifier to join the blend, as package.module:name. No file holds it, so give it "
    "again to each command that fits or predicts",
    "evaluations": "settings to try in a search, or in each search in turn (default 16,8, or 50 for the method paper)",
    "search_seconds": "time limit of a search (default none)",
    "warm_start": "also try the hyperparameters that won in these run files, or with builtin on similar public data",
    "overrides": "fix or bound hyperparameters, as in k=10, k=5:50 or scaling=none,rank",
    "shard_rows": "the most rows in a shard, which is one graph (default 65536)",
    "shards": "the number of shards, instead of their size",
    "sampler": "an Optuna sampler to search with. The run file cannot hold it, so pass it again to continue",
    # Reading
    "id": "the column of row ids (default: a data frame's index, or a row's position from 0)",
    "keep": "columns to carry into the outputs without learning from them",
    "label": "the column or dataset of labels (default label, or y; '' for none)",
    "features": "columns, FIRST:LAST ranges or datasets to learn from (default all usable)",
    "show": "a dataset, or FIRST:LAST columns, for the labelling page to draw",
    "text": "columns that hold categories or free text, even if they look like numbers",
    "unknown": "labels that mean unknown, such as -1; '' if every label is a class",
    "missing": "values that mean a missing feature, such as -9999",
    "no_header": "the first row is data; the columns are x0, x1, ... and the last is the label, except in new rows",
    "decimal": "the decimal mark, . or , where it is ambiguous",
    "dates": "the order of day and month, dmy or mdy, where it is ambiguous",
    "encoding": "the encoding of a text file (default utf-8)",
    "sheet": "the sheet of a workbook to read",
    # Working
    "memory": "limit per rank, such as 2G; shards past it stay on disk",
    "quiet": "show no messages and no progress",
}

_NAMES = "A list, or text with commas."
_IN_PYTHON = {
    "batch": "A range is a tuple, such as (1, 30).",
    "oracle": "Or a function that takes `Queries` and returns a label for each row, or {id: label}; None skips a row. "
    "The run file cannot hold a function, so pass it again to continue.",
    "members": "Or the estimator or its class, a list of them, or {name: estimator}.",
    "query": "Or a `Strategy`. One of your own has to be passed again to continue.",
    "search": "Or a function that makes a search. One of your own has to be passed again to continue.",
    "vary": "Give {name: values}.",
    "test": "It takes what `data` does.",
    "overrides": "Give {name: value}, where a tuple is a range and a list is choices.",
    **dict.fromkeys(("classes", "keep", "features", "text", "unknown", "missing"), _NAMES),
}
DATA = (
    "A path, a list of paths, an array, (X, y), a dictionary of arrays, or a data frame. None and NaN are unknown "
    "labels."
)
_RAISES = """Raises:
    InputError: A file or an option is wrong. Nothing is lost.
    Stopped: A signal or a broken oracle ended the call early. The run is saved, and `resume` continues it."""


def documented(**own: str) -> Callable[[F], F]:
    """Complete an API function's docstring with all its parameters. `own` describes those special to it."""

    def describe(name: str) -> str:
        text = own.get(name) or f"{HELP[name][0].upper()}{HELP[name][1:]}. {_IN_PYTHON.get(name, '')}"
        return textwrap.fill(f"{name}: {text}", 100, initial_indent=" " * 4, subsequent_indent=" " * 8)

    def complete(function: F) -> F:
        summary, heading, returns = inspect.cleandoc(function.__doc__ or "").partition("\n\nReturns:")
        parameters = "\n".join(describe(name) for name in inspect.signature(function).parameters if name != "self")
        function.__doc__ = f"{summary}\n\nArgs:\n{parameters}{heading}{returns}\n\n{_RAISES}"
        return function

    return complete
