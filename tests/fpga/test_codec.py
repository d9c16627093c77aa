"""The codec and the session, with no port: examples, and fuzzing."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offload import DeviceError
from offload.devices.fpga.jobs import Job
from offload.devices.fpga.packets import FILLER, MOST_PAYLOAD, Decoder, Kind, LinkError, Packet
from offload.devices.fpga.session import Greeting, Session
from tests.support import noise

payloads = st.binary(max_size=40) | st.sampled_from([b"\xa5" * 30, noise(MOST_PAYLOAD)])
packets = st.builds(
    Packet, st.sampled_from(Kind), st.integers(0, 255), st.integers(0, 65535), payloads
)


def decode(stream, step):
    """All the packets, with None for each complaint."""
    decoder, found = Decoder(), []
    for start in range(0, len(stream), step):
        decoder.feed(stream[start : start + step])
        while True:
            try:
                if (packet := decoder.take()) is None:
                    break
            except LinkError:
                packet = None
            found.append(packet)
    return found


def test_a_packet_is_as_the_page_shows_it():
    assert bytes(Packet(Kind.HELLO, 0, 0x1234)).hex(" ") == "a5 01 00 12 34 00 00 5e a0 ec a3"


@given(st.lists(packets, max_size=5), st.sampled_from([1, 7, 10_000]))
def test_packets_survive_any_cutting_and_filler_between_them(sent, step):
    assert decode(b"\xff\x00".join(map(bytes, sent)) + b"\xa5\x82", step) == sent


@given(packets)
def test_the_decoder_never_asks_for_more_than_is_coming(packet):
    decoder, rest = Decoder(), bytes(packet)
    while (found := decoder.take()) is None:
        needed = decoder.needed
        assert 0 < needed <= len(rest)
        decoder.feed(rest[:needed])
        rest = rest[needed:]
    assert found == packet


@given(st.lists(packets, min_size=1, max_size=4), st.data())
def test_damage_never_makes_a_packet_that_was_not_sent(sent, data):
    stream = bytearray(b"".join(map(bytes, sent)))
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(stream) - 1))
        stream[at : at + data.draw(st.integers(0, 2))] = data.draw(st.binary(max_size=2))
    assert set(decode(bytes(stream) + FILLER, 50)) <= {*sent, None}


@given(st.lists(st.binary(max_size=20) | packets.map(lambda p: bytes(p)[:-3])), st.integers(1, 99))
def test_a_greeting_is_found_behind_any_wreckage(wreckage, step):
    stale, greeting = Packet(Kind.GREETING, 0, 1, b"old"), Packet(Kind.GREETING, 0, 0xBEEF, b"new")
    stream, decoder, found = b"".join([*wreckage, bytes(stale), bytes(greeting)]), Decoder(), []
    for start in range(0, len(stream), step):
        decoder.feed(stream[start : start + step])
        found.append(decoder.hunt(Kind.GREETING, 0xBEEF))
    assert list(filter(None, found)) == [greeting]


@given(st.binary(max_size=12).map(lambda rest: b"\x01" + rest) | st.binary(max_size=12))
def test_any_greeting_is_usable_or_refused(payload):
    with contextlib.suppress(DeviceError):
        assert Greeting.parse(payload).window >= 2 * MOST_PAYLOAD


def test_a_newer_protocol_is_named():
    with pytest.raises(DeviceError, match="speaks protocol 2, and this release speaks 1"):
        Greeting.parse(b"\x02")


@given(
    st.lists(
        st.tuples(st.sampled_from([Kind.RESULTS] * 9 + list(Kind)), st.integers(0, 3000), payloads)
    )
)
def test_a_session_keeps_its_window_and_sizes_whatever_the_board_says(said):
    jobs = [Job(1, b"k", b"n", noise(size)) for size in (0, 30, 5000)]
    session, sent, credit = Session(jobs, 2048), 0, 0
    with contextlib.suppress(LinkError):
        for number, (kind, more, payload) in enumerate(said, start=1):
            sent += sum(len(packet.payload) for packet in decode(session.to_send(), 10_000))
            assert sent - credit <= 2048
            credit += more
            session.receive(Packet(kind, number, credit % 2**16, payload))
    assert list(map(len, session.results)) == [16, 46, 5016][: len(session.results)]


def test_numbers_and_credits_wrap():
    job = Job(7, b"k", b"n", noise(300_000))
    session, stream, number = Session([job], 16384), b"", 0
    while not session.finished:
        for packet in decode(session.to_send(), 100_000):
            assert packet.number == number % 256
            number += 1
            echo = (stream + packet.payload)[max(len(stream), 56) :]
            stream += packet.payload
            session.receive(Packet(Kind.RESULTS, number % 256, len(stream) % 2**16, echo))
    assert (stream, session.results) == (bytes(job), [job.data])


@pytest.mark.parametrize(
    ("packet", "complaint"),
    [
        (Packet(Kind.RESULTS, 2, 10), "was lost"),
        (Packet(Kind.RESULTS, 1, 0), "no sense"),
        (Packet(Kind.RESULTS, 1, 57), "no sense"),
        (Packet(Kind.GREETING, 1, 10), "no sense"),
        (Packet(Kind.RESULTS, 1, 56, bytes(17)), "more than was asked"),
        (Packet(Kind.FAULT, 0, 1), "was reset"),
        (Packet(Kind.FAULT, 0, 99), "reported a fault"),
    ],
)
def test_a_session_ends_at_what_should_not_come(packet, complaint):
    session = Session([Job(1, b"k", b"n")], 2048)
    session.to_send()
    with pytest.raises(LinkError, match=complaint):
        session.receive(packet)
