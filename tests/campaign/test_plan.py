import pytest
from scipy.stats import chisquare

from autodal_mpi.commands.parsing import names_of, size_of, sources_of
from autodal_mpi.oracles.noise import noisy_answer
from autodal_mpi.storage.plan import Plan


def test_wrong_answers_are_uniform_over_the_other_classes_and_keyed_by_seed_and_row():
    def answers(seed, rows):
        return [noisy_answer(seed, row, "b", ["a", "b", "c", "d"], 0.3) for row in rows]

    forward = answers(0, range(4000))
    assert chisquare([forward.count(name) for name in "abcd"], [400, 2800, 400, 400]).pvalue > 0.01
    assert answers(0, range(99, -1, -1))[::-1] == forward[:100] != answers(1, range(100))


@pytest.mark.parametrize(
    ("budget", "rows", "expected"),
    [(600, 10**6, (1, 30)), (1000, 10**6, (10, 50)), (20_000, 10**6, (200, 1000)), (10**6, 500, (1, 30))],
)
def test_the_default_batch_widens_with_the_budget_that_can_be_spent(budget, rows, expected):
    assert Plan(budget=budget).batch_range(rows, by_person=False) == expected


@pytest.mark.parametrize(("initial", "count"), [("0%", 0), ("0.01%", 1), ("1%", 8), ("100%", 768), ("7", 7)])
def test_initial_counts(initial, count):
    assert Plan(initial=initial).initial_count(768) == count


def test_sizes_and_name_lists():
    assert [size_of(size) for size in ("512M", "1.5g", "1GiB", 77)] == [2**29, 3 * 2**29, 2**30, 77]
    assert names_of('a, "b, c",-1 ') == ("a", "b, c", "-1")


def test_a_list_of_strings_is_files_or_texts():
    assert sources_of(["a.csv", "my data.parquet"]) == ["a.csv", "my data.parquet"]
    assert sources_of([__file__, "misspelt"]) == [__file__, "misspelt"]
    assert sources_of(["Good.", "see example.com", "."]) == [{"X": ["Good.", "see example.com", "."]}]
