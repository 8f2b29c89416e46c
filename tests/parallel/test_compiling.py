import pytest

PROGRAM = """
from autodal_mpi.kernels.compiling import kernel
from autodal_mpi.parallel.team import lead
from helper import FACTOR

@kernel
def scale(x):
    return FACTOR * x

@kernel
def scale_twice(x):
    return scale(scale(x))

def compilations(team):
    assert (scale_twice(1), scale_twice(0.5)) == (FACTOR**2, FACTOR**2 / 2)
    return sum(scale_twice.stats.cache_misses.values())

lead(lambda team: print(sum(team.everywhere(compilations))))
"""
# Numba's index fits under this limit on a file's size, and its code does not.
WRITES_FAIL = ("prlimit", "--fsize=3000")


@pytest.fixture
def compilations(python, tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    variables = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}

    def count(factor=2, **options):
        (tmp_path / "helper.py").write_text(f"FACTOR = {factor}")
        return int(python("program.py", env=variables, **options).stdout)

    return count


def test_a_kernel_is_compiled_once_for_all_ranks_and_again_only_if_its_cache_is_damaged(compilations, tmp_path):
    assert compilations(ranks=3) == 2, "one for integers and one for floats"
    for path in tmp_path.rglob("*.nb[ic]"):
        path.write_bytes(path.read_bytes()[:50])
    assert compilations() == 2
    assert compilations() == 0


def test_a_change_in_another_file_is_compiled_even_after_a_failed_write(compilations):
    assert compilations(2) == 2
    assert compilations(3, under=WRITES_FAIL) >= 2
    assert compilations(3) == 2
    assert compilations(3) == 0


def test_a_callers_own_functions_keep_their_cache_folder(python, tmp_path):
    (tmp_path / "program.py").write_text("""
import numba
from autodal_mpi.kernels.compiling import kernel
kernel(lambda: 1)()
print(numba.njit(cache=True)(lambda: 2).stats.cache_path)""")
    assert python("program.py", env={"NUMBA_CACHE_DIR": ""}).stdout == f"{tmp_path / '__pycache__'}\n"
