"""Redaction, and that a private value is quoted nowhere."""

import json
import random

import pytest

from beam_fmt import convert_row, convert_rows
from tests.quality.labelled_sets import expanded
from tests.rows import call, calling, chat, turn

MAIL, PHONE, KEY = "zq.keller@gmail.com", "13812345678", expanded("ghp_«36?alnum»")
PASSWORD = expanded("Xk9«9?alnum»")
PARTS = ("zq.kel", PHONE[:8], KEY[4:12], PASSWORD[:7])
TEXT = f"Write to {MAIL}, 电话{PHONE}, with\n{KEY} and the password: {PASSWORD} ({PASSWORD})"


def redacted(row, to="messages"):
    return convert_row(row, to, redact="pii,secret")


def leaks(*files):
    texts = {str(file): file.read_bytes() for file in files if file.is_file()}
    return [(name, part) for name in texts for part in PARTS if part.encode() in texts[name]]


def test_one_value_has_one_placeholder_throughout_its_row():
    arguments = json.dumps({"to": [MAIL, "bo@web.de"], "phone": int(PHONE), "password": PASSWORD})
    row = chat(
        turn("u", f"Mail {MAIL.upper()} and say {PASSWORD}."),
        calling(call(arguments=arguments), reasoning_content=f"So {MAIL}."),
        turn("t", f'{{"mobile": {PHONE}, "note": "to\\n{MAIL}"}}'),
        turn("a", "Done."),
        owner={"mail": MAIL},
        id=4539148803436467,
    )
    result = redacted(row)
    asked, called, returned, _ = result["messages"]
    assert asked["content"] == "Mail [EMAIL_1] and say [PASSWORD_1]."
    assert called["reasoning_content"] == "So [EMAIL_1]."
    given = called["tool_calls"][0]["function"]["arguments"]
    assert (json.loads(given) if isinstance(given, str) else given) == {
        "to": ["[EMAIL_1]", "[EMAIL_2]"],
        "phone": "[PHONE_1]",
        "password": "[PASSWORD_1]",
    }
    assert json.loads(returned["content"]) == {"mobile": "[PHONE_1]", "note": "to\n[EMAIL_1]"}
    assert (result["owner"], result["id"]) == ({"mail": "[EMAIL_1]"}, 4539148803436467)


def test_an_instruction_keeps_its_input():
    row = {"instruction": "Thank them.", "input": MAIL, "output": "Thanks."}
    assert redacted(row, "alpaca") == {**row, "input": "[EMAIL_1]"}


def test_a_filtered_row_gives_only_the_type_and_the_position():
    rejected = []
    list(
        convert_rows(
            [chat(turn("u"), turn("a", f"At {MAIL}"))], "messages", rejected=rejected, filter="pii"
        )
    )
    assert [each.message for each in rejected] == ["email in turn 2, at character 4"]


def test_redaction_changes_only_the_values():
    draw = random.Random(1)
    for _ in range(100):
        words = draw.choices(["word", "词", "12", '"', "\\", "{", MAIL, KEY], k=12)
        text = " ".join(["Now", *words])
        expected = text.replace(MAIL, "[EMAIL_1]").replace(KEY, "[API_KEY_1]")
        assert redacted(chat(turn("u", text), turn("a")))["messages"][0]["content"] == expected


def troubled_rows():
    valid = chat(turn("u", TEXT), turn("a", TEXT))
    escaped = "".join(f"\\u{ord(letter):04x}" for letter in TEXT)
    tool = {"name": "clock", "parameters": {"properties": {"at": {"type": "integer"}}}}
    return [
        *(chat("ua"), valid, valid),
        json.dumps(valid)[:-9],
        f'{{"messages": "{escaped}"',
        {"messages": [{"role": "x" * 50 + MAIL, "content": TEXT}]},
        chat(turn("u"), calling(call(arguments=json.dumps({"at": TEXT}))), tools=[tool]),
        chat(turn("u"), calling(call(arguments=json.dumps({"at": TEXT})[:-1]))),
        chat(turn("u", "x " * 174 + MAIL), turn("a", "Sorry, I can't. " + TEXT), label=1),
    ]


@pytest.mark.parametrize("option", ["--redact", "--filter"])
@pytest.mark.parametrize("more", [("--dedupe", "exact"), ("--max-errors", "0")])
def test_no_file_of_the_output_quotes_a_value(convert, option, more):
    result = convert(troubled_rows(), "messages", option, "pii,secret", *more)
    assert len(result.errors) == 4
    assert leaks(*result.out.rglob("*")) == []
    assert not any(part in result.stderr for part in PARTS)
    assert "[EMAIL]" in result.errors[1]["raw"]
    assert "\\u007a\\u0071" not in result.errors[1]["raw"]


def test_the_report_of_a_run_that_did_not_ask_quotes_no_value(convert):
    result = convert(troubled_rows(), "messages", "--dedupe", "exact")
    assert "--redact pii,secret" in result.stderr
    assert leaks(*result.out.glob("*")) == []


def rows_with_telling_keys():
    """Here one text or key says what a value elsewhere is."""
    told = chat(turn("u", f"My password is {PASSWORD}"), turn("a", f"Noted: {PASSWORD}."))
    keyed = chat("ua", password=PASSWORD, phone=int(PHONE), meta={MAIL: f"to\n{MAIL}"})
    return [told, told, keyed, chat(turn("u"), turn("a", f"write to {MAIL} now, please do. " * 9))]


def test_the_report_knows_a_value_by_its_key_or_by_another_turn(convert):
    result = convert(rows_with_telling_keys(), "messages", "--dedupe", "exact")
    assert leaks(*result.out.glob("report.*")) == []


@pytest.mark.parametrize("more", [(), ("--json",), ("--to", "sharegpt"), ("--json", "--to", "trl")])
def test_inspect_quotes_no_value(beam_fmt, jsonl, more):
    for rows in (troubled_rows(), rows_with_telling_keys(), [{MAIL: TEXT, "a1": TEXT}]):
        shown = beam_fmt("inspect", jsonl(rows), *more).stdout
        assert "[EMAIL]" in shown
        assert [part for part in PARTS if part in shown] == []


def test_a_private_phrase_is_not_among_the_reported_settings(convert):
    rows = [chat(turn("u", "Ask ZQ.Keller."), turn("a"))]
    result = convert(rows, "messages", "--redact", "pii", "--phrase", "pii=zq.keller")
    assert result.rows()[0]["messages"][0]["content"] == "Ask [PII_1]."
    assert leaks(*result.out.rglob("*")) == []
