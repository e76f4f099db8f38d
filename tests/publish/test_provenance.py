from pipeline.config.project import Project
from pipeline.publish.provenance import _RECORDED, Input, causes_between, input_of, provenance_of
from tests.support.projects import synced_store, write_project

METRICS = {"copied": {"conversion": "copy"}}


def provenance(folder, settings=None, rows=5, fingerprint="f", dashboards=""):
    inputs = {"events": Input(fingerprint=fingerprint, rows=rows)}
    return provenance_of(write_project(folder, settings), inputs, dashboards)


def test_no_secret_or_user_id_is_recorded(tmp_path, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", "postgresql://reader:secret-1@localhost/logs")
    settings = {
        "database": "postgresql://writer:secret-2@localhost/readout",
        "notify": {"webhook": "http://localhost/hooks/secret-3"},
        "analyst": {"command": ["agent", "--key", "secret-4"]},
        "sources": {
            "requests": {"database": "${WAREHOUSE}", "query": "select * from calls where user_id <> 'secret-5'"},
            "events": [
                {"rows": [{"time": "2026-10-01T00:00:00Z", "user_id": "secret-6", "name": "copy"}]},
                {"path": "events.csv", "constants": {"user_id": "secret-7"}},
            ],
        },
        "features": {"chat": {"metrics": METRICS, "exclude_users": ["secret-8"]}},
    }
    recorded = provenance(tmp_path, settings).model_dump_json()
    assert "secret" not in recorded
    assert "events.csv" in recorded
    assert "copy" in recorded


def test_a_hidden_setting_is_still_seen_to_change(tmp_path):
    old, new = (provenance(tmp_path, {"features": {"chat": {"exclude_users": [user]}}}) for user in ("u1", "u2"))
    assert causes_between(old, new) == {"configuration": ["features.chat.exclude_users"]}


def test_a_changed_metric_is_named(tmp_path):
    old = provenance(tmp_path, {"features": {"chat": {"metrics": METRICS}}})
    new = provenance(tmp_path, {"features": {"chat": {"metrics": {"copied": {"conversion": "paste"}}}}})
    assert causes_between(old, new) == {"configuration": ["features.chat.metrics.copied"]}


def test_every_setting_is_recorded_but_those_that_shape_no_report():
    of_running = {"schedule", "store", "publish", "site_url", "database", "cluster", "rows_in_memory"}
    assert Project.model_fields.keys() - _RECORDED == of_running | {"freshness", "notify", "snapshots", "server"}


def test_an_experiments_own_margin_is_named(tmp_path):
    old, new = (provenance(tmp_path, {"experiments": {"fixes": {"merge_margin": each}}}) for each in ("2%", "8%"))
    assert causes_between(old, new) == {"configuration": ["experiments.fixes.merge_margin"]}


def test_an_input_changes_with_its_files_and_not_with_how_they_are_read(tmp_path):
    def events(user, **options):
        rows = [{"time": "2026-10-01T00:00:00Z", "user_id": user, "name": "copy", "other": "paste"}]
        project = write_project(tmp_path, {"sources": {"events": {"path": "e.csv", **options}}}, {"e.csv": rows})
        return input_of(synced_store(project).contents("events"))

    first = events("u1")
    assert (first.rows, list(first.last_files)) == (1, ["e.csv"])
    assert events("u1", columns={"name": "other"}) == first
    assert events("user-2").fingerprint != first.fingerprint


def test_data_dashboards_and_version_are_told_apart(tmp_path):
    old = provenance(tmp_path)
    assert causes_between(old, provenance(tmp_path, {"publish": "elsewhere"})) == {}
    assert causes_between(old, provenance(tmp_path, rows=7, fingerprint="g")) == {"data": ["events (5 → 7 rows)"]}
    assert causes_between(old, provenance(tmp_path, fingerprint="g")) == {"data": ["events (rows edited)"]}
    assert causes_between(old, provenance(tmp_path, dashboards="d")) == {"configuration": ["dashboards"]}
    assert causes_between(old.model_copy(update={"version": "0.0.9"}), old) == {"version": [f"0.0.9 → {old.version}"]}
