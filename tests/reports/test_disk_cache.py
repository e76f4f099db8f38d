import pwd

import pytest

from reports.disk_cache import cached


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "readout"


def made_twice():
    return [cached("a", lambda: b"1"), cached("a", lambda: b"2")] == [b"1", b"2"]


def test_a_thing_is_made_once_for_its_name():
    assert [cached("a", lambda: b"1"), cached("a", lambda: b"2"), cached("b", lambda: b"3")] == [b"1", b"1", b"3"]


def test_where_the_folder_cannot_be_written_it_is_made_each_time(folder):
    folder.touch()
    assert made_twice()


def test_for_a_user_with_no_home_it_is_made_each_time(tmp_path, monkeypatch):
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.delenv("HOME", raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    monkeypatch.chdir(tmp_path)
    assert made_twice()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("length", [0, 5, 12])
def test_a_file_that_was_cut_short_is_made_again(folder, length):
    cached("a", lambda: b"the first content")
    (file,) = folder.iterdir()
    file.write_bytes(file.read_bytes()[:length])
    assert cached("a", lambda: b"again") == b"again"


def test_new_libraries_make_it_again(monkeypatch):
    cached("a", lambda: b"1")
    monkeypatch.setattr("reports.disk_cache._libraries", lambda: "newer")
    assert cached("a", lambda: b"2") == b"2"
