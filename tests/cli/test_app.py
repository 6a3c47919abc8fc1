import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path

import pytest

from rpca_cli.cli.app import parser
from rpca_cli.models import all_methods
from rpca_cli.solvers.catalogue import METHODS
from tests.running import QUICK, copy_frames, refusal, rpca, snapshot, summary

COMMANDS = parser().commands
RPCA = [sys.executable, "-m", "rpca_cli"]


@pytest.mark.parametrize("arguments", [["--help"], ["detect-outliers", "--help"]])
def test_help_imports_no_numerical_library(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "rpca_cli", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "scipy", "cv2", "PIL", "imageio", "dask", "jinja2", "rich"}


@pytest.mark.parametrize("name", COMMANDS)
def test_help_leads_with_an_example(name):
    text = rpca(name, "--help").out
    assert f"rpca {name.replace('ize', 'ise')}" in text[text.index("Example") : text.index("Options:")]


def test_the_manual_has_every_command_and_option():
    manual = (Path(__file__).parents[2] / "docs/commands.md").read_text("utf-8")
    flags = {flag for command in COMMANDS.values() for option in command.params for flag in option.opts}
    absent = [
        word for word in [*COMMANDS, *flags] if word not in manual and (word in COMMANDS or word[0] == "-")
    ]
    assert not absent


def test_version():
    assert rpca("--version").out == f"rpca {version('rpca-cli')}\n"


def test_no_arguments_show_the_help():
    assert "Exit codes" in rpca(code=2).out


@pytest.mark.parametrize(
    ("words", "offer"), [("rpca rec", "reconstruct"), ("rpca learn --method ir", "irls")]
)
def test_the_shell_is_offered_completions(words, offer):
    asking = {"_RPCA_COMPLETE": "complete_bash", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    done = subprocess.run(RPCA, env=os.environ | asking, capture_output=True, text=True, check=True)
    assert done.stdout.split() == [offer]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--sensitivity", "1.5"], "--sensitivity"),
        (["--sensitivity", "nan"], "--sensitivity"),
        (["--scale", "0"], "--scale"),
        (["--every", "0"], "--every"),
        (["--jobs", "0"], "--jobs"),
        (["--max-memory", "12"], "4GB"),
        (["--masks", "some"], "objects"),
        (["--method", "pac"], "pca"),
        (["--overlay"], "--overlays"),
        (["-m", "model.npz", "--scale", "0.5"], "--scale"),
    ],
)
def test_wrong_usage_gets_one_line_before_anything_is_read(tmp_path, options, named):
    assert named in refusal("detect-outliers", tmp_path / "absent", "-o", tmp_path / "out", *options, code=2)


def test_quiet_is_silent_and_json_is_alone_on_stdout(captures, tmp_path):
    command = "learn", captures / "frames", *QUICK, "-o", tmp_path / "m.npz"
    quiet, loud = rpca(*command, "-q"), rpca(*command)
    assert quiet.out + quiet.err + loud.err == ""
    assert "rank 2 from 30 frames" in loud.out
    assert json.loads(rpca(*command, "-q", "--json").out)["rank"] == 2
    assert "80x60, colour" in rpca("info", tmp_path / "m.npz").out
    assert len(summary("info", tmp_path / "m.npz")["eigenvalues"]) == 2


def test_methods_lists_every_method_and_parameter():
    assert [method["name"] for method in summary("methods")] == list(all_methods())
    text = rpca("methods", "rpca").out
    assert all(parameter.name in text for parameter in METHODS["rpca"].parameters)
    assert "wiberg" not in text


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar_and_names_as_text(captures, tmp_path):
    frames = copy_frames(captures, tmp_path / "in")
    (frames / "[red]\x1b[2J.jpg").touch()
    ours, theirs = os.openpty()
    command = [*RPCA, "detect-outliers", frames, "--method", "pca", "-o", tmp_path / "out"]
    process = subprocess.Popen(command, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with os.fdopen(ours, "rb", buffering=0) as terminal, suppress(OSError):
        while more := terminal.read(4096):
            shown += more
    assert process.wait() == 0
    assert b"finding objects" in shown
    assert rb"[red]\x1b[2J.jpg" in shown


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_says_little_and_leaves_the_earlier_results(captures, tmp_path, stop):
    out = tmp_path / "out"
    rpca("detect-outliers", captures / "frames", *QUICK, "-o", out)
    before, frame = snapshot(out), min((captures / "frames").iterdir())
    (tmp_path / "many").mkdir()
    for number in range(1000):
        (tmp_path / f"many/{number}.png").symlink_to(frame)
    command = [*RPCA, "detect-outliers", tmp_path / "many", "-m", out / "model.npz", "-o", out]
    # A shell's background jobs, such as a CI run, inherit an ignored SIGINT.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=listen) as process:
        while process.poll() is None and not any(out.glob(".rpca/staged-*/masks")):
            time.sleep(0.005)
        process.send_signal(stop)
        assert (process.stderr.read(), process.wait()) == (b"", 128 + stop)
    assert snapshot(out) == before
