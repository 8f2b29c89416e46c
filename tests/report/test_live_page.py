"""The live page in Chromium, and what both pages do about slips."""

import signal
from contextlib import ExitStack

import numpy as np
import pytest
from live_server import command, serving, waiting_run
from PIL import Image
from small_runs import labels_of

from autodal_mpi import api
from autodal_mpi.labels.answers import record_answers
from autodal_mpi.labels.queries_file import page_html
from autodal_mpi.settings import Settings
from autodal_mpi.storage import runfile
from autodal_mpi.storage.run import Doubts

PHONE = {"width": 390, "height": 740}


@pytest.fixture
def page(browser):
    page, faults = browser.context.new_page(), []
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: dialog.accept())
    yield page
    page.close()
    assert not faults


@pytest.fixture(params=["live", "offline"])
def either(request, page, tmp_path):
    """Opens a page on a new run, and gives a function that returns the answers as the run would get them."""
    with ExitStack() as stack:

        def open_page(*arguments, **options):
            run, pool = waiting_run(tmp_path, *arguments, **options)
            if request.param == "live":
                page.goto(stack.enter_context(serving(tmp_path, run, pool)).link)
            else:
                (tmp_path / "page.html").write_text(page_html(run, pool, tmp_path / "run.h5"), encoding="utf-8")
                page.goto((tmp_path / "page.html").as_uri())
            page.wait_for_selector("#row")

            def answers():
                if request.param == "live":
                    return saved(page, tmp_path)
                with page.expect_download() as started:
                    page.click("#save")
                started.value.save_as(tmp_path / "saved.csv")
                record_answers(run, tmp_path / "saved.csv")
                return labels_of(run)

            return answers

        yield open_page


def saved(page, folder):
    page.wait_for_selector("#link >> text=/^Saved/")
    return labels_of(runfile.load(folder / "run.h5"))


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_a_name_typed_without_a_slash_labels_one_row(either, page):
    answers = either()
    for name in ("bird", "cow", "d cow", "dog"):
        page.keyboard.type(name)
        press(page, "Enter")
        assert page.inner_text("#last").endswith(f": {name}.")
    assert answers() == {"0": "bird", "1": "cow", "2": "d cow", "3": "dog"}


def test_slips_label_nothing(either, page):
    answers = either()
    page.dblclick("#classes button >> text=cat")
    press(page, "ArrowLeft", "Enter")
    assert page.inner_text("#last") == "Kept your answer for id 0."
    page.fill("#typed", "half a na")
    page.click("#classes button >> text=dog")
    assert page.input_value("#typed") == ""
    assert answers() == {"0": "cat", "1": "dog"}


def test_keys_go_by_their_place_on_a_russian_keyboard(either, page):
    answers, session = either(), page.context.new_cdp_session(page)
    for key, code in [("\u0441", "KeyC"), ("\u0432", "KeyD"), (".", "Slash")]:
        session.send("Input.dispatchKeyEvent", {"type": "keyDown", "key": key, "code": code, "text": key})
    page.keyboard.insert_text("жук")
    press(page, "Enter")
    assert answers() == {"0": "cat", "1": "dog", "2": "жук"}


def test_a_phone_needs_no_keyboard_and_hides_nothing(either, page):
    page.set_viewport_size(PHONE)
    name = "premature ventricular contraction of the second kind"
    answers = either(classes=["cat", name])
    assert name in page.inner_text("#guess") and not page.locator("kbd:visible").count()
    fits = (
        "(all) => all.every((e) => e.getBoundingClientRect().right <= 390 && e.getBoundingClientRect().bottom <= 740)"
    )
    assert page.eval_on_selector_all("#guess, #controls button, #typed", fits)
    assert page.eval_on_selector("#guess", "(guess) => guess.scrollWidth <= guess.clientWidth")
    page.click("#accept")
    page.fill("#typed", "bird")
    page.click("#enter")
    assert answers() == {"0": name, "1": "bird"}
    before = page.inner_text("footer")
    page.set_viewport_size({"width": 800, "height": 600})
    page.evaluate("new Promise(requestAnimationFrame)")
    assert page.inner_text("footer") == before


def test_numbers_are_typed(either, page):
    answers = either(classes=[], guess="2.5", settings=Settings(task="number"))
    assert page.inner_text("#guess") == "Model's guess: 2.5 ± 0.87"
    for text in ("-1,5", ".25", "3 mm"):
        page.keyboard.type(text)
        press(page, "Enter")
    assert "no number" in page.inner_text("#message")
    page.fill("#typed", "")
    press(page, "Backspace", "Space")
    page.click("#accept")
    assert answers() == {"0": "-1.5", "2": "2.5"}


