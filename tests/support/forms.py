"""Reads a page's forms, and sends them as a browser would."""

from dataclasses import dataclass, field
from html.parser import HTMLParser
from urllib.parse import urljoin


@dataclass
class Form:
    url: str
    values: dict = field(default_factory=dict)
    # The attributes of each input, and of a list also its "options".
    inputs: dict = field(default_factory=dict)

    def send(self, client, typed=None, **options):
        return client.post(self.url, self.values | (typed or {}), **options)

    def __getitem__(self, name):
        return "".join(self.values.get(name, []))


class _Reader(HTMLParser):
    def __init__(self, url):
        super().__init__()
        self.url, self.forms, self.form, self.open = url, [], None, None

    def handle_starttag(self, tag, pairs):
        attrs = dict(pairs) | {"tag": tag}
        name, kind = attrs.get("name"), attrs.get("type")
        if tag == "form" and attrs.get("method", "").lower() == "post":
            self.form = Form(urljoin(self.url, attrs.get("action") or ""))
            self.forms.append(self.form)
        elif self.form is None or "disabled" in attrs or "__prefix__" in (name or ""):
            return
        elif tag in ("input", "select", "textarea") and name and kind != "submit":
            known = self.form.inputs.setdefault(name, attrs | {"options": []})
            self.open = known if tag != "input" else None
            if kind in ("checkbox", "radio"):
                known["options"].append(attrs.get("value", "on"))
                if "checked" in attrs:
                    self.form.values.setdefault(name, []).append(attrs.get("value", "on"))
            elif tag != "select" and kind != "file":
                self.form.values[name] = [attrs.get("value") or ""]
        elif tag == "option" and self.open:
            name, many = self.open["name"], "multiple" in self.open
            self.open["options"].append(attrs["value"])
            if "selected" in attrs or not (many or name in self.form.values):
                earlier = self.form.values.get(name, []) if many else []
                self.form.values[name] = [*earlier, attrs["value"]]

    def handle_data(self, text):
        if self.form and self.open and self.open["tag"] == "textarea":
            self.form.values[self.open["name"]] = [text.removeprefix("\n").replace("\n", "\r\n")]

    def handle_endtag(self, tag):
        self.open = None if tag in ("select", "textarea") else self.open
        self.form = None if tag == "form" else self.form


def forms_in(response):
    reader = _Reader(response.wsgi_request.get_full_path())
    reader.feed(response.text)
    return [form for form in reader.forms if not form.url.endswith("/logout/")]


def form_in(response):
    """The one that is sent to the page's own address."""
    path = response.wsgi_request.path
    return next(form for form in forms_in(response) if form.url.partition("?")[0] == path)


def open_form(client, url):
    return form_in(client.get(url, follow=True))
