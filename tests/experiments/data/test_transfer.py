import hashlib
import io
import random
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from pro_companion.experiments.data import transfer
from pro_companion.experiments.data.transfer import Remote

CONTENT = random.Random(0).randbytes(2**20)
URLS = ("https://first.invalid/file", "https://second.invalid/file")
REMOTE = Remote("set/file.gz", URLS, hashlib.sha256(CONTENT).hexdigest())


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data/set").mkdir(parents=True)
    return tmp_path / "data/set"


def assert_whole(folder):
    assert [path.name for path in folder.iterdir()] == ["file.gz"]
    assert (folder / "file.gz").read_bytes() == CONTENT


def test_a_dropped_connection_is_resumed_by_this_call_and_by_the_next(publisher, folder):
    publisher.serve(REMOTE, CONTENT)
    publisher.cut_after = 150_000
    with pytest.raises(OSError, match=r"first\.invalid/file or .*second"):
        transfer.fetch(REMOTE)
    assert not (folder / "file.gz").exists()
    publisher.cut_after = None
    transfer.fetch(REMOTE)
    assert_whole(folder)
    starts = [start for _, start in publisher.requests]
    assert starts == sorted(starts) and starts[-1] > 150_000


def test_a_server_that_cannot_resume_sends_the_whole_file(publisher, folder):
    publisher.serve(REMOTE, CONTENT)
    publisher.resumes = False
    (folder / "file.gz.part").write_bytes(b"other bytes")
    transfer.fetch(REMOTE)
    assert_whole(folder)


def test_a_dead_address_gives_way_to_the_next_through_the_proxy(publisher, folder, monkeypatch):
    monkeypatch.setenv("https_proxy", "http://proxy.invalid")
    publisher.serve(REMOTE, CONTENT, mirror=1)
    transfer.fetch(REMOTE)
    assert_whole(folder)
    assert publisher.proxies == {"http://proxy.invalid"}


@pytest.mark.parametrize("remote", [REMOTE, Remote("set/1.jpg", URLS), Remote("set/a.zip", URLS)])
def test_a_wrong_file_is_never_kept(publisher, folder, remote):
    publisher.files["first.invalid/file"] = b"<html>Sorry</html>"
    with pytest.raises(OSError, match="a wrong file"):
        transfer.fetch(remote)
    assert not list(folder.iterdir())


def test_processes_that_want_one_file_fetch_it_once(publisher, folder):
    publisher.serve(REMOTE, CONTENT)
    with ThreadPoolExecutor() as pool:
        list(pool.map(transfer.fetch, [REMOTE] * 4))
    assert_whole(folder)
    assert len(publisher.requests) == 1


def served_tar(publisher, *names):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as tar:
        for name in names:
            tar.addfile(tarfile.TarInfo(name))
    remote = Remote("downloads/set.tar", URLS)
    publisher.serve(remote, content.getvalue())
    return remote, "set", ["set/lists/all"]


def test_an_interrupted_unpacking_is_finished_and_overwrites_nothing(
    publisher, folder, monkeypatch
):
    archive = served_tar(publisher, "lists/all", "mine", "photos/1", "z")
    (folder / "mine").write_text("the reader's own")
    move, moved = transfer.shutil.move, []

    def interrupted(source, target):
        moved.append(source)
        if len(moved) == 3:
            raise KeyboardInterrupt
        move(source, target)

    monkeypatch.setattr(transfer.shutil, "move", interrupted)
    with pytest.raises(KeyboardInterrupt):
        transfer.unpack(*archive)
    assert not (folder / "lists").exists()
    transfer.unpack(*archive)
    assert (folder / "lists/all").exists() and (folder / "photos/1").exists()
    assert (folder / "mine").read_text() == "the reader's own"
    assert len(publisher.requests) == 1 and not list((folder.parent / "downloads").iterdir())


def test_an_archive_cannot_write_outside_its_folder(publisher, folder):
    with pytest.raises(ValueError, match="not a whole archive"):
        transfer.unpack(*served_tar(publisher, "../../escaped"))
    assert not (folder.parent / "escaped").exists()
