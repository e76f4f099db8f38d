import re

import pytest

from pipeline.cli import main
from pipeline.server.app import LARGEST_BODY
from tests.support.projects import write_files
from tests.support.runs import sweep

pytestmark = pytest.mark.slow

ROOT = "/api/g/default/dashboards"
TOKENS = {group: f"a-long-token-for-{group}" for group in ("red", "blue", "*")}
SERVER = {"tokens": [{"token": token, "groups": [group]} for group, token in TOKENS.items()]}


def bearer(group):
    return {"Authorization": f"Bearer {TOKENS[group]}"}


def test_foreign_hosts_and_origins_are_refused(serve, project_with):
    client = serve(project_with())
    own = str(client.base_url).rstrip("/")
    for host in ("other.example", "127.0.0.1.example", "localhost@other.example", "other.example//localhost", ""):
        assert client.get(ROOT, headers={"Host": host}).status_code == 400
    for origin in ("https://other.example", "null", "http://127.0.0.1:1", "http://localhost"):
        assert client.post(ROOT, json={"name": "A"}, headers={"Origin": origin}).status_code == 403
    assert client.get(ROOT, headers={"Host": "localhost:8000"}).json() == []
    assert client.post(ROOT, json={"name": "A"}, headers={"Origin": own}).status_code == 201


def test_a_named_host_is_served_behind_a_proxy(serve, project_with):
    client = serve(project_with(server=SERVER | {"hosts": ["Readout.example"]}))
    for headers in ({"Host": "readout.example"}, {"Origin": "https://readout.example"}):
        assert client.get(ROOT, headers=headers | bearer("*")).status_code == 200


def test_a_body_over_the_limit_is_refused_declared_or_not(serve, project_with):
    client, body = serve(project_with()), b" " * (LARGEST_BODY + 1)
    for content in (body, iter([body])):
        assert client.post(ROOT, content=content, headers={"Content-Type": "application/json"}).status_code == 413


@pytest.mark.parametrize(("settings", "flags"), [({}, ["--host", "0.0.0.0"]), ({"hosts": ["readout.example"]}, [])])
def test_a_server_that_others_could_reach_does_not_start_without_tokens(project_with, capsys, settings, flags):
    project = project_with(server=settings)
    assert main(["serve", "-c", str(project.folder / "readout.yaml"), *flags]) == 2
    assert "needs tokens" in capsys.readouterr().err


def test_a_token_opens_only_its_own_groups(serve, project_with):
    client, blue = serve(project_with(server=SERVER)), "/api/g/blue/dashboards"
    assert client.post(blue, json={"name": "Plan"}, headers=bearer("blue")).status_code == 201
    requests = [
        ("GET", blue),
        ("POST", blue),
        ("GET", "/g/blue/analysis"),
        ("POST", "/api/g/blue/runs/analysis/fields"),
    ]
    for method, path in requests + [(method, f"{blue}/plan") for method in ("GET", "PUT", "DELETE")]:
        for headers, status in (({}, 401), ({"Authorization": "Bearer wrong"}, 401), (bearer("red"), 403)):
            assert (
                client.request(method, path, json={"name": "X", "version": "*"}, headers=headers).status_code == status
            )
    assert client.get(f"{blue}/plan", headers=bearer("*")).json()["name"] == "Plan"


def test_a_browser_trades_its_token_for_a_cookie(serve, project_with):
    client = serve(project_with(server=SERVER))
    assert "Sign in" in client.get("/", headers={"Accept": "text/html"}).text
    assert client.post("/api/session", json={"token": "wrong"}).status_code == 401
    cookie = client.post("/api/session", json={"token": TOKENS["red"]}).headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    assert TOKENS["red"] not in cookie
    assert client.get("/builder").headers["Location"] == "/g/red/analysis"
    first = dict(client.cookies)
    client.cookies.clear()
    client.post("/api/session", json={"token": TOKENS["red"]})
    second = dict(client.cookies)
    client.delete("/api/session")
    assert client.get("/builder").status_code == 401
    for cookies, status in ((second, 401), (first, 307)):  # Signing out ends that session, and no other.
        client.cookies = cookies
        assert client.get("/builder").status_code == status


def test_nothing_that_is_published_gives_away_another_groups_dashboards(serve, project_with, publish):
    chart = {"title": "secret chart", "measures": ["success:sum"]}
    secret = {"name": "Secret plan", "description": "secret words", "charts": [chart, {"measures": ["secret:sum"]}]}
    files = {
        "dashboards/blue/secret.yaml": secret,
        "dashboards/blue/secret-2.yaml": "secret: [",
        "dashboards/red/ours.yaml": "name: Ours",
    }
    project = project_with(files, server=SERVER)
    publish(project)
    (project.folder / "dashboards/blue/secret-2.yaml").unlink()
    write_files(project.folder, {"runs.jsonl": sweep(5)})
    publish(project)
    client, site = serve(project), project.folder / "site"
    every = [path.relative_to(site).as_posix() for path in site.rglob("*") if path.is_file()]

    def seen_by(group):
        answers = {
            path: client.get(f"/{path}", headers=bearer(group)) for path in every if not path.startswith("static/")
        }
        return {path: answer.text for path, answer in answers.items() if answer.status_code == 200}

    red = seen_by("red")
    assert {"index.html", "health/index.html", "changes/index.html", "dashboards/red/ours/index.html"} < red.keys()
    assert "Ours" in red["index.html"]
    assert not [path for path, text in red.items() if re.search("secret|blue", path + text, re.IGNORECASE)]
    assert "Secret plan" in seen_by("blue")["changes/index.html"]
    for path in ("dashboards/red/%2e%2e/blue/secret/", "static/%2e%2e/dashboards/blue/secret/", "%2e%2e/readout.yaml"):
        assert client.get(f"/{path}", headers=bearer("red")).status_code == 404
        assert client.get(f"/{path}").status_code in (401, 404)
    assert client.get("/%2e%2e/readout.yaml", headers=bearer("*")).status_code == 404


def test_a_site_in_a_bucket_is_served(serve, project_with, publish, s3_bucket):
    project = project_with({"dashboards/a.yaml": "name: In a bucket"}, publish=f"{s3_bucket}/site")
    publish(project)
    client = serve(project)
    assert "In a bucket" in client.get("/dashboards/default/a/").text
    assert client.get("/dashboards/default/b/").status_code == 404
