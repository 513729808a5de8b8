"""make install, the package, the manual and the completions, away from the checkout."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.lab import BUILD, GCTRACE, built, installed

SOURCE = Path(__file__).parents[2]


def output(*command, **options):
    return subprocess.check_output([str(word) for word in command], text=True, **options)


def make(*arguments):
    # The name that the outer make uses, or all would be built again.
    build = BUILD.relative_to(SOURCE) if BUILD.is_relative_to(SOURCE) else BUILD
    output("make", "-s", "-C", SOURCE, f"BUILD={build}", *arguments)


def files_under(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()}


def assert_does_the_main_job(lab, gctrace):
    demo = shutil.copy(built("demo"), lab.directory)
    command = [
        gctrace,
        "--pause",
        "demo=collect_garbage",
        "-o",
        "a.json",
        "-o",
        "a.svg",
        "--",
        demo,
    ]
    child = lab.start(command, lab.private_copy("libc.so.6"))

    assert child.finish() == 0, child.stderr.all()
    (process,) = json.loads((lab.directory / "a.json").read_text())["processes"]
    assert process["allocations"][0]["method"] == "preload" and process["pauses"][0]["count"]
    assert "malloc" in (lab.directory / "a.svg").read_text()


@pytest.fixture
def prefix(tmp_path):
    make("install", f"DESTDIR={tmp_path}/a root", "PREFIX=/opt/x y")
    return tmp_path / "a root/opt/x y"


def test_install_and_uninstall(lab):
    root = lab.new_directory()
    make("install", f"DESTDIR={root}")
    assert_does_the_main_job(lab, root / "usr/local/bin/gctrace")
    make("uninstall", f"DESTDIR={root}")

    assert not files_under(root) and not list(root.rglob("gctrace"))


def test_the_manual_has_every_command(prefix):
    text = output(
        installed("man"),
        "--warnings",
        "-l",
        prefix / "share/man/man1/gctrace.1",
        stderr=subprocess.STDOUT,
    )

    assert "warning" not in text
    for option in ("--inject", "--sort", "--listen", "--max-hold", "--annotate", "--fail-above"):
        assert option in text


@pytest.mark.parametrize(
    "line, expected",
    [
        ("gctrace do", "doctor"),
        ("gctrace --inj", "--inject"),
        ("gctrace census --max", "--max-hold"),
    ],
)
def test_completions(prefix, line, expected):
    env = {**os.environ, "PATH": f"{GCTRACE.parent}:{os.environ['PATH']}", "HOME": str(prefix)}
    bash = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _gctrace gctrace "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    fish = "source $argv[1]; complete -C $argv[2]"
    share = prefix / "share"

    assert output(
        "bash", "-c", bash, share / "bash-completion/completions/gctrace", *line.split(), env=env
    ).split() == [expected]
    assert (
        expected
        in output(
            installed("fish"),
            "-c",
            fish,
            share / "fish/vendor_completions.d/gctrace.fish",
            line,
            env=env,
        ).split()
    )


def test_the_package_is_clean_and_starts_nothing(lab):
    installed("dh")
    make("deb", f"DEB={lab.directory}")
    (package,) = lab.directory.glob("gctrace_*.deb")
    root = lab.new_directory()
    output("dpkg-deb", "--raw-extract", package, root)
    postinst = (root / "DEBIAN/postinst").read_text()

    assert not output(installed("lintian"), "--fail-on", "error,warning", package)
    assert "lib/systemd/system/gctrace.service" in files_under(root)
    assert "systemd-sysusers" in postinst
    (root / "etc").mkdir(exist_ok=True)
    output(installed("systemd-sysusers"), f"--root={root}")
    assert (root / "etc/group").read_text().startswith("gctrace-readers:")
    assert "=start" not in postinst and "invoke start" not in postinst
    assert_does_the_main_job(lab, root / "usr/bin/gctrace")


@pytest.mark.slow
def test_a_clone_builds_and_does_the_main_job(lab):
    clone = lab.directory / "clone"
    output(installed("git"), "clone", "--quiet", SOURCE.as_uri(), clone)
    output("make", "-s", "-j2", "-C", clone, "install", f"PREFIX={lab.directory}/prefix")
    shutil.rmtree(clone)

    assert_does_the_main_job(lab, lab.directory / "prefix/bin/gctrace")
