import re

import pytest

from tests.dav.support import run
from tests.support import program


@pytest.mark.parametrize("drive", ["dav", "cloud"])
def test_all_of_litmus_passes(drive, request, tmp_path):
    client = request.getfixturevalue(drive)
    command = program("litmus"), "-k", f"{client.url}/", client.name, client.token
    output = run(*command, home=tmp_path).stdout
    counts = re.findall(r"of (\d+) tests run: (\d+) passed", output)
    assert [sum(map(int, column)) for column in zip(*counts, strict=True)] == [104, 104], output
    assert "WARNING" not in output, output
