"""Normalising a run of combining marks takes quadratic time, so each text is measured first."""

import asyncio
import unicodedata

import pytest

from app.accounts import passwords, records, teams, token_scopes
from app.accounts.records import Account
from app.runtime.errors import InvalidNameError, InvalidRequestError, NotFoundError
from app.runtime.settings import Settings

MARKS = "a" + "\u0301\u0316" * 40_000


@pytest.fixture(autouse=True)
def _refuse_to_normalise_long_texts(monkeypatch):
    normalize = unicodedata.normalize

    def checked(form, text):
        assert len(text) <= 4096
        return normalize(form, text)

    monkeypatch.setattr(unicodedata, "normalize", checked)


def test_a_long_password_is_refused():
    assert not asyncio.run(passwords.verify(passwords.hash_new("long enough"), MARKS))
    with pytest.raises(InvalidRequestError):
        passwords.hash_new(MARKS)


def test_the_longest_name_and_password_work_when_typed_decomposed():
    name, password = "\u1f82" * 64, "\u1f82" * passwords.LONGEST
    typed_name, typed_password = (unicodedata.normalize("NFD", each) for each in (name, password))
    assert records.check_name(f" {typed_name} ") == name
    assert asyncio.run(passwords.verify(passwords.hash_new(password), typed_password))
    assert records.canonical_name(typed_name + MARKS) != name


def test_a_long_name_or_path_is_refused():
    account = Account(b"account", "ann", False, b"home")
    with pytest.raises(InvalidRequestError):
        records.check_name(MARKS)
    with pytest.raises(InvalidNameError):
        teams.check_name(MARKS, Settings.model_construct())
    assert teams.space_named(None, None, MARKS) is None
    with pytest.raises(NotFoundError):
        token_scopes.resolve(None, None, account, "full", MARKS, None)
    with pytest.raises(InvalidRequestError):
        token_scopes.resolve(None, None, account, "full", None, MARKS)
