"""The report's building blocks."""

from collections.abc import Iterable, Sequence

from autodal_mpi.report.markup import Markup, tag


def card(title: str, note: str, *body: Markup, wide: bool = False) -> Markup:
    heading = (tag("h2", title), tag("p", note, class_="soft"))
    return tag("section", *heading, *body, id=title.lower().replace(" ", "-"), class_="card wide" if wide else "card")


def nothing(reason: str) -> Markup:
    return tag("p", reason, class_="nothing")


def name(text: str, colour: str | None = None) -> Markup:
    """A user's text. It wraps and is never cut, as names may differ anywhere."""
    return tag("div", tag("i", style=f"background:{colour}") if colour else None, tag("bdi", text), class_="name")


def bar(share: float, text: str, colour: str = "var(--accent)") -> Markup:
    filled = tag("b", style=f"width:{100 * share:.1f}%;background:{colour}") if share else None
    return tag("div", tag("span", text), tag("div", filled), class_="meter")


def legend(entries: Iterable[Markup]) -> Markup:
    return tag("div", *entries, class_="legend")


def table(header: Sequence[str], lines: Iterable[Sequence[object]]) -> Markup:
    head = tag("thead", tag("tr", *(tag("th", title) for title in header)))
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in line)) for line in lines))
    return tag("div", tag("table", head, body), class_="scroll", tabindex=0)
