import pytest

from aiops.connectors.models import Connection
from incidents.catalog.models import Target
from remediation.scripts.models import Command
from runbooks import versions
from runbooks.lint import lint, lint_queries
from tests.support.runbooks import definition, full


@pytest.fixture
def site(db):
    read = Connection.objects.create(name="here", kind="local")
    write = Connection.objects.create(name="there", kind="local", access="write")
    for name, kind, writer in (("logs", "folder", write), ("audit", "folder", None)):
        Target.objects.create(name=name, kind=kind, connection=read, write_connection=writer)
    Target.objects.create(name="hook", kind="endpoint", connection=read, write_connection=write)
    Command.objects.create(name="prune", argv=["/bin/true"]).targets.set(
        Target.objects.filter(name="logs")
    )


def script(name, **more):
    return {"action": "run_script", "args": {"script": name, **more}}


def promql(query):
    return {"probe": "promql", "args": {"query": query}, "value": 1}


@pytest.mark.parametrize(
    ("parts", "told"),
    [
        ({"checks": [full(args={"target": "lgos"})]}, "is registered as 'lgos'"),
        ({"verify": [full(args={"target": "lgos"})]}, "is registered as 'lgos'"),
        ({"action": [{"action": "clean_disk", "target": "hook"}]}, "is registered as 'hook'"),
        ({"action": [{"action": "clean_disk", "target": "audit"}]}, "no write connection"),
        ({"action": [{"action": "cordon_node"}]}, "No node target is registered."),
        ({"rollback": [{"parallel": [script("prnue")]}]}, "No script is registered as 'prnue'"),
        ({"action": [script("prune", parameters={"days": 3})]}, "no parameters"),
        ({"action": [{"action": "call_webhook", "args": {"operation": "x"}}]}, "operation 'x'"),
        ({"checks": [promql("up")]}, "No prometheus connection"),
        (
            {"parameters": {"it": {"default": "lgos"}}, "action": [script("${params.it}")]},
            "No script is registered as 'lgos'",
        ),
    ],
)
def test_what_the_site_does_not_have_is_named(site, parts, told):
    (warning,) = lint(definition(**parts))
    assert told in warning


def test_what_it_has_and_what_an_alert_fills_in_get_no_warning(site):
    steps = [script("prune"), script("${service}"), {"action": "clean_disk", "target": "${host}"}]
    assert lint(definition(checks=[full(args={"target": "logs"})], action=steps)) == []


@pytest.mark.parametrize(
    ("query", "parses"),
    [
        ("sum(rate(errors[5m])", False),
        ("rat(errors[5m])", False),
        ("rate(errors)", False),
        ("up{job=cart}", False),
        ("up >", False),
        ('rate(${labels.metric}{job="${service}"}[${labels.window}]) > ${labels.most}', True),
        ("topk(${labels.n}, up offset ${labels.n}m)", True),
    ],
)
def test_a_query_that_does_not_parse_is_named(query, parses):
    condition = {"condition": promql(query), "then": [{"human": "Look"}]}
    assert (list(lint_queries(definition(action=[condition]))) == []) == parses


def test_the_starter_runbooks_queries_parse():
    assert [warning for each in versions.library() for warning in lint_queries(each)] == []
