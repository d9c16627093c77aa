"""Sizes as people type them, in settings and on the command line."""

import json
import re
from pathlib import Path

import pytest

from app.cli.options import load_settings
from app.runtime.errors import StartError
from app.runtime.sizes import parse_size

CASES = json.loads(Path(__file__).with_name("sizes.json").read_text())


@pytest.mark.once
@pytest.mark.parametrize(("text", "size"), CASES["read"].items())
def test_a_size_is_read_as_typed(text, size, monkeypatch):
    monkeypatch.setenv("STRONGROOM_MAX_FILE_SIZE", text)
    assert parse_size(text) == load_settings().max_file_size == size


@pytest.mark.once
@pytest.mark.parametrize(("text", "cause"), CASES["refused"].items())
def test_an_unclear_size_is_refused_with_the_cause(text, cause):
    with pytest.raises(StartError, match=re.escape(cause)):
        load_settings(max_file_size=text)
