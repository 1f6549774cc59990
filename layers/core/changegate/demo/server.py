"""moto on the loopback interface, with what it lacks: atomic calls, long queues, and Lambda without Docker."""

import io
import json
import logging
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from moto.sqs.models import sqs_backends
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

from changegate.demo.template import ACCOUNT, REGION


class Server:
    def __init__(self, invoke: Callable[[str, Any], Any], before_execution: Callable[[str], None]) -> None:
        self._invoke, self._before_execution = invoke, before_execution
        self._moto = DomainDispatcherApplication(create_backend_app)
        self._lock = threading.Lock()
        self._sent: defaultdict[str, list[str]] = defaultdict(list)
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._server = make_server("127.0.0.1", 0, self._application, threaded=True)
        self.port = self._server.port
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def take(self, queue_name: str) -> list[str]:
        """The bodies that were sent to a queue in batches since this was last asked."""
        with self._lock:
            return self._sent.pop(queue_name, [])

    def _application(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        request = Request(environ)
        if function := re.fullmatch("/2015-03-31/functions/(.+)/invocations", request.path):
            return self._invocation(function[1].rpartition(":")[2], request)(environ, start_response)
        operation = request.headers.get("X-Amz-Target", "").rpartition(".")[2]
        body = request.get_json(force=True) if operation in ("StartExecution", "SendMessageBatch") else {}
        if body:
            environ["wsgi.input"] = io.BytesIO(request.get_data())  # moto reads it again.
        if operation == "StartExecution":
            self._before_execution(body["stateMachineArn"])
        with self._lock:
            response = Response.from_app(self._moto, environ, buffered=True)
            if operation == "SendMessageBatch" and response.status_code == 200:
                self._consume(body["QueueUrl"].rpartition("/")[2])
        return response(environ, start_response)

    def _consume(self, queue_name: str) -> None:
        """Each message costs moto a pass over its whole queue, so changes are taken off as they arrive."""
        queue = sqs_backends[ACCOUNT][REGION].get_queue(queue_name)
        self._sent[queue_name] += (message.body for message in queue.messages)
        queue._messages.clear()  # PurgeQueue is allowed only once a minute.

    def _invocation(self, function: str, request: Request) -> Response:
        try:
            return Response(json.dumps(self._invoke(function, request.get_json(force=True)), allow_nan=False))
        except Exception as error:
            failure = {"errorType": type(error).__name__, "errorMessage": str(error)}
            return Response(json.dumps(failure), headers={"X-Amz-Function-Error": "Unhandled"})
