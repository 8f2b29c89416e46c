"""The labelling page, worked by keyboard in a real browser."""

import csv
import json
import shlex
import shutil

import numpy as np
import pytest

from autodal_mpi import api
from autodal_mpi.errors import InputError
from autodal_mpi.ingest.importing import import_pool
from autodal_mpi.labels.answers import record_answers
from autodal_mpi.labels.queries_file import page_html
from autodal_mpi.progress import Progress
from autodal_mpi.settings import Settings
from autodal_mpi.storage import runfile
from autodal_mpi.storage.csv_writing import escaped
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.run import DataSource, Questions, Run

# How high the drawn line runs in each pixel column that it crosses, from 0 to 1.
TRACE = """(canvas) => {
    const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const heights = [];
    for (let x = 0; x < width; x++) {
        const inked = [];
        for (let y = 0, at = 4 * x; y < height; y++, at += 4 * width) {
            if (data[at + 3] > 128 && data[at + 2] - data[at] > 100) inked.push(y);
        }
        if (inked.length) heights.push(1 - (inked[0] + inked.at(-1)) / 2 / height);
    }
    return heights;
}"""
PIXELS = "(canvas) => [...canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data]"


def heartbeats(count):
    """Normal beats are narrow, ventricular ones wide, and premature ones are soon followed by the next."""
    random, time = np.random.default_rng(0), np.arange(187)
    kinds = random.choice(list("NVS"), count, p=[0.6, 0.2, 0.2])
    width = np.where(kinds == "V", 12, 2.5) * random.uniform(0.9, 1.1, count)
    following = np.where(kinds == "S", 90, 150) + random.normal(0, 3, count)
    waves = [(30, width, 1), (65, 8, 0.2), (following, width, 1)]
    beats = sum(size * np.exp(-0.5 * ((time[:, None] - at) / spread) ** 2) for at, spread, size in waves).T
    return beats + random.normal(0, 0.01, beats.shape), kinds


def diagnose(heights):
    peak = heights > (heights.max() + heights.min()) / 2
    return "V" if peak.mean() > 0.18 else "S" if np.flatnonzero(peak)[-1] < 0.65 * len(peak) else "N"


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def type_class(page, name):
    press(page, "/")
    page.keyboard.insert_text(name)
    press(page, "Enter")


def download(page, folder, key="Control+s"):
    with page.expect_download() as started:
        press(page, key)
    started.value.save_as(folder / started.value.suggested_filename)
    return folder / started.value.suggested_filename


