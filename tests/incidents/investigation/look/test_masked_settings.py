"""Settings as programs really have them. § stands where the secret is."""

import json
import shlex
import time

import pytest

from aiops.integrations.hosts.settings import settings_in
from incidents.investigation.look.differences import difference, masked
from incidents.investigation.look.question import Settings

# None is known by its shape: a word, a PIN, and one with punctuation.
CHOSEN = "marmalade", "4821", "Plum!orchard7"
GENERATED = "k3J4h5G6f7D8s9Aq", "9f86d081884c7d659a2f", "3f2b8c1e-7a4d-4e9b-b6c1-5d8e2f0a9c47"

NAMED_OR_PLACED = [
    "requirepass §",
    'masterauth\t"two §"',
    "tls-key-file-pass §",
    "user shop on >§ ~cart:* +@all",
    "user shop on >other >§ <§",
    "sentinel auth-pass main §",
    "rename-command CONFIG §",
    "primary_conninfo = 'host=db1 user=copy password=§ sslmode=require'",
    'host all all 0.0.0.0/0 ldap ldapserver=ldap1 ldapbindpasswd="§"',
    'host all all 0.0.0.0/0 radius radiussecrets="§"',
    "db1:5432:*:shop:§",
    '"shop" "§"',
    "[client]\npassword = §",
    "wsrep_sst_auth = copy:§",
    'proxy_set_header Authorization "Basic §";',
    'proxy_set_header Authorization\n    "Bearer §";',
    "proxy_set_header X-Api-Key §;",
    "fastcgi_param DB_PASS §;",
    "set $api_token '§';",
    'if ($http_x_api_key != "§") {',
    'secure_link_md5 "$secure_link_expires$uri §";',
    "stats auth admin:§",
    "userlist ops\n  user ann insecure-password § groups admin",
    "http-request set-header Authorization Basic\\ §",
    "acl known req.hdr(X-Token) -m str §",
    "auth_pass §",
    "rocommunity § 10.0.0.0/8",
    "export DB_PASS='two §'",
    "DB_PW=§",
    "SMTP_PASSWORD_EU=§",
    "SECRET_KEY_BASE=§",
    "API_KEY_STRIPE=§",
    "PIN_CODE=§",
    "ADMIN_CREDS=admin:§",
    "RABBITMQ_ERLANG_COOKIE=§",
    "PASSPHRASE=correct horse §",
    "PASSWORD=/x/§!",
    'Environment="DB_PASS=two §"',
    "ExecStart=/usr/bin/mysqldump -ushop -p§ shop",
    "ExecStart=/usr/bin/mysqldump -ushop \\\n  -p§ shop",
    'JAVA_OPTS="-Xmx1g -Djavax.net.ssl.keyStorePassword=§"',
    "spring.datasource.password : §",
    "db.password=first\\\n§ second",
    'jaas=PlainLoginModule required username="shop" \\\n  password="§";',
    "simPin: §",
    "passphrase: correct horse §",
    "password: |\n  first line\n\n  § second\nport: 1",
    "password: >-\n  first\n  § second",
    "password:\n  § second",
    "api_keys:\n- first\n- §",
    "passwords:\n  ann: first\n  bob: §",
    "env:\n  - name: SIM_PIN\n    value: '§'",
    "args:\n  - --requirepass\n  - §",
    '{"args": [\n  "--password",\n  "§"\n]}',
    '{"db": {"user": "shop", "pass": "§"}}',
    '{"tokens": {"ann": "a]", "bob": "§"}, "port": 1}',
    '{"name": "SIM_PIN", "value": "§"}',
    'password = """\nfirst\n§ second\n"""',
    'tokens = [\n"first",\n"§",\n]',
    'SECRET="first\n§ second"',
    "password = <<EOT\n§ second\nEOT",
    "<pin>§</pin>",
    "<password>\n§\n</password>",
    '<password encrypted="false">§</password>',
    '<Connector port="8443" keystorePass="§"/>',
    '<property name="db.pin" value="§"/>',
    '<entry key="db.password">§</entry>',
    "<name>db.password</name>\n<value>§</value>",
    "define('AUTH_SALT', '§');",
    '{default_pass, <<"§">>},',
    "url = postgres://shop:§@db1/shop",
    "url = jdbc:sqlserver://db1;user=shop;password=§;encrypt=true",
    "url = https://api.example/v1?city=x&apikey=§",
    "webhook_url: https://chat.example/in/§",
    "url: https://chat.example/hooks/§",
    "url = https://api.example/v1?access=§",
    "SECRET_URL=https://shop.example/§",
    "PINCODE=§",
    "proxy_set_header X-Auth-Token-Shop §;",
    "init_connect = \"SET @pw='§'\"",
    "basic_auth_users:\n  ann: §",
    "auth:\n  - admin:§",
    '"password":\n"§"',
    '<property value="§" name="password"/>',
    "- value: §\n  name: DB_PASSWORD",
    "<secrets>\n<a>x</a>\n<b>§</b>\n</secrets>",
    "[secrets]\nstripe = §\n[main]",
    "kind: Secret\ndata:\n  db: §",
    "workers 8 # The password was: §",
    "<!--\n  log in with §\n-->",
    "-----BEGIN EC PRIVATE KEY-----\n§ a\n-----END EC PRIVATE KEY-----",
    "-----BEGIN OpenVPN Static key V1-----\n§\n-----END OpenVPN Static key V1-----",
]
ANYWHERE = [
    "url: https://ping.example/§",
    "url: https://api.example/v1?appid=§",
    "proxy_set_header X-Shop §;",
    "§ 1;",
    '"§": "admin",',
    "command: shop -p§",
    "dsn = https://§@errors.example/1",
]


