"""pydantic words its errors only in English. This has them for readers of other languages."""

from django.apps import apps
from django.utils.translation import get_language
from django.utils.translation import gettext_lazy as _
from pydantic_core import ErrorDetails

# Lazy, since the command line imports this before it has settings.
# The placeholders are the keys of each error's context.
_SENTENCES = {
    "missing": _("required, but missing"),
    "extra_forbidden": _("not a known key"),
    "model_type model_attributes_type dict_type": _("expected keys and values here"),
    "list_type tuple_type set_type frozen_set_type": _("expected a list"),
    "string_type string_unicode invalid_key": _("expected text"),
    "bool_type bool_parsing": _("expected true or false"),
    "int_type int_parsing int_parsing_size int_from_float": _("expected a whole number"),
    "float_type float_parsing finite_number": _("expected a number"),
    "date_type date_parsing date_from_datetime_parsing date_from_datetime_inexact": _(
        "expected a date, as 2030-01-31"
    ),
    "datetime_type datetime_parsing datetime_from_date_parsing timezone_aware": _(
        "expected a time with its zone, as 2030-01-31T08:00Z"
    ),
    "time_delta_type time_delta_parsing": _("expected a duration, as 5m"),
    "url_type url_parsing url_syntax_violation url_scheme": _("expected a web address"),
    "json_invalid": _("not valid JSON (%(error)s)"),
    "enum literal_error": _("must be one of %(expected)s"),
    "greater_than": _("must be more than %(gt)s"),
    "greater_than_equal": _("must be at least %(ge)s"),
    "less_than": _("must be less than %(lt)s"),
    "less_than_equal": _("must be at most %(le)s"),
    "too_short": _("needs at least %(min_length)s items"),
    "too_long": _("takes at most %(max_length)s items"),
    "string_too_short": _("needs at least %(min_length)s characters"),
    "string_too_long": _("takes at most %(max_length)s characters"),
    "string_pattern_mismatch": _("does not fit the pattern %(pattern)s"),
}
SENTENCE_OF = {kind: text for kinds, text in _SENTENCES.items() for kind in kinds.split()}


def translating() -> bool:
    """`aiops rank` does not set up Django, and so has no catalogue."""
    return apps.ready and get_language() not in (None, "en")


def cause(problem: ErrorDetails) -> str:
    if problem["type"] not in SENTENCE_OF or not translating():
        return problem["msg"].removeprefix("Value error, ")
    context = problem.get("ctx", {})
    options = context.get("expected", "").replace("' or '", "', '")
    return SENTENCE_OF[problem["type"]] % (context | {"expected": options})
