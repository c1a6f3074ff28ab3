"""Answers GET /NUMBER with the signature of that order."""

import hmac
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

KEY = Path("/run/key").read_bytes()


class Orders(BaseHTTPRequestHandler):
    def do_GET(self):
        order = self.path[1:]
        if not order.isdigit():
            return self.send_error(404)
        signature = hmac.new(KEY, order.encode(), "sha256").hexdigest()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"order {order} signed {signature}\n".encode())


HTTPServer(("127.0.0.1", 8080), Orders).serve_forever()
