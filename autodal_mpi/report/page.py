"""The report: one self-contained page without scripts, from the run file alone."""

from collections.abc import Iterator
from pathlib import Path

from autodal_mpi.report import label_cards, learning_cards, number_cards, truth_cards, wording
from autodal_mpi.report.charts import colour
from autodal_mpi.report.findings import findings
from autodal_mpi.report.markup import Markup, document, tag
from autodal_mpi.report.summary import Summary, in_reading_order, summary_of
from autodal_mpi.report.wording import count, percent
from autodal_mpi.storage import runfile
from autodal_mpi.storage.run import Run


def report_page(path: str | Path, run: Run | None = None) -> str:
    run = run or runfile.load(path)
    summary = summary_of(run, path)
    cards = [
        *(_number_cards(run, summary) if run.numeric else _class_cards(run, summary)),
        label_cards.people(summary),
        learning_cards.search_history(run),
        learning_cards.settings(summary),
        learning_cards.time_taken(summary),
    ]
    title = Path(path).name
    header = tag(
        "header",
        tag("h1", title, " ", tag("span", summary["state"], class_=f"state {summary['state']}")),
        tag("p", f"{wording.data(summary)} · {wording.state(summary | {'file': title})}", class_="soft"),
    )
    tiles = (
        tag("div", tag("h2", label), tag("b", figure), tag("p", detail, class_="soft"), class_="card")
        for label, figure, detail in _headlines(run, summary)
    )
    versions = ", ".join(f"{name} {version}" for name, version in run.versions.items())
    return document(
        f"{title} · autodal report",
        "report.css",
        header,
        *(tag("p", text[0].upper() + text[1:], class_="card warning") for text in summary["warnings"]),
        findings(summary | {"file": title}),
        tag("div", *tiles, class_="tiles"),
        tag("main", *cards),
        tag("footer", tag("p", wording.method(summary)), tag("p", versions), class_="soft"),
    )


def _class_cards(run: Run, summary: Summary) -> list[Markup | None]:
    # What was counted against the truth belongs to the predictions, and is obsolete with them.
    truth = run.truth if run.predicted else {}
    names = in_reading_order({*run.classes, *truth.get("classes", ())})
    colours = {name: colour(index) for index, name in enumerate(names)}
    return [
        learning_cards.found_so_far(run),
        learning_cards.learning_curve(run, summary),
        label_cards.overview(run, colours),
        *(truth_cards.cards(truth, colours) if truth else []),
        label_cards.classes(summary, colours),
        label_cards.doubted(run, summary, colours),
        label_cards.audits(summary, colours),
    ]


def _number_cards(run: Run, summary: Summary) -> list[Markup | None]:
    return [
        number_cards.best_so_far(run),
        number_cards.learning_curve(run),
        number_cards.predicted_against_true(run),
        *number_cards.maps(run),
        label_cards.doubted(run, summary, {}),
        number_cards.audits(summary),
    ]


def _headlines(run: Run, summary: Summary) -> Iterator[tuple[str, str, str]]:
    details = filter(None, [wording.sources(summary), wording.set_aside(summary)])
    yield "Labels", f"{summary['labels']:,}", "; ".join(details) or "none yet"
    if summary["labels"]:
        yield from wording.true_figures(summary)
    if not (audit := wording.latest_audit(summary)):
        if not summary["truth"]:
            yield "Error" if run.numeric else "Accuracy", "unknown", "until an audit measures it"
    elif run.numeric:
        yield "Audited error", wording.value(audit["rmse"]), f"root mean square, in round {audit['round']}"
    else:
        detail = f"in round {audit['round']}; 95% interval {wording.interval(audit)}"
        yield "Audited accuracy", percent(audit["accuracy"]), detail
    if summary["moved"]:
        added = count(max(int(run.rounds["labels"][-1] - run.rounds["labels"][-2]), 0), "label")
        yield "Last round", percent(summary["moved"][-1]), f"{wording.movement(summary)}, on adding {added}"
    if summary["unreached"] and summary["labels"]:
        yield "Unreached", f"{summary['unreached']:,}", "rows have no path to a label in the graph"
    yield "Rounds", f"{summary['rounds']:,}", f"{count(summary['evaluations'], 'setting')} tried"
