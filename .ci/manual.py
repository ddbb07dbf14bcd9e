"""MkDocs hooks: list each package's public names, and turn formulas into MathML."""

import html
import importlib
import re

from latex2mathml.converter import convert

PACKAGE = re.compile(r"<!-- public names of (\S+) -->")
FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)


def on_page_markdown(markdown: str, **_: object) -> str:
    """mkdocstrings cannot see the names of a package that loads them lazily."""

    def entries(match: re.Match[str]) -> str:
        package = importlib.import_module(match[1])
        members = (getattr(package, name) for name in sorted(package.__all__, key=str.lower))
        return "\n\n".join(
            f"::: {one.__module__}.{one.__name__}" for one in members if callable(one)
        )

    return PACKAGE.sub(entries, markdown)


def on_page_content(content: str, **_: object) -> str:
    def render(match: re.Match[str]) -> str:
        return convert(html.unescape(match[2]), display="block" if match[1] == "div" else "inline")

    return FORMULA.sub(render, content)
