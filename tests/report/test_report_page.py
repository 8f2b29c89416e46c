"""The report, as a real browser shows it."""

import base64
import io

import numpy as np
import pytest
from matplotlib.image import imread

from autodal_mpi.report.charts import Chart, ticks
from autodal_mpi.report.page import report_page
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.run import Audit, Labels
from autodal_mpi.storage.schema import Column, Schema

OVERFLOWING = """[document.documentElement, ...document.querySelectorAll(".card, .scroll, .legend")]
    .filter((each) => each.scrollWidth > each.clientWidth + 1).map((each) => each.outerHTML.slice(0, 80))"""


@pytest.fixture
def report(saved):
    def write(run, predictions=None, name="run.h5"):
        path = saved(run, predictions, name)
        path.with_suffix(".html").write_text(report_page(path), encoding="utf-8")
        return path.with_suffix(".html")

    return write


def cells(page, card):
    return [row.locator("td").all_text_contents() for row in page.locator(f"#{card} tbody tr").all()]


def read_off(page, card, line):
    """A line's points in the units of its chart, found from the positions of the axis labels as a reader would."""
    scales = []
    for axis, anchor in (("x", "middle"), ("y", "end")):
        labels = page.locator(f"#{card} text[text-anchor={anchor}]").all()
        marks = [(text.get_attribute(axis), text.text_content().rstrip("%")) for text in labels]
        scales.append(np.polyfit(*np.array([mark for mark in marks if mark[1][0].isdigit()], float).T, 1))
    written = page.locator(f"#{card} polyline").nth(line).get_attribute("points")
    points = np.array([pair.split(",") for pair in written.split()], float)
    return [np.polyval(scale, values) for scale, values in zip(scales, points.T, strict=True)]


def test_the_page_shows_the_runs_numbers(invent, report, visit):
    run, predictions = invent(["10", "2", "a"], rounds=6, truth=True)
    with visit(report(run, predictions)) as page:
        labels, error = read_off(page, "learning-curve", -1)
        np.testing.assert_allclose(labels, run.rounds["labels"], atol=0.05)
        np.testing.assert_allclose(error, 100 * run.rounds["error"], atol=0.1)
        _, winners = read_off(page, "search-history", 0)
        np.testing.assert_allclose(winners, run.search["loss"].reshape(6, -1).min(axis=1), atol=0.002)
        counts = np.bincount(predictions[0].classes)
        assert cells(page, "classes") == [[run.classes[index], "8", f"{counts[index]:,}"] for index in (1, 0, 2)]
        matrix = run.truth["confusion"][np.ix_([1, 0, 2], [1, 0, 2])]
        assert page.locator("#confusion-matrix .cell").all_text_contents() == [f"{n:,}" for n in matrix.ravel()]
        assert page.locator("#precision-and-recall polyline").count() == 3
        assert cells(page, "doubted-labels") == [["10#0", "10", "answered", "2", "90%"]]
        assert cells(page, "chosen-settings")[0] == ["k", "7", "100%"]
        rings = page.locator('#map path[stroke="var(--ink)"]').all()
        assert sum(ring.get_attribute("d").count("M") for ring in rings) == 24
        page.hover("#map .legend .class0")
        assert page.locator("#map .cloud.class1").evaluate("(path) => getComputedStyle(path).opacity") == "0.04"


def test_without_the_truth_only_an_audit_gives_an_accuracy(invent, report, visit):
    run, predictions = invent(["a", "b"], rounds=4)
    with visit(report(run, predictions)) as page:
        assert "Accuracy\nunknown" in page.inner_text(".tiles")
        assert page.locator("#confusion-matrix, #precision-and-recall").count() == 0
    result = {"size": 50, "answered": 50, "correct": 45, "accuracy": 0.9, "low": 0.78186, "high": 0.96672}
    run.audits = [Audit(3, 16, False, {}, [], [], result)]
    with visit(report(run)) as page:
        assert cells(page, "audits") == [["Round 3", "50 of 50", "90.0%", "78.1% to 96.7%"]]
        assert "Audited accuracy\n90.0%" in page.inner_text(".tiles")


@pytest.mark.parametrize(
    ("names", "rounds"),
    [(["a"], 0), (["a", "b"], 1), ([f"{'W' * 190} {number}" for number in range(100)], 2500)],
    ids=["no labels", "one round", "100 long names and 2,500 rounds"],
)
def test_extremes_stay_small_and_within_the_window(invent, report, visit, names, rounds):
    path = report(*invent(names, rounds, batch=1, truth=True), name="n" * 120 + ".h5")
    assert path.stat().st_size < 1_500_000
    with visit(path) as page:
        assert "nan" not in page.inner_text("body").lower()
        for width in (1280, 400):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(OVERFLOWING) == []


