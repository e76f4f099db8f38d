"""What docs/deployment.md describes, through the command line."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import boto3
import pytest

from pipeline.cli import main
from pipeline.errors import UserError
from pipeline.store.blobs import open_blobs
from tests.publish.logs import logs_of, logs_until, reports, run, settings
from tests.publish.sites import contents, faults, store_of
from tests.support.machine import need
from tests.support.projects import write_project
from tests.support.servers import POSTGRES_PASSWORD, minio_program

pytestmark = pytest.mark.slow

PAGE = Path(__file__).parents[2] / "docs/deployment.md"


def test_two_machines_share_sources_store_and_site_on_s3_and_a_catalog_on_postgresql(
    tmp_path, s3_bucket, postgres_url, monkeypatch, capsys
):
    monkeypatch.setenv("READOUT_DB", postgres_url)
    shared = settings(
        f"{s3_bucket}/logs", store=f"{s3_bucket}/store", publish=f"{s3_bucket}/site", database="${READOUT_DB}"
    )
    one, other = (write_project(tmp_path / name, shared) for name in ("one", "other"))
    bucket = open_blobs(s3_bucket)

    def readout(project, *arguments):
        capsys.readouterr()
        return main([*arguments, "-c", str(project.folder / "readout.yaml")]), capsys.readouterr().out

    seen = []
    for day, machine in enumerate((one, other)):
        bucket.delete(bucket.list("logs/"))
        for name, data in logs_of(day).items():
            bucket.put(name, data)
        assert readout(machine, "run")[0] == 0
        seen.append(reports(one))
    local = write_project(tmp_path / "local", settings(), logs_until(2))
    run(local)
    assert seen[1] == reports(local)
    assert faults(one) == []

    changes = json.loads(readout(one, "diff", "--format", "json")[1])
    assert (changes["causes"], changes["changes"][0]["new"]) == (["data"], "improvement")

    assert readout(one, "rollback", "previous")[0] == 0
    assert "rolled back" in readout(other, "status")[1]
    assert readout(other, "run")[0] == 0
    assert reports(one) == seen[0]
    assert b"rolled back" in contents(one)["health/index.html"]
    assert faults(one) == []
    assert readout(other, "rollback", "--release")[0] == 0
    assert reports(one) == seen[1]

    records = [store_of(one).get(key) for key in store_of(one).list("snapshots/records/")]
    for data in [*contents(one).values(), *records]:
        assert POSTGRES_PASSWORD.encode() not in data
        assert b"user-0-" not in data


def test_the_documented_permissions_are_enough(tmp_path, s3_bucket, monkeypatch):
    need(minio_program(), "MinIO")  # moto enforces no policy
    bucket, name = open_blobs(s3_bucket), s3_bucket.removeprefix("s3://")
    policy = re.search(r"```json\n(.*?)```", PAGE.read_text(), re.DOTALL)[1]
    policy = re.sub(r"acme-[a-z-]+", name, policy.replace("-store/prod", "/store").replace("-site/prod", "/site"))
    for path, data in logs_of(0).items():
        bucket.put(path.replace("logs/", "gateway/"), data)
    role = {"RoleArn": "arn:aws:iam::000000000000:role/readout", "RoleSessionName": "readout", "Policy": policy}
    keys = boto3.Session().client("sts").assume_role(**role)["Credentials"]
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", keys["AccessKeyId"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", keys["SecretAccessKey"])
    monkeypatch.setenv("AWS_SESSION_TOKEN", keys["SessionToken"])

    places = {"store": f"{s3_bucket}/store", "publish": f"{s3_bucket}/site", "snapshots": {"keep": 1}}
    for title in ("One", "Two"):
        project = write_project(tmp_path, settings(f"{s3_bucket}/gateway", title=title, **places))
        assert run(project) == {}
    assert len(store_of(project).list("snapshots/records/")) == 1

    with pytest.raises(UserError, match="refused access"):
        run(project.model_copy(update={"publish": f"{s3_bucket}/elsewhere"}))


def test_the_recipe_for_ci_shows_what_a_changed_metric_does_and_publishes_nothing(tmp_path):
    need(shutil.which("git"), "git")
    recipe = re.search(r"## Reviewing a change in CI.*?```sh\n(.*?)```", PAGE.read_text(), re.DOTALL)[1]
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def shell(script):
        return subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True)

    def commit(**more):
        write_project(tmp_path, settings(**more), logs_until(2))
        script = "git init -q; git add .; git -c user.name=t -c user.email=t@example.com commit -qm metric"
        shell(script).check_returncode()

    commit()
    shell("git update-ref refs/remotes/origin/main HEAD").check_returncode()
    commit(features={"chat": {"metrics": {"copied": {"conversion": "share", "primary": True}}}})

    review = shell(recipe)

    assert review.returncode == 1, review.stderr
    assert "Better → Worse" in (tmp_path / "changes.md").read_text()
    assert not (tmp_path / "site").exists()
    assert not (tmp_path / ".readout").exists()
