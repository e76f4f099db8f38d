from concurrent.futures import ThreadPoolExecutor

import pytest

from pipeline.config.project import Project
from tests.support.projects import write_files
from tests.support.runs import report, write_run

pytestmark = pytest.mark.slow

ROOT = "/api/g/default/dashboards"
CHART = {"title": "T", "kind": "bar", "group_by": ["knob.noise"], "measures": ["success:mean"]}


def test_a_dashboard_is_created_read_replaced_and_deleted(serve, stored_project):
    client = serve(stored_project)
    created = client.post(ROOT, json={"name": "Noise sweep", "charts": [CHART]})
    assert (created.status_code, created.json()["id"]) == (201, "noise-sweep")
    assert (stored_project.folder / "dashboards/noise-sweep.yaml").exists() == (not stored_project.database)
    assert client.post(ROOT, json={"name": " noise SWEEP"}).status_code == 409
    assert client.post("/api/g/other/dashboards", json={"name": "Noise sweep"}).status_code == 201

    read = client.get(f"{ROOT}/noise-sweep").json()
    assert read == created.json()
    renamed = client.put(f"{ROOT}/noise-sweep", json=read | {"name": "Renamed"})
    assert [(each["id"], each["name"], each["chart_count"]) for each in client.get(ROOT).json()] == [
        ("noise-sweep", "Renamed", 1)
    ]

    assert client.put(f"{ROOT}/noise-sweep", json=read).status_code == 409
    assert client.put(f"{ROOT}/noise-sweep", json={"name": "Blind"}).status_code == 428
    assert client.delete(f"{ROOT}/noise-sweep", headers={"If-Match": created.headers["ETag"]}).status_code == 409
    assert client.delete(f"{ROOT}/noise-sweep", headers={"If-Match": renamed.headers["ETag"]}).status_code == 204
    assert client.get(f"{ROOT}/noise-sweep").status_code == 404


def test_any_text_is_saved_as_it_was_sent(serve, stored_project):
    client = serve(stored_project)
    texts = [
        "007",
        "1.10",
        "1e3",
        "no",
        "NULL",
        "tRUE",
        "~",
        "${HOME}",
        "a: b #c",
        "é\x00\x85\u2028🙂\n ",
        "<<",
        "*x",
        "",
    ]
    created = client.post(ROOT, json={"name": "../../é", "description": texts[9], "cohort": {"label": texts}}).json()
    assert (created["id"], created["description"], created["cohort"]["label"]) == ("e", texts[9], texts)


def test_twenty_editors_on_two_servers_lose_no_save_without_being_told(serve, stored_project):
    clients = [serve(stored_project), serve(stored_project)]
    clients[0].post(ROOT, json={"name": "Shared"})

    def edit(editor):
        client, saved = clients[editor % 2], []
        for attempt in range(3):
            dashboard = client.get(f"{ROOT}/shared").json()
            dashboard["cohort"]["label"].append(f"{editor}-{attempt}")
            status = client.put(f"{ROOT}/shared", json=dashboard).status_code
            assert status in (200, 409)
            saved += [f"{editor}-{attempt}"] * (status == 200)
        return saved, [client.post(ROOT, json={"name": name}).status_code for name in ("Same", "Near" + "!" * editor)]

    with ThreadPoolExecutor(20) as pool:
        saves, creations = zip(*pool.map(edit, range(20)), strict=True)
    told_saved = [label for saved in saves for label in saved]
    assert told_saved
    assert sorted(clients[0].get(f"{ROOT}/shared").json()["cohort"]["label"]) == sorted(told_saved)
    assert sorted(creations) == [[201, 201]] + [[409, 201]] * 19
    assert len(clients[1].get(ROOT).json()) == 22


def test_an_edit_by_hand_is_not_overwritten(serve, project_with):
    project = project_with({"dashboards/mine.yml": "name: Mine"})
    client = serve(project)
    read = client.get(f"{ROOT}/mine").json()
    write_files(project.folder, {"dashboards/mine.yml": "name: Mine\ndescription: by hand"})
    assert client.put(f"{ROOT}/mine", json=read).status_code == 409


