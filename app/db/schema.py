"""The catalogue's tables. Ids are 16 random bytes, and times are microseconds since 1970.

A table with a `seal` column gives access, and is written through `access_rows`.
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    LargeBinary,
    MetaData,
    String,
    Table,
    func,
    literal_column,
)

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
    }
)


def _count(name: str) -> Column[int]:
    return Column(name, BigInteger, nullable=False, server_default="0")


# One row: the store that this catalogue describes.
stores = Table(
    "stores",
    metadata,
    Column("id", LargeBinary, primary_key=True),
    Column("ring_changes", BigInteger),  # When it changes, running processes read the rings again.
    Column("fingerprint", LargeBinary),  # It changes when the catalogue may have gone back in time.
)

jobs = Table(
    "jobs",
    metadata,
    Column("name", String, primary_key=True),
    Column("tried_at", BigInteger),
    Column("finished_at", BigInteger),
    Column("result", JSON),
)

# A space's root folder is the node with the space's own id.
spaces = Table(
    "spaces",
    metadata,
    Column("id", LargeBinary, primary_key=True),
    Column("quota", BigInteger),
    Column("used", BigInteger, nullable=False),
    _count("items"),  # Its folders and versions, in the trash too.
    _count("clock"),  # The time of its latest change. It never goes back, and so gives the order.
    _count("vacated_at"),  # When an item last left a path, by a move or a deletion.
    _count("log_start"),  # The change log has every change that came after this time.
    Column("is_removed", Boolean),  # Its account or team was deleted, and the clean-up purges it.
    _count("locked_until"),  # No lock in it outlasts this, so most changes needn't look for one.
    Column("retention", JSON(none_as_null=True)),  # See `app.fs.retention_policy`.
)

accounts = Table(
    "accounts",
    metadata,
    Column("id", LargeBinary, primary_key=True),
    Column("name", String, nullable=False, unique=True),
    Column("password_hash", String, nullable=False),
    Column("is_admin", Boolean, nullable=False),
    Column("home_id", LargeBinary, ForeignKey("spaces.id"), nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("disabled_at", BigInteger),
    Column("sealed_totp", LargeBinary),
    # The time step of the last code used. Null until a code has confirmed the secret.
    Column("totp_step", BigInteger),
    Column("sealed_email", LargeBinary),
    Column("seal", LargeBinary),
)

recovery_codes = Table(
    "recovery_codes",
    metadata,
    Column("account_id", LargeBinary, ForeignKey("accounts.id"), primary_key=True),
    Column("code_hash", LargeBinary, primary_key=True),
)

# Deleted accounts, so that their versions in teams still name an author.
former_accounts = Table(
    "former_accounts",
    metadata,
    Column("id", LargeBinary, primary_key=True),
    Column("name", String, nullable=False),
)

# A team has the id of its space. Its name is a folder's name, and is sealed like one.
teams = Table(
    "teams",
    metadata,
    Column("id", LargeBinary, ForeignKey("spaces.id"), primary_key=True),
    Column("name_hash", LargeBinary, nullable=False, unique=True),
    Column("sealed_name", LargeBinary, nullable=False),
    Column("created_at", BigInteger, nullable=False),
)

members = Table(
    "members",
    metadata,
    Column("team_id", LargeBinary, ForeignKey("teams.id"), primary_key=True),
    Column("account_id", LargeBinary, ForeignKey("accounts.id"), primary_key=True, index=True),
    Column("role", String, nullable=False),
    Column("has_given_way", Boolean),  # The member's home has had an item of the team's name.
    Column("seal", LargeBinary),
)

# API tokens, S3 keys and browser sessions.
credentials = Table(
    "credentials",
    metadata,
    Column("id", LargeBinary, primary_key=True),
    Column("account_id", LargeBinary, ForeignKey("accounts.id"), nullable=False, index=True),
    Column("kind", String, nullable=False),
    Column("label", String, nullable=False),
    Column("secret_hash", LargeBinary, nullable=False, unique=True),
    Column("created_at", BigInteger, nullable=False),
    Column("expires_at", BigInteger),
    Column("last_used_at", BigInteger),
    Column("rights", String, nullable=False, server_default="full"),
    Column("space_id", LargeBinary),  # With `folder_id`, the place that a token is limited to.
    Column("folder_id", LargeBinary),
    Column("parent_id", LargeBinary),  # The token that made it, if one did.
    Column("sealed_secret", LargeBinary),  # An S3 key's.
    Column("sealed_origin", LargeBinary),  # A session's. See `app.accounts.session_origins`.
    Column("seal", LargeBinary),
)

setup_links = Table(
    "setup_links",
    metadata,
    Column("secret_hash", LargeBinary, primary_key=True),
    Column("seal", LargeBinary),
)

# The changes that ended access, and that this catalogue has had. Each is also in the store.
revocations = Table(
    "revocations",
    metadata,
    Column("number", BigInteger, primary_key=True),
    Column("id", LargeBinary, primary_key=True),
    Column("sealed_record", LargeBinary, nullable=False),
    Column("is_stored", Boolean, nullable=False, index=True),
)

# `subject` is a keyed hash, since people type passwords into the name field.
login_attempts = Table(
    "login_attempts",
    metadata,
    Column("id", LargeBinary, primary_key=True),
    Column("subject", LargeBinary, primary_key=True),
    Column("made_at", BigInteger, nullable=False, index=True),
    Index(None, "subject", "made_at"),
)

# Files and folders. A root, and the top of anything in the trash, has no parent and no name.
nodes = Table(
    "nodes",
    metadata,
    Column("id", LargeBinary, primary_key=True),
    Column("space_id", LargeBinary, ForeignKey("spaces.id"), nullable=False, index=True),
    Column("parent_id", LargeBinary, ForeignKey("nodes.id"), index=True),
    Column("name_hash", LargeBinary, unique=True),
    Column("sealed_name", LargeBinary),
    Column("version_id", LargeBinary),  # A file's current version. A folder has none.
    Column("revision", BigInteger, nullable=False),  # The time of the last change under a folder.
    Column("modified_at", BigInteger, nullable=False),
    Column("moved_at", BigInteger),
    Column("place_mac", LargeBinary),  # See `placement`.
    _count("size"),  # A folder's totals, over the current versions of all the files under it.
    _count("files"),
    Column("s3_role", String),  # See `app.fs.object_keys`, also for the spelling.
    Column("sealed_spelling", LargeBinary),
)

# Nextcloud's clients name a file by a number, which is made of the last half of its id.
NODE_ID_TAIL = func.substr(nodes.c.id, literal_column("9"), type_=LargeBinary)
nodes.append_constraint(Index("ix_nodes_id_tail", NODE_ID_TAIL))

# `id` is that of the manifest, and changes when the version is re-encrypted.
versions = Table(
    "versions",
    metadata,
    Column("id", LargeBinary, primary_key=True),
    Column("node_id", LargeBinary, ForeignKey("nodes.id"), nullable=False, index=True),
    Column("author_id", LargeBinary, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("cipher", String, nullable=False),
    Column("devices", JSON, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("modified_at", BigInteger),  # If the client gave one.
    Column("replaced_at", BigInteger, index=True),  # Null while it is the current one.
    Column("keyed_at", BigInteger),  # When it was last written anew under another file key.
    # Set if the CRC-32 failed despite good tags. No range of it is then served.
    Column("fails_crc", Boolean),
    Column("first_id", LargeBinary),  # The id that users know it by, if that is not `id`.
    Column("sealed_checksums", LargeBinary),  # Null until they have been read from its manifest.
    Column("is_s3_undo", Boolean),  # S3 replaced it, so it is kept for the time that S3's undo has.
)

trash = Table(
    "trash",
    metadata,
    Column("node_id", LargeBinary, ForeignKey("nodes.id"), primary_key=True),
    Column("space_id", LargeBinary, ForeignKey("spaces.id"), nullable=False),
    Column("sealed_path", LargeBinary, nullable=False),
    Column("deleted_at", BigInteger, nullable=False, index=True),
    Column("folder_id", LargeBinary),  # The folder that it was deleted from.
    Column("state", String, index=True),  # See `trash_records.Hidden`.
    Column("is_s3_undo", Boolean),
    Index(None, "space_id", "deleted_at"),
)

# The change log. A row holds the changes of one transaction.
changes = Table(
    "changes",
    metadata,
    Column("space_id", LargeBinary, ForeignKey("spaces.id"), primary_key=True),
    Column("made_at", BigInteger, primary_key=True),
    Column("only_adds", Boolean, nullable=False),  # Whether all its changes are new items.
    Column("sealed_changes", LargeBinary, nullable=False),
)

# Resumable uploads. The sender is an account or a drop link, and `reserved` counts as used.
uploads = Table(
    "uploads",
    metadata,
    Column("id", LargeBinary, primary_key=True),
    Column("space_id", LargeBinary, ForeignKey("spaces.id"), nullable=False),
    Column("sender_id", LargeBinary, nullable=False, index=True),
    Column("grant_id", LargeBinary),  # If it goes into a folder that is shared with the sender.
    Column("version_id", LargeBinary, nullable=False),
    Column("sealed_plan", LargeBinary, nullable=False),
    Column("length", BigInteger),
    Column("received", BigInteger, nullable=False),
    Column("reserved", BigInteger, nullable=False),
    Column("writer", LargeBinary),  # The latest request to append, which shuts out earlier ones.
    Column("finished", Boolean, nullable=False),
    Column("expires_at", BigInteger, nullable=False, index=True),
    Column("seal", LargeBinary),
)

upload_pieces = Table(
    "upload_pieces",
    metadata,
    Column("upload_id", LargeBinary, ForeignKey("uploads.id"), primary_key=True),
    Column("start", BigInteger, primary_key=True),  # Its offset, or its number if it is a part.
    Column("sealed_piece", LargeBinary, nullable=False),
)


def _owned_by(name: str, target: str) -> Column[bytes]:
    key = ForeignKey(f"{target}.id", ondelete="CASCADE")
    return Column(name, LargeBinary, key, nullable=False, index=True)


# Browsers and addresses from which an account has signed in. `mark` is a keyed hash.
known_clients = Table(
    "known_clients",
    metadata,
    Column("mark", LargeBinary, primary_key=True),
    _owned_by("account_id", "accounts"),
    Column("seen_at", BigInteger, nullable=False),
)

# Invitations and password-reset links.
password_links = Table(
    "password_links",
    metadata,
    Column("secret_hash", LargeBinary, primary_key=True),
    _owned_by("account_id", "accounts"),
    Column("is_requested", Boolean, nullable=False),  # From the sign-in page, by anyone.
    Column("expires_at", BigInteger, nullable=False),
    Column("seal", LargeBinary),
)

passkeys = Table(
    "passkeys",
    metadata,
    Column("id", LargeBinary, primary_key=True),
    _owned_by("account_id", "accounts"),
    Column("credential_id", LargeBinary, nullable=False, unique=True),  # The authenticator's.
    Column("public_key", LargeBinary, nullable=False),
    Column("sign_count", BigInteger, nullable=False),
    Column("label", String, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("last_used_at", BigInteger),  # The time of its last challenge. No earlier one counts.
    Column("seal", LargeBinary),
)

# Who an account is at the OpenID provider: a keyed hash of the issuer and the subject.
identities = Table(
    "identities",
    metadata,
    Column("subject_hash", LargeBinary, primary_key=True),
    _owned_by("account_id", "accounts"),
    Column("last_used_at", BigInteger),  # When the provider last vouched. No earlier word counts.
    Column("seal", LargeBinary),
)

# Links. The secret is sealed as well as hashed, so that its owner can see the link again.
shares = Table(
    "shares",
    metadata,
    Column("id", LargeBinary, primary_key=True),
    Column("secret_hash", LargeBinary, nullable=False, unique=True),
    Column("sealed_secret", LargeBinary, nullable=False),
    Column("kind", String, nullable=False),
    Column("space_id", LargeBinary, ForeignKey("spaces.id"), nullable=False),
    _owned_by("node_id", "nodes"),
    _owned_by("owner_id", "accounts"),
    Column("password_hash", String),
    Column("expires_at", BigInteger),
    Column("max_downloads", BigInteger),
    Column("downloads", BigInteger, nullable=False),
    Column("max_bytes", BigInteger),
    Column("received_bytes", BigInteger, nullable=False),
    Column("received_files", BigInteger, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("seal", LargeBinary),
)

# What a link's cookie stands for: its password was given, and perhaps a download was spent.
share_grants = Table(
    "share_grants",
    metadata,
    Column("secret_hash", LargeBinary, primary_key=True),
    _owned_by("share_id", "shares"),
    Column("as_of", BigInteger),  # Null until a download is spent. See `Grant`.
    Column("expires_at", BigInteger, nullable=False),
    Column("seal", LargeBinary),
)

# What one sender has put through a drop link, since its owner was last told.
drops = Table(
    "drops",
    metadata,
    Column("id", LargeBinary, primary_key=True),
    _owned_by("share_id", "shares"),
    Column("folder_id", LargeBinary),  # The folder that the link made for these files, if any.
    Column("sealed_sender", LargeBinary, nullable=False),
    Column("files", BigInteger, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("last_at", BigInteger, nullable=False),
    Column("is_seen", Boolean, nullable=False),
    Column("mailed_at", BigInteger, index=True),
)

# Folders that are shared with a colleague or a team, whose id is `grantee_id`.
grants = Table(
    "grants",
    metadata,
    Column("id", LargeBinary, primary_key=True),
    Column("space_id", LargeBinary, nullable=False, index=True),
    _owned_by("node_id", "nodes"),
    _owned_by("owner_id", "accounts"),
    Column("grantee_id", LargeBinary, nullable=False, index=True),
    Column("role", String, nullable=False),
    Column("history_start", BigInteger, nullable=False),  # See `Mount`.
    Column("created_at", BigInteger, nullable=False),
    Column("seal", LargeBinary),
)

# Who has a name at the top of someone's drive. See `app.fs.drive_names`.
drive_names = Table(
    "drive_names",
    metadata,
    Column("mark", LargeBinary, primary_key=True),
    Column("folder_id", LargeBinary, nullable=False),
    Column("claimed_at", BigInteger, nullable=False),
)

properties = Table(
    "properties",
    metadata,
    Column("node_id", LargeBinary, ForeignKey("nodes.id", ondelete="CASCADE"), primary_key=True),
    Column("sealed_properties", LargeBinary, nullable=False),
)

# WebDAV's write locks. The owner is what the client says of itself.
item_locks = Table(
    "item_locks",
    metadata,
    Column("id", LargeBinary, primary_key=True),
    Column("space_id", LargeBinary, nullable=False, index=True),
    _owned_by("node_id", "nodes"),
    _owned_by("holder_id", "accounts"),
    Column("is_shared", Boolean, nullable=False),
    Column("is_deep", Boolean, nullable=False),
    Column("expires_at", BigInteger, nullable=False, index=True),
    Column("sealed_owner", LargeBinary, nullable=False),
)

# What has just happened at a path, in case an editor is saving there. See `app.fs.save_steps`.
save_steps = Table(
    "save_steps",
    metadata,
    Column("name_hash", LargeBinary, primary_key=True),
    Column("kind", String, primary_key=True),
    _owned_by("node_id", "nodes"),
    Column("credential_id", LargeBinary, nullable=False),
    Column("made_at", BigInteger, nullable=False),
    Column("expires_at", BigInteger, nullable=False, index=True),
    Column("seal", LargeBinary),
)

# Devices' requests to sign in that have been approved.
device_logins = Table(
    "device_logins",
    metadata,
    Column("poll_hash", LargeBinary, primary_key=True),
    Column("approver_id", LargeBinary),  # A credential. Null once the device has its token.
    Column("label", String, nullable=False),
    Column("expires_at", BigInteger, nullable=False),
    Column("seal", LargeBinary),
)

# Versions whose deletion is recorded, and whose objects may still be in the store.
# An upload's objects are kept if it has a manifest: it may have finished since this catalogue was
# backed up.
garbage = Table(
    "garbage",
    metadata,
    Column("version_id", LargeBinary, primary_key=True),
    Column("unless_finished", Boolean),
)
