import gzip
import mailbox
from email.message import EmailMessage

import pytest
from hypothesis import given
from hypothesis import strategies as st

import textclf_spark
from textclf_spark.errors import InputError
from textclf_spark.features import mail


def message(subject="Hi", body="text", sender="jo@example.org", **content):
    made = EmailMessage()
    made["Subject"], made["From"], made["List-Id"] = subject, sender, "friends"
    made["Date"] = "Thu, 22 Aug 2002 07:36:16 -0400"
    made.set_content(body, **content)
    return made


@pytest.mark.parametrize("transfer", ["8bit", "base64", "quoted-printable"])
@pytest.mark.parametrize(
    ("text", "charset"),
    [("café", "latin-1"), ("привет", "koi8-r"), ("你好", "gb2312"), ("日本", "iso-2022-jp")],
)
def test_declared_encodings_are_decoded(text, charset, transfer):
    made = message(text, text, f"{text} <Jo@Example.org>", charset=charset, cte=transfer)
    fields = {
        "subject": text,
        "body": f"{text}\n",
        "sender": "jo@example.org",
        "sender_domain": "example.org",
        "date": "2002-08-22T07:36:16-04:00",
    }
    assert mail.parse(made.as_bytes()) == (fields, False)


def test_a_message_that_is_already_text_is_not_decoded_twice():
    raw = "Subject: café\nContent-Type: text/plain; charset=latin-1\n\ncafé"
    for given_as in (raw, raw.encode("latin-1")):
        fields, damaged = mail.parse(given_as)
        assert (fields["subject"], fields["body"], damaged) == ("café", "café", False)


def test_the_body_is_what_a_mail_program_shows_and_its_links():
    made = message(body="plain")
    made.add_alternative('<p>Fish&amp;<b>chips</b><a href="http://a.org">now</a>', subtype="html")
    made.add_attachment("attached", filename="a.txt")
    made.add_attachment(b"\xff", maintype="image", subtype="png")
    body = mail.parse(made.as_bytes()).fields["body"]
    assert body.split() == ["Fish&chips", "http://a.org", "now"]


@pytest.mark.parametrize(
    "raw",
    [
        b"no headers, but kept",
        b"Content-Type: text/plain; charset=nonsense\n\n\xe9 kept",
        b"Subject: \xff\n\nkept",
        b"Content-Type: multipart/mixed; boundary=never\n\nkept",
        b"Content-Transfer-Encoding: base64\n\na2VwdA",
        b"Date: the other day\n\nkept",
        b"Content-Type: message/rfc822\n\n" * 1500 + b"\nkept",
    ],
    ids=range(7),
)
def test_a_malformed_message_is_marked_and_keeps_its_text(raw):
    fields, damaged = mail.parse(raw)
    assert damaged
    assert "kept" in fields["body"]


@given(st.integers(0, 300), st.binary(max_size=8))
def test_no_damage_stops_the_parser(at, junk):
    raw = message("café", "é", cte="base64").as_bytes()
    fields, _ = mail.parse(raw[:at] + junk + raw[at + 3 :])
    assert set(fields) == set(mail.FIELDS)
    assert "".join(filter(None, fields.values())).encode()


def test_mailboxes_are_split_and_named_after_their_class(read, write, tmp_path):
    box = mailbox.mbox(tmp_path / "ham.mbox")
    box.add(message("one", "Dear Jo,\n\nFrom here on"))
    box.add(message("two"))
    box.close()
    write("spam.mbox.gz", gzip.compress(b"From - Thu Aug 22 07:36:16 2002\nSubject: 3\n\nFrom me"))
    assert read(tmp_path, "id label text_0 text_1", format="email") == [
        ("ham.mbox", "ham", "one", "Dear Jo,\n\nFrom here on\n\n"),
        ("ham.mbox#2", "ham", "two", "text\n\n"),
        ("spam.mbox.gz", "spam", "3", "From me"),
    ]
    with pytest.raises(InputError, match=r'input\.format = "email"'):
        read(tmp_path / "ham.mbox")


def test_a_maildir_is_one_class(read, write, tmp_path):
    for name in ("ham", "spam"):
        mailbox.Maildir(tmp_path / name).add(message(name))
    write("ham/cur/1:2,S", message("seen").as_bytes())
    write("ham/dovecot-uidlist", "3 V1")
    assert read(tmp_path, format="email") == [("ham", "seen"), ("ham", "ham"), ("spam", "spam")]


def test_fields_serve_any_role_and_other_headers_only_if_configured(read, corpus):
    source = corpus(raw=[message().as_bytes(), None], label=["a", "b"])
    roles = {"email": "raw", "time": "date", "group": "sender_domain", "keep": "Sender"}
    assert read(source, "skip time group keep_0 text_2", **roles) == [
        (None, 1_030_016_176, "example.org", "jo@example.org", None),
        ("no_text", None, None, None, None),
    ]
    assert read(source, "text_2", email="raw", email_headers="list-id") == ["friends", None]
    with pytest.raises(InputError, match=r'no column "List-Id".*input\.email_headers'):
        read(source, email="raw", text="List-Id")
    with pytest.raises(InputError, match=r'no column "mail" \(input\.email\)\. Its'):
        read(source, email="mail")


def test_a_model_of_e_mail_takes_raw_messages_everywhere(write, corpus, out, tmp_path):
    for n in range(6):
        write(f"mail/ham/{n}", message(f"lunch {n}", "see you").as_bytes())
        write(f"mail/spam/{n}", message(f"win {n}", "cash", "a@b.biz", cte="base64").as_bytes())
    write("mail/spam/broken", b"\0\xff cash")
    trained = textclf_spark.run(tmp_path / "mail", out(), {"input": {"format": "email"}})
    assert (trained.manifest["documents"], trained.manifest["malformed_messages"]) == (13, 1)
    terms = trained.table("terms")["term"].to_pylist()
    assert {"cash", "［sender］is：a@b.biz", "［sender_domain］is：b.biz"} <= set(terms)
    assert "friends" not in terms

    raws = [message("", "cash", "x@y.z", cte="base64"), message("", "see you", "x@y.z")]
    raws = [raw.as_string() for raw in raws]
    assert trained.model().predict([raws[0].encode(), {"text": raws[1]}]) == ["spam", "ham"]
    answers = textclf_spark.predict(corpus(text=raws), trained.path, out()).table("predictions")
    assert answers["predicted"].to_pylist() == ["spam", "ham"]
    answers = textclf_spark.predict(tmp_path / "mail", trained.path, out()).table("predictions")
    assert answers["predicted"].to_pylist() == ["ham"] * 6 + ["spam"] * 7
