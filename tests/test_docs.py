"""Runs the examples of the README and of each docs page, in order, in an empty folder."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

from deap_cluster.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def examples_of(page):
    """Python blocks, and the arguments of each `deap-cluster` command."""
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            yield code
        else:
            commands = (shlex.split(line, comments=True) for line in code.replace("\\\n", "").splitlines())
            yield from (words[1:] for words in commands if words[:1] == ["deap-cluster"])


@pytest.mark.parametrize(
    "page", [page for page in PAGES if list(examples_of(page))], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    names = {}
    for number, example in enumerate(examples_of(page)):
        if isinstance(example, list):
            assert main(example) == 0, example
        else:
            (script := tmp_path / f"example_{number}.py").write_text(example, "utf-8")
            names = runpy.run_path(str(script), names, "__main__")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", BLOCK.sub("", page.read_text("utf-8")))
    assert [target for target in targets if not (page.parent / target).exists()] == []
