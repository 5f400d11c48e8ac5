"""Opening the workspace's database, and bringing it up to date."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import URL, Connection, event, inspect, text
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.exc import DBAPIError
from sqlmodel import Session as Session
from sqlmodel import SQLModel, create_engine

from promptparry.domain.errors import PromptParryError

SCHEMA = "0001"
MIGRATIONS = Path(__file__).parent / "migrations"


class Database:
    def __init__(self, home: Path) -> None:
        self.path = home / "promptparry.db"
        self.engine = create_engine(URL.create("sqlite", database=str(self.path)), max_overflow=-1)
        event.listen(self.engine, "connect", _configure)
        event.listen(self.engine, "begin", _begin)
        self._writer = self.engine.execution_options(writing=True)
        with self._errors(), FileLock(home / "migration.lock"):
            use_wal(self.path)
            self._migrate()

    @contextmanager
    def read(self) -> Iterator[Session]:
        with self._errors(), Session(self.engine) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction: all of it is saved, or none."""
        with self._errors(), Session(self._writer, expire_on_commit=False) as session, session.begin():
            yield session

    def check(self) -> None:
        with self.read() as session:
            session.connection().execute(text("SELECT 1 FROM experiment LIMIT 1"))

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, sqlite3.Error) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            raise PromptParryError(f"The database {self.path} could not be used: {cause}.") from error

    def _migrate(self) -> None:
        with self.engine.connect() as connection:
            stamped = inspect(connection).has_table("alembic_version")
            version = connection.scalar(text("SELECT version_num FROM alembic_version")) if stamped else None
        if version == SCHEMA:
            return
        if version is not None and version > SCHEMA:
            raise PromptParryError(f"{self.path} was written by a newer PromptParry. Upgrade to open it.")
        from alembic import command, config  # Slow to import, and seldom needed.

        with self._writer.begin() as connection:
            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            command.upgrade(settings, "head")


def use_wal(path: Path) -> None:
    """Let readers and a writer work at once. The setting stays with the file."""
    with closing(sqlite3.connect(path, timeout=30)) as connection:
        connection.execute("PRAGMA journal_mode=WAL")


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None
    for pragma in ("busy_timeout=60000", "foreign_keys=ON", "synchronous=NORMAL"):
        connection.execute(f"PRAGMA {pragma}")


def _begin(connection: Connection) -> None:
    # A writer takes the lock before it reads, so that what it read still holds when it writes.
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writing") else "BEGIN")


def insert_new(session: Session, table: type[SQLModel], rows: Sequence[dict[str, Any]]) -> None:
    """Insert in bulk, passing over rows that are there already."""
    if rows:
        session.connection().execute(insert(table).on_conflict_do_nothing(), rows)
