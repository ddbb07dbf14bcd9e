"""A Markdown extension that lists each package's public names, and turns formulas into MathML."""

import html
import importlib
import re
from types import ModuleType

from latex2mathml.converter import convert
from markdown import Extension, Markdown
from markdown.postprocessors import Postprocessor
from markdown.preprocessors import Preprocessor

FOLDED = ("BaseGallery", "SweepRecord")  # Private bases, whose members are public.
PACKAGE = re.compile(r"<!-- public names of (\S+) -->")
FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)


def entry(name: str, member: object) -> str:
    """A class or function is documented from its source, and a table by its names."""
    if isinstance(member, ModuleType):
        return ""
    if not callable(member):
        return f"### `{name}`\n\n" + ", ".join(f"`{one}`" for one in member)
    inherits = any(base.__name__ in FOLDED for base in getattr(member, "__bases__", ()))
    options = "\n    options: {inherited_members: true}" * inherits
    return f"::: {member.__module__}.{member.__name__}{options}"


class PublicNames(Preprocessor):
    """mkdocstrings cannot see the names of a package that loads them lazily."""

    def run(self, lines: list[str]) -> list[str]:
        def entries(match: re.Match[str]) -> str:
            package = importlib.import_module(match[1])
            names = sorted(package.__all__, key=str.lower)
            return "\n\n".join(entry(name, getattr(package, name)) for name in names)

        return PACKAGE.sub(entries, "\n".join(lines)).split("\n")


class Formulas(Postprocessor):
    """MathML needs no script."""

    def run(self, text: str) -> str:
        def render(match: re.Match[str]) -> str:
            display = "block" if match[1] == "div" else "inline"
            return convert(html.unescape(match[2]), display=display)

        return FORMULA.sub(render, text)


class Manual(Extension):
    def extendMarkdown(self, md: Markdown) -> None:
        md.preprocessors.register(PublicNames(md), "public_names", 40)
        md.postprocessors.register(Formulas(md), "formulas", 0)
