"""A passkey in software. Like a synced one, it keeps no count of its signatures."""

import hashlib
import json
import os

import cbor2
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from webauthn.helpers import bytes_to_base64url as encoded

from tests.site import PASSWORD

PRESENT, VERIFIED, HAS_KEY = 0x01, 0x04, 0x40


class Authenticator:
    def __init__(self, origin, secret=None):
        """Two with the same `secret` are one passkey."""
        self.origin, self.flags = origin, PRESENT | VERIFIED
        self.secret = secret or os.urandom(48)
        self._id, self._key = (
            self.secret[:16],
            Ed25519PrivateKey.from_private_bytes(self.secret[16:]),
        )

    def create(self, options):
        key = cbor2.dumps({1: 1, 3: -8, -1: 6, -2: self._key.public_key().public_bytes_raw()})
        data = self._data(options["rp"]["id"], HAS_KEY) + bytes(16) + b"\0\x10" + self._id + key
        made = cbor2.dumps({"fmt": "none", "attStmt": {}, "authData": data})
        return self._answer(self._client_data("create", options), attestationObject=made)

    def get(self, options):
        client_data, data = self._client_data("get", options), self._data(options["rpId"])
        signature = self._key.sign(data + hashlib.sha256(client_data).digest())
        return self._answer(client_data, authenticatorData=data, signature=signature)

    def add_to(self, client, password=PASSWORD):
        asked = client.post("passkeys/options", json={"password": password}).raise_for_status()
        return client.post("passkeys", json=self.create(asked.json()["options"]))

    def challenged_by(self, client):
        return self.get(client.post("session/passkey/options").json()["options"])

    def sign_in(self, client):
        return client.post("session/passkey", json=self.challenged_by(client))

    def _data(self, host, flags=0):
        return hashlib.sha256(host.encode()).digest() + bytes([self.flags | flags]) + bytes(4)

    def _client_data(self, kind, options):
        fields = {"type": f"webauthn.{kind}", "challenge": options["challenge"]}
        return json.dumps(fields | {"origin": self.origin}).encode()

    def _answer(self, client_data, **parts):
        parts = {
            name: encoded(each) for name, each in (parts | {"clientDataJSON": client_data}).items()
        }
        names = {"id": encoded(self._id), "rawId": encoded(self._id), "type": "public-key"}
        return {"credential": names | {"response": parts}}
