"""Why PostgreSQL won't hold the catalogue, and what mends that."""

from collections.abc import Callable, Mapping
from typing import Any

import psycopg
from psycopg import sql

from app.db.schema import metadata

Session = psycopg.Connection[Any]

_TABLES = [*metadata.tables, "alembic_version"]


def explain(error: BaseException, options: Mapping[str, Any]) -> str:
    """libpq gives no code for a connection that was refused, so its English text is read."""
    text = str(error).strip()
    user, database = (_quoted(options.get(name) or "") for name in ("user", "dbname"))
    password = str(options.get("password", ""))
    if "authentication failed" in text and password != password.strip():
        remedy = "The password begins or ends with a space or a blank line, which counts."
    elif "authentication failed" in text or "no password supplied" in text:
        remedy = (
            "Check the user and the password in STRONGROOM_DATABASE_URL or "
            "STRONGROOM_DATABASE_PASSWORD_FILE."
        )
    elif "FATAL:  database " in text and "does not exist" in text:
        remedy = f"Check its name, or make it: CREATE DATABASE {database} OWNER {user};"
    elif "permission denied for database" in text:
        remedy = f"Have its owner run: GRANT CONNECT ON DATABASE {database} TO {user};"
    elif "no pg_hba.conf entry" in text:
        remedy = "Allow this machine and user in the server's pg_hba.conf."
    elif any(each in text for each in ("too many c", "connection slots", "no more connections")):
        remedy = "Raise the limit on connections, or run fewer workers."
    else:
        return text
    return f"{text}. {remedy}"


def missing_rights(session: Session, *, to_migrate: bool) -> str | None:
    """What the role lacks to use the tables, and to make or change them, if anything."""
    [(user, database, schema, may_create)] = session.execute(
        "SELECT quote_ident(current_user), current_database(), quote_ident(current_schema()), "
        "has_schema_privilege(current_schema(), 'CREATE')"
    )
    tables = session.execute(
        """SELECT quote_ident(pg_get_userbyid(relowner)), pg_has_role(relowner, 'USAGE'),
                  (SELECT bool_and(has_table_privilege(pg_class.oid, each))
                   FROM unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) AS each)
           FROM pg_class WHERE relname = ANY(%s) AND relkind = 'r' AND pg_table_is_visible(oid)""",
        [_TABLES],
    ).fetchall()
    as_admin = f"Connect to the database {database} as an administrator, and run:"
    for owner, owns, may_use in tables:
        if not may_use or (to_migrate and not owns):
            return (
                f"The catalogue's tables belong to the role {owner}, and {user} may not "
                f"{'change' if may_use else 'use'} them. {as_admin} "
                f"GRANT ALL ON SCHEMA {schema} TO {user}; {_handing_over(user)}"
            )
    if not may_create and (to_migrate or not tables):
        return (
            f"The role {user} may not create tables. {as_admin} "
            f"GRANT USAGE, CREATE ON SCHEMA {schema or 'public'} TO {user};"
        )
    return None


def _handing_over(user: str) -> str:
    """`REASSIGN OWNED` would also take the owner's other databases, and refuses `postgres`."""
    role = sql.Literal(user).as_string()
    return (
        "DO $$ DECLARE t text; BEGIN FOR t IN SELECT tablename FROM pg_tables WHERE schemaname = "
        f"current_schema() LOOP EXECUTE format('ALTER TABLE %I OWNER TO %s', t, {role}); "
        "END LOOP; END $$;"
    )


def shares_sessions(session: Session, connect: Callable[[], Session]) -> bool:
    """Whether a pooler passes the server's sessions from client to client between transactions.

    A pooler makes up the process id that it tells its client. In session mode, each client still
    keeps one real process to itself.
    """

    def process(each: Session) -> int:
        return int(each.execute("SELECT pg_backend_pid()", prepare=False).fetchall()[0][0])

    if (ours := process(session)) == session.info.backend_pid:
        return False
    with connect() as other, other.transaction():
        return process(other) == ours or process(session) != ours


def _quoted(name: str) -> str:
    return sql.Identifier(name).as_string()
