"""The Python API offers what the command line does, and `help()` tells all of it."""

import importlib
import inspect
from argparse import ArgumentParser

import pytest

from autodal_mpi import api
from autodal_mpi.cli.main import COMMANDS


@pytest.mark.parametrize("command", [name for name in COMMANDS if name not in ("doctor", "script")])
def test_every_option_is_a_named_and_described_parameter(command):
    parser = ArgumentParser(add_help=False)
    importlib.import_module(f"autodal_mpi.cli.{command.replace('import', 'import_')}").add_options(parser)
    function = getattr(api, command.replace("import", "import_data"))
    parameters = inspect.signature(function).parameters

    assert {action.dest for action in parser._actions} - {"json"} <= set(parameters)
    assert all(each.kind != each.VAR_KEYWORD for each in parameters.values())
    assert [name for name in parameters if f"\n    {name}: " not in function.__doc__] == []


def test_a_command_may_import_pandas(python):
    script = "from autodal_mpi.cli.main import main; main(); import pandas"
    assert python("-c", script, "--version").stderr == ""
