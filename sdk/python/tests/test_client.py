"""The answers that a real server doesn't give on request. test/sdk has the rest."""

import threading
import unittest
from http.server import BaseHTTPRequestHandler, HTTPServer

from chainbell import ApiError, Client


class Answers(unittest.TestCase):
    def serve(self, status, headers, body=b""):
        self.paths = paths = []

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                paths.append(self.path)
                self.send_response_only(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

        server = HTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return Client(f"http://127.0.0.1:{server.server_port}/v1/", "k\n")

    def test_a_redirect_is_not_followed(self):
        self.assertRaisesRegex(ApiError, "307", self.serve(307, {"Location": "/elsewhere"}).get_outbound)
        self.assertEqual(self.paths, ["/v1/webhooks/outbound"])

    def test_a_refusal_has_its_problem_and_retry_after(self):
        client = self.serve(503, {"Content-Type": "application/problem+json", "Retry-After": "2"}, b'{"detail":"full"}')
        with self.assertRaisesRegex(ApiError, "503: full") as caught:
            client.get_outbound()
        self.assertEqual(caught.exception.retry_after, "2")

    def test_a_paths_value_cannot_name_another_route(self):
        client = self.serve(204, {})
        for value in ["", ".", "..", None]:
            self.assertRaisesRegex(ValueError, "is empty", client.get_address, value)
        client.get_address("a/../b?c")
        self.assertEqual(self.paths, ["/v1/addresses/a%2F..%2Fb%3Fc"])
