import json
import random
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aiops.core.redaction import MASK, redact, redact_json
from tests.support.paths import WIRE

SAMPLES = json.loads((WIRE / "files/secrets.json").read_text())
_chance = random.Random(7)
GENERATED = [
    "".join(_chance.choices(alphabet, k=length))
    for alphabet in (string.ascii_letters + string.digits, "0123456789abcdef")
    for length in (24, 32, 40)
]
CHOSEN = ["s3cr3t", "hunter2", "swordfish", "Tr0ub4dor-and-3", "CORRECTHORSE", "83920174"]

# The place alone says that it is a secret.
ANY_VALUE = [
    *SAMPLES["mask"],
    "connect failed: postgres://app:{secret}@db:5432/shop",
    "redis://:{secret}@shard-1:6379/0",
    "amqp://app:p@{secret}@mq/",
    "jdbc:mysql://db/shop?user=app&password={secret}&ssl=true",
    "jdbc:oracle:thin:app/{secret}@db:1521:shop",
    "Server=db;User Id=sa;Pwd={secret};Encrypt=true",
    "host=db user=app password={secret} dbname=shop",
    "Authorization: Basic {secret}==",
    "Proxy-Authorization: Bearer {secret}",
    "X-Api-Key: {secret}",
    "PRIVATE-TOKEN: {secret}",
    "Set-Cookie: sid={secret}; Path=/; HttpOnly",
    '{"db_password": "two {secret} words"}',
    '{"password": "a\\"{secret}"}',
    '{"Authorization": ["Bearer {secret}"]}',
    r'{"body": "{\"apiKey\": \"{secret}\"}"}',
    "{'passwd': '{secret}'}",
    "[('password', '{secret}')]",
    ':password => "{secret}"',
    "os.environ['API_TOKEN'] = '{secret}'",
    "password: {secret}",
    "login failed, password: {secret} for user bob",
    "password: {secret} user: bob",
    "**Password:** {secret}",
    "password: |\n  {secret}",
    "- name: DB_PASSWORD\n  value: {secret}",
    "{Name:DB_PASSWORD Value:{secret} ValueFrom:nil}",
    '<add key="Password" value="{secret}"/>',
    "<ClientSecret><![CDATA[{secret}]]></ClientSecret>",
    "GET /hook?access_token={secret}&x=1",
    "https://a.blob.core.windows.net/c?sv=2024&sig={secret}",
    "https://discord.com/api/webhooks/1234/{secret}",
    "https://oapi.dingtalk.com/robot/send?access_token={secret}",
    "PGPASSWORD={secret} psql",
    "SMTP_PASS=a;b,{secret}",
    "AWS_SECRET_ACCESS_KEY={secret}",
    "-Dspring.datasource.password={secret}",
    "client-key-data: {secret}",
    "mysqld --password {secret}",
    "mysqldump -h db -u root -p'{secret}' shop",
    "redis-cli -h cache -a {secret} ping",
    "requirepass {secret}",
    "sshpass -p {secret} ssh db",
    "docker login -u ci -p {secret} registry.example",
    "curl -s --user 'admin:{secret}' https://x.example",
    "rabbitmqctl add_user app {secret}",
    "CREATE USER a IDENTIFIED WITH caching_sha2_password BY '{secret}'",
    "ACL SETUSER app on >{secret} ~*",
    "数据库密码：{secret}，请勿外传",
    "密码是{secret}",
    "-----BEGIN RSA PRIVATE KEY-----\n{secret}\n-----END RSA PRIVATE KEY-----",
    "-----BEGIN PGP PRIVATE KEY BLOCK-----\n{secret}",
    "token: password={secret}",
    "smtp://me@example.com:{secret}@smtp.example.com:587",
    "snmpwalk -v2c -c {secret} switch-1",
    "DB_PASSWORD_RO={secret}",
    "define('DB_PASSWORD', '{secret}');",
    'requests.get(url, auth=("admin", "{secret}"))',
    "bindpw {secret}",
    "sentinel auth-pass main {secret}",
    "stats auth admin:{secret}",
    "echo {secret} | docker login -u ci --password-stdin",
    "smbclient -U bob%{secret} //files/share",
    "openssl rsa -passin pass:{secret}",
    "x-auth-token:{secret}",
]
GENERATED_VALUE = [
    "curl -H 'x: Bearer {secret}'",
    "Authorization: Custom {secret}",
    "using sk-{secret}",
    "ghp_{secret} hf_{secret} hvs.{secret} glsa_{secret} AIza{secret}",
    "https://{secret}@github.com/shop/shop.git",
    "https://maps.example/api?key={secret}",
    "STRIPE_KEY={secret}",
    "TOKEN_GITHUB={secret}",
    "community: {secret}",
    "routing_key: {secret}",
    "machine git.example login ci password {secret}",
    "the password is {secret}",
    "retrying with token {secret}",
    "Incorrect API key provided: {secret}.",
    "the password for user app is {secret}",
    'session={secret}; jwt={secret} tokens: ["{secret}"]',
    "vault login {secret}",
    '"AUTH" "default" "{secret}"',
    "dial app:{secret}@db:5432 failed",
]
ORDINARY = [
    *SAMPLES["keep"],
    'FATAL:  password authentication failed for user "shop"',
    "NOAUTH Authentication required.",
    "WRONGPASS invalid username-password pair or user is disabled.",
    "ERR AUTH <password> called without any password configured for the default user",
    "fe_sendauth: no password supplied",
    "Access denied for user 'app'@'10.0.0.7' (using password: NO)",
    "Failed password for root from 10.0.0.7 port 22 ssh2",
    "Permission denied (publickey,password).",
    "Authentication plugin 'caching_sha2_password' cannot be loaded",
    'secret "db-creds-v2" not found',
    "couldn't find key password in Secret shop/db-creds",
    "failed to sync secret: shop-tls",
    "oauth2: cannot fetch token: 401 Unauthorized",
    "failed to get token: x509: certificate signed by unknown authority",
    "failed to fetch token: context deadline exceeded",
    'failed to fetch token: Post "https://id.example/token": EOF',
    "get credentials: NoCredentialProviders: no valid providers in chain",
    "refresh token: invalid_grant",
    "invalid token: signature verification failed",
    "SyntaxError: Unexpected token: '<'",
    "authorization: server message: insufficient_scope",
    "Authorization: Bearer <token>",
    "bearer authentication is not configured",
    "Set-Cookie: header is too long",
    "token bucket is empty",
    'could not get secret: secrets "db" is forbidden',
    "refresh token: i/o timeout",
    "unexpected token: foo",
    "rotate the token: `aiops source rotate shop`",
    "kubectl logs mysql-0 -previous",
    "prompt_tokens: 120, max_token=512, token_type=Bearer",
    "password_file: /run/secrets/db, password: /run/secrets/db",
    "PWD=/srv/shop",
    "password: ${DB_PASSWORD}",
    'password: "{{ vault_password }}"',
    "postgres://app:${PASSWORD}@db/shop",
    "password = os.environ['DB_PASSWORD']",
    "automountServiceAccountToken: false",
    "imagePullSecret: regcred",
    "mysql -uroot -p shop",
    "mysql -h db -P 3306 --port 3306 -p$MYSQL_PWD",
    "docker run -p 3306:3306 -u 1000:1000 mysql",
    "docker login --password-stdin",
    "systemctl --no-ask-password restart nginx",
    "no password provided: connection closed",
    "Use --password to give one",
    "--- PASS: TestCheckout (0.02s)",
    "proxy_pass http://shop; bypass=cache2go",
    "routing_key=orders.created cache_key=9f8b6c5d7e1a4b2c key=user:1234",
    "Duplicate entry '7' for key 'PRIMARY'",
    "http://db:5432/a@b",
    "docker://nginx:1.27@sha256:9f8b6c5d7e1a4b2c9f8b6c5d7e1a4b2c",
    "commit 6a84fcc1d2e3f4a5b6c7d8e9f0a1b2c3d4e5f6a7 of task-runner-7d9f8b6c5-x2x9z",
    "令牌：已过期，密码为空",
    "磁盘空间不足",
    "dial tcp auth-token:8080: connect: connection refused",
    "http://vault-secret:8200/v1/sys/health",
    "image: registry/external-secret:v0.9.1",
    "/etc/passwd:12: bad line",
    "token_id=9f8b6c5d7e1a4b2c secret_name=tls7d9f8b6c5x2x password_policy=strict",
]


