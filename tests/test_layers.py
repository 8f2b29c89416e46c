"""Imports run down the layers, each library has one home, and light commands stay light."""

import ast
import configparser
import graphlib
import re
import sys
from collections import defaultdict
from importlib import metadata
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCES = sorted((ROOT / "autodal_mpi").rglob("*.py"))
TOP_DOWN = (
    *("__main__", "cli", "estimator", "api", "commands", "serve", "campaign", "job", "oracles", "labels"),
    *("learner", "report", "query", "model", "search", "features", "ingest", "storage", "parallel", "kernels"),
    *("catalogue", "extras", "progress", "settings", "errors", "__init__", "__version__"),
)
HOMES = {"h5py": {"storage", "ingest"}, "mpi4py": {"parallel"}, "numba": {"kernels"}}


def layer_of(path):
    return path.relative_to(ROOT / "autodal_mpi").parts[0].removesuffix(".py")


def imports(path):
    """The dotted names, split, of everything that a file imports, inside functions too."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = path.relative_to(ROOT).parts[: -node.level] if node.level else ()
            module = node.module.split(".") if node.module else ()
            yield from ([*package, *module, alias.name] for alias in node.names)


def offences(is_wrong):
    found = [(path, name) for path in SOURCES for name in imports(path)]
    assert found
    return [f"{path.relative_to(ROOT)}: {'.'.join(name)}" for path, name in found if is_wrong(path, name)]


def test_imports_run_downward():
    def upward(path, name):
        return name[0] == "autodal_mpi" and TOP_DOWN.index(name[1]) < TOP_DOWN.index(layer_of(path))

    assert offences(upward) == []


def test_no_files_import_each_other_in_a_circle():
    modules = {path.relative_to(ROOT).with_suffix("").parts: path for path in SOURCES}
    graph = {
        ".".join(module): {".".join(name[:end]) for name in imports(path) for end in (-1, None)}
        for module, path in modules.items()
    }
    assert graph["autodal_mpi.parallel.team"] >= {"autodal_mpi.parallel.channel"}
    graphlib.TopologicalSorter(graph).prepare()  # its error names the circle


def test_kernels_use_nothing_from_outside_the_folder_that_keys_their_cache():
    def from_outside(path, name):
        return layer_of(path) == "kernels" and name[0] == "autodal_mpi" and name[1] != "kernels"

    assert offences(from_outside) == []


def type_names(path):
    """Classes, and aliases: names at the top level in CamelCase that are not type variables."""
    tree = ast.parse(path.read_text())
    yield from (node.name for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    for node in tree.body:
        if isinstance(node, ast.Assign | ast.AnnAssign):
            alias = re.match(r"(_?[A-Z]\w*[a-z]\w*)(: TypeAlias)? = (?!TypeVar|ParamSpec)", ast.unparse(node))
            yield from alias.groups()[:1] if alias else ()


def test_no_type_name_is_defined_twice():
    homes = defaultdict(list)
    for path in SOURCES:
        for name in type_names(path):
            homes[name.lstrip("_")].append(str(path.relative_to(ROOT)))
    assert "Team" in homes
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


def test_hdf5_mpi_and_numba_each_have_one_home():
    assert offences(lambda path, name: name[0] in HOMES and layer_of(path) not in HOMES[name[0]]) == []


def test_no_package_imports_anything_by_itself():
    assert offences(lambda path, name: path.name == "__init__.py" and name != ["sys"]) == []


def test_numbas_own_thread_pool_is_not_used():
    assert offences(lambda path, name: name[-1] == "prange") == []
    assert [path for path in SOURCES if "parallel=True" in path.read_text()] == []


@pytest.mark.parametrize(
    "words", [["--help"], ["simulate", "--help"], ["inspect", "RUN"], ["inspect", "RUN", "--json"]]
)
def test_help_and_inspect_import_neither_numba_nor_scikit_learn_nor_mpi(autodal, words):
    run = next((ROOT / "tests/storage/version_1").glob("run*.h5"))
    log = autodal(*(run if word == "RUN" else word for word in words), env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    packages = {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}
    assert "autodal_mpi" in packages
    assert packages.isdisjoint({"numba", "llvmlite", "sklearn", "mpi4py"})


def test_every_library_that_the_package_imports_is_declared():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    requirements = setup["options"]["install_requires"] + setup["options.extras_require"]["optuna"]
    declared = set(re.findall(r"^[\w-]+", requirements, re.MULTILINE))
    providers = metadata.packages_distributions()

    def undeclared(path, name):
        provided_by = {each.lower().replace("_", "-") for each in providers.get(name[0], [])}
        # llvmlite is the half of Numba that its extensions use.
        return name[0] not in {*sys.stdlib_module_names, "autodal_mpi", "llvmlite"} and not provided_by & declared

    assert offences(undeclared) == []
