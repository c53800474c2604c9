"""``atomic_write``, through which results, models, features and checkpoints are all saved."""

import multiprocessing
import os
import stat
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pro_companion as pc
from pro_companion._support import files
from pro_companion._support.files import FileInUseError, atomic_write

posix = pytest.mark.skipif(os.name != "posix", reason="needs modes, links and fork")
forks = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def save(path, content):
    with atomic_write(path) as file:
        file.write(content)


@posix
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_the_mode_and_a_link_stay(tmp_path, mode):
    real, link = tmp_path / "store" / "model [1].npz", tmp_path / "latest.npz"
    link.symlink_to("store/model [1].npz")
    save(link, b"old")
    real.chmod(mode)
    os.utime(real, (0, 0))
    with atomic_write(link) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == mode
        file.write(b"new")
    assert link.is_symlink() and real.read_bytes() == b"new"
    assert stat.S_IMODE(real.stat().st_mode) == mode and real.stat().st_mtime > 0
    assert list(real.parent.iterdir()) == [real]


def test_a_read_only_file_is_not_replaced(tmp_path):
    save(path := tmp_path / "model", b"old")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        save(path, b"new")
    assert path.read_bytes() == b"old"


@posix
def test_a_model_is_saved_that_way(tmp_path):
    real, link, X = tmp_path / "real.npz", tmp_path / "link.npz", np.eye(8)
    real.touch(0o600)
    link.symlink_to(real)
    model = pc.PURanker("baseline", l2=1).fit(X, X[:, :4].astype(int))
    with ThreadPoolExecutor() as writers:
        list(writers.map(model.save, [link, real] * 3))
    assert link.is_symlink() and stat.S_IMODE(real.stat().st_mode) == 0o600
    assert (pc.load_model(real).decision_function(X) == model.decision_function(X)).all()
    assert set(tmp_path.iterdir()) == {real, link}


def test_a_folder_is_not_replaced(tmp_path):
    with pytest.raises(OSError, match="is a folder"):
        save(tmp_path, b"")


def count(path):
    for _ in range(25):
        with atomic_write(path) as file:
            file.write(b"%d" % (int(path.read_bytes()) + 1))


@posix
@forks
def test_writers_take_turns(tmp_path):
    path = tmp_path / "count"
    save(path, b"0")
    with multiprocessing.get_context("fork").Pool(3) as processes, ThreadPoolExecutor() as threads:
        work = processes.map_async(count, [path] * 3)
        list(threads.map(count, [path] * 3))
        work.get()
    assert path.read_bytes() == b"150" and list(tmp_path.iterdir()) == [path]


def die_while_saving(path):
    with atomic_write(path) as file:
        file.write(b"half")
        file.flush()
        os._exit(1)


@posix
@forks
@pytest.mark.parametrize("kept", [True, False])
def test_the_next_save_or_removal_clears_up_after_a_killed_save(tmp_path, kept):
    path, other = tmp_path / "model[a]", tmp_path / ".model[a].notes.part"
    other.touch()
    save(path, b"old")
    killed = multiprocessing.get_context("fork").Process(target=die_while_saving, args=[path])
    killed.start()
    killed.join()
    assert path.read_bytes() == b"old" and len(list(tmp_path.iterdir())) > 2
    save(path, b"new") if kept else files.remove(path)
    assert set(tmp_path.iterdir()) == ({path, other} if kept else {other})


def test_a_file_that_is_open_elsewhere(tmp_path, monkeypatch):
    """Windows refuses to replace such a file. This imitates it."""
    save(path := tmp_path / "model", b"old")

    def refuse(new, old):
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(os, "replace", refuse)
    with pytest.raises(FileInUseError, match="model is open in another program"):
        save(path, b"new")
    assert path.read_bytes() == b"old" and list(tmp_path.iterdir()) == [path]
