"""An OpenID provider that says whatever a test tells it to. tests/interop uses a real one."""

import contextlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

CLIENT_ID = "thoughtline-tests"


def new_key():
    return ec.generate_private_key(ec.SECP256R1())


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.issuer = f"http://127.0.0.1:{self.server_port}"
        self.key = new_key()
        self.settings = {
            "oidc_issuer": self.issuer,
            "oidc_client_id": CLIENT_ID,
            "oidc_client_secret": "not a real one",
        }
        self.reset()

    def reset(self):
        self.id_token, self.user_info = "", {}
        self.failing = set()

    def sign_in(self, url, claims, *, user_info=(), key=None, algorithm="ES256"):
        """The query that the browser goes back with, after being sent to `url`."""
        asked = dict(parse_qsl(urlsplit(url).query))
        standard = {"iss": self.issuer, "aud": CLIENT_ID, "nonce": asked["nonce"]}
        standard |= {"iat": int(time.time()), "exp": int(time.time()) + 300}
        key = None if algorithm == "none" else key or self.key
        self.id_token = jwt.encode(standard | claims, key, algorithm, {"kid": "only"})
        self.user_info = {"sub": claims["sub"], **dict(user_info)}
        return {"code": secrets.token_hex(8), "state": asked["state"], "iss": self.issuer}

    def document(self, path):
        public = jwt.algorithms.ECAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
        return {
            "/.well-known/openid-configuration": {
                "issuer": self.issuer,
                "authorization_endpoint": f"{self.issuer}/authorize",
                "token_endpoint": f"{self.issuer}/token",
                "userinfo_endpoint": f"{self.issuer}/userinfo",
                "jwks_uri": f"{self.issuer}/keys",
                "authorization_response_iss_parameter_supported": True,
            },
            "/keys": {"keys": [public | {"kid": "only"}]},
            "/token": {"id_token": self.id_token, "access_token": "opaque"},
            "/userinfo": self.user_info,
        }.get(path)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        document = self.server.document(self.path)
        self.send_response(503 if self.path in self.server.failing else 200 if document else 404)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def running():
    with Provider() as provider:
        threading.Thread(target=provider.serve_forever, args=[0.05], daemon=True).start()
        yield provider
        provider.shutdown()