def file(text, shown):
    return Settings("shop.conf", "The file shop.conf", text, is_file=True, shown=shown)


def kept(settings):
    found = masked(settings)
    return json.dumps([[it.shown for it in found.lines], difference(masked(file("", True)), found)])


@pytest.mark.parametrize("shown", [True, False])
@pytest.mark.parametrize(
    ("form", "secrets"),
    [*((it, CHOSEN + GENERATED) for it in NAMED_OR_PLACED), *((it, GENERATED) for it in ANYWHERE)],
)
def test_a_secret_in_a_file_is_not_kept(form, secrets, shown):
    for secret in secrets:
        assert secret[-4:] not in kept(file(form.replace("§", secret), shown))


@pytest.mark.parametrize(
    "form",
    [
        "motd: |\n  § and more",
        'MOTD="first\n§ and more"',
        'motd = """\n§ and more\n"""',
        "motd = first \\\n§ and more",
        "words:\n  - § and more",
        "WORDS = [\n  '§ and more',\n]",
    ],
)
def test_in_a_file_that_no_admin_listed_the_start_of_a_value_is_no_name(form):
    assert "marmalade" not in kept(file(form.replace("§", "marmalade"), shown=False))


@pytest.mark.parametrize(
    "command",
    [
        "mysqld_exporter -p§",
        "redis-server --port 6379 --requirepass §",
        "redis-cli -h cache1 -a § monitor",
        "sshpass -p § ssh db1",
        "curl -s -u admin:§ http://shop",
        "java -Dsim.pin=§ -Ddb.pass=§ -jar shop.jar",
        "shop --pin § --db=mysql://shop:§@db1/shop",
        "shop --password 'a -b §'",
    ],
)
@pytest.mark.parametrize("secret", CHOSEN)
def test_a_secret_in_a_command_line_or_an_environment_is_not_kept(command, secret):
    command = command.replace("§", secret)
    found = {"arguments": shlex.split(command), "environment": [f"RUN={command}"]}

    assert not any(secret in kept(it) for it in settings_in(found))


@pytest.mark.parametrize(
    "text",
    [
        "key_buffer_size = 134217728",
        "password_encryption = scram-sha-256",
        "foreign_key_checks = ON",
        "token_ttl: 86400",
        "auth_basic_user_file /etc/nginx/users;",
        "ssl_certificate_key /etc/tls/shop.key;",
        "location /auth {\nproxy_pass http://auth:8080/check;\n}",
        "upstream auth {\nserver auth-1:8080 max_fails=3;\n}",
        "auth:\n  timeout: 30",
        "valkey:\n  image: valkey/valkey:9",
        "host all all 10.0.0.0/8 scram-sha-256",
        "ssl_ciphers ECDHE-RSA-AES128-GCM-SHA256;",
        '<Connector protocol="org.apache.coyote.http11.Http11NioProtocol"/>',
        "url = jdbc:postgresql://db1:5432/shop?sslmode=require",
        "users_pkey (unique index on users)\nusers.password (column, text)",
        "GRANT SELECT ON api_keys TO shop",
        "keepalive 32;\nping_interval 5\nPOOL=",
    ],
)
def test_what_is_no_secret_is_shown(text):
    lines = masked(file(text, shown=True)).lines

    assert [it.shown for it in lines] == [it.strip() for it in text.splitlines()]


@pytest.mark.parametrize("shown", [True, False])
@pytest.mark.parametrize("form", NAMED_OR_PLACED)
def test_the_setting_after_a_secret_is_shown(form, shown):
    lines = masked(file(form.replace("§", "marmalade") + "\nworkers 8", shown)).lines

    assert lines[-1].shown == "workers 8"


@pytest.mark.parametrize("piece", ["key: [\n", "key: [a\n", "<key>\n", 'a="', "a"])
def test_the_largest_file_takes_no_minutes_however_it_is_broken(piece):
    began = time.process_time()

    masked(file(piece * ((128 << 10) // len(piece)), shown=False))

    assert time.process_time() - began < 20
