import http.server
import io
import threading
import zipfile

import pytest
from click.testing import CliRunner

from edge.cli.main import main
from edge.config.file import load_config
from edge.detectors.species.large import install
from tests.detectors.species.large.stand_in import classifier


@pytest.fixture
def yaml(tmp_path):
    return tmp_path / "node.yaml"


@pytest.fixture
def run(yaml):
    return lambda *words, **more: CliRunner().invoke(
        main, ["birdnet", "-c", str(yaml), *map(str, words)], **more
    )


@pytest.fixture
def publisher(tmp_path_factory, monkeypatch):
    """Serves an archive laid out as the publisher's is. Its `body` and `length` may be changed."""
    model = classifier(tmp_path_factory.mktemp("model"), ["Strix aluco"], [-9]).model
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.write(model, "audio-model.tflite")
        archive.writestr("meta-model.tflite", "")
        archive.writestr("labels/de.txt", "Strix aluco_Waldkauz")
        archive.writestr("labels/en_us.txt", "Strix aluco_Tawny Owl")
        archive.writestr("../outside.txt", "")

    class Handler(http.server.BaseHTTPRequestHandler):
        body, length, requests = buffer.getvalue(), None, 0

        def do_GET(self):
            Handler.requests += 1
            self.send_response(200 if self.body else 404)
            self.send_header("Content-Length", str(self.length or len(self.body)))
            self.end_headers()
            self.wfile.write(self.body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(install, "DOWNLOAD", f"http://127.0.0.1:{server.server_port}/birdnet.zip")
        yield Handler
        server.shutdown()


def test_a_folder_is_checked_and_written_beside_the_users_own_lines(run, yaml, birdnet):
    yaml.write_text("node: {latitude: 47, longitude: 2}  # the oak\n")
    result = run(birdnet.model.parents[1])
    assert (
        "BirdNET 2.4" in result.output and "CC BY-NC-SA" in result.output and "range model" in result.output
    )
    assert load_config(yaml).species.second_opinion == birdnet
    assert "# the oak" in yaml.read_text()


def test_the_download_waits_for_a_yes_to_the_licence(run, yaml, publisher):
    assert "CC BY-NC-SA" in run(input="n\n").output
    assert not publisher.requests and not yaml.exists()
    assert run("--language", "de", input="y\n").exit_code == 0
    assert 'labels: "birdnet/labels/de.txt"' in yaml.read_text()
    assert {path.name for path in yaml.parent.iterdir()} == {"node.yaml", "birdnet"}
    assert "choose from de, en_us" in run(yaml.parent / "birdnet", "--language", "xx").output


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"length": 10**6}, "broke off"),
        ({"body": b""}, "Not Found"),
        ({"body": b"<html>Log in"}, "no zip file"),
    ],
)
def test_a_failed_download_leaves_nothing(run, yaml, publisher, fault, message):
    for name, value in fault.items():
        setattr(publisher, name, value)
    result = run("--accept-licence")
    assert result.exit_code == 2 and message in result.output
    assert not [path for path in yaml.parent.rglob("*") if path.is_file()]


def test_a_model_that_fails_its_check_is_not_written_and_the_old_ones_keys_go_with_it(run, yaml, tmp_path):
    yaml.write_text(
        before := "species:\n  second_opinion: {model: a, labels: b, window_s: 9, max_share: 0.5}\n"
    )
    model = classifier(tmp_path, ["owl"], [-9], 96_000).model
    assert "sample_rate_hz" in run(model).output
    assert yaml.read_text() == before
    assert run(model, "--sample-rate-hz", 32_000).exit_code == 0
    opinion = load_config(yaml).species.second_opinion
    assert (opinion.sample_rate_hz, opinion.window_s, opinion.max_share) == (32_000, None, 0.5)
