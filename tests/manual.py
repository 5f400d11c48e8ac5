"""The examples in the manual, for tests to run."""

import re
import shlex

from tests.support import ROOT


def _blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)


def example(page, language):
    return _blocks(page, language)[0]


def commands(page):
    """The arguments of each `promptparry` line in the page's shell blocks."""
    lines = [shlex.split(line, comments=True) for block in _blocks(page, "sh") for line in block.splitlines()]
    return [words[1:] for words in lines if words[0] == "promptparry"]
