"""What the two users of the OpenAI library, chat models and embeddings, have in common."""

import os
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from pydantic import HttpUrl

from aiops.core.redaction import MASK, redact

# The library sends these to whichever server it talks to, and has no switch against that.
_MEANT_FOR_OPENAI = ("OPENAI_CUSTOM_HEADERS", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID")


def client_options(base_url: HttpUrl, api_key: str) -> dict[str, Any]:
    """For a client that sends only the configured key, and each request once."""
    for name in _MEANT_FOR_OPENAI:
        os.environ.pop(name, None)
    url, key = urlsplit(str(base_url)), api_key.strip()
    query = dict(parse_qsl(url.query))
    # Azure's portal shows the address of the operation, and takes a Bearer only for a token.
    path = url.path.rstrip("/").removesuffix("/chat/completions").removesuffix("/embeddings")
    return {
        "base_url": url._replace(path=path, query="", fragment="").geturl(),
        "default_query": query,
        "default_headers": {"api-key": key} if key and "api-version" in query else {},
        # Never None, for the client would then send OPENAI_API_KEY.
        "api_key": key or "none",
        "max_retries": 0,
    }


def cause_of(error: Exception, api_key: str) -> str:
    """The library says "Connection error." of a refusal, a wrong name and a bad certificate."""
    import openai

    text = str(error)
    if isinstance(error, openai.APIConnectionError) and error.__cause__:
        text = f"{text} {error.__cause__}".strip()
    key = api_key.strip()
    return redact(text.replace(key, MASK) if key else text)[:500]
