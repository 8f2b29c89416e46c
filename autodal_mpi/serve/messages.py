"""What a page sends, checked."""

from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

_LONGEST_LIST = 200
_LONGEST_TAB = 32


class Given(NamedTuple):
    id: str
    label: str | None  # None takes the answer back
    tab: str  # in which it was given
    order: int  # among that tab's answers
    age: int  # milliseconds since then


class Visit(NamedTuple):
    tab: str
    answers: list[Given]
    holding: list[str]  # ids that have been shown, and wait for an answer
    passed: list[str]
    have: list[str]  # the page can draw these already


def visit_of(body: Any) -> Visit:
    """Raises KeyError, TypeError or ValueError on anything that the page would not send."""
    answers = [
        Given(
            _typed(each["id"], str),
            None if each["label"] is None else _typed(each["label"], str),
            _tab(each["tab"]),
            _count(each["order"]),
            _count(max(each["age"], 0)),
        )
        for each in _listed(body["answers"], dict)
    ]
    return Visit(_tab(body["tab"]), answers, *(_listed(body[name], str) for name in ("holding", "passed", "have")))


def _typed(value: Any, kind: type[T]) -> T:
    if type(value) is not kind:
        raise TypeError
    return value


def _listed(values: Any, kind: type[T]) -> list[T]:
    if len(_typed(values, list)) > _LONGEST_LIST:
        raise ValueError
    return [_typed(value, kind) for value in values]


def _tab(value: Any) -> str:
    if not _typed(value, str).isalnum() or len(value) > _LONGEST_TAB:
        raise ValueError
    return str(value)


def _count(value: Any) -> int:
    if not 0 <= _typed(value, int) < 2**53:
        raise ValueError
    return int(value)
