import email.policy
import os
import subprocess
import sys
from pathlib import Path

from sample_data.generate import Camera, save_shots
from tests.running import rpca

RECIPE = Path(__file__).parents[3] / "examples/mail_alerts.py"


def test_an_alert_is_mailed_with_its_picture_or_else_left_to_cron(tmp_path):
    (sendmail := tmp_path / "sendmail").write_text('#!/bin/sh\ncat > "$0.eml"\n')
    sendmail.chmod(0o755)

    def mail(summary, command):
        environment = os.environ | {"SENDMAIL": str(command)}
        words = [sys.executable, RECIPE, "me@example.org"]
        return subprocess.run(words, input=summary, env=environment, capture_output=True, text=True)

    save_shots(Camera(size=(30, 40)).shots(24), tmp_path / "cam")
    update = (
        "update",
        tmp_path / "cam",
        "-m",
        tmp_path / "m.npz",
        "-o",
        tmp_path / "out",
        "--method",
        "oja",
        "--rank",
        2,
    )
    summary = rpca(*update, "--json", "--exit-code", "--alert-on", "event", code=4).out
    assert mail(summary, sendmail).returncode == mail("", sendmail).returncode == 0
    message = email.message_from_bytes(sendmail.with_suffix(".eml").read_bytes(), policy=email.policy.default)
    (attached,) = message.iter_attachments()
    assert message["Subject"].startswith("rpca: something at 2025-06-")
    assert attached.get_content() == (tmp_path / "cam" / attached.get_filename()).read_bytes()
    assert f"{message['Subject']} (not mailed" in mail(summary, tmp_path / "absent").stderr
