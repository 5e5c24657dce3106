from collections.abc import Iterator

from django.conf import settings

from aiops.api import pagination, parsers, server, uploads
from aiops.connectors import http, mcp, prometheus, prometheus_replies, promql, web_threads
from aiops.console.request_size import LARGEST_UPLOAD
from aiops.core import durations, yamlfile
from incidents.alerts import matchers
from incidents.alerts.ingest import reports, webhook
from incidents.alerts.models import TriageSettings
from incidents.alerts.senders import base, fields, labels, reading
from incidents.alerts.triage import keywords
from incidents.evidence import observer
from incidents.investigation import conversation
from incidents.investigation.ranker import folders
from incidents.legacy import files
from learning import knowledge
from remediation.planning import proposals
from remediation.scripts import gate
from runbooks import schema
from tools.reference.markdown import table

# It is the JSON parser's own, so a test measures it.
JSON_NESTING = 200


def size(count: int) -> str:
    """Exactly, in the largest unit that allows it."""
    for unit, name in ((2**20, "MiB"), (10**6, "MB"), (2**10, "KiB")):
        if 2 * count % unit == 0:
            return f"{count / unit:g} {name}"
    return f"{count:,} bytes"


def _table(*rows: tuple) -> str:
    head = ["Limit", "At most", "Past it"][: len(rows[0])]
    return table(head, ([f"{it:,}" if isinstance(it, int) else it for it in row] for row in rows))


def page() -> Iterator[str]:
    yield "# Limits"
    yield "Unless a table says otherwise, input past a limit is refused whole, with the cause."
    triage = TriageSettings()
    yield "## Webhooks"
    yield _table(
        ("Body, as sent and once unpacked", size(webhook.LARGEST_BODY), "413"),
        ("Seconds without a byte of a body, on any route", uploads.LONGEST_PAUSE_SECONDS, "503"),
        ("Seconds for a whole body", uploads.LONGEST_SECONDS, "503"),
        ("Unfinished bodies in a web process", uploads.MOST_UNFINISHED, "503 for the oldest"),
        ("Bodies held by a web process", size(uploads.MOST_BYTES), "503 for the oldest unfinished"),
        ("Other requests that wait in a web process", server.MOST_WAITING_PAGES, "503"),
        ("Alerts in a body", reading.MOST_ALERTS, "400"),
        (
            "Values in a body, counted as its commas and opening brackets",
            reading.MOST_VALUES,
            "400",
        ),
        ("Levels of nesting in a body", JSON_NESTING, "400"),
        ("Labels of an alert; likewise annotations, and links", reading.MOST_LABELS, "400"),
        ("Characters in an alert", reading.MOST_CHARACTERS, "400"),
        ("Characters that a field mapping makes of a body", fields.MOST_MAPPED, "400"),
        ("Alerts a minute from one source to one web process", triage.source_rate_limit, "503"),
        ("Alerts waiting in the inbox", triage.inbox_limit, "503"),
        ("Characters in an alert's name", base.LONGEST_NAME, "Cut"),
        ("Characters in a service, host or other part of a resource", labels.LONGEST_PART, "Cut"),
        ("Characters of an incident's alerts that are searched", keywords.MOST_CHARACTERS, "Cut"),
    )
    yield (
        "An alert that is past a limit of its own is set aside if its body has valid ones. The two "
        "limits that answer 503 are `source_rate_limit` and `inbox_limit` under `settings.triage`, "
        "and the request that crosses either is still taken. A 503 has `Retry-After`. The webhook "
        "never answers 429, because Alertmanager does not retry on that. A body may be packed with "
        "`gzip` or `deflate`."
    )
    yield (
        "Below the limits, odd input is stored. A byte-order mark is dropped, and NUL or bytes "
        "that are not UTF-8 become `U+FFFD`. A label's value that is not text becomes its JSON. "
        "Times are kept in UTC to the microsecond, and one up to 1970, or a start from the year "
        "9000 on, counts as not given."
    )
    yield "## Configuration files and runbooks"
    yield _table(
        ("File", size(yamlfile.MAX_BYTES)),
        ("Times that size, and the two counts, for `aiops apply`", yamlfile.CONFIGURATION_SCALE),
        ("Levels of nesting", yamlfile.MAX_DEPTH),
        ("Keys and values, with aliases expanded", yamlfile.MAX_NODES),
        ("Characters, with aliases expanded", yamlfile.MAX_CHARACTERS),
        ("Days in a duration", durations.MOST_DAYS),
        ("Checks in a runbook's `diagnose`; likewise in `verify`", schema.MAX_CHECKS),
        ("Steps in one list", proposals.MAX_STEPS),
        ("Steps in a fix, with those inside other steps", proposals.MAX_STEPS_IN_ALL),
        ("Levels of steps inside steps", proposals.MAX_NESTING),
    )
    yield "## Console, API and commands"
    yield _table(
        ("Form with files, all together", size(LARGEST_UPLOAD)),
        ("Form without files", size(settings.DATA_UPLOAD_MAX_MEMORY_SIZE)),
        ("Document of the knowledge base", size(knowledge.MAX_BYTES)),
        ("Body of an API request", size(parsers.MOST_BYTES)),
        ("Requests that wait for outside systems, a web process", web_threads.MOST_READINGS),
        ("Logins that wait for the provider, a web process", web_threads.MOST_LOGINS),
        ("Rows in a page of the API", pagination.NewestFirst.max_page_size),
        ("Characters in the description of a reported incident", reports.LONGEST_DESCRIPTION),
        ("Characters in a question to the agent", conversation.LONGEST_TEXT),
        ("Characters in label matchers", matchers.LONGEST_TEXT),
        ("Characters in a PromQL query", promql.MAX_LENGTH),
        ("Arguments of a script", gate.MAX_ARGUMENTS),
        ("Characters in one argument of a script", gate.MAX_LENGTH),
        ("File for `aiops import`", size(files.LARGEST_FILE)),
        ("File for `aiops rank`, once unpacked", size(folders.MOST_BYTES)),
    )
    yield "## Evidence"
    yield _table(
        ("Data of one reading", size(observer.MAX_DATA_BYTES), "The first rows are kept."),
        ("Characters in its summary", observer.MAX_TEXT, "Cut"),
        ("Reply of Prometheus", size(prometheus_replies.MAX_REPLY_BYTES), "The probe fails."),
        ("Series of a PromQL query at one time", prometheus.MAX_SAMPLES, "The probe fails."),
        ("Series of a PromQL query over a range", prometheus.MAX_SERIES, "The probe fails."),
        ("Reply of a store of logs or traces", size(http.MAX_REPLY_BYTES), "The probe fails."),
        ("Reply or event of an MCP server", size(mcp.MAX_REPLY_BYTES), "The probe fails."),
    )
