"""Key derivation, and the sealing of small records, each under a key of its own.

The native extension does these several times as fast as `cryptography`, which stands in without it.
"""

try:
    from offload._native import derive, mac, open_record, seal_record
except ImportError:
    from offload.portable_records import derive, mac, open_record, seal_record

__all__ = ["derive", "mac", "open_record", "seal_record"]
