PROGRAM = """
from autodal_mpi.kernels.compiling import kernel
from autodal_mpi.parallel.team import lead

@kernel
def double(x):
    return 2 * x

@kernel
def double_twice(x):
    return double(double(x))

def compilations(team):
    assert (double_twice(1), double_twice(0.5)) == (4, 2.0)
    return sum(double_twice.stats.cache_misses.values())

lead(lambda team: print(sum(team.everywhere(compilations))))
"""


def test_a_kernel_is_compiled_once_for_all_ranks_and_again_only_if_its_cache_is_damaged(python, tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)

    def compilations(ranks=None):
        return int(python("program.py", ranks=ranks, env={"NUMBA_CACHE_DIR": str(tmp_path / "cache")}).stdout)

    assert compilations(ranks=3) == 2, "one for integers and one for floats"
    for path in tmp_path.rglob("*.nb[ic]"):
        path.write_bytes(path.read_bytes()[:50])
    assert compilations() == 2
    assert compilations() == 0
