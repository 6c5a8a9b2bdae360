import os
import stat

import numpy as np
import pytest
from typer.testing import CliRunner

import pgpu
from pgpu.runtime.files import write_atomically
from pgpu_cli.app import app

NET = pgpu.Network(edges=[(0, 1)], xy=[(0, 0), (1, 1)])
UNUSUAL_NAMES = ["~nobody-of-this-name", os.fsdecode(b"caf\xe9"), "a?b#c%41", "x" * 240]


@pytest.mark.parametrize("suffix", [".npz", ".csv", ".graphml", ".png"])
def test_write_preserves_symlink_and_target_mode(tmp_path, suffix):
    (tmp_path / "elsewhere").mkdir()
    target, link = tmp_path / "elsewhere" / "target", tmp_path / f"link{suffix}"
    target.touch()
    target.chmod(0o640)
    link.symlink_to("elsewhere/target")
    pgpu.write(NET, link)
    assert link.is_symlink()
    assert target.read_bytes() == pgpu.write(NET, tmp_path / f"plain{suffix}")[0].read_bytes()
    assert stat.S_IMODE(target.stat().st_mode) == 0o640


def test_temporary_file_of_private_target_is_private(tmp_path):
    (tmp_path / "secret").touch(0o600)
    with write_atomically(tmp_path / "secret") as draft:
        draft.write_text("new")
        assert stat.S_IMODE(draft.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (os.mkfifo, "a device or a pipe"),
        (lambda path: path.symlink_to(path), "a symbolic link loop"),
        (lambda path: path.symlink_to("gone/net.npz"), "there is no directory"),
    ],
)
def test_invalid_output_target_is_rejected(tmp_path, make, message):
    make(tmp_path / "net.npz")
    with pytest.raises(pgpu.ParameterError, match=message):
        pgpu.write(NET, tmp_path / "net.npz")


@pytest.mark.parametrize("name", UNUSUAL_NAMES, ids=["tilde", "latin-1", "url", "long"])
def test_unusual_file_names_are_supported(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    model = pgpu.Apollonian(20)
    pgpu.sweep(model, 1, out=name, measures=[], save_networks=True, device="cpu")
    assert pgpu.load(name).models == [model]
    assert (tmp_path / name / "report.html").exists()
    for suffix in ".npz", ".csv", ".graphml":
        pgpu.write(NET, name + suffix)
        assert np.array_equal(pgpu.read(name + suffix).edges, NET.edges)


@pytest.mark.parametrize("out", ["x" * 300, "a\0b", 7], ids=["long", "nul", "number"])
def test_invalid_path_is_rejected(out):
    with pytest.raises(pgpu.ParameterError, match=r"^out "):
        pgpu.sweep(pgpu.Apollonian(20), 1, out=out)


def test_grow_expands_home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    CliRunner().invoke(app, ["grow", "--model=bag", "--out=~/net.npz"], catch_exceptions=False)
    assert (tmp_path / "net.npz").exists()
