"""The report: one self-contained page without scripts, from the run file alone."""

from collections.abc import Iterator
from pathlib import Path

from autodal_mpi.report import label_cards, learning_cards, truth_cards, wording
from autodal_mpi.report.charts import colour
from autodal_mpi.report.findings import findings
from autodal_mpi.report.markup import document, tag
from autodal_mpi.report.summary import Summary, in_reading_order, summary_of
from autodal_mpi.report.wording import count, percent
from autodal_mpi.storage import runfile
from autodal_mpi.storage.run import Run

_TRUTH = {
    "error": ("Error", "of all rows, against their true labels"),
    "accuracy": ("Accuracy", "on the unlabelled rows"),
    "balanced_accuracy": ("Balanced accuracy", "the same, with every class weighing alike"),
}


def report_page(path: str | Path) -> str:
    run = runfile.load(path)
    summary = summary_of(run, path)
    # What was counted against the truth belongs to the predictions, and is obsolete with them.
    truth = run.truth if run.predicted else {}
    names = in_reading_order({*run.classes, *truth.get("classes", ())})
    colours = {name: colour(index) for index, name in enumerate(names)}
    cards = [
        learning_cards.found_so_far(run),
        learning_cards.learning_curve(run, summary),
        label_cards.overview(run, colours),
        *(truth_cards.cards(truth, colours) if truth else []),
        label_cards.classes(summary, colours),
        label_cards.doubted(run, summary, colours),
        learning_cards.search_history(run),
        learning_cards.settings(summary),
        label_cards.audits(summary, colours),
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


def _headlines(run: Run, summary: Summary) -> Iterator[tuple[str, str, str]]:
    details = filter(None, [wording.sources(summary), wording.set_aside(summary)])
    yield "Labels", f"{summary['labels']:,}", "; ".join(details) or "none yet"
    truth = summary["truth"]
    for key, (title, detail) in _TRUTH.items():
        if truth and summary["labels"] and truth[key] is not None:
            yield title, percent(truth[key]), detail
    if audit := wording.latest_audit(summary):
        detail = f"in round {audit['round']}; 95% interval {wording.interval(audit)}"
        yield "Audited accuracy", percent(audit["accuracy"]), detail
    elif not truth:
        yield "Accuracy", "unknown", "until an audit measures it"
    if summary["moved"]:
        added = count(max(int(run.rounds["labels"][-1] - run.rounds["labels"][-2]), 0), "label")
        yield "Last round", percent(summary["moved"][-1]), f"of predictions changed, on adding {added}"
    if summary["unreached"] and summary["labels"]:
        yield "Unreached", f"{summary['unreached']:,}", "rows have no path to a label in the graph"
    yield "Rounds", f"{summary['rounds']:,}", f"{count(summary['evaluations'], 'setting')} tried"
