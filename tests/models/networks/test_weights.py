"""Finding, fetching and checking the weights. The hub is a small server of the test's own."""

import hashlib
import os
import pickle
import shutil
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from huggingface_hub import constants
from safetensors.numpy import save_file

from rpca_cli import InputError
from rpca_cli.models.networks import encoder, runtime, weights
from rpca_cli.models.networks.hub import Repository, root_cause
from rpca_cli.models.networks.weights import FILE, Missing, Weights, available, choose, found_again, load
from tests.random_weights import save_random_weights


def overwrite(file, part, byte):
    content = np.fromfile(file, np.uint8)
    content[part] = byte
    content.tofile(file)


@pytest.fixture(autouse=True)
def new_process(monkeypatch, tmp_path):
    """Nothing is loaded yet, and calling the result forgets what has been since."""
    monkeypatch.delenv("RPCA_WEIGHTS", raising=False)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(weights, "_networks", {})
    return weights._networks.clear


@pytest.fixture
def folder(tmp_path):
    return save_random_weights(tmp_path / "Own Weights", depth=2, width=64)


@pytest.fixture
def hub(folder, tmp_path, monkeypatch):
    """Serves `folder` as the published weights, into an empty cache. It never answers if it `hangs`."""
    state = SimpleNamespace(body=(folder / FILE).read_bytes(), requests=[], hangs=False)
    sha256, ended = hashlib.sha256(state.body).hexdigest(), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            state.requests.append((self.path, self.headers["User-Agent"]))
            if state.hangs:
                ended.wait()
                return
            self.send_response(200)
            self.send_header("X-Repo-Commit", weights.PUBLISHED.revision)
            self.send_header("ETag", sha256)
            self.send_header("Content-Length", str(len(state.body)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(state.body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for name in ("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "cache"))
        monkeypatch.setitem(weights.PUBLISHED.files, FILE, sha256)
        state.unplug = lambda: (server.shutdown(), server.server_close())
        yield state
        ended.set()
        server.shutdown()


@pytest.fixture
def failing_download(hub, monkeypatch):
    """The list of attempts."""
    attempts = []

    def download(*given):
        attempts.append(given)
        raise OSError("no route")

    monkeypatch.setattr(Repository, "_download", download)
    return attempts


def test_the_first_use_fetches_the_pinned_revision_and_says_so(hub, capfd):
    assert isinstance(available(fetch=False), Missing) and not hub.requests
    chosen = available()
    assert chosen.to_meta()["weights"]["revision"] == (revision := weights.PUBLISHED.revision)
    assert capfd.readouterr().err.startswith("fetching facebook/dinov2-small (88 MB) from the Hugging Face")
    assert {path for path, _ in hub.requests} == {f"/facebook/dinov2-small/resolve/{revision}/{FILE}"}
    assert not any("torch" in sent or "agent" in sent for _, sent in hub.requests)
    hub.requests.clear()
    assert choose() == available(fetch=False) == found_again(chosen) == chosen
    assert (hub.requests, capfd.readouterr().err) == ([], "")


def test_a_damaged_download_is_refused_and_fetched_again_next_time(hub):
    whole, hub.body = hub.body, hub.body[:-1] + b"?"
    with pytest.raises(InputError, match="SHA-256"):
        choose()
    hub.body = whole
    assert load(choose()).depth == 2


def test_no_network_and_no_weights_is_one_line(hub, capfd):
    hub.unplug()
    with pytest.raises(InputError, match=r"^[^\n]*be fetched \(.*refused.*\).*RPCA_WEIGHTS=FOLDER$"):
        choose()
    assert capfd.readouterr().err == ""


def test_a_silent_network_is_given_up(hub, monkeypatch):
    monkeypatch.setattr(weights, "PATIENCE", 0.2)
    hub.hangs = True
    assert "no answer in 0.2 s" in available().cause


def test_the_cause_is_the_innermost_error_without_secrets():
    outer = OSError("An error happened while trying to locate the file")
    outer.__cause__ = ValueError("403 Forbidden for 'https://me:secret@cdn.example/w?Signature=s'.\nMore")
    assert root_cause(outer) == "403 Forbidden for 'https://cdn.example/w'"


def test_a_failure_is_remembered_for_a_day_by_runs_that_can_do_without(failing_download, monkeypatch):
    first, second = available(), available()
    assert first.is_news and not second.is_news and "no route" in second.message
    assert len(failing_download) == 1
    with pytest.raises(InputError, match="no route"):
        choose()
    assert len(failing_download) == 2
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 25 * 3600)
    assert available().is_news and len(failing_download) == 3


def test_another_route_or_a_run_by_hand_tries_again(failing_download, monkeypatch):
    available()
    monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:1")
    assert available().is_news
    monkeypatch.setattr(weights, "_tried", set())
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert [available().is_news, available().is_news, len(failing_download)] == [True, False, 3]


def test_offline_mode_and_an_unwritable_cache_are_named_and_use_no_network(hub, folder, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(folder / FILE / "not a folder"))
    assert "cannot be written" in available().cause
    assert load(available(folder)).depth == 2
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "HF_HUB_OFFLINE turns on offline mode" in available().cause
    assert not hub.requests


def test_the_published_weights_are_hashed_again_only_when_touched(hub, folder, monkeypatch):
    chosen = available(folder)
    with monkeypatch.context() as patch:
        patch.delattr(hashlib, "file_digest")
        assert available(folder) == chosen
    overwrite(folder / FILE, slice(-9000, None), 0)
    os.utime(folder / FILE, (1e9, 1e9))
    assert "damaged" in available(folder).cause


def test_the_prepared_network_is_kept_and_made_again_if_damaged(
    hub, folder, new_process, monkeypatch, tmp_path
):
    picture = np.random.default_rng(0).integers(0, 256, (28, 42, 3), np.uint8)

    def tokens():
        new_process()
        return load(choose(folder)).attend(picture)[0]

    first, kept = tokens(), next(tmp_path.rglob("prepared-*"))
    whole = kept.stat().st_size
    for spoil in (lambda: overwrite(kept, slice(90_000, 90_004), 7), lambda: kept.write_bytes(b"PK")):
        spoil()
        assert np.array_equal(tokens(), first) and kept.stat().st_size == whole
    monkeypatch.setitem(sys.modules, "safetensors", None)
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert np.array_equal(tokens(), first)


@pytest.mark.parametrize("lacking", ["onnx", "onnxruntime"])
def test_numpy_gives_the_same_tokens_where_a_package_is_lacking(
    lacking, random_weights, new_process, monkeypatch
):
    picture = np.random.default_rng(0).integers(0, 256, (42, 56, 3), np.uint8)
    wanted = load(choose(random_weights)).tokens(picture, (1, 3))
    new_process()
    monkeypatch.setitem(sys.modules, lacking, None)
    monkeypatch.setattr(encoder, "why_slow", runtime._import_failure.__wrapped__)
    got = load(choose(random_weights)).tokens(picture, (1, 3))
    assert got.dtype == np.float32 and np.abs(got - wanted).mean() < 0.02


def test_a_model_finds_its_weights_with_no_home_and_no_network(
    hub, folder, new_process, monkeypatch, tmp_path
):
    chosen = choose(shutil.copytree(folder, weights.PUBLISHED.snapshot))
    hub.unplug()
    new_process()
    monkeypatch.setenv("HF_HOME", str(tmp_path / "no home"))
    assert load(chosen).depth == 2


def test_published_weights_that_are_gone_are_fetched_again(hub, folder, new_process):
    chosen = choose(folder)
    assert not hub.requests
    new_process()
    shutil.rmtree(folder)
    assert load(chosen).depth == 2 and hub.requests


def test_moved_weights_are_found_and_other_weights_refused(folder, new_process, monkeypatch, tmp_path):
    chosen = choose(folder)
    assert not chosen.is_published
    new_process()
    there = folder.rename(tmp_path / "there")
    assert isinstance(found_again(chosen), Missing)
    with pytest.raises(InputError, match=r"Own Weights holds no readable.*RPCA_WEIGHTS"):
        load(chosen)
    save_random_weights(folder, seed=1, depth=2, width=64)
    with pytest.raises(InputError, match="Own Weights holds other weights"):
        load(chosen)
    monkeypatch.setenv("RPCA_WEIGHTS", str(there))
    assert load(chosen).width == 64 and found_again(chosen).folder == str(there)


def test_the_parameter_points_a_saved_model_at_another_folder(folder, tmp_path):
    chosen = choose(folder)

    def given(named):
        return Weights.from_meta(chosen.to_meta() | {"settings": {"params": {"weights": named}}})

    assert folder.name not in str(chosen.to_meta())
    assert given(None) == given(str(folder)) == chosen and found_again(given(None)).folder == str(folder)
    assert given(str(shutil.copytree(folder, tmp_path / "copy"))).folder == str(tmp_path / "copy")
    with pytest.raises(InputError, match="other holds other weights"):
        given(str(save_random_weights(tmp_path / "other", seed=1, depth=2, width=64)))


def test_a_folder_as_users_type_it(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    for home in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(home, str(folder.parent))
    monkeypatch.setenv("RPCA_WEIGHTS", folder.name)
    assert {choose(typed).folder for typed in (None, folder.name, f"~/{folder.name}/", folder / FILE)} == {
        str(folder)
    }


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda file: file.unlink(), "holds no readable model.safetensors"),
        (lambda file: file.write_bytes(file.read_bytes()[:5000]), "is damaged"),
        (lambda file: file.write_text("version https://git-lfs.github.com/spec/v1\n"), "is damaged"),
        (lambda file: save_file({"conv1.weight": np.zeros(3)}, file), "not a DINOv2 checkpoint"),
        (lambda file: overwrite(file, slice(file.stat().st_size // 2, None), 0), "cut off"),
        (lambda file: overwrite(file, slice(-8, None), 0), "cut off"),
        (lambda file: overwrite(file, slice(40960, 45056), 0), "cut off"),
        (lambda file: overwrite(file, slice(40960, 40970), 255), "cut off"),
    ],
)
def test_a_folder_without_usable_weights(folder, spoil, message):
    spoil(folder / FILE)
    with pytest.raises(InputError, match=message):
        choose(folder)
    assert message in available(folder).cause


def test_other_checkpoints_serve_if_they_are_of_the_same_size(folder, random_weights):
    assert available(random_weights) == choose(random_weights)
    assert "another size" in available(folder).cause


def test_threads_share_one_network_and_the_record_is_small(folder, new_process):
    pickled = pickle.dumps(choose(folder))
    new_process()
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(load, [pickle.loads(pickled)] * 4))) == 1
    assert len(pickled) < 1000


# Every 24th value of (block, token), from transformers' Dinov2Model in float32, through its final layer norm.
REFERENCE = {
    (3, 3): "-.45 .65 .74 1.56 -1.81 1.31 3.84 -1.72 .19 1.74 12.12 -9.36 18.66 -1.07 -.41 -2.19",
    (3, 29): "-2.95 2.13 .29 -.36 -2.12 -.67 -.05 -.15 .68 2.72 -14.26 9.32 23.95 -1.51 -2.28 29.47",
    (12, 0): "-2.62 3.44 1.06 -1.43 .7 .69 -1.54 -5.16 2.1 4.02 .95 .85 -7.19 1.14 1.47 .3",
    (12, 3): "-.3 1.84 .49 -3.74 -.31 2.91 -1.54 -4.82 2.65 1.34 .54 -4.63 .35 2.32 1.33 -.54",
    (12, 29): "-3.37 .93 2.42 -.2 .35 5.17 .64 -4.27 1.22 2.52 -.3 7.59 1.11 2.7 .91 1.97",
}


def test_real_features_match_the_reference_implementation(real_weights):
    network = load(choose(real_weights))
    y, x = np.mgrid[:84, :112]
    sky = np.dstack([90 + x, 140 + y, 220 - y]) + 12 * np.sin(x * y / 40)[..., None]
    picture = np.where((np.hypot(x - 70, y - 48) < 22)[..., None], (200, 60, 30), sky).astype(np.uint8)
    tokens = dict(zip((3, 12), network.tokens(picture, (3, 12)), strict=True))
    for (block, token), stored in REFERENCE.items():
        reference = np.array(stored.split(), float)
        # Products in 8-bit integers leave errors of 4 to 16%.
        assert np.linalg.norm(tokens[block][token, ::24] - reference) < 0.25 * np.linalg.norm(reference)


def test_two_threads_fetch_once(hub, capfd):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: available(), range(2))
    assert first == second == available(fetch=False)
    assert capfd.readouterr().err.count("fetching") == 1
