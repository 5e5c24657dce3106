from django.http import HttpResponse
from django.utils.http import content_disposition_header


def download(text: str, media_type: str, file_name: str) -> HttpResponse:
    return HttpResponse(
        text,
        content_type=f"{media_type}; charset=utf-8",
        headers={"Content-Disposition": content_disposition_header(True, file_name) or ""},
    )
