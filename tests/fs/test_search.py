"""Finding names anywhere under a folder."""

import unicodedata

import pytest

from app.fs.paths import as_text
from app.runtime.errors import InvalidRequestError, NotFoundError
from tests.fs.support import at, delete, move, put, put_many

ODD = "9%h_a+b &#.*"


async def pages(fs, text, folder="", limit=1000):
    page = await fs.search(at(folder), text, None, limit)
    yield page.items
    while page.end is not None:
        page = await fs.search(at(folder), text, page.end, limit)
        assert page.items
        yield page.items


async def found(fs, text, folder="", limit=1000):
    return [as_text(item.path) async for page in pages(fs, text, folder, limit) for item in page]


async def test_files_and_folders_are_found_at_any_depth_under_the_path(installation, fs):
    paths = ["Report.pdf", "work/reports/2024/old report", "work/reports/plan", "workshop/REPORT"]
    await put_many(fs, "", dict.fromkeys(paths, b""))
    expected = ["work/reports/2024/old report", "workshop/REPORT", "Report.pdf", "work/reports"]
    assert await found(fs, "report") == await found(fs, "report", limit=1) == expected
    assert await found(fs, "report", "work") == ["work/reports/2024/old report", "work/reports"]
    assert await found(fs, "work", "work") == []
    assert await found(await installation.home(), "report") == []
    for folder in ("missing", "Report.pdf"):
        with pytest.raises(NotFoundError):
            await found(fs, "a", folder)


async def test_a_match_ignores_case_and_accents_and_lies_within_one_name(fs):
    await put_many(fs, "odd", dict.fromkeys(["Straße", "Café", "ΟΔΟΣ", "ǰ", ODD], b""))
    for text, name in [
        ("STRASSE", "Straße"),
        ("ß", "Straße"),
        ("FÉ", "Café"),
        (unicodedata.normalize("NFD", "fé"), "Café"),
        ("fe", "Café"),
        ("δός", "ΟΔΟΣ"),
        ("δος", "ΟΔΟΣ"),
        ("J\N{COMBINING CARON}", "ǰ"),
        *[(text, ODD) for text in ("%", "_", "+b &#", ".*")],
    ]:
        assert await found(fs, text) == [f"odd/{name}"], text
    for text in ("nothing", "odd/cafe", "\0", "cafe\0j", "\N{COMBINING CARON}", "x" * 5000):
        assert await found(fs, text) == [], text


async def test_a_name_must_hold_every_word_in_any_order(fs):
    await put_many(fs, "", dict.fromkeys(["report.bin", "report.txt", "bin", "My Résumé"], b""))
    for text in ("report bin", " bin\t REPORT "):
        assert await found(fs, text) == ["report.bin"]
    assert await found(fs, "resume") == await found(fs, " ") == ["My Résumé"]
    with pytest.raises(InvalidRequestError, match="at most 32 words"):
        await found(fs, " ".join(map(str, range(33))))


async def test_a_search_follows_moves_and_leaves_out_the_trash(fs):
    await put_many(fs, "", {"a/b/note": b"", "note 2": b""})
    assert await found(fs, "note") == ["a/b/note", "note 2"]
    await move(fs, "a", "c")
    assert await found(fs, "note") == ["c/b/note", "note 2"]
    await fs.delete(at("c/b"))
    loose = await delete(fs, "note 2")
    assert await found(fs, "note") == []
    await fs.trash.restore(loose)
    assert await found(fs, "note") == ["note 2"]


async def test_equal_names_come_once_while_the_tree_changes(fs):
    paths, seen = [f"d{number}/same" for number in range(7)], []
    await put_many(fs, "", dict.fromkeys(paths, b""))
    async for page in pages(fs, "same", limit=2):
        seen += [as_text(item.path) for item in page]
        await fs.delete(page[-1].path)
        await put(fs, f"a same {len(seen)}")
    assert sorted(seen) == paths


async def test_a_damaged_name_hides_nothing_beside_or_under_it(installation, fs):
    folder = (await put(fs, "broken/note")).parent
    await put(fs, "note 2")
    installation.change_sealed_name(folder, lambda old: old[:-1])
    assert await found(fs, "note") == [f"damaged-name-{folder.id.hex()}/note", "note 2"]


@pytest.mark.parametrize("count", [2400, pytest.param(100_000, marks=pytest.mark.long)])
async def test_a_crowded_tree_is_searched_whole(installation, fs, count):
    made = installation.crowd(fs, "d", count, subfolders=count // 20)
    assert await found(fs, "FILE-") == made
    assert await found(fs, "99.t") == [path for path in made if "99.t" in path]
