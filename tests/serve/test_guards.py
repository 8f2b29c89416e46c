"""The server's guards, tried on a server of the test's own."""

import http.client
import json

import pytest
from live_server import Client, serving, waiting_run

from autodal_mpi.errors import InputError
from autodal_mpi.serve.web import LOOPBACK, REQUEST_BYTES, listen
from autodal_mpi.storage import runfile

ANSWER = {"id": "0", "label": "cat", "tab": "t", "order": 1, "age": 0}
VISIT = {"tab": "t", "answers": [ANSWER], "holding": [], "passed": [], "have": []}


@pytest.fixture
def ask(tmp_path):
    """Makes one request. No test here may record an answer."""
    with serving(tmp_path, *waiting_run(tmp_path)) as server:
        token = Client(server.link).token

        def request(path, body=None, **headers):
            connection = http.client.HTTPConnection(LOOPBACK, server.port, timeout=60)
            headers = {name: value.format(token=token, port=server.port) for name, value in headers.items()}
            connection.request("GET" if body is None else "POST", path.format(token=token), body, headers)
            response = connection.getresponse()
            response.text = response.read().decode()
            connection.close()
            return response

        yield request
    assert not len(runfile.load(tmp_path / "run.h5").history)


def test_every_request_needs_the_token(ask):
    page = ask("/?token={token}")
    assert (page.status, page.headers["Cache-Control"], page.headers["X-Frame-Options"]) == (200, "no-store", "DENY")
    assert "Set-Cookie" not in page.headers  # other users' servers on this host would be sent it
    for path in ("/", "/?token=", "/?token=wrong", "/?token={token}x", "/?token=%C3%A9%ff"):
        assert ask(path).status == 403
    for headers in ({}, {"Authorization": "Bearer "}, {"Authorization": "Bearer wrong"}):
        assert ask("/sync?token={token}", json.dumps(VISIT), **headers).status == 403


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:9999", 200),
        ("[::1]:{port}", 200),
        ("other.test:{port}", 403),
        ("localhost.other.test", 403),
        ("", 403),
    ],
)
def test_it_goes_only_by_its_own_names(ask, host, status):
    assert ask("/?token={token}", Host=host).status == status


@pytest.mark.parametrize("origin", ["http://other.test", "null", "http://127.0.0.1:1", "http://localhost:{port}"])
def test_another_sites_page_cannot_answer(ask, origin):
    assert ask("/sync", json.dumps(VISIT), Authorization="Bearer {token}", Origin=origin).status == 403


def test_it_serves_no_file(ask):
    for path in ("/run.h5", "/pool.h5", "/../run.h5", "/%2e%2e/run.h5", "/assets/live.js"):
        assert ask(path + "?token={token}").status == 404


def test_large_and_malformed_requests_are_refused(ask):
    assert ask("/sync", " " * (REQUEST_BYTES + 1), Authorization="Bearer {token}").status == 413
    changes = [{"id": 0}, {"label": ["cat"]}, {"order": 2**70}, {"age": "old"}, {"age": float("nan")}, {"tab": "a/b"}]
    bodies = [VISIT | {"answers": [ANSWER | change]} for change in changes] + [[], {}, VISIT | {"have": ["0"] * 999}]
    for body in (*map(json.dumps, bodies), "{", "[" * 100_000, b"\xff"):
        assert ask("/sync", body, Authorization="Bearer {token}").status == 400
    for change in ({"id": "none"}, {"id": "\ud800"}, {"label": "a\nb"}, {"label": "x" * 999}, {"label": ""}):
        reply = ask("/sync", json.dumps(VISIT | {"answers": [ANSWER | change]}), Authorization="Bearer {token}")
        assert len(json.loads(reply.text)["refused"]) == 1


def test_a_busy_port_is_refused_only_if_it_was_asked_for():
    with listen(LOOPBACK, 0, 0) as first:
        port = first.getsockname()[1]
        with listen(LOOPBACK, None, port) as second:
            assert second.getsockname()[1] != port
        with pytest.raises(InputError, match=f"port {port}"):
            listen(LOOPBACK, port, 0)
