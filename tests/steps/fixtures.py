"""The shop after its first run, which is made once and then copied."""

import shutil

import pytest

from tests.steps.shop import refresh, write_shop


@pytest.fixture(scope="session")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.getbasetemp() / "shop"
    if not folder.exists():
        write_shop(folder)
        refresh(folder)
    return folder


@pytest.fixture
def shop(first_run, tmp_path):
    return shutil.copytree(first_run, tmp_path / "shop")
