"""One Markdown page of the claims and of every figure behind them."""

from dataclasses import asdict

from benchmarks.reproduce.claims import ABLATIONS, COMPARISONS, claim_rows
from benchmarks.reproduce.measured import NAMES, SHOWN, Measured
from benchmarks.reproduce.protocol import ABNORMAL, DELAYS, FREED, Protocol, Task
from benchmarks.results import markdown_table

KEY = """Cells give the mean in percent, its 95% interval and the number of runs.
A star marks a tool that refused so few labels or found no model in some run, and got the commonest label there."""
FIGURES = {
    "Accuracy on the small sets": ("figure-2", "figure-3"),
    "Accuracy by evaluations": ("figure-4",),
    "Precision-recall areas": ("figure-5",),
    "The noisy variants": ("figure-5-noisy",),
    "Accuracy in the ablation": ("ablation",),
}


def describe(cell: Task) -> str:
    extras = [f"{getattr(cell, name)} {name}" for name in ("evaluations", "shards") if getattr(cell, name)]
    return ", ".join([cell.data, f"{100 * cell.share:g}%", *extras])


def table(measured: Measured, rows: list[tuple[str, Task, str]], methods: tuple[str, ...] = SHOWN) -> str:
    methods = tuple(method for method in methods if any(measured.runs(cell, method) for _, cell, _ in rows))
    cells = [[title, *(measured.cell_text(cell, method, key) for method in methods)] for title, cell, key in rows]
    return markdown_table(["", *(NAMES.get(name, name) for name in methods)], cells) if methods else "Not measured.\n"


def accuracies(measured: Measured, part: str, methods: tuple[str, ...] = SHOWN) -> str:
    cells = sorted(measured.settings(part))
    return table(measured, [(describe(cell), cell, "accuracy") for cell in cells], methods)


def details(measured: Measured, cell: Task, areas: str = "") -> str:
    keys = ["accuracy", "balanced_accuracy", *(f"area_{name}" for name in areas)]
    return table(measured, [(f"{describe(cell)}: {key.replace('_', ' ')}", cell, key) for key in keys])


def costs(measured: Measured) -> str:
    rows = []
    for part in DELAYS:
        cells = measured.protocol.cells(part)
        done = [cell for cell in cells if measured.runs(cell, cell.method)]
        seconds = sum(measured.mean(cell, cell.method, "seconds") for cell in done)
        rows.append([part, f"{len(done)} of {len(cells)}", f"{seconds / 60:.1f}"])
    return markdown_table(["Part", "Cells with a run", "CPU minutes for one run of those"], rows)


def page(measured: Measured) -> str:
    usual = asdict(Protocol())
    changes = [f"{name} = {value}" for name, value in asdict(measured.protocol).items() if value != usual[name]]
    verdicts = ["The paper says", "Measured, `--method paper`", "Verdict"]
    sections = {
        "Protocol": f"Reduced from the full protocol: {'; '.join(changes)}.\n" if changes else "The full protocol.\n",
        "Claims": markdown_table(
            [*verdicts, "Measured, default", "Verdict"], claim_rows(measured, COMPARISONS, ("paper", "default"))
        ),
        "Claims of the ablation": markdown_table(verdicts, claim_rows(measured, ABLATIONS, ("paper",))),
        "Accuracy on the small sets": f"{KEY}\n\n{accuracies(measured, 'cells')}",
        "Accuracy by evaluations": accuracies(measured, "iterations"),
        "Accuracy on the heartbeats": accuracies(measured, "heartbeats"),
        "Precision-recall areas": details(measured, measured.curve_setting("heartbeats"), ABNORMAL),
        "The noisy variants": details(measured, measured.curve_setting("noisy"), ABNORMAL),
        "Accuracy by shards": accuracies(measured, "shards"),
        "Patients held out": details(measured, measured.settings("patients")[0]),
        "Accuracy in the ablation": accuracies(measured, "ablation", (*FREED, "paper-knn")),
        "Cost": costs(measured),
    }
    for title, names in FIGURES.items():
        sections[title] += "".join(f"\n![{name.replace('-', ' ')}]({name}.png)\n" for name in names)
    return "# The paper's claims, measured\n" + "".join(f"\n## {title}\n\n{text}" for title, text in sections.items())
