"""The portable file's launcher, with scripts in place of the programs."""

import os
import random
import resource
import shutil
import signal
import subprocess
import zipfile

import pytest

LIBRARY = random.Random(0).randbytes(3_000_000)
PROGRAM = '#!/bin/sh\nprintf "%s\\0" "${0##*/}" "$@"\necho "$QT_PLUGIN_PATH,$QT_QPA_PLATFORM" >&2\nexit 7\n'


@pytest.fixture
def portable(tmp_path):
    file = tmp_path / "my headroom.run"
    shutil.copy(os.environ["HEADROOM_LAUNCHER"], file)
    with zipfile.ZipFile(file, "a") as archive:
        for name, content in {"bin/headroom": PROGRAM, "lib/large": LIBRARY, "bin/headroom-cli": PROGRAM}.items():
            entry = zipfile.ZipInfo(f"0.1.0-abc/{name}")
            entry.external_attr = 0o100755 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return file


def start(file, *arguments, before=None, **variables):
    variables = {"HOME": str(file.parent), **variables}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([file, *arguments], env=variables, cwd=file.parent, preexec_fn=before, **pipes)


def words_of(process):
    output, errors = process.communicate()
    assert process.returncode == 7, errors
    return output.split("\0")[:-1]


def error_of(process):
    output, errors = process.communicate()
    assert (process.returncode, output) == (1, "")
    return errors


def library_of(file):
    return file.parent / ".cache/headroom/programs/0.1.0-abc/lib/large"


def test_arguments_and_status_pass_through(portable):
    words = ["a b", "", "$(touch x)", "'\"", "--cli"]
    assert words_of(start(portable, *words)) == ["headroom", *words]
    assert words_of(start(portable, "--cli", *words)) == ["headroom-cli", *words]
    link = portable.with_name("headroom-cli")
    link.symlink_to(portable)
    assert words_of(start(link, *words)) == ["headroom-cli", *words]


@pytest.mark.parametrize(
    ("variables", "folder"),
    [
        ({"HEADROOM_CACHE": "", "XDG_CACHE_HOME": ""}, ".cache/headroom"),
        ({"XDG_CACHE_HOME": "~/xdg"}, "xdg/headroom"),
        ({"HEADROOM_CACHE": "own", "XDG_CACHE_HOME": "~/xdg"}, "own"),
    ],
)
def test_it_unpacks_where_the_command_line_looks(portable, variables, folder):
    words_of(start(portable, **variables))
    assert (portable.parent / folder / "programs/0.1.0-abc/lib/large").read_bytes() == LIBRARY


def test_starts_at_once_all_work(portable):
    assert [words_of(process) for process in [start(portable) for _ in range(8)]] == [["headroom"]] * 8
    assert list(library_of(portable).parent.iterdir()) == [library_of(portable)]
    assert library_of(portable).read_bytes() == LIBRARY


def test_only_lost_files_are_unpacked_again(portable):
    words_of(start(portable))
    library = library_of(portable)
    program = library.parent.parent / "bin/headroom"
    inode = program.stat().st_ino
    for lose in (library.unlink, lambda: library.write_bytes(b"")):
        lose()
        words_of(start(portable))
        assert library.read_bytes() == LIBRARY
        assert program.stat().st_ino == inode


@pytest.mark.parametrize("damage", [lambda data: data[:-1000], lambda data: data.replace(LIBRARY[99:115], bytes(16))])
def test_a_damaged_download_is_named_and_leaves_no_bad_file(portable, damage):
    whole = portable.read_bytes()
    portable.write_bytes(damage(whole))
    assert f"{portable}: is incomplete or damaged" in error_of(start(portable))
    assert not list(library_of(portable).parent.glob("*"))
    portable.write_bytes(whole)
    assert words_of(start(portable)) == ["headroom"]


def test_a_full_disk_is_not_blamed_on_the_download(portable):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    error = error_of(start(portable, before=limit_files))
    assert str(library_of(portable)) in error and "Set HEADROOM_CACHE" in error
    assert not list(library_of(portable).parent.iterdir())


def test_only_the_window_is_kept_from_another_qt(portable):
    variables = {"QT_PLUGIN_PATH": "/other", "QT_QPA_PLATFORM": "wayland"}
    assert start(portable, **variables).communicate()[1] == ",xcb\n"
    assert start(portable, "--cli", **variables).communicate()[1] == "/other,wayland\n"
