import itertools
import random
import stat
from datetime import timedelta

import pytest

from pipeline.errors import UserError
from pipeline.publish import target
from pipeline.publish.files import SiteFile, digest_of
from pipeline.store.blobs import Folder
from pipeline.store.s3 import s3_client, split_url
from reports import paths
from tests.publish.sites import contents, faults, publish_site, shows, site_of, small_site, store_of
from tests.support.projects import write_project

CLOCKED = ["health/index.html", "status.js", "status.json"]


def changed(before, after):
    return sorted(key for key in after if before.get(key) != after[key] and "lock" not in key)


def test_a_first_publish_writes_the_site_and_a_changes_page(project):
    files = small_site({"chat": 1, "search": 2})
    published = publish_site(project, files)
    assert shows(project, files)
    assert paths.CHANGES in published.written
    assert faults(project) == []


def test_a_run_with_nothing_new_reads_no_page_and_writes_only_the_clock(project):
    files = small_site({"chat": 1})
    publish_site(project, files)
    site, store = site_of(project).etags(), store_of(project).etags()
    unread = {path: SiteFile(digest_of(data), lambda: pytest.fail("read")) for path, data in files.items()}
    later = small_site({"chat": 1}, clock="one")

    published = publish_site(project, unread | {path: later[path] for path in CLOCKED})

    assert published.written == changed(site, site_of(project).etags()) == CLOCKED
    assert changed(store, store_of(project).etags()) == []
    assert published.changes is None


def test_one_reports_change_leaves_the_others_files_alone(project):
    publish_site(project, small_site({"chat": 1, "search": 2}))
    written = publish_site(project, small_site({"chat": 5, "search": 2})).written
    assert "features/chat/index.html" in written
    assert not [path for path in written if "search" in path or path.startswith("static/")]


def test_a_deleted_or_edited_file_is_restored_without_a_new_snapshot(project):
    files = small_site({"chat": 1})
    first = publish_site(project, files)
    whole = contents(project)
    site_of(project).delete([paths.CHANGES, "features/chat/report.json"])
    site_of(project).put(paths.HOME, files[paths.HOME].upper())

    again = publish_site(project, files)

    assert contents(project) == whole
    assert (again.snapshot, again.restored) == (first.snapshot, [paths.HOME])


def test_a_deleted_site_is_restored(project):
    publish_site(project, small_site({"chat": 1}))
    whole = contents(project)
    site_of(project).delete(site_of(project).list())
    publish_site(project, small_site({"chat": 1}))
    assert contents(project) == whole


@pytest.mark.parametrize("lost", ["manifest", "store"])
def test_our_files_are_still_known_after_losing_the(project, lost):
    publish_site(project, small_site({"chat": 1, "search": 2}))
    if lost == "manifest":
        site_of(project).put(target.MANIFEST, b"{ torn")
    else:
        store_of(project).delete(store_of(project).list())
    files = small_site({"chat": 3}, clock="one")
    publish_site(project, files)
    assert shows(project, files)
    assert not [path for path in contents(project) if "search" in path]


def test_files_that_we_did_not_write_are_never_deleted(project):
    publish_site(project, small_site({"chat": 1, "search": 2}))
    theirs = {"CNAME": b"x", "features/search/notes.txt": b"y", "features/search/report.json": b'"theirs now"'}
    for path, data in theirs.items():
        site_of(project).put(path, data)
    for users in (3, 4):
        publish_site(project, small_site({"chat": users}))
    assert shows(project, theirs)
    assert "features/search/index.html" not in contents(project)


def test_a_file_that_we_did_not_write_is_not_overwritten(project):
    site_of(project).put(paths.HOME, b"the company's home page")
    with pytest.raises(UserError, match=r"already holds index\.html, which Readout did not write"):
        publish_site(project, small_site({"chat": 1}))
    assert contents(project) == {paths.HOME: b"the company's home page"}


def test_an_open_page_finds_its_data_and_styles_for_a_day(project, monkeypatch):
    old = small_site({"chat": 1}, style="black")
    needed = {path: data for path, data in old.items() if paths.is_hashed(path)}
    publish_site(project, old)
    for users in (2, 3):
        publish_site(project, small_site({"chat": users}, style="blue"))
    assert shows(project, needed)

    monkeypatch.setattr(target, "GRACE", timedelta(0))
    publish_site(project, small_site({"chat": 3}, style="blue"))
    assert not needed.keys() & contents(project).keys()
    assert faults(project) == []


