#!/bin/sh
# Stands in for the entry point of the postgres image, with the variables that we give that.
set -eu
export PGDATA=/var/lib/postgresql/data

if [ ! -s "$PGDATA/PG_VERSION" ]; then
    # shellcheck disable=SC2086
    initdb --username "$POSTGRES_USER" --pwfile "$POSTGRES_PASSWORD_FILE" --encoding UTF8 \
        $POSTGRES_INITDB_ARGS
    echo "CREATE DATABASE $POSTGRES_USER" | postgres --single postgres
    echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"
fi
exec "$@" -h '*' -k /run/postgresql
