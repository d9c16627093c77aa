"""Reads the records of docs/reference/format.md that no file needs, without the service's code."""

import hashlib
import hmac
import json
import unicodedata
import zlib

from argon2.low_level import Type, hash_secret_raw
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from tests import independent_reader
from tests.independent_reader import aead_open, hkdf, read_blob, require

SEALED_COLUMNS = {
    "accounts": "id, name, is_admin, home_id, password_hash, disabled_at, totp_step",
    "credentials": "id, account_id, kind, secret_hash, expires_at, parent_id, "
    "rights, space_id, folder_id",
    "members": "team_id, account_id, role",
    "setup_links": "secret_hash",
    "shares": "id, secret_hash, kind, space_id, node_id, owner_id, password_hash, expires_at, "
    "max_downloads, downloads, max_bytes, received_bytes",
    "share_grants": "secret_hash, share_id, as_of, expires_at",
    "grants": "id, space_id, node_id, owner_id, grantee_id, role, history_start",
    "uploads": "id, space_id, sender_id",
    "save_steps": "name_hash, node_id, kind, credential_id, made_at, expires_at",
    "device_logins": "poll_hash, approver_id, expires_at",
    "password_links": "secret_hash, account_id, expires_at",
    "passkeys": "id, account_id, credential_id, public_key, sign_count, last_used_at",
    "identities": "subject_hash, account_id, last_used_at",
}
# For each column of envelopes: their purpose, and the parts of their record id.
ENVELOPE_COLUMNS = {
    "changes.sealed_changes": ("change", "space_id, made_at"),
    "versions.sealed_checksums": ("checksums", "node_id, coalesce(first_id, id)"),
    "nodes.sealed_spelling": ("spelling", "id"),
    "properties.sealed_properties": ("properties", "node_id"),
    "item_locks.sealed_owner": ("lock", "id"),
    "accounts.sealed_email": ("login", "CAST('email' AS BLOB), id"),
    "credentials.sealed_origin": ("login", "CAST('session' AS BLOB), id"),
    "credentials.sealed_secret": ("s3", "id"),
    "drops.sealed_sender": ("sender", "id"),
    "revocations.sealed_record": ("revocation", "number, id"),
}


def generations_under_passphrase(data_folder, passphrase):
    line, _, envelope = max(data_folder.glob("store/rings/????????")).read_bytes().partition(b"\n")
    header = json.loads(line)
    master = header["master"]
    require(master["source"] == "passphrase", "another source of the master key")
    costs = {name: master[name] for name in ("time_cost", "memory_cost", "parallelism")}
    secret, salt = unicodedata.normalize("NFC", passphrase).encode(), bytes.fromhex(master["salt"])
    master_key = hash_secret_raw(secret, salt, hash_len=32, type=Type.ID, version=19, **costs)
    key = hkdf(master_key, envelope[5:37], b"strongroom/1 envelope ring", 32)
    associated = envelope[:37] + bytes.fromhex(header["store_id"]) + line
    return sorted(json.loads(aead_open(AESGCM(key), bytes(12), envelope[37:], associated))["roots"])