def save_to_downloads(page, folder):
    """As for a person: Chromium itself names the file, among those that the folder already holds."""
    session = page.context.new_cdp_session(page)
    session.send("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(folder)})
    before = set(folder.glob("*.csv"))
    press(page, "Control+s")
    for _ in range(3000):
        if new := [path for path in set(folder.glob("*.csv")) - before if path.stat().st_size]:
            return new[0]
        page.wait_for_timeout(20)
    raise TimeoutError


def saved_answers(page, folder):
    with download(page, folder).open(encoding="utf-8-sig", newline="") as file:
        return {line["id"]: line["label"] for line in csv.DictReader(file)}


@pytest.fixture
def batch(tmp_path):
    """A run that asks about all rows of `data`, and its page."""

    def make(data=None, classes=("cat", "dog"), source="oracle", fixed=False, **options):
        data = np.arange(10.0).reshape(5, 2) ** 2 if data is None else data
        pool = import_pool([data], tmp_path / "pool.h5", DataOptions(**options), Progress(quiet=True))
        run = Run(Settings(), DataSource(pool.fingerprint, pool.rows, pool.columns), classes=list(classes))
        rows, run.classes_fixed = np.arange(pool.rows), fixed
        guess = {"guess": classes[-1] if classes else "", "confidence": 0.87}
        run.ask(Questions.of(rows, id=pool.ids(rows), features=pool.features_at(rows), source=source, **guess))

        def write():
            page = page_html(run, pool, tmp_path / "run.h5")
            (tmp_path / "page.html").write_text(page, encoding="utf-8")
            return tmp_path / "page.html"

        return run, write

    return make


def test_fifty_heartbeats_are_labelled_from_their_drawings_and_recorded(autodal, browser, visit, tmp_path):
    beats, kinds = heartbeats(400)
    np.savez(tmp_path / "beats.npz", X=beats)
    autodal("run", "beats.npz", "-o", "my run.h5", "--batch", 50, "--classes", "N,S,V")

    def label(page, count):
        for _ in range(count):
            press(page, diagnose(np.array(page.eval_on_selector("canvas.trace", TRACE))).lower())

    with visit(tmp_path / "my run.queries.html") as page:
        label(page, 20)
    browser.restart()
    with visit(tmp_path / "my run.queries.html") as page:
        assert page.inner_text("#count") == "20 of 50 answered"
        label(page, 30)
        command = shlex.split(page.inner_text("#command"))
        download(page, tmp_path, "Enter")
    autodal(*command[1:])

    run = runfile.load(tmp_path / "my run.h5")
    assert len(run.labels) == 50
    assert run.names(run.labels.class_).tolist() == kinds[run.labels.row].tolist()
    with visit(tmp_path / "my run.queries.html") as page:
        assert page.inner_text("#count") == "0 of 50 answered"
        assert page.inner_text("#guess").startswith("Model's guess")


def test_every_way_to_answer(batch, visit, tmp_path):
    with visit(batch()[1]()) as page:
        press(page, "c", "ArrowRight", "Space", "Enter")
        assert saved_answers(page, tmp_path) == {"0": "cat", "2": "skip", "3": "dog"}
        type_class(page, " bird ")
        assert page.inner_text("#id").endswith("id 1")
        press(page, "ArrowLeft", "b")
        assert saved_answers(page, tmp_path) == {"0": "bird", "2": "skip", "3": "dog", "4": "bird"}
        press(page, "Backspace", "Control+z")
        assert page.locator("#classes .name").all_inner_texts() == ["cat", "dog"]
        page.click("#classes button >> text=cat")
        press(page, "Enter")
        assert saved_answers(page, tmp_path) == {"0": "cat", "1": "dog", "2": "skip", "3": "dog", "4": "cat"}


def test_a_held_key_labels_one_row(batch, visit):
    with visit(batch()[1]()) as page:
        for _ in range(3):
            page.keyboard.down("c")
        assert page.inner_text("#count") == "1 of 5 answered"


@pytest.mark.parametrize(
    ("classes", "keys"),
    [
        (["F", "N", "f"], ["F", "f", "n"]),
        (["tested_negative", "tested_positive"], ["n", "p"]),
        (["-1", "1", "10", "2"], ["a", "1", "2", "b"]),
    ],
)
def test_keys_are_easy_to_guess(batch, visit, classes, keys):
    with visit(batch(classes=classes)[1]()) as page:
        assert page.locator("#classes kbd").all_inner_texts() == keys


def test_a_later_class_takes_no_key_from_an_earlier_one(batch, visit):
    run, write = batch(classes=["dog"])
    with visit(write()) as page:
        press(page, "d")
    run.classes.append("deer")
    with visit(write()) as page:
        assert page.locator("#classes button").all_text_contents() == ["edeer", "ddog"]


def test_typed_names_are_checked(batch, visit, tmp_path):
    with visit(batch(classes=[])[1]()) as page:
        for name in ("F", "f", "?"):
            type_class(page, name)
            page.fill("#typed", "")
            press(page, "Escape")
        assert page.inner_text("#count") == "1 of 5 answered"
        type_class(page, "f")
        press(page, "Enter")
        assert saved_answers(page, tmp_path) == {"0": "F", "1": "f"}
    with visit(batch(classes=[f"Kind {number}" for number in range(100)], fixed=True)[1]()) as page:
        assert len(set(page.locator("#classes kbd").all_inner_texts())) == 62
        type_class(page, "kind 99")
        type_class(page, "kind 100")
        assert "not one of" in page.inner_text("#message")
        assert saved_answers(page, tmp_path) == {"0": "Kind 99"}


def test_progress_outlives_a_partial_answer_and_stays_within_its_run(batch, visit, tmp_path):
    run, write = batch()
    with visit(write()) as page, visit(write()) as other_tab:
        press(page, "c")
        record_answers(run, download(page, tmp_path))
        other_tab.wait_for_selector("#count >> text=1 of 5")
        press(other_tab, "ArrowRight", "d")
        page.wait_for_selector("#count >> text=2 of 5")
    with visit(write()) as page:
        assert saved_answers(page, tmp_path) == {"1": "dog"}
    with visit(batch()[1]()) as page:
        assert page.inner_text("#count") == "0 of 5 answered"


def test_an_audit_page_holds_no_guess(batch, visit):
    with visit(batch(source="audit")[1]()) as page:
        sheet = json.loads(page.text_content("#sheet"))
        assert (sheet["guesses"], sheet["confidence"]) == (None, None)
        press(page, "Enter")
        assert page.inner_text("#count") == "0 of 5 answered"


def test_a_shown_dataset_is_drawn_and_views_switch(batch, visit):
    photos = np.random.default_rng(0).integers(0, 256, (3, 10, 12), np.uint8)
    photos[:, 0, :2] = 0, 255
    data = {"X": np.array([[0.5, 2], [3, 1], [7, 4]]), "photo": photos}
    with visit(batch(data, show="photo")[1]()) as page:
        press(page, "ArrowRight")
        assert page.eval_on_selector("canvas.image", PIXELS)[::4] == photos[1].ravel().tolist()
        assert page.locator(".cells b").all_inner_texts() == ["3", "1"]
        page.fill(".panel input", "6")
        press(page, "Enter")
        page.wait_for_selector("canvas.image[height='20']")
        press(page, ".")
        page.reload()
        assert page.locator(".cells b").all_inner_texts()[:120] == list(map(str, photos[0].ravel()))


def test_user_text_stays_text(batch, visit, tmp_path, awkward_names):
    ids = [*awkward_names, "007", "-1", "'x", "@a", "+1 2"]
    with (tmp_path / "data.csv").open("w", encoding="utf-8", newline="") as file:
        lines = ([id, number**2, awkward_names[number % 2], id] for number, id in enumerate(ids))
        csv.writer(file).writerows([["id", "size", "<u>kind</u>", "<u>note</u>"], *lines])
    run, write = batch(tmp_path / "data.csv", awkward_names[:4], id="id", keep=("<u>note</u>",))
    with visit(write()) as page:
        assert page.locator(".cells span, .cells b").all_inner_texts() == ["size", "0", "<u>kind</u>", ids[0]]
        for id in ids:
            assert page.text_content("#id").endswith(id)
            assert page.text_content("#notes") == f"<u>note</u> {id}"
            assert page.locator("u, img").count() == 0
            type_class(page, id)
        assert saved_answers(page, tmp_path) == {escaped(id): escaped(id) for id in ids}
        record_answers(run, download(page, tmp_path))
    assert run.labels.id.tolist() == run.names(run.labels.class_).tolist() == ids


def test_the_page_reads_names_as_the_run_does(batch, visit, tmp_path):
    run, write = batch(classes=["true", "01", "normal", "skip"])
    with visit(write()) as page:
        for name in ("TRUE", "1", "Skip"):
            type_class(page, name)
        for name, message in [("#N/A", "no answer"), ("NA", "no answer"), ("nromal", "already a class “normal”")]:
            type_class(page, name)
            assert message in page.inner_text("#message")
            if name != "nromal":
                page.fill("#typed", "")
                press(page, "Escape")
        press(page, "Enter", "Space")
        record_answers(run, download(page, tmp_path))
    assert run.names(run.labels.class_).tolist() == ["true", "01", "skip", "nromal"]
    assert run.excluded.tolist() == [4]


def test_every_save_has_its_own_name_and_the_last_one_counts(browser, visit, tmp_path):
    (downloads := tmp_path / "Downloads").mkdir()
    X, path, quick = np.random.default_rng(0).normal(size=(40, 2)), tmp_path / "run.h5", {"evaluations": 1}
    first, second, third = api.run(X, path, batch=4, classes="cat,dog", **quick).waiting[:3]

    def labels_after(*answers, run=path):
        api.answer(run, *answers, record_only=True)
        stored = runfile.load(run)
        return dict(zip(stored.labels.id, stored.names(stored.labels.class_), strict=True))

    with visit(tmp_path / "run.queries.html") as page:
        press(page, "c", "c", "c")
        old = save_to_downloads(page, downloads)
        press(page, "Backspace", "ArrowLeft", "d")
        new = save_to_downloads(page, downloads)
        assert "(" not in new.name and page.inner_text("#message").endswith(f"autodal answer run.h5 {new.name}")

        (other := tmp_path / "other").mkdir()
        api.run(X, other / "run.h5", batch=4, **quick)
        with pytest.raises(InputError, match="another run"):
            api.answer(other / "run.h5", new)
        for file in (path, old, new):
            shutil.copy(file, other)
        assert labels_after(run=other / "run.h5") == {first: "cat", second: "dog"}
        assert labels_after(new) == labels_after(old) == {first: "cat", second: "dog"}

        labels_after({first: "dog"})
        press(page, "c")  # in what is now an old tab
        assert labels_after(save_to_downloads(page, downloads)) == {first: "dog", second: "dog", third: "cat"}
    browser.restart()  # which gives the downloads back to Playwright


def test_a_pool_of_text_alone_shows_its_text(batch, visit, tmp_path):
    lines = [f"the row that is number {row} says that {row**2} is its square" for row in range(40)]
    (tmp_path / "data.csv").write_text("\n".join(["message,label", *(f"{line}," for line in lines)]))
    with visit(batch(tmp_path / "data.csv", text=("message",))[1]()) as page:
        press(page, ".", "c")
        assert lines[1] in page.inner_text("#row")
