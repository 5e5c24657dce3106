"""A local OpenID Connect provider: the code flow with PKCE, strict about all that it is sent."""

import base64
import hashlib
import secrets
import time
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.webserver import web_server

CLIENT = {"client_id": "aiops", "client_secret": "only-for-tests"}


class Provider:
    def __init__(self):
        self.url, self.codes, self.people = "", {}, {}
        self.key = ec.generate_private_key(ec.SECP256R1())

    def authorize(self, address, claims, id_token):
        """Where it sends the browser back to, once the person has logged in there."""
        asked = dict(parse_qsl(urlsplit(address).query))
        assert address.startswith(f"{self.url}/authorize?")
        assert (asked["response_type"], asked["code_challenge_method"]) == ("code", "S256")
        assert "openid" in asked["scope"].split()
        self.codes[code := secrets.token_hex()] = asked, claims, id_token
        return f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"

    def answer(self, request):
        if request.path == "/token":
            return self._token(dict(parse_qsl(request.body.decode())))
        if request.path == "/userinfo":
            return self._json(self.people[request.headers["Authorization"].split()[1]])
        endpoints = {"authorization": "authorize", "token": "token", "userinfo": "userinfo"}
        found = {f"{name}_endpoint": f"{self.url}/{path}" for name, path in endpoints.items()}
        return self._json(found | {"issuer": self.url, "jwks_uri": f"{self.url}/keys"})

    def _token(self, form):
        asked, claims, id_token = self.codes.pop(form["code"])
        digest = hashlib.sha256(form["code_verifier"].encode()).digest()
        assert base64.urlsafe_b64encode(digest).decode().rstrip("=") == asked["code_challenge"]
        assert form["redirect_uri"] == asked["redirect_uri"] and CLIENT.items() <= form.items()
        self.people[access := secrets.token_hex()] = claims
        stated = {"iss": self.url, "aud": "aiops", "sub": claims["sub"], "exp": time.time() + 600}
        signed = jwt.encode(stated | id_token, self.key, "ES256")
        return self._json({"access_token": access, "token_type": "Bearer", "id_token": signed})

    def _json(self, body):
        return 200, body, {"Content-Type": "application/json"}


@contextmanager
def running_provider():
    provider = Provider()
    with web_server(provider.answer) as server:
        provider.url = server.url
        yield provider
