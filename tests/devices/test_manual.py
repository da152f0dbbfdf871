import re
import shlex
from pathlib import Path

import click
import pytest

from rtdefocus.cli import main


@pytest.mark.parametrize("page", ["cameras.md", "viewer.md"])
def test_the_pages_name_only_commands_and_options_that_exist(page):
    """Most of them need a camera or run for ever, so other tests run their like."""
    lines = re.findall(r"(?m)^rtdefocus (.*)", Path(__file__).parents[2].joinpath("docs", page).read_text())
    assert lines
    for name, *words in (shlex.split(line, comments=True) for line in lines):
        assert main.get_command(click.Context(main), name).make_context(name, words).args == []
