"""Names as a file manager compares them."""

import re

from hypothesis import given
from hypothesis import strategies as st

from app.fs.collation import fold, sort_keys
from app.fs.name_index import name_key

IN_ORDER = [
    *["0", "00", "1", "02", "2", "10", "9" * 30, "1" + "0" * 30],
    *["a", "Ärger", "b", "Émile", "eva", "Łódź", "m", "Øre", "p"],
    *["scan", "scan 3", "scan.1", "Scan2", "scan2b", "scan10", "scan010a", "scana"],
    *["v1.2.9", "v1.2.10", "v1.10.0", "z"],
]


def test_numbers_count_by_value_and_accents_and_case_do_not():
    assert sorted(set(IN_ORDER), key=name_key) == IN_ORDER


def test_a_mark_that_makes_another_letter_is_kept():
    assert [fold(text) for text in ("が", "कु", "한", "İSTANBUL")] == ["が", "कु", "한", "istanbul"]


@given(st.lists(st.text("0019a é\u0301ß²", max_size=8), max_size=5))
def test_the_keys_of_many_names_are_those_of_each(names):
    def counted(number):
        digits = b"%d" % int(number[0])
        return b"0%c%b" % (len(digits), digits)

    expected = [re.sub(rb"[0-9]+", counted, fold(name).encode()) for name in names]
    assert [sort_keys(name) for name in names] == expected
    assert sort_keys("\0".join(names)) == b"\0".join(expected)
