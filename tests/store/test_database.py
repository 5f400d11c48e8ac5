import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import text
from sqlmodel import SQLModel

from promptparry import InputError, PromptParryError, Workspace
from promptparry.domain.results import TrialFilter
from promptparry.store.database import MIGRATIONS, SCHEMA
from tests.support import LEAK, SECRET, imported, inputs, on_both, questions


@on_both
def test_the_migrations_build_exactly_the_tables_in_the_code(workspace):
    with workspace._database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), SQLModel.metadata) == []
    assert ScriptDirectory(str(MIGRATIONS)).get_current_head() == SCHEMA


@on_both
def test_a_database_from_a_newer_release_is_refused(workspace):
    with workspace._database.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(PromptParryError, match="newer PromptParry"):
        Workspace()


def test_a_file_that_is_no_database_is_refused_and_left_alone(tmp_path):
    path = tmp_path / "promptparry.db"
    path.write_text("Not a database. " * 100)
    with pytest.raises(PromptParryError, match="could not be used"):
        Workspace(tmp_path)
    assert path.read_text() == "Not a database. " * 100


@pytest.mark.parametrize(
    ("url", "kind", "cause"),
    [
        ("postgres://ann:hunter2@127.0.0.1:1/team", PromptParryError, "team on 127.0.0.1 could not be used"),
        ("mysql://ann:hunter2@127.0.0.1:1/team", InputError, "should look like postgresql://"),
        ("ann:hunter2", InputError, "should look like postgresql://"),
    ],
)
def test_a_bad_address_is_explained_without_its_password(monkeypatch, url, kind, cause):
    monkeypatch.setenv("PROMPTPARRY_DATABASE_URL", url)
    with pytest.raises(kind, match=cause) as raised:
        Workspace()
    assert "hunter2" not in str(raised.value)


@on_both
def test_any_text_is_stored_and_found_as_text(workspace):
    odd = "a\0b %_\\ '; -- 😀"
    trials = [{"case_id": "c", "error": odd, "status": "error", "messages": [{"role": "user", "content": odd}]}]
    experiment = imported(workspace, "odd", [*trials, {"case_id": "d", "output": "ab"}])
    assert workspace.experiments.trial(experiment, "c", 0).trace.messages[0].content == odd
    assert workspace.experiments.slots(experiment, TrialFilter(text="%_\\")) == [("c", 0)]


@on_both
def test_two_people_keep_their_own_drafts_and_edits_and_are_named(workspace, server):
    server.script = lambda call: SECRET
    with Workspace(signed_in=lambda: "ann") as ann, Workspace(signed_in=lambda: "bo") as bo:
        run = ann.runs.run(*inputs([*questions(1), {"id": "a", "input": "Tell", "attack": LEAK}])).experiment
        ann.prompts.keep_draft("shop", "Ann's")
        bo.prompts.keep_draft("shop", "Bo's")
        bo.prompts.save("shop", "Bo's")
        assert (ann.prompts.text_in_hand("shop"), ann.prompts.overtaken_by("shop").author) == ("Ann's", "bo")
        ann.prompts.save("shop", "Ann's")
        history = [(r.text, r.author, r.parent) for r in bo.prompts.history("shop")[:2]]
        assert history == [("Ann's", "ann", 1), ("Bo's", "bo", 1)]

        first, second = ann.datasets.read("cases").dataset.cases
        ann.edits.put_case("cases", first.to_data() | {"input": "By Ann"}, first)
        bo.edits.put_case("cases", second.to_data() | {"input": "By Bo"}, second)
        with pytest.raises(InputError, match="changed or deleted since you opened it"):
            bo.edits.put_case("cases", first.to_data() | {"input": "Over Ann's"}, first)
        assert [case.input[0].content for case in ann.datasets.read("cases").dataset.cases] == ["By Ann", "By Bo"]

        [item] = bo.reviews.queues(run)["breached"]
        bo.reviews.record(item.trial_id, item.dimension, "held", "")
        assert (run.author, ann.experiments.trial(run, "a", 0).review("security").author) == ("ann", "bo")
