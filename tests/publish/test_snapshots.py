import pytest

from pipeline.errors import UserError
from pipeline.publish.snapshots import Archive
from pipeline.version import VERSION
from tests.publish.sites import faults, publish_site, shows, small_site, store_of
from tests.support.projects import write_project


def test_a_snapshot_keeps_the_files_and_what_they_were_made_from(project):
    files = small_site({"chat": 1})
    first = publish_site(project, files).snapshot
    before = store_of(project).etags("snapshots/records/")
    publish_site(project, small_site({"chat": 2}))

    archive = Archive(store_of(project))
    snapshot = archive.find(first)
    assert files.items() <= {path: file.read() for path, file in archive.files(snapshot).items()}.items()
    assert (snapshot.version, snapshot.inputs["requests"].rows) == (VERSION, 10)
    assert snapshot.configuration["title"] == "Test"
    assert before.items() < store_of(project).etags("snapshots/records/").items()


def test_retention_keeps_the_newest_and_only_their_files(project):
    project = project.model_copy(update={"snapshots": project.snapshots.model_copy(update={"keep": 2})})
    ids = [publish_site(project, small_site({"chat": users})).snapshot for users in range(4)]
    archive = Archive(store_of(project))
    assert archive.ids == ids[2:]
    used = {digest for snapshot in archive.readable() for digest in snapshot.files.values()}
    assert {key.rpartition("/")[2] for key in store_of(project).list("snapshots/objects/")} == used


def test_a_snapshot_is_found_by_the_start_of_its_id_or_by_its_place(tmp_path):
    project = write_project(tmp_path)
    first, second = (publish_site(project, small_site({"chat": users})).snapshot for users in (1, 2))
    archive = Archive(store_of(project))
    assert [archive.find(name).id for name in (first[:6].upper(), "previous", "latest")] == [first, first, second]
    with pytest.raises(UserError, match="too short"):
        archive.find(first[:1])
    with pytest.raises(UserError, match=f"no snapshot .* Did you mean '{first}'"):
        archive.find(f"{first[:-1]}x")


@pytest.mark.parametrize("prefix", ["snapshots/objects/", "snapshots/records/"])
@pytest.mark.parametrize("damage", ["deleted", "emptied"])
def test_damaged_history_does_not_stop_a_run(tmp_path, prefix, damage):
    project = write_project(tmp_path)
    publish_site(project, small_site({"chat": 1}))
    for path in (tmp_path / ".readout" / prefix).iterdir():
        path.unlink() if damage == "deleted" else path.write_bytes(b"")

    files = small_site({"chat": 2})
    publish_site(project, files)

    assert shows(project, files)
    assert faults(project) == []
    archive = Archive(store_of(project))
    archive.verify(archive.find("latest"))
