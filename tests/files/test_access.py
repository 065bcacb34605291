import os
import stat

import pytest

from neuromachine.errors import InputError
from neuromachine.files.access import check_writable, read_text, write_whole


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.json"
    path.write_text("old")

    def fail_halfway():
        with write_whole(path) as file:
            file.write(b"new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail_halfway()
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    with write_whole(tmp_path / "link") as file:
        file.write(b"new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_bytes() == b"new"


def test_a_private_file_stays_private(tmp_path):
    path = tmp_path / "out.json"
    path.touch(0o600)
    with write_whole(path) as file:
        file.write(b"new")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_pipe_is_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    check_writable(pipe)
    with write_whole(pipe) as file:
        file.write(b"new")
    assert os.read(reader, 10) == b"new"
    os.close(reader)
    assert stat.S_ISFIFO(pipe.stat().st_mode)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("missing/out.npz", "No such file"),
        ("folder.npz", "it is a folder"),
        ("out.npy", "must end in .npz"),
        ("folder.npz/../in.npz", "uses that file for something else"),
    ],
)
def test_unwritable_paths_are_refused(tmp_path, name, message):
    (tmp_path / "folder.npz").mkdir()
    with pytest.raises(InputError, match=message):
        check_writable(tmp_path / name, ".npz", keep=[None, tmp_path / "in.npz"])


def test_checking_a_path_leaves_no_trace(tmp_path):
    check_writable(tmp_path / "out.npz", ".npz")
    assert not list(tmp_path.iterdir())


def test_text_must_be_utf8(tmp_path):
    (tmp_path / "a.csv").write_bytes("a\nb\ngröße\n".encode("latin-1"))
    with pytest.raises(InputError, match=r"a\.csv:3: .*save it as UTF-8"):
        read_text(tmp_path / "a.csv")
