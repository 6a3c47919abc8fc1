"""Listening on 127.0.0.1."""

import logging
import secrets
import socket
from typing import Any

import waitress
from waitress import wasyncore

from rpca_cli.core.errors import UsageError
from rpca_cli.outputs.review.app import create_app
from rpca_cli.outputs.review.door import HOST
from rpca_cli.outputs.review.session import Review

# A browser opens six connections. A label must not wait behind their pictures.
_THREADS = 8


class Server:
    """It listens at `address` once it is made, and answers while it is `run`. Port 0 is any free one."""

    def __init__(self, review: Review, port: int) -> None:
        try:
            listener = socket.create_server((HOST, port))
        except OSError as error:
            raise UsageError(f"cannot listen on port {port}: {error.strerror}; leave out --port") from None
        token = secrets.token_urlsafe(24)
        self.address = f"http://{HOST}:{listener.getsockname()[1]}/?token={token}"
        # Each page of pictures would be warned of.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._channels: dict[int, Any] = {}
        self._server = waitress.create_server(
            create_app(review, token), self._channels, sockets=[listener], threads=_THREADS
        )

    def run(self) -> None:
        """Until Ctrl-C or SIGTERM."""
        self._server.run()

    def stop(self) -> None:
        """From another thread."""
        self._server.task_dispatcher.shutdown()
        self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._channels))
