"""Only what the docs show is guarded, and only the changelog's upgrade steps excuse a break."""

import pytest

from tests.surface import documenting

DOCS = """
`POST /tokens` takes `{label}`. The word secret is in no code span. Set `WORKERS`.

```sh
strongroom user add ann --admin
```
"""
LABEL = "POST /api/v1/tokens > body > application/json > label"


@pytest.mark.parametrize(
    ("name", "is_shown"),
    [
        (LABEL, True),
        ("POST /api/v1/tokens > 201", True),
        ("POST /api/v1/tokens > body > application/json > secret", False),
        ("POST /api/v1/teams > body > application/json > label", False),
        ("strongroom user add > NAME", True),
        ("strongroom user add > --admin", True),
        ("strongroom user add > --ad", False),
        ("strongroom user list", False),
        ("settings > STRONGROOM_WORKERS", True),
        ("settings > STRONGROOM_PIN_WORKERS", False),
    ],
)
def test_a_thing_is_guarded_if_the_docs_show_it_and_its_wholes(name, is_shown):
    assert documenting.shown({name: {}}, DOCS) == ({name: {}} if is_shown else {})


@pytest.mark.parametrize(
    ("changelog", "is_named"),
    [
        ("## New\n### Upgrading\n- Drop `label` from\n  `POST /tokens`.\n", True),
        ("## New\n### Upgrading\n- Drop `label`.\n- Mind `POST /tokens`.\n", False),
        ("## New\n### Upgrading\n- None.\n### Added\n- `label` in `POST /tokens`.\n", False),
        ("## New\n## Old\n### Upgrading\n- Drop `label` from `POST /tokens`.\n", False),
    ],
)
def test_a_break_needs_an_upgrade_step_in_the_newest_release(changelog, is_named):
    breaks = [f"{LABEL}: is gone"]
    assert documenting.unnamed(breaks, changelog) == ([] if is_named else breaks)