def test_with_a_database_files_stay_files_and_both_are_published(serve, project_with, publish):
    project = project_with({"dashboards/mine.yml": "name: Mine"}, database="sqlite:///readout.db")
    client = serve(project)
    assert client.post(ROOT, json={"name": "Mine"}).status_code == 409
    client.post(ROOT, json={"name": "Theirs"})
    client.put(f"{ROOT}/mine", json={"name": "Edited"}, headers={"If-Match": "*"})
    assert "Edited" in (project.folder / "dashboards/mine.yml").read_text()
    publish(project)
    assert [client.get(each["page"]).status_code for each in client.get(ROOT).json()] == [200, 200]


def test_a_broken_file_is_listed_and_a_broken_chart_can_be_opened(serve, project_with):
    files = {"dashboards/a.yaml": "name: [", "dashboards/b.yaml": "name: B\ncharts: [{kind: pie, measures: [1.10]}]"}
    client = serve(project_with(files))
    assert [bool(each["error"]) for each in client.get(ROOT).json()] == [True, False]
    assert client.get(f"{ROOT}/a").status_code == 422
    assert client.get(f"{ROOT}/b").json()["charts"][0]["kind"] == "pie"


@pytest.mark.parametrize("step", ["%2e%2e", "..%2f..", "..%5c..", ".hidden", "a%00b", "C:", "x" * 300])
def test_no_group_or_id_reaches_outside_the_dashboards_folder(serve, project_with, step):
    project = project_with()
    client = serve(project)
    assert client.post(f"/api/g/{step}/dashboards", json={"name": "readout"}).status_code in (404, 405)
    assert client.delete(f"{ROOT}/{step}%2freadout").status_code in (404, 405)
    assert client.get(f"/api/g/{step}/dashboards/readout").status_code == 404
    assert [path.name for path in project.folder.parent.rglob("*.yaml")] == ["readout.yaml"]


def glossogen_dashboard():
    measures = [{"source": "metric", "key": "m", "aggregate": name} for name in ("sem", "mean")]
    query = {"grain": "run", "group_by": ["timestamp"], "measures": measures, "filters": [], "limit": 200}
    chart = {
        "chart_id": "c",
        "title": "Theirs",
        "kind": "bar",
        "query": query | {"sort": "measure_descending", "sort_measure_index": 1},
        "encoding": {"measure_index": 1, "y_measure_index": 0, "error_measure_index": 0},
    }
    selection = {"kind": "filters", "scenario": ["relay"], "labels": ["a"], "status": None, "knob": ["k>1"]}
    filters = [{"key": "status", "operator": "not_in", "values": ["a,b", "c"]}]
    return {
        "dashboard_id": "1f",
        "name": "Old",
        "description": "",
        "selection": selection,
        "filters": filters,
        "charts": [chart],
    }


def test_a_bare_folder_lists_glossogens_dashboards_and_saves_ours_beside_them(serve, tmp_path):
    write_run(tmp_path, files={"relay_report.json": report(m=1)})
    write_files(tmp_path, {"_dashboards/local/1f.json": glossogen_dashboard()})
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    client, root = serve(Project(), tmp_path), "/api/g/local/dashboards"
    assert client.get("/", follow_redirects=True).url.path == "/g/local/analysis"

    theirs = client.get(f"{root}/1f").json()
    assert (theirs["cohort"]["label"], theirs["cohort"]["knob"], theirs["filters"]) == (
        ["a"],
        ["k>1"],
        [r"status:not_in:a\,b,c"],
    )
    expected = {"group_by": ["time"], "measures": ["m:mean", "m:sem"], "error_bars": "m:sem", "sort_measure": 0}
    assert theirs["charts"][0].items() >= expected.items()

    client.put(f"{root}/1f", json=theirs | {"name": "Edited"})
    client.post(ROOT, json={"name": "Ours"})
    assert [each["name"] for each in client.get(root).json()] == ["Edited"]
    assert all(path.read_bytes() == content for path, content in before.items())
    written = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("[!.]*.*") if path not in before}
    assert written == {"_dashboards/local/1f.yaml", "_dashboards/default/ours.yaml"}
    client.delete(f"{root}/1f")
    assert client.get(root).json() == []