@pytest.mark.parametrize("show", [None, "picture"])
def test_text_and_pictures_come_first_and_stay_text(either, page, tmp_path, tmp_path_factory, show):
    outside = tmp_path_factory.mktemp("outside") / "b.png"
    for path in (tmp_path / "a.png", outside):
        Image.new("RGB", (1600, 400), "red").save(path)
    (tmp_path / "c.png").write_text("no picture")
    text = "<u>a message</u> <img src=x onerror=alert(1)> of some length"
    lines = [f"{text},{name},{row**2}" for row, name in enumerate(["a.png", outside, "c.png"])]
    (tmp_path / "data.csv").write_text("\n".join(["message,picture,x", *lines]))
    either(tmp_path / "data.csv", keep=("message", "picture"), show=show)
    assert page.inner_text("#leading p") == text and not page.locator("u").count()
    page.wait_for_function("() => document.querySelector('#leading img').naturalWidth === 800")
    for pictures in (int(bool(show)), 0):
        press(page, "c")
        assert page.locator("img").count() == pictures


def test_answers_given_while_not_connected_arrive_later(page, tmp_path):
    run, pool = waiting_run(tmp_path)
    with serving(tmp_path, run, pool) as server:
        page.goto(server.link)
        page.wait_for_selector("#row")
        press(page, "c")
        assert saved(page, tmp_path) == {"0": "cat"}
    press(page, "d", "c", "Backspace")
    page.wait_for_selector("#trouble >> text=/Not connected.*on the server: 3/")
    with serving(tmp_path, runfile.load(tmp_path / "run.h5"), pool, port=server.port) as server:
        page.wait_for_selector("#trouble >> text=link is not valid")
        page.goto(server.link)
        assert saved(page, tmp_path) == {"0": "cat", "1": "dog"}
        assert page.inner_text("#id") == "id 2"


def test_later_back_and_a_second_look(page, tmp_path):
    run, pool = waiting_run(tmp_path)
    record_answers(run, {"30": "cat", "31": "dog"})
    run.doubts = Doubts.of([30], label="cat", doubt=0.9, suggested="dog")
    with serving(tmp_path, run, pool) as server:
        page.goto(server.link)
        page.wait_for_selector("#row")
        press(page, "ArrowRight", "c", "ArrowLeft", "d")
        assert page.inner_text("#id") == "id 2"
        page.click("#advice")
        page.click("#doubts >> text=id 30: cat, or dog?")
        assert page.inner_text("#answer") == "cat"
        press(page, "d")
        assert (page.inner_text("#id"), saved(page, tmp_path)) == ("id 2", {"1": "dog", "30": "dog"})
        press(page, "Backspace")
        assert saved(page, tmp_path)["30"] == "cat"


def test_a_copied_run_has_its_own_progress(page, tmp_path):
    run, pool = waiting_run(tmp_path)
    for name in ("first", "copy"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "page.html").write_text(page_html(run, pool, tmp_path / "run.h5"), encoding="utf-8")
        page.goto((tmp_path / name / "page.html").as_uri())
        assert page.inner_text("#count") == "0 of 40 answered"
        press(page, "c")


def test_two_people_label_a_real_run(autodal, browser, page, tmp_path):
    X = np.random.default_rng(0).normal(size=(200, 2))
    api.run(X, tmp_path / "run.h5", budget=20, classes="left,right", evaluations=1, quiet=True)
    with (
        command(autodal, "--by", "ann,bob", "--overlap", 0.25) as (process, links, _),
        browser.context.new_page() as other,
    ):
        for each, link in zip((page, other), links, strict=True):
            each.goto(link)

        def is_done():
            for each in (page, other):
                if each.is_visible("#row"):
                    press(each, "r" if float(each.locator(".cells b").first.inner_text()) > 0 else "l")
            return len(runfile.load(tmp_path / "run.h5").votes) == 25

        autodal.wait_until(is_done)
        page.wait_for_selector("#outcome >> text=Done: the budget is spent")
        process.send_signal(signal.SIGINT)
        autodal.finish(process)
    run = runfile.load(tmp_path / "run.h5")
    assert (run.spent, set(run.votes.who)) == (20, {"ann", "bob"})
    assert run.answers_in(run.labels).tolist() == np.where(X[run.labels.row, 0] > 0, "right", "left").tolist()


def test_among_many_classes_a_name_of_keys_alone_labels_one_row(either, page):
    answers = either(classes=[f"{letter} kind" for letter in "abcdefghijklmnopqrstuvwxyz"])
    page.keyboard.type("owl")
    press(page, "Enter")
    assert page.input_value("#typed") == "owl"
    press(page, "Enter")
    page.fill("#typed", "q k")
    assert page.locator("#classes button:visible .name").all_inner_texts() == ["q kind"]
    assert list(answers().values()) == ["owl"]
