"""Secrets that are known by their own shape, or by their place in an address or a command."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import re2
from detect_secrets.plugins.discord import DiscordBotTokenDetector
from detect_secrets.plugins.github_token import GitHubTokenDetector
from detect_secrets.plugins.mailchimp import MailchimpDetector
from detect_secrets.plugins.sendgrid import SendGridDetector
from detect_secrets.plugins.slack import SlackDetector
from detect_secrets.plugins.square_oauth import SquareOAuthDetector
from detect_secrets.plugins.stripe import StripeDetector
from detect_secrets.plugins.twilio import TwilioKeyDetector

from aiops.core.redaction.values import is_made_up, is_random, is_secret


@dataclass(frozen=True)
class Shape:
    """The pattern's first group is masked, if `when` holds for it."""

    pattern: str
    when: Callable[[str], bool] = is_secret

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        # RE2, since the text is untrusted. It keeps what it has compiled.
        for found in re2.compile(self.pattern).finditer(text):
            if self.when(found[1].strip("'\"")):
                yield found.span(1)


# Its rules for vendors' tokens. Those for names, entropy and base64 also match ordinary text.
_VENDORS = "|".join(
    rule.pattern
    for detector in (
        DiscordBotTokenDetector,
        GitHubTokenDetector,
        MailchimpDetector,
        SendGridDetector,
        SlackDetector,
        SquareOAuthDetector,
        StripeDetector,
        TwilioKeyDetector,
    )
    for rule in detector().denylist
    if not rule.pattern.startswith("http")
)
_SURE_PREFIXES = (
    r"[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|gl(?:pat|ptt|rt|dt|cbt)-|xox[a-z]-"
    r"|sk-(?:ant|proj|svcacct)-|GOCSPX-|ya29\.|hv[sbr]\.|glsa_|do[opr]_v1_|shp(?:at|ss|ca|pa)_"
    r"|dckr_pat_|sntry[su]_|AGE-SECRET-KEY-|pypi-AgE|ATATT3|PMAK-|NRAK-|lin_api_|tskey-|dp\.[ps]t\."
)
_PREFIXES = r"sk-|sk_|xapp-|hf_|npm_|glc_|gsk_|xai-|pplx-|sbp_|dapi|AIza|LTAI|AKID|AKCp|SG\."
_WEBHOOKS = (
    r"hooks\.slack\.com/(?:services|workflows|triggers)/\w+/\w+/|/bot/v2/hook/"
    r"|discord(?:app)?\.com/api/(?:v\d+/)?webhooks/\d+/|/bot\d+:|/webhook/send\?key="
    r"|\.office\.com/webhook\w*/|hc-ping\.com/|hooks\.zapier\.com/hooks/catch/\d+/"
    r"|events\.(?:eu\.)?pagerduty\.com/integration/"
)
_ARGUMENT = r"""('[^'\n]+'|"[^"\n]+"|[^\s'"-][^\s'"]*)"""
# Between two arguments, on a command line or in a list.
_GAP = r"""(?:[ \t]+|["'], ?["'])"""
_OPTIONS = r"""[ \t"'](?:[^\n|;&]*?[ \t"'])?"""
_USER = r"""://[^\s/:"']*:"""
# Not an image's digest: docker://nginx:1.27@sha256:...
_HOST = r"@(?:[^s]|s[^h]|sh[^a]|sha[^25]|$)"

