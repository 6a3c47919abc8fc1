"""Random sequences of commands, arrivals, overwrites, deletions, new tags and settings, kills and pulled
cards, against a plain model.

Every picture has an object and a modification time of its own, by which its row is known.
"""

import os
import shutil
import tempfile
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from unittest.mock import patch

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from rpca_cli.core import disk
from rpca_cli.core.errors import InputError
from rpca_cli.frames import Reader
from rpca_cli.results.catalogue import Results
from sample_data.generate import save_image
from tests.running import picture, rows, rpca
from tests.workflows.traps import Trap, pixels, retag

NAMES = st.sampled_from(["a.png", "b.png", "day/a.png"])
THEIRS = st.sampled_from(
    ["out/masks/a.png", "out/masks/b.png", "out/masks/day", "out/notes.txt", "keep/a.png"]
)
COMMANDS = st.sampled_from(["update", "update --reprocess", "detect-outliers"])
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
        self.history, self.was_killed, self.settings = set(), False, ()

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
        self.pictures[self.on_disk[name]] = picture(path).tobytes()

    @rule(name=NAMES)
    def retag(self, name):
        if name in self.on_disk:
            dated = (path := self.trap.cam / name).stat().st_mtime
            retag(path, "checked")
            os.utime(path, (dated, dated))

    @rule(sensitivity=st.sampled_from([0.4, 0.5, 0.6]))
    def change_a_setting(self, sensitivity):
        self.settings = "--sensitivity", sensitivity

    @rule(command=COMMANDS, at_read=st.integers(1, 4))
    def pull_the_card(self, command, at_read):
        read, reads, away = Reader.read, [], self.home / "pulled"

        def pulling(*given):
            reads.append(given)
            if len(reads) == at_read:
                self.trap.cam.rename(away)
            return read(*given)

        before = self.table()
        with patch.object(Reader, "read", pulling):
            done = rpca(*self.line(command), code=None)
        if away.exists():
            away.rename(self.trap.cam)
        if "went away" in done.err and not self.was_killed:
            assert done.code == 1 and self.table() == before
        assert not any(row["verdict"] == "unreadable" for row in self.table())

    @rule()
    def wipe_the_card_if_verify_agrees(self):
        if rpca("verify", self.trap.out, self.trap.cam, code=None).code == 0:
            kept = {path.read_bytes() for path in self.trap.keep.rglob("*.png")}
            assert {(self.trap.cam / name).read_bytes() for name in self.on_disk} <= kept
            shutil.rmtree(self.trap.cam)
            self.on_disk.clear()
            self.arrive("a.png")

    @rule()
    def both_commands_give_the_same_rows(self):
        tables = []
        for command in "detect-outliers", "update":
            model, out = shutil.copy(self.trap.model, self.home / "same.npz"), self.home / "same"
            rpca(command, self.trap.cam, "-m", model, "-o", out, "-r", "-j", 1, *self.settings)
            # The score and the outline of a model that learns move a little with each frame.
            tables.append([row | {"score": "", "outlier_fraction": ""} for row in rows(out / "frames.csv")])
            shutil.rmtree(out)
        assert tables[0] == tables[1]

    def table(self):
        return rows(path) if (path := self.trap.out / "frames.csv").exists() else []

    def line(self, command):
        name, *options = command.split()
        return self.trap.line(name, *options, "-r", "-j", 1, "--collect", self.trap.keep, *self.settings)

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

    @rule(command=COMMANDS, kill_at=KILLS, then=st.none() | NAMES)
    def run(self, command, kill_at, then):
        done = self.run_until(command, kill_at)
        if done is None:
            self.was_killed = True
        elif done.code:
            assert any(cause in done.err for cause in self.theirs), done.err
        else:
            self.check_results()
            assert rpca("verify", self.trap.out, self.trap.cam, code=None).code == 0
            if command != "update":
                now = [row for row in self.table() if (row["frame"], row["time"]) in self.on_disk.values()]
                assert len({row["judged_by"] for row in now}) == 1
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
            done = rpca(*self.line(command), code=None)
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
        assert sum(int(event["frames"]) for event in rows(self.trap.out / "events.csv")) == len(table)

    @invariant()
    def every_row_has_its_copy_even_after_a_kill(self):
        copies = {
            picture(path).tobytes() for path in self.trap.keep.rglob("*.png") if path.read_bytes() != b"mine"
        }
        with suppress(InputError), Results.open(self.trap.out) as results:
            assert {self.pictures[row.frame, row.time] for row in results.frames()} <= copies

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
    phases=[Phase.generate],  # Shrinking a failure would take minutes.
)
