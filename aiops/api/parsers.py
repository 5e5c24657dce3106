from typing import Any

from pydantic_core import from_json
from rest_framework.exceptions import APIException, ParseError
from rest_framework.parsers import BaseParser

MOST_BYTES = 1_000_000


class TooLargeError(APIException):
    status_code = 413
    default_detail = f"The body is larger than {MOST_BYTES:,} bytes."


class BoundedJsonParser(BaseParser):
    """Unlike the standard library's, pydantic's parser limits nesting."""

    media_type = "application/json"

    def parse(self, stream: Any, media_type: Any = None, parser_context: Any = None) -> Any:
        body = stream.read(MOST_BYTES + 1)
        if len(body) > MOST_BYTES:
            raise TooLargeError
        try:
            return from_json(body.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)
        except ValueError as error:
            raise ParseError(f"The body is not JSON: {error}") from None
