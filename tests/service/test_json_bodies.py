"""What a JSON body may cost, before anyone knows who sent it."""

import contextlib
import json

import pytest

from tests.site import problem
from tests.support import eventually

pytestmark = pytest.mark.once

JSON = {"Content-Type": "application/json"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    "body",
    [{f"{n:x}": 0 for n in range(30_000)}, [[]] * 30_000, ["\\", "\u2200", *[0] * 30_000]],
    ids=["keys", "lists", "after odd strings"],
)
def test_a_body_of_very_many_values_is_refused(shared_site, body, encoding):
    content = json.dumps(body, ensure_ascii=False).encode(encoding)
    with shared_site.client() as anyone:
        reply = anyone.post("session", content=content, headers=JSON)
    assert (problem(reply)[0], "JSON values" in reply.text) == (413, True)


def test_what_a_string_holds_does_not_count(api):
    api.store("f")
    assert "JSON values" not in api.move('",[{' * 5000, "g").text
    padded = b" " * 500_000 + b'{"from": "f", "to": "g"}'
    api.post("move", content=iter([padded[:9], padded[9:]]), headers=JSON).raise_for_status()


def test_stalled_large_bodies_are_bounded_and_keep_no_ordinary_request_out(site):
    def large():
        return api.post("session", content=b"{}".ljust(900_000), headers=JSON).status_code

    with site.start().new_client() as api:
        api.store("f")
        with contextlib.ExitStack() as stalled:
            head = ("POST session", "Content-Length: 1048576", "Expect: 100-continue")
            statuses = [stalled.enter_context(api.raw(*head)).status() for _ in range(10)]
            assert statuses == [100] * 8 + [503] * 2
            assert large() == 503
            api.move("f", "g").raise_for_status()
        eventually(lambda: large() == 400)