def test_a_report_that_is_gone_leaves_nothing_behind(tmp_path):
    project = write_project(tmp_path)
    publish_site(project, small_site({"chat": 1, "search": 1}))
    publish_site(project, small_site({"chat": 1, "search": 2}))
    publish_site(project, small_site({"chat": 1}))
    assert not (tmp_path / "site/features/search").exists()


def test_a_web_server_under_another_user_can_read_the_folder(tmp_path):
    publish_site(write_project(tmp_path), small_site({"chat": 1}))
    (tmp_path / "plain").touch()
    assert stat.S_IMODE((tmp_path / "site/index.html").stat().st_mode) == (tmp_path / "plain").stat().st_mode & 0o777


@pytest.mark.slow
def test_a_bucket_gets_types_and_cache_headers_and_no_acl(tmp_path, s3_bucket):
    sent = []
    s3_client().meta.events.register(
        "provide-client-params.s3.PutObject", note := lambda params, **_: sent.append(params)
    )
    files = small_site({"chat": 1}) | {"features/chat/table.csv": b"a\n"}
    publish_site(write_project(tmp_path, {"publish": s3_bucket}), files)
    s3_client().meta.events.unregister("provide-client-params.s3.PutObject", note)

    def headers(key):
        answer = s3_client().head_object(Bucket=split_url(s3_bucket)[0], Key=key)
        return answer["ContentType"], answer["CacheControl"]

    assert headers("index.html") == ("text/html; charset=utf-8", "no-cache")
    assert headers("status.js") == ("text/javascript; charset=utf-8", "no-cache")
    assert headers("features/chat/report.json") == ("application/json", "no-cache")
    assert headers("features/chat/table.csv") == ("text/csv; charset=utf-8", "no-cache")
    assert headers(paths.hashed("static/site.css", b"black"))[1] == "max-age=31536000, immutable"
    assert sent
    assert not [params for params in sent if "ACL" in params]


class Died(BaseException):
    pass


def publish_dying_at(write, project, files, monkeypatch):
    """Whether it died: from the given write on, no file is written or deleted."""
    writes = itertools.count()

    def mortal(act):
        def acting(*arguments, **options):
            if next(writes) >= write:
                raise Died
            return act(*arguments, **options)

        return acting

    delete = mortal(Folder.delete)
    with monkeypatch.context() as patch:
        patch.setattr(Folder, "put", mortal(Folder.put))
        patch.setattr(Folder, "delete", lambda blobs, keys: [delete(blobs, [key]) for key in keys])
        patch.setattr(Folder, "persist", lambda blobs, key: None)
        try:
            publish_site(project, files)
        except Died:
            return True
    return False


@pytest.mark.parametrize("before", [None, {"chat": 1, "old": 1, "older": 1}])
def test_no_link_is_dead_whichever_write_is_the_last(tmp_path, monkeypatch, before):
    monkeypatch.setattr(target, "GRACE", timedelta(0))
    files = small_site({"chat": 2, "new": 1, "newer": 1}, style="blue", clock="one")
    for write in itertools.count():
        project = write_project(tmp_path / str(write))
        if before:
            publish_site(project, small_site(before))
        if not publish_dying_at(write, project, files, monkeypatch):
            break
        assert faults(project) == []
    assert write > len(files)


@pytest.mark.parametrize("seed", range(5))
def test_after_any_deaths_one_whole_run_leaves_exactly_its_site(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(target, "GRACE", timedelta(0))
    chance = random.Random(seed)
    project = write_project(tmp_path, {"snapshots": {"keep": 2}})

    def any_site():
        reports = {name: chance.randrange(3) for name in chance.sample("abcde", chance.randint(1, 4))}
        return small_site(reports, style=chance.choice("xy"), clock=str(chance.random()))

    for _ in range(12):
        publish_dying_at(chance.randrange(40), project, any_site(), monkeypatch)
        assert faults(project) == []
    files = any_site()
    publish_site(project, files)
    assert {path: data for path, data in contents(project).items() if not path.startswith("changes/")} == files
