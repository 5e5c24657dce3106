from collections.abc import Iterator

from tools.reference.markdown import names, table

# With its default and its meaning. A test fails if the product reads one that is not here.
VARIABLES = {
    "DATABASE_URL": ("embedded", "PostgreSQL with pgvector 0.8"),
    "REDIS_URL": ("embedded", "Redis or Valkey"),
    "AIOPS_SECRET_KEY": (
        "generated in the data folder",
        "The same for every process; 50 characters or more",
    ),
    "AIOPS_NEW_SECRET_KEY": ("", "Only for `aiops rotate secret-key`"),
    "AIOPS_WRITE_PUBLIC_KEY AIOPS_WRITE_PRIVATE_KEY": (
        "derived from the secret key",
        "The first for every process, the second only for the remediation worker",
    ),
    "AIOPS_PUBLIC_URL": (
        "the address that `up` listens on",
        "Where people reach the console. "
        "`https://` turns on [production mode](../production.md#add-tls).",
    ),
    "AIOPS_ALLOWED_HOSTS": ("", "Further host names to answer to, with commas"),
    "AIOPS_TRUSTED_PROXIES": (
        "`127.0.0.1,::1`",
        "Addresses and networks whose `X-Forwarded-For` and `X-Forwarded-Proto` count",
    ),
    "AIOPS_ADMIN_PASSWORD": (
        "random, shown once",
        "Of the user `admin`, when the first migration makes it",
    ),
    "AIOPS_DATA_DIR": (
        "`~/.local/share/aiops`; a system folder for root",
        "The embedded database, the logs and the secret key",
    ),
    "AIOPS_CACHE_DIR": ("`~/.cache/aiops`; a system folder for root", "Downloaded programs"),
    "AIOPS_CONDA_CHANNEL": ("`conda-forge`", "A mirror to download them from"),
    "AIOPS_PROMETHEUS_PASSWORD AIOPS_PROMETHEUS_TOKEN": (
        "none",
        "The credentials for [`aiops connect` and `aiops diagnose`](../connect.md)",
    ),
    "AIOPS_LOG_LEVEL": ("`warning`", "Or `debug`, `info`, `error`. Libraries stay at `warning`."),
    "AIOPS_LOG_FORMAT": ("`text`", "Or `json`. The image sets `json` and `info`."),
    "AIOPS_LLM_BASE_URL AIOPS_LLM_API_KEY AIOPS_LLM_MODEL AIOPS_LLM_CONTEXT_TOKENS": (
        "no model",
        "The [model](../diagnosis.md#use-a-model); with `AIOPS_CHEAP_LLM_` in front, the cheap one",
    ),
    "AIOPS_EMBEDDING_MODEL AIOPS_EMBEDDING_BASE_URL AIOPS_EMBEDDING_API_KEY": (
        "a local model",
        "[Embeddings](../diagnosis.md#embeddings)",
    ),
    "FASTEMBED_CACHE_PATH": ("`~/.cache/aiops/models`", "Where the local model is kept"),
    "AIOPS_OIDC_ISSUER": ("off", "The provider for [single sign-on](../access.md#single-sign-on)"),
    "AIOPS_OIDC_CLIENT_ID AIOPS_OIDC_CLIENT_SECRET": ("", "The client that you registered there"),
    "AIOPS_OIDC_NAME": ("`SSO`", "The provider's name on the login button"),
    "AIOPS_OIDC_SCOPES": (
        "`openid profile email`",
        "Add `groups` if the provider sends them only when asked.",
    ),
    "AIOPS_OIDC_GROUPS_CLAIM": ("`groups`", "A claim, or a path such as `realm_access.roles`"),
    "AIOPS_EVAL_API_KEY": (
        "",
        "The key of a model that is [evaluated](../learn.md#replay-your-incidents)",
    ),
    "GRANIAN_WORKERS": ("1", "Web processes behind one port"),
}


def page() -> Iterator[str]:
    yield "# Environment variables"
    yield "Give every process, and every command such as `aiops apply`, the same ones."
    rows = ((names(name.split()), *it) for name, it in VARIABLES.items())
    yield table(["Variable", "Default", "Meaning"], rows)