def test_user_text_stays_text(invent, report, visit, awkward_names):
    run, predictions = invent(awkward_names, rounds=4, truth=True)
    run.data.paths = awkward_names[1:3]
    with visit(report(run, predictions, name="<u>run&amp;.h5")) as page:
        assert page.locator("u, img, script").count() == 0
        assert sorted(line[0] for line in cells(page, "classes")) == sorted(awkward_names)
        assert cells(page, "doubted-labels")[0][0] == awkward_names[0] + "#0"
        assert page.title().startswith("<u>run&amp;.h5")


def test_ticks_span_any_range_in_a_few_steps():
    random = np.random.default_rng(0)
    for low, span in random.normal(size=(500, 2)) * 10.0 ** random.integers(-9, 9, (500, 2)):
        for high in (low, low + abs(span)):
            marks = ticks(low, high)
            slack = 1e-6 * (marks[-1] - marks[0])
            assert 2 <= len(marks) <= 11
            assert marks[0] - slack <= low <= high <= marks[-1] + slack


SPECIES = [f"species number {number}" for number in range(100)]
# Each line of visible text, with its size on the screen. Text that is scrolled out of a box is left out.
TEXTS = """() => {
    const found = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
        const parent = walker.currentNode.parentElement, range = document.createRange();
        const clip = (parent.closest(".scroll, .legend, .matrix") ?? document.body).getBoundingClientRect();
        const size = parseFloat(getComputedStyle(parent).fontSize) * (parent.getScreenCTM?.().a ?? 1);
        range.selectNodeContents(walker.currentNode);
        for (const box of range.getClientRects())
            if (box.width && box.bottom <= clip.bottom && box.right <= clip.right)
                found.push([size, box.left, box.top, box.right, box.bottom]);
    }
    return found;
}"""


@pytest.mark.parametrize("width", [390, 1280])
def test_a_hundred_similar_names_stay_apart_and_all_text_is_readable(invent, report, visit, width):
    with visit(report(*invent(SPECIES, rounds=40, truth=True))) as page:
        page.set_viewport_size({"width": width, "height": 800})
        for names in ("#classes .name", ".matrix tbody th", ".matrix thead bdi"):
            assert page.locator(names).all_inner_texts() == SPECIES
        assert page.evaluate(OVERFLOWING.replace(".legend", ".legend, .name, bdi, td")) == []
        size, left, top, right, bottom = np.array(page.evaluate(TEXTS)).T
        assert size.min() >= 11
        across, down = (np.minimum.outer(b, b) - np.maximum.outer(a, a) for a, b in ((left, right), (top, bottom)))
        assert not np.triu((across > 1) & (down > 2), 1).any()


def test_the_top_says_how_good_the_result_is_and_what_to_do(invent, report, visit):
    run, predictions = invent(["a", "b", "c"], rounds=4, truth=True)
    run.rounds.amend({"error": 0.125, "balanced_accuracy": 0.75})
    run.truth["confusion"] = np.array([[90, 10, 0], [1, 6, 3], [0, 0, 0]])
    with visit(report(run, predictions)) as page:
        text = page.inner_text("#in-short")
    assert "error is 12.5%" in text and "balanced accuracy is 75.0%" in text
    assert (
        "weakest class is 'b': the model gets 6 right of its 10 unlabelled rows, and most often takes it for 'c'"
        in text
    )

    with visit(report(*invent(["a", "b", "c"], rounds=3), name="my run.h5")) as page:
        text = page.inner_text("#in-short")
    assert "'a': the model gets 3 right of its 4 labels" in text and "error is not known" in text
    assert (
        "autodal export 'my run.h5' --doubts -o doubts.csv" in text and "autodal answer 'my run.h5' doubts.csv" in text
    )


@pytest.mark.parametrize("shape", [(40,), (8, 12), (8, 12, 3), (4,)])
def test_a_doubted_signal_or_image_is_drawn(invent, report, visit, shape):
    run, predictions = invent(["a", "b"], rounds=2)
    size = np.prod(shape)
    run.data.schema = Schema([Column(f"x{at}") for at in range(size)], DataOptions(), shape=shape).to_json()
    ramp = np.linspace(-1, 1, size, dtype=np.float32)[None]
    run.data.columns, run.labels = int(size), Labels.of([0], id=["0"], features=ramp, class_=0, source="oracle")
    with visit(report(run, predictions)) as page:
        picture = page.locator("#doubted-labels .thumbnail")
        if shape == (4,):
            assert picture.count() == 0
        elif shape == (40,):
            points = picture.locator("polyline").get_attribute("points").split()
            assert (len(points), points[0], points[-1]) == (40, "0,40", "39,0")
        else:
            pixels = imread(io.BytesIO(base64.b64decode(picture.get_attribute("style").split(",")[1][:-1])))
            np.testing.assert_allclose(pixels, np.linspace(0, 1, size).reshape(shape), atol=0.005)


def test_an_axis_far_from_zero_is_counted_from_its_first_tick():
    svg = Chart(ticks(1e6, 1e6 + 0.3), ticks(0, 1), "true", "predicted").svg()
    assert ">true, counted from 1000000<" in svg and ">0.3<" in svg and ">predicted<" in svg
