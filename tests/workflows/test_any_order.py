"""Random sequences of commands, arrivals, overwrites, deletions and kills, against a plain model.

Every picture has an object and a modification time of its own, by which its row is known.
"""

import os
import shutil
import tempfile
from datetime import datetime
from pathlib import Path
from unittest.mock import patch

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from rpca_cli.core import disk
from sample_data.generate import save_image
from tests.running import rows, rpca
from tests.workflows.traps import Trap, pixels

NAMES = st.sampled_from(["a.png", "b.png", "day/a.png"])
THEIRS = st.sampled_from(
    ["out/masks/a.png", "out/masks/b.png", "out/masks/day", "out/notes.txt", "keep/a.png"]
)
KILLS = st.none() | st.integers(1, 60)


class OneFolder(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.home = Path(tempfile.mkdtemp())
        self.site = self.home / "site"
        self.site.mkdir()
        self.trap = Trap(self.site)
        self.trap.cam = self.home / "cam"
        # Frames are (frame, time). `history` is what a run has finished with, and so must not be lost.
        self.pictures, self.on_disk, self.theirs = {}, {}, {}
        self.history, self.was_killed = set(), False

    def teardown(self):
        shutil.rmtree(self.home)

    @initialize()
    def begin(self):
        self.arrive("a.png")

    @rule(name=NAMES)
    def arrive(self, name):
        number = len(self.pictures)
        path, seconds = save_image(self.trap.cam / name, pixels(7 * number, "#")), 1.7e9 + 100 * number
        os.utime(path, (seconds, seconds))
        self.on_disk[name] = name, datetime.fromtimestamp(seconds).isoformat()
        self.pictures[self.on_disk[name]] = path.read_bytes()

    @precondition(lambda self: len(self.on_disk) > 1)
    @rule(name=NAMES)
    def delete(self, name):
        if self.on_disk.pop(name, None):
            (self.trap.cam / name).unlink()

    # The names that a killed run had committed to are taken, though their files have not yet arrived.
    @precondition(lambda self: not self.was_killed)
    @rule(name=THEIRS)
    def put_a_file_of_ones_own(self, name):
        if not (self.site / name).exists():
            disk.write(self.site / name, b"mine")
            self.theirs[name] = b"mine"

    @rule(
        command=st.sampled_from(["update", "update", "detect-outliers"]),
        kill_at=KILLS,
        then=st.none() | NAMES,
    )
    def run(self, command, kill_at, then):
        done = self.run_until(command, kill_at)
        if done is None:
            self.was_killed = True
        elif done.code:
            assert any(cause in done.err for cause in self.theirs), done.err
        else:
            self.check_results()
        if then:
            self.arrive(then)

    def run_until(self, command, kill_at):
        """A kill leaves the disk as it was at that change, so it is photographed there and put back."""
        changing, changes, photograph = disk.changing, [], self.home / "killed"

        def counting(path):
            changes.append(path)
            if len(changes) == kill_at:
                shutil.copytree(self.site, photograph)
            return changing(path)

        with patch.object(disk, "changing", counting):
            done = rpca(*self.trap.line(command, "-r", "-j", 1, "--collect", self.trap.keep), code=None)
        if not photograph.exists():
            return done
        shutil.rmtree(self.site)
        photograph.rename(self.site)
        return None

    def check_results(self):
        table, present = rows(self.trap.out / "frames.csv"), set(self.on_disk.values())
        listed = [(row["frame"], row["time"]) for row in table]
        assert len(set(listed)) == len(listed), "a frame has two rows"
        assert present | self.history <= set(listed) <= self.pictures.keys()
        self.history, self.was_killed = set(listed), False
        masks = {f"out/masks/{row['name']}.png" for row in table}
        found = {path.relative_to(self.site).as_posix() for path in self.trap.out.glob("masks/**/*.png")}
        assert masks == found - self.theirs.keys() and len(masks) == len(table)
        copies = {path.read_bytes() for path in self.trap.keep.rglob("*.png")}
        assert {self.pictures[frame] for frame in listed} <= copies
        assert sum(int(event["frames"]) for event in rows(self.trap.out / "events.csv")) == len(table)

    @invariant()
    def their_files_are_untouched(self):
        assert {name: (self.site / name).read_bytes() for name in self.theirs} == self.theirs


TestOneFolder = OneFolder.TestCase
TestOneFolder.settings = settings(
    max_examples=int(os.environ.get("RPCA_EXAMPLES", 10)),
    stateful_step_count=20,
    derandomize=True,
    database=None,
    deadline=None,
)
