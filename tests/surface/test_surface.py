"""The routes, commands, settings and library names that the user docs show all still hold."""

import pytest

from tests.surface import comparing, describing, documenting, recording

NAMES = ["api", "commands", "settings", "library"]


@pytest.fixture(scope="module")
def surfaces():
    return describing.surfaces()


@pytest.mark.parametrize("name", NAMES)
def test_nothing_that_is_recorded_is_broken_without_an_upgrade_step(surfaces, name):
    found = comparing.breaks(recording.recorded(name), surfaces[name])
    found = documenting.unnamed(found, documenting.changelog())
    assert not found, "\n".join(found)


def test_all_that_the_docs_newly_show_is_recorded(surfaces):
    """Else it would be released, and could then be broken unnoticed."""
    recorded = {name: recording.recorded(name) for name in NAMES}
    new = [
        f"{name}: {thing}"
        for name, surface in surfaces.items()
        for thing, attributes in documenting.shown(surface, documenting.user_docs()).items()
        if recorded[name].get(thing) != attributes
    ]
    assert not new, "\n".join(["Run `python -m tests.surface` to record these:", *new])


def test_the_environment_changes_no_description(surfaces, monkeypatch):
    for variable in ("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "STRONGROOM_DATA"):
        monkeypatch.setenv(variable, "/somewhere/else")
    assert describing.surfaces() == surfaces
    assert "/somewhere/else" not in str(surfaces)
