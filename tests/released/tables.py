"""The rows of a store, read without Trimus."""

import contextlib
import json
import sqlite3

from world import output_of, postgres_program

# They describe the database and its processes, not what users have stored.
NOT_USERS = {"schema_migrations", "readiness_probe", "news_log", "coordinators"}
# The bytes of large files, which are checked by using them.
IN_BLOBS = {"blob_pieces"}
# A running coordinator keeps these up to date.
MOMENTARY = {("peers", "problem"), ("peers", "last_seen_at")}


def of_sqlite(file):
    """Each table's rows, as dictionaries."""
    with contextlib.closing(sqlite3.connect(file)) as db:
        db.row_factory = sqlite3.Row
        names = {row["name"] for row in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
        names = {name for name in names - NOT_USERS if not name.startswith("sqlite_")}
        return {name: [dict(row) for row in db.execute(f"SELECT * FROM {name}")] for name in names}


def ask_sqlite(file, statement):
    with contextlib.closing(sqlite3.connect(file)) as db, db:
        return db.execute(statement).fetchall()


def ask_postgres(url, statement):
    argv = [postgres_program("psql"), "-XAtq", "-v", "ON_ERROR_STOP=1", url]
    return output_of(argv, input=f"SET search_path = trimus; {statement}".encode()).decode().splitlines()


def of_postgres(url):
    def psql(statements):
        return ask_postgres(url, ";".join(statements))

    names = sorted(
        set(psql(["SELECT tablename FROM pg_tables WHERE schemaname = 'trimus'"])) - NOT_USERS - IN_BLOBS
    )
    lines = psql(f"SELECT COALESCE(jsonb_agg(t), '[]') FROM trimus.{name} t" for name in names)
    return dict(zip(names, map(json.loads, lines), strict=True))


def lost_rows(released, now):
    """A table may have gained columns and rows. Every value that the release stored must still be there."""
    for table, rows in released.items():
        for row in rows:
            values = {column: value for column, value in row.items() if (table, column) not in MOMENTARY}
            if not any(values.items() <= other.items() for other in now.get(table, [])):
                yield f"{table} has lost or changed {values!r:.400}"
