"""Servers on loopback that answer as other services do."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tests import parts

_PASSED_ON = ("content-md5", "content-type", "if-none-match", "range")


def s3_error(status, code, message="", more=""):
    body = f"<Error><Code>{code}</Code><Message>{message}</Message>{more}</Error>"
    return status, {"Content-Type": "application/xml"}, body.encode()


class Mock:
    """`answer` gets each request, and gives a status, headers and a body, or None to hang up."""

    def __init__(self, answer, host="127.0.0.1"):
        self.requests = []
        self.seconds_per_mib = 0
        mock = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def serve(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                time.sleep(mock.seconds_per_mib * (len(body) >> 20))
                request = SimpleNamespace(
                    method=self.command, path=self.path, headers=self.headers, body=body
                )
                mock.requests.append(request)
                if (reply := answer(request)) is None:
                    self.close_connection = True
                    return
                status, headers, body = reply
                self.send_response_only(status)
                headers = {name.lower(): value for name, value in headers.items()}
                headers.pop("transfer-encoding", None)
                for header in ({"content-length": len(body)} | headers).items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else body)

            do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve  # noqa: N815

        self._server = ThreadingHTTPServer((host, 0), Handler)
        self.port = self._server.server_port
        self.url = f"http://{host}:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class S3Front(Mock):
    """Stands before the real S3 server. Set `answer` to refuse a request or to `forward` it."""

    def __init__(self, host="127.0.0.1", bucket="tests"):
        self.answer = self.forward
        self._s3 = parts.s3()
        self._http = httpx.Client(trust_env=False, timeout=60, headers={"Accept-Encoding": ""})
        super().__init__(lambda request: self.answer(request), host)
        self.settings = self._s3.settings(bucket) | {"s3_endpoint": self.url}

    def forward(self, request, before=""):
        url = f"http://127.0.0.1:{self._s3.port}{before}{request.path}"
        headers = {name: request.headers[name] for name in _PASSED_ON if name in request.headers}
        signed = AWSRequest(request.method, url, headers, request.body)
        S3SigV4Auth(Credentials("admin", self._s3.secret), "s3", "us-east-1").add_auth(signed)
        reply = self._http.request(
            request.method, url, headers=dict(signed.headers), content=request.body
        )
        return reply.status_code, reply.headers, reply.content
