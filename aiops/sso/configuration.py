"""The OpenID Connect provider, as the environment names it. The settings import this."""

from collections.abc import Mapping
from typing import Any


def providers(variables: Mapping[str, str]) -> dict[str, Any]:
    if not (issuer := variables.get("AIOPS_OIDC_ISSUER", "").strip().rstrip("/")):
        return {"openid_connect": {"APPS": []}}
    if not variables.get("AIOPS_OIDC_CLIENT_ID"):
        raise SystemExit("Error: AIOPS_OIDC_ISSUER is set, but AIOPS_OIDC_CLIENT_ID is not.")
    app = {
        "provider_id": "oidc",
        "name": variables.get("AIOPS_OIDC_NAME") or "SSO",
        "client_id": variables["AIOPS_OIDC_CLIENT_ID"],
        "secret": variables.get("AIOPS_OIDC_CLIENT_SECRET", ""),
        "settings": {
            "server_url": issuer,
            "oauth_pkce_enabled": True,
            "scope": (variables.get("AIOPS_OIDC_SCOPES") or "openid profile email").split(),
        },
    }
    return {"openid_connect": {"APPS": [app]}}
