"""The README and the library's pages do what they say, and every page's links lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from rtdefocus.cli import main
from rtdefocus.devices.simulated.simulation import Simulation
from rtdefocus.files.images import write_image

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S))


def anchors(page):
    return {
        re.sub(r"[^\w\- ]", "", line).lower().replace(" ", "-")
        for line in re.findall(r"(?m)^#+ (.*)", page.read_text())
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists() and (not anchor or anchor in anchors(target)), (path, anchor)


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


@pytest.mark.parametrize("page", ["docs/python.md", "docs/training.md"])
def test_the_snippets_run(page):
    code = blocks(page, "python")
    assert "assert " in code
    exec(code, {})


def test_the_readmes_subscriber_prints_a_map(start_daemon):
    command = [sys.executable, "-c", blocks("README.md", "python"), start_daemon().publish]
    assert re.fullmatch(r"\[\[.*\]\] D\n", subprocess.check_output(command, text=True), re.S)


@pytest.mark.slow
def test_the_training_commands_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("calibration").symlink_to(ROOT / "calibration")
    write_image("photo.png", Simulation().picture()[0])
    for line in blocks("docs/training.md", "sh").splitlines():
        words = shlex.split(line)[1:]
        result = CliRunner().invoke(main, words + ["--effort", "0.02"] * (words[0] == "train"))
        assert result.exit_code == 0, (line, result.output)
    assert {"camera.png", "overlay.png", "tiles.npz"} <= {path.name for path in tmp_path.iterdir()}
