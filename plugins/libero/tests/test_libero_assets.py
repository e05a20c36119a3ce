"""Downloading and checking the assets, against a local server that has the real files."""

import errno
import functools
import http.server
import os
import shutil
import threading

import processes
import pytest
from libero_setup import assets_folder

import envcore
from envcore.errors import DataError, OutputError, SetupError
from envcore_libero import assets, plugin

pytestmark = pytest.mark.posix

ID = "libero/spatial_0-v0"


class Handler(http.server.SimpleHTTPRequestHandler):
    def copyfile(self, source, output):
        self.server.asked.append(path := self.path.lstrip("/"))
        output.write(self.server.faults.get(path, bytes)(source.read()))

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    handler = functools.partial(Handler, directory=assets_folder())
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.asked, server.faults = [], {}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.delenv("ENVCORE_LIBERO_ASSETS")
        monkeypatch.setenv("ENVCORE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("ENVCORE_LIBERO_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        yield server
        server.shutdown()


@pytest.fixture
def few(server, monkeypatch):
    chosen = [one for one in assets.manifest() if one.size < 10_000][:12]
    monkeypatch.setattr(assets, "manifest", lambda: chosen)
    return chosen


def stored(folder):
    return {str(one.relative_to(folder)) for one in folder.rglob("*") if one.is_file()}


def levels():
    return [finding.level for finding in plugin.diagnose()]


def test_an_env_says_what_to_run_and_downloads_nothing(server, tmp_path):
    with pytest.raises(SetupError, match=rf"envcore prepare {ID} \(it downloads 422 MB\)"):
        envcore.make(ID)
    assert levels() == ["ok", "warning"]
    assert not server.asked and not (tmp_path / "cache").exists()


@pytest.mark.parametrize("fault", [lambda data: data[:-1], lambda data: data[::-1]])
def test_a_bad_file_is_not_kept_and_the_next_try_goes_on(server, few, fault):
    server.faults[few[-1].path] = fault
    with pytest.raises(DataError, match=f"{few[-1].path} arrived cut off or altered"):
        assets.download()
    with pytest.raises(SetupError, match=f"{few[-1].path} is missing"):
        envcore.make(ID)
    server.faults.clear(), server.asked.clear()
    assets.download()
    assert server.asked == [few[-1].path] and levels() == ["ok", "ok"]
    assert stored(assets.checked_folder()) == {one.path for one in few}


def test_a_file_that_changes_later_is_noticed_and_mended(server, few):
    assets.download()
    file = assets.checked_folder() / few[3].path
    before = file.stat()
    file.write_bytes(file.read_bytes()[::-1])
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(DataError, match=f"{few[3].path} is cut off, altered.*envcore prepare"):
        envcore.make(ID)
    assert levels() == ["ok", "error"]
    assets.download()
    assert few[3].matches(file.read_bytes())


def test_a_users_folder_is_checked_and_never_written_to(server, few, tmp_path, monkeypatch):
    assets.download()
    own = shutil.move(assets.checked_folder(), tmp_path / "my assets")
    monkeypatch.setenv("ENVCORE_LIBERO_ASSETS", str(own))
    assert assets.checked_folder() == own
    (own / few[0].path).write_bytes(b"")
    assets.download()
    with pytest.raises(DataError, match=r"cut off.*Set ENVCORE_LIBERO_ASSETS"):
        envcore.make(ID)
    assert stored(own) == {one.path for one in few} and not (own / few[0].path).read_bytes()


def test_a_full_disk_leaves_no_file(server, few, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OutputError, match="No space left"):
        assets.download()
    assert stored(tmp_path / "cache/libero") <= {".assets.lock"}


def test_a_missing_file_on_the_server_is_named(server, few, monkeypatch):
    monkeypatch.setenv("ENVCORE_LIBERO_MIRROR", f"http://127.0.0.1:{server.server_port}/none")
    with pytest.raises(SetupError, match=f"Cannot download .*{few[0].path} .*404"):
        assets.download()


@pytest.mark.slow
def test_a_killed_prepare_leaves_whole_files_and_the_next_goes_on(server, tmp_path):
    held, released = assets.manifest()[100], threading.Event()
    server.faults[held.path] = lambda data: released.wait(120) and data
    with processes.started(processes.command("envcore"), "prepare", ID):
        processes.wait_until(lambda: len(server.asked) > 110)
    released.set()
    (folder,) = assets.home().glob("assets-*")
    kept = [one for one in assets.manifest() if (folder / one.path).exists()]
    assert len(kept) > 90 and all(one.is_in(folder) for one in kept)
    with pytest.raises(SetupError, match=r"missing\. Run: envcore prepare"):
        envcore.make(ID)
    server.asked.clear()
    assets.download()
    assert not {one.path for one in kept}.intersection(server.asked)
    assert stored(assets.checked_folder()) == {one.path for one in assets.manifest()}
    shutil.rmtree(folder)