SHAPES = (
    Shape(
        r"(?s)(-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z0-9 ]*-----|$))", bool
    ),
    # The same in base64, as a kubeconfig holds it.
    Shape(r"(LS0tLS1CRUdJTi[\w+/]{0,16}(?:UFJJVkFURS|BSSVZBVEUg|QUklWQVRF)[\w+/=]*)"),
    Shape(r"\b(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w.-]*)"),
    Shape(r"\b((?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16})\b"),
    Shape(r"(\$(?:2[aby]|argon2id?|apr1|[156y])\$[\w$./+=,]{20,}|SCRAM-SHA-256\$[\w$:/+=]{20,})"),
    Shape(rf"\b((?:{_VENDORS})[\w-]*)"),
    Shape(rf"\b((?:{_SURE_PREFIXES})[\w+/=-]{{4,}}(?:\.[\w-]+)*)"),
    # Unlike the pod sk-learn-7d9f8b6c5-x2x9z, a key has a long run without a hyphen.
    Shape(
        rf"\b((?:{_PREFIXES})[\w.-]{{12,}})",
        lambda key: any(is_made_up(run, 14) for run in re2.split(r"[_.-]", key)),
    ),
    Shape(r"\b(\d{8,10}:AA[\w-]{30,})"),
    Shape(
        r"(?i)\bbearer[ \t]+([\w.~+/=-]{8,})", lambda token: len(token) > 19 or is_made_up(token)
    ),
    Shape(r"\bBasic ([A-Za-z0-9+/]{12,}=*)", is_made_up),
    Shape(r"""(?i)authorization\W{1,6}Digest [^\n]*?response=\W*(\w+)"""),
    # Addresses.
    Shape(rf"""(?:{_WEBHOOKS})([^\s"'<>?&\\),]+)"""),
    Shape(r"/api/push/(\w+)", is_random),
    Shape(r"/hooks/([a-z0-9]{26}|\w{17}/\w{40,})\b", is_random),
    Shape(r"""(?i)[?&](?:key|code|sign|sas|ticket|sendkey)=([^\s"'&\\]+)""", is_random),
    Shape(r"""(?i)[?&](?:sig|(?:x-amz-|x-goog-)?signature)=([^\s"'&\\]+)"""),
    Shape(rf"{_USER}([^\s/]+){_HOST}", lambda password: is_secret(password) or password.isalpha()),
    # With a slash in it. After a port, that would be a path: http://db:5432/a@b.
    Shape(
        rf"""{_USER}([^\s@"',]*/[^\s@"',]*){_HOST}""",
        lambda password: not re2.search(r"^(?:\d{1,5}|\$\{?\w+\}?)[/?]", password),
    ),
    Shape(r"""://([^\s/:@"']+)@[\w.-]*sentry"""),
    Shape(r"""https?://([^\s/:@"']+):?@""", is_random),
    Shape(r"""\w:([^\s:"']+)@(?:tcp|unix)\("""),
    Shape(r"""(?:^|[\s="'])\w+:([^\s:/@"']+)@[\w.-]+:\d{2,5}\b(?:[/\s"']|$)""", is_made_up),
    Shape(r"(?i)(?:jdbc:oracle:\w+:|sqlplus +)\w+/([^\s@]+)@"),
    # Commands.
    Shape(rf"\b(?:mysql[a-z_]*|mariadb(?:-(?:dump|admin|check|import))?){_OPTIONS}-p{_ARGUMENT}"),
    Shape(rf"\b(?:redis|valkey)-cli{_OPTIONS}(?:-a|--pass){_GAP}{_ARGUMENT}"),
    Shape(rf"\bsshpass{_GAP}-p{_GAP}?{_ARGUMENT}"),
    Shape(
        r"\b(?:(?:docker|podman|oc|az|registry) login|mongo(?:sh|dump|restore)|cqlsh|rabbitmqadmin)"
        rf"{_OPTIONS}-p{_GAP}{_ARGUMENT}"
    ),
    Shape(rf"\b(?:sqlcmd|ipmitool|mosquitto_[ps]ub){_OPTIONS}-P{_GAP}{_ARGUMENT}"),
    Shape(rf"\bsnmp[a-z]+{_OPTIONS}-[cAX]{_GAP}{_ARGUMENT}"),
    Shape(rf"\bvault (?:login|operator unseal) {_ARGUMENT}", is_random),
    Shape(rf"\bldap[a-z]+{_OPTIONS}-w{_GAP}{_ARGUMENT}"),
    Shape(rf"\brabbitmqctl (?:add_user|change_password|authenticate_user) \S+ {_ARGUMENT}"),
    Shape(rf"\bhtpasswd -\w*b\w* \S+ \S+ {_ARGUMENT}"),
    Shape(
        rf"""\b(?:curl|etcdctl){_OPTIONS}(?:-[a-zA-Z]*[uU]|--(?:proxy-)?user)(?:{_GAP}|=)?"""
        r"""["']?[^\s:"']*:([^\s"']+)"""
    ),
    Shape(rf"\b(?:smbclient|rpcclient){_OPTIONS}-U ?[^\s%]+%(\S+)"),
    Shape(rf"\b(?:un)?zip{_OPTIONS}-P{_GAP}{_ARGUMENT}"),
    Shape(rf"\becho (?:-n )?{_ARGUMENT} *\|[^\n|]*(?:--password-stdin|sudo -S)"),
    Shape(r"\s-pass(?:in|out)? pass:(\S+)"),
    # Settings and code.
    Shape(rf"(?i)\bsentinel auth-pass \S+ {_ARGUMENT}"),
    Shape(r"\bstats auth [^\s:]+:(\S+)"),
    Shape(r"""(?i)auth(?: ?= ?)?\(["'][^"'\n]*["'], ?("[^"\n]+"|'[^'\n]+')"""),
    # Statements.
    Shape(r"""(?i)\bidentified (?:with \S+ )?(?:by|as) (?:password )?('[^'\n]+'|"[^"\n]+")"""),
    Shape(r"(?i)\bset password for \S+ *= *('[^'\n]+')"),
    Shape(r"(?i)\bpassword (?:for|of) (?:\S+ ){1,3}is:? (\S+)", is_made_up),
    Shape(r"(?i)\bacl setuser [^\n]*? >(\S+)"),
    Shape(r"""\bAUTH"? (?:"?[a-z_-]+"? )?"?([^\s"]+)""", is_made_up),
)