@pytest.mark.parametrize("text", ANY_VALUE + GENERATED_VALUE)
def test_secrets_are_masked(text):
    for secret in GENERATED + (CHOSEN if text in ANY_VALUE else []):
        masked = redact(text.replace("{secret}", secret))

        assert secret not in masked
        assert redact(masked) == masked


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


def test_only_the_secret_goes():
    text = 'dial "postgres://app:x1/y@db:5432/shop?password=abc1&ssl=on": (token: k3y9) 失败'

    assert redact(text) == (
        f'dial "postgres://app:{MASK}@db:5432/shop?password={MASK}&ssl=on": (token: {MASK}) 失败'
    )


def test_a_vendors_token_is_known_by_the_packages_rules():
    assert redact(f"mail through {'0a' * 16}-us12 failed") == f"mail through {MASK} failed"


def test_a_structure_names_its_secrets():
    pod = {
        "env": [{"name": "DB_PASS", "value": "swordfish"}, {"name": "PORT", "value": "80"}],
        "secrets": {"SECRET_ACCESS_KEY": "swordfish", "token_type": "opaque", "key": "cart"},
        "args": ["--token", "swordfish", "--port", "80"],
        "headers": {"Authorization": ["Basic swordfish"]},
    }

    assert json.dumps(redact_json(pod)) == (
        json.dumps(pod).replace("Basic ", "").replace("swordfish", MASK)
    )


@given(st.text(st.characters(exclude_categories=())))
def test_redacted_text_can_always_be_stored(text):
    assert b"\0" not in redact(text).encode()


@settings(derandomize=True)
@given(st.lists(st.sampled_from(ORDINARY)), st.sampled_from(ANY_VALUE), st.sampled_from(GENERATED))
def test_the_lines_before_a_secret_neither_hide_it_nor_suffer(lines, text, secret):
    before = "".join(f"{line}\n" for line in lines)
    masked = redact(before + text.replace("{secret}", secret))

    assert masked.startswith(before)
    assert secret not in masked
