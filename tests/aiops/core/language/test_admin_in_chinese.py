"""Walks the admin's pages at a Chinese site, and looks for English."""

import re
from html.parser import HTMLParser

from django.contrib import admin
from django.urls import reverse

from aiops.audit.admin_base import AuditedAdmin
from tests.support.oncall import configure, route

PRODUCTS = re.compile(
    "AIOps|Alertmanager|Azure Monitor|Datadog|English|Google Cloud Monitoring|Grafana Alerting|"
    "HAProxy|Nightingale|PagerDuty|Prometheus|Sentry|Uptime Kuma|Zabbix|DiskFull"
    # And the key by which incidents with one cause are found.
    "|^//.*"
)
# Two words in a row, or a label that stands alone. Names and keys are single words in lower case.
ENGLISH = re.compile(r"\b[A-Za-z]{2,} [a-z]{2,}\b(?![-_=])|^[A-Z][a-z]+( [A-Z][a-z]+)*$|^system$")


class _Words(HTMLParser):
    """What a person reads or hears, without code and what was typed."""

    def __init__(self):
        super().__init__()
        self.texts, self.quoted = set(), None

    def handle_starttag(self, tag, attrs):
        is_icon = tag == "span" and "material-symbols" in str(attrs)
        if is_icon or tag in ("script", "style", "pre", "code", "textarea"):
            self.quoted = self.quoted or tag
        self.texts |= {
            it for key, it in attrs if key in ("title", "placeholder", "aria-label", "alt") and it
        }

    def handle_endtag(self, tag):
        self.quoted = None if tag == self.quoted else self.quoted

    def handle_data(self, text):
        if not self.quoted:
            self.texts.add(" ".join(text.split()))


def test_no_admin_page_stays_english(chinese_site, root, awaiting_approval):
    configure(routes=[route("main", {"users": ["root"]})])
    others = ("index", "verify_audit", "remediation_what_if")
    pages = [root.get(reverse(f"admin:{name}")) for name in others]
    for model, page in admin.site._registry.items():
        name = f"admin:{model._meta.app_label}_{model._meta.model_name}"
        pages.append(root.get(reverse(f"{name}_changelist"), follow=True))
        if isinstance(page, AuditedAdmin) and page.has_add_permission(pages[0].wsgi_request):
            # Sent empty, a form also shows its errors.
            pages.append(root.post(reverse(f"{name}_add"), follow=True))
        if row := model._default_manager.first():
            views = ["change", "delete"] if page.inlines else ["change"]
            pages += [root.get(reverse(f"{name}_{it}", args=[row.pk])) for it in views]
    pages.append(
        root.get(reverse("admin:auth_user_password_change", args=[root.session["_auth_user_id"]]))
    )
    english = {}

    for page in pages:
        words = _Words()
        words.feed(page.text)
        for text in words.texts:
            if ENGLISH.search(PRODUCTS.sub("", text)):
                english.setdefault(text, page.wsgi_request.path)

    assert "审计" in pages[0].text
    assert english == {}
