import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlmodel import SQLModel

from promptparry import PromptParryError, Workspace
from promptparry.store.database import MIGRATIONS, SCHEMA, Database


def test_the_migrations_build_exactly_the_tables_in_the_code(tmp_path):
    with Database(tmp_path).engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), SQLModel.metadata) == []
    assert ScriptDirectory(str(MIGRATIONS)).get_current_head() == SCHEMA


def test_a_database_from_a_newer_release_is_refused(workspace):
    with closing(sqlite3.connect(workspace.home / "promptparry.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(PromptParryError, match="newer PromptParry"):
        Workspace()


def test_a_file_that_is_no_database_is_refused_and_left_alone(tmp_path):
    path = tmp_path / "promptparry.db"
    path.write_text("Not a database. " * 100)
    with pytest.raises(PromptParryError, match="could not be used"):
        Workspace(tmp_path)
    assert path.read_text() == "Not a database. " * 100
