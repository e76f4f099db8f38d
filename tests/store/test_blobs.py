import pickle

import pytest
from botocore.stub import Stubber

from pipeline.errors import UserError
from pipeline.store.blobs import ABSENT, Conflict, open_blobs
from pipeline.store.s3 import s3_client


@pytest.fixture(params=["folder", pytest.param("bucket", marks=pytest.mark.slow)])
def blobs(request, tmp_path):
    if request.param == "folder":
        return open_blobs(str(tmp_path / "store"))
    return open_blobs(request.getfixturevalue("s3_bucket") + "/some/prefix/")


def test_a_blob_comes_back_whole_or_in_part(blobs):
    blobs.put("a/b", memoryview(b"0123456789"))
    assert [blobs.get("a/b"), blobs.get("a/b", 2, 5), blobs.get("a/b", 8), blobs.get("a/b", 3, 3)] == [
        b"0123456789",
        b"234",
        b"89",
        b"",
    ]
    assert pickle.loads(pickle.dumps(blobs)).get("a/b", 0, 1) == b"0"


def test_keys_are_listed_by_folder_and_deleted(blobs):
    assert blobs.list("a/") == []
    for key in ("a/2", "a/deep/1", "ab", "b/1"):
        blobs.put(key, b"")
    assert blobs.list("a/") == ["a/2", "a/deep/1"]
    blobs.delete(["a/2", "never/there"])
    assert blobs.list() == ["a/deep/1", "ab", "b/1"]
    with pytest.raises(FileNotFoundError):
        blobs.get("a/2")


def test_a_conditional_write_loses_to_whoever_wrote_first(blobs):
    first = blobs.put("key", b"1", expect=ABSENT)
    second = blobs.put("key", b"22", expect=first)
    for stale in (ABSENT, first):
        with pytest.raises(Conflict):
            blobs.put("key", b"333", expect=stale)
    assert blobs.get_with_etag("key") == (b"22", second)
    assert blobs.etags()["key"] == second


def test_the_draft_of_a_killed_writer_is_not_listed_and_is_swept(tmp_path):
    for name in (".0123abcd.readout-draft", "theirs.draft"):
        (tmp_path / name).touch()
    blobs = open_blobs(str(tmp_path))
    assert blobs.list() == ["theirs.draft"]
    blobs.sweep()
    assert [path.name for path in tmp_path.iterdir()] == ["theirs.draft"]


@pytest.mark.slow
def test_a_missing_bucket_is_the_users_to_fix(s3_bucket):
    with pytest.raises(UserError, match="does not exist"):
        open_blobs(f"{s3_bucket}-typo").get("key")


@pytest.mark.slow
def test_a_refused_delete_is_an_error_though_s3_calls_it_a_success(s3_bucket):
    with Stubber(s3_client()) as server, pytest.raises(UserError, match="refused access"):
        server.add_response("delete_objects", {"Errors": [{"Key": "page", "Code": "AccessDenied"}]})
        open_blobs(s3_bucket).delete(["page"])


@pytest.mark.slow
def test_a_write_carries_none_of_the_checksums_that_other_providers_reject(s3_bucket):
    sent = []

    def note(request, **_):
        sent.extend(name.lower() for name in request.headers)

    s3_client().meta.events.register("before-send.s3", note)
    try:
        open_blobs(s3_bucket).put("key", b"data")
        assert open_blobs(s3_bucket).get("key") == b"data"
    finally:
        s3_client().meta.events.unregister("before-send.s3", note)
    assert "authorization" in sent
    assert not [name for name in sent if "checksum" in name or "trailer" in name]
