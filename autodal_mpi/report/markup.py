"""HTML in which every string is text unless it was built here, and the offline shell of both pages."""

import base64
import hashlib
from html import escape
from pathlib import Path


class Markup(str):
    """A string that is already HTML."""


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """`class_` becomes `class`, and `text_anchor` becomes `text-anchor`. A child that is None is left out."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"' for key, value in attributes.items()
    )
    inner = "".join(each if isinstance(each, Markup) else escape(str(each)) for each in children if each is not None)
    return Markup(f"<{name}{written}>{inner}</{name}>")


def asset(name: str) -> Markup:
    return Markup((Path(__file__).parent / "assets" / name).read_text(encoding="utf-8"))


def document(title: str, style: str, *body: Markup | None, script: str = "", connects: bool = False) -> str:
    """A whole page. Its policy lets it run no script but this one, and call only its own server, if it `connects`."""
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-{digest}'"
    policy += "; connect-src 'self'" * connects
    head = Markup(
        f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{policy}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
    )
    return "<!doctype html>\n" + tag(
        "html",
        tag("head", head, tag("title", title), tag("style", asset("base.css"), asset(style))),
        tag("body", *body, tag("script", Markup(script)) if script else None),
        lang="en",
    )
