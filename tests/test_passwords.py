"""No error repeats a password. Nothing here opens a connection: each address is taken for a file, or is refused."""

import pickle
import random
import traceback

import pytest

import amiss
from amiss.cli import main
from amiss.passwords import masked

ADDRESSES = [
    "postgresql://me:{}@127.0.0.1/sales",
    " postgresql://me:{}@127.0.0.1/sales",
    "postgresql:/me:{}@127.0.0.1/sales",
    "postgresql//me:{}@127.0.0.1/sales",
    "postgresql:me:{}@127.0.0.1/sales",
    "mysql+pymysql://me@corp:{}@127.0.0.1/sales",
    "redis://:{}@127.0.0.1",
    "'mysql://me:{}@127.0.0.1/sales'",
    "jdbc:postgresql://me:{}@127.0.0.1/sales",
    "jdbc:postgresql://127.0.0.1/sales?user=me&password={}&ssl=true",
    "jdbc:sqlserver://127.0.0.1;user=me;password={};encrypt=true",
    "jdbc:oracle:thin:me/{}@127.0.0.1:1521/sales",
    "host=127.0.0.1 password={} user=me",
    "host=127.0.0.1 user=me password = '{}'",
    "Server=127.0.0.1;Uid=me;PWD={{{}}};",
    "me:{}@tcp(127.0.0.1)/sales",
]
PASSWORD = "Zq1/Zq2@Zq3#:Zq4"


@pytest.mark.parametrize("address", ADDRESSES)
def test_no_call_that_takes_a_path_repeats_a_password(address, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text("x\n1\n2\n")
    plan, address = amiss.Plan.from_toml("version = 1"), address.format(PASSWORD)
    plan.save("plan.toml")
    said = []
    for call in (amiss.read, amiss.Plan.load, plan.save, lambda path: amiss.check("t.csv", path)):
        with pytest.raises(amiss.AmissError) as caught:
            call(address)
        said += traceback.format_exception(caught.value)
    for arguments in (
        [address],
        ["audit", "t.csv", address],
        ["audit", "t.csv", "--html", address],
        ["audit", "t.csv", "--key", address],
        ["audit", "t.csv", "--header-row", address],
        ["audit", "t.csv", "--html", address + "x" * 300],
        ["plan", "t.csv", "-o", address],
        ["clean", "t.csv", "--plan", address, "-o", "out.csv"],
        ["clean", "t.csv", "--plan", "plan.toml", "-o", address],
    ):
        with pytest.raises(SystemExit, match="2"):
            main(arguments)
        said += capsys.readouterr()
    assert [text for text in said if "Zq" in text] == []


def test_a_password_may_hold_any_mark():
    generator = random.Random(0)
    for _ in range(3_000):
        address = generator.choice(ADDRESSES)
        marks = "/@#:?%!$&*()[]+-.,\\é" + " " * (":/" in address or "password" in address)
        password = "Zq" + "".join(generator.choice(marks) + "Zq" for _ in range(generator.randrange(4)))
        address = address.format(password)
        for message in (f"cannot read {address}: no such file", f"no column {address!r}; choose from 'a'"):
            assert "Zq" not in masked(message), message


@pytest.mark.parametrize(
    "message",
    [
        r"cannot read C:\Users\me@corp\sales.csv: no such file",
        "cannot read s3://bucket/me@corp.csv: no such file",
        "cannot open postgresql://me@db:5432/sales",
        "no column 'mail'; choose from 'me@corp.com', 'password'",
        "the rule `token == 3` names no column; pass key='id'",
        "line 3: 'me@corp.com' is not a number",
    ],
)
def test_other_messages_stay_whole(message):
    assert str(pickle.loads(pickle.dumps(amiss.AmissError(message)))) == message