class Store(independent_reader.Store):
    def files_of_teams(self):
        teams = self._query("SELECT id, sealed_name FROM teams")
        return {
            self._open_text(name, b"name", space): self.files_of(space) for space, name in teams
        }

    def unfinished_uploads(self):
        """What has come of each, by its path."""
        found = {}
        sql = "SELECT id, version_id, sealed_plan FROM uploads WHERE NOT finished"
        for upload_id, manifest_id, sealed in self._query(sql):
            plan = json.loads(self._open(sealed, b"upload", upload_id + manifest_id))
            key, name = bytes.fromhex(plan["file_key"]), manifest_id.hex()
            blobs = (self._read(f"blobs/{name[:2]}/{name}/{b}") for b in self._blob_ids(upload_id))
            found["/".join(plan["path"])] = b"".join(read_blob(key, blob) for blob in blobs)
        return found

    def link_secrets(self):
        rows = self._query("SELECT id, sealed_secret FROM shares")
        return {self._open(sealed, b"link", link_id).decode() for link_id, sealed in rows}

    def totp_secret(self, account_name):
        sql = "SELECT id, sealed_totp FROM accounts WHERE name = ?"
        [(account_id, sealed)] = self._query(sql, account_name)
        return self._open(sealed, b"totp", account_id).decode()

    def audit_events(self):
        rows = self._query("SELECT id, sealed_detail FROM audit")
        texts = (self._open(sealed, b"audit", row_id).rstrip(b"\0") for row_id, sealed in rows)
        return sorted((event for text in texts for event in json.loads(text)), key=lambda e: e[0])

    def count_sealed_rows(self):
        """Refuses any whose seal fails."""
        counts = {}
        for table, columns in SEALED_COLUMNS.items():
            rows = self._query(f"SELECT seal, {columns} FROM {table}")
            for seal, *values in rows:
                named = zip(columns.split(", "), values, strict=True)
                values = [bool(v) if name == "is_admin" else v for name, v in named]
                text = json.dumps([table, *values], separators=(",", ":"), default=bytes.hex)
                self._open(seal, b"access", hashlib.sha256(text.encode()).digest())
            counts[table] = len(rows)
        return counts

    def count_placed_nodes(self):
        key = hkdf(self._name_index_key, self._store_id, b"strongroom/1 place", 32)
        sql = "SELECT place_mac, id, parent_id, name_hash FROM nodes WHERE parent_id IS NOT NULL"
        rows = self._query(sql)
        for mac, *place in rows:
            require(mac == hmac.digest(key, b"".join(place), "sha256")[:16], "a misplaced node")
        return len(rows)

    def revocations(self):
        for path in sorted(self._objects.glob("revocations/*")):
            number, _, random = path.name.partition("-")
            record_id = int(number).to_bytes(8) + bytes.fromhex(random)
            yield json.loads(self._open(path.read_bytes(), b"revocation", record_id))

    def plaintexts(self, column):
        """What the envelopes in one of `ENVELOPE_COLUMNS` hold, with their padding."""
        (purpose, parts), table = ENVELOPE_COLUMNS[column], column.partition(".")[0]
        rows = self._query(f"SELECT {column}, {parts} FROM {table} WHERE {column} IS NOT NULL")
        for sealed, *values in rows:
            record_id = b"".join(v.to_bytes(8) if isinstance(v, int) else v for v in values)
            yield self._open(sealed, purpose.encode(), record_id)

    def deleted_versions(self):
        found = set()
        for path in self._objects.glob("deletions/*"):
            ids = self._open(path.read_bytes(), b"deletion", f"deletions/{path.name}".encode())
            require(path.name.endswith(hashlib.sha256(ids).hexdigest()[:32]), "a wrong name")
            found |= {ids[at : at + 16].hex() for at in range(0, len(ids), 16)}
        return found

    def thumbnails(self):
        """Each one's plaintext, by its version's path at upload and its own name."""
        found = {}
        for path in self._objects.glob("thumbnails/*/*/*"):
            manifest, sealed = self._manifest(path.parent.name)[0], path.read_bytes()
            file_key = bytes.fromhex(manifest["file_key"])
            key = AESGCM(hkdf(file_key, sealed[:32], b"strongroom/1 thumbnail", 32))
            name = path.relative_to(self._objects).as_posix().encode()
            found[manifest["path"], path.name] = aead_open(key, bytes(12), sealed[32:], name)
        return found

    def newest_snapshot(self):
        """Its first record, and each table's rows."""
        path, records = max(self._objects.glob("snapshots/*")), []
        rest = path.read_bytes()
        while rest:
            end = 4 + int.from_bytes(rest[:4])
            record_id = path.name.encode() + len(records).to_bytes(8)
            packed, rest = self._open(rest[4:end], b"snapshot", record_id), rest[end:]
            records.append(json.loads(zlib.decompress(packed)))
        require(records[-1] == {"end": True}, "the snapshot is cut short")
        tables = {}
        for part in records[1:-1]:
            rows = (dict(zip(part["columns"], row, strict=True)) for row in part["rows"])
            tables.setdefault(part["table"], []).extend(rows)
        return records[0], tables

    def _blob_ids(self, upload_id):
        sql = "SELECT start, sealed_piece FROM upload_pieces WHERE upload_id = ? ORDER BY start"
        for start, sealed in self._query(sql, upload_id):
            piece = json.loads(self._open(sealed, b"piece", upload_id + start.to_bytes(8)))
            yield piece["blob"]["id"]

    def _home(self, account_name):
        """A space's id stands for itself."""
        return account_name if isinstance(account_name, bytes) else super()._home(account_name)
