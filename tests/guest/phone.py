"""A webhook that stands for a ranger's phone, in the station's guest. It keeps each notice as a line."""

from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


class Phone(BaseHTTPRequestHandler):
    def do_POST(self):
        with Path("/root/notices").open("ab") as notices:
            notices.write(self.rfile.read(int(self.headers["Content-Length"])) + b"\n")
        self.send_response(204)
        self.end_headers()


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", 9000), Phone).serve_forever()
