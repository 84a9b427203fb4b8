"""The manual's examples run."""

import re
import shlex

import pytest

import sensfarm
from tests.conftest import ROOT, command

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(language, pages=PAGES):
    return [text for page in pages for text in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)]


@pytest.fixture(autouse=True)
def _in_a_clone(tmp_path, monkeypatch):
    (tmp_path / "configs").symlink_to(ROOT / "configs")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("text", examples("yaml"), ids=lambda text: text[:20])
def test_yaml(write, text):
    path = write("example.yaml", text)
    assert sensfarm.run(path).state == "complete" if "analyses:" in text else sensfarm.load_network(path).names


def test_commands_and_python(capsys):
    for line in "".join(examples("sh", PAGES[:1])).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        assert program == "make" or command(*arguments).returncode == 0
    for text in examples("python"):
        exec(text, {})
        assert capsys.readouterr().out


def test_the_demo():
    assert "In all: 4,005,712 scenarios, all ok" in command("run", "configs/demo.yaml").stdout


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
