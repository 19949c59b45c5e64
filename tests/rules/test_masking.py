"""Masking secrets in text."""

import pytest

from bridge.rules.masking import mark_of, mask, secrets_of, without

PEM = "-----BEGIN OPENSSH PRIVATE KEY-----"


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("use sk-ant-api03-abcdefgh", "use sk-***"),
        ("curl -H 'Authorization: Bearer abcdefghijklmnop' x", "curl -H 'Authorization: ***' x"),
        ("postgres://me:pw@db/x", "postgres://me:***@db/x"),
        ('{"apiKey": "abc"}', '{"apiKey": "***"}'),
        ("echo ghp_" + "a1" * 18 + " | gh auth login", "echo ghp_*** | gh auth login"),
        ("aws configure set id AKIA" + "A2" * 8, "aws configure set id AKIA***"),
        ("curl -s -u me:hunter2 x", "curl -s -u me:*** x"),
        ('curl -H "PRIVATE-TOKEN: abc" x', 'curl -H "PRIVATE-TOKEN: ***" x'),
        ("deploy --auth-token abc --password 'def'", "deploy --auth-token *** --password '***'"),
        ("DB_PASS=abc SECRET_KEY_BASE=def ./run", "DB_PASS=*** SECRET_KEY_BASE=*** ./run"),
        ("GITHUB_PAT=abc gh", "GITHUB_PAT=*** gh"),
        ("PASSWORD='two words' login", "PASSWORD='***' login"),
        ('password = "abc"', 'password = "***"'),
        ("POSTGRES_PASSWORD: abc", "POSTGRES_PASSWORD: ***"),
        ("mysql -u me -pabc -P3306", "mysql -u me -p*** -P3306"),
        ("sshpass -p abc ssh x", "sshpass -p *** ssh x"),
        (f"{PEM}\n{'Ab+/' * 16}\nAb==\n-----END", f"{PEM}\n***-----END"),
        ("echo 'password=\"'; rm x; echo '\"'",) * 2,
        ("MAX_TOKENS=9 OLDPWD=/a should_pass=1 mysql -p shop",) * 2,
        ("def login(password: str): password = read()",) * 2,
        ("docker run -u 1:1 -e npm_config_registry_url",) * 2,
        ("login --with-token --password-stdin x",) * 2,
        ("it said plain-value", "it said ***"),
        ("pytest -k tokens tests/key.py", "pytest -k tokens tests/key.py"),
    ],
)
def test_masking(text, masked):
    assert mask(text, secrets_of({"MY_SECRET": "plain-value", "HOME": "tests/key.py"})) == masked


@pytest.mark.parametrize(
    ("name", "value", "written"),
    [
        ("DB_PASS", "plain-value", "plain-value"),
        ("ANTHROPIC_CUSTOM_HEADERS", "X-Gate: abcdef", "X-Gate: abcdef"),
        ("CACHE_URL", "redis://:pw@db", "redis://:pw@db"),
        ("MY_SECRET", 'back\\slash"', 'back\\\\slash\\"'),
        ("MY_KEY", "first line\nsecond line\n", "first line second line"),
        ("MY_SECRET", "hunter2hunter2hunter2", "hunter2hunter2hun…"),
    ],
)
def test_a_secret_is_known_however_it_is_named_escaped_or_shortened(name, value, written):
    secrets = secrets_of({name: value, "PWD": "/home/me/app"})
    assert without(f"/home/me/app: {written}", secrets) == "/home/me/app: ***"


def test_a_secret_that_holds_another_is_masked_whole():
    secrets = secrets_of({"MY_KEY": "plain-value"}, None, [mark_of("plain-value-and-more")])
    assert without("plain-value-and-more", secrets) == "***"
