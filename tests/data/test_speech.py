import pytest
from logs import CHAT, WORDS, load, table, words

from chai_hf.data.load import read_dialogues

NOTE = "We can go to 130"


@pytest.mark.parametrize(
    "header, shown, hidden",
    [
        ("public", "TRUE", "FALSE"),
        ("Is Public", "yes", "no"),
        ("private", "0", "1"),
        ("is_internal", "f", "t"),
        ("internal_note", "", "x"),
        ("is_private_note", "false", "true"),
        ("visible_to_customer", "true", "false"),
        ("deleted_at", "NULL", "2026-03-04"),
        ("deleted_at", "0000-00-00 00:00:00", "2026-03-04"),
        ("visibility", "public", "internal"),
        ("visibility", "everyone", "Agents only"),
        ("status", "delivered", "deleted"),
        ("status", "active", "deleted"),
        ("type", "comment", "Internal Note"),
        ("message_type", "outgoing", "private_note"),
    ],
)
def test_rows_that_the_other_side_never_saw(tmp_path, header, shown, hidden):
    rows = [(*turn, shown) for turn in CHAT]
    rows.insert(2, ("seller", NOTE, hidden))
    (row,), report = load(tmp_path, table(f"role,content,{header}", rows))
    assert words(row) == WORDS and not report.faults
    assert list(report.repairs) == ["an internal, private or deleted row was removed"]


def test_a_remark_beside_a_message_does_not_hide_it(tmp_path):
    rows = table("role,content,internal_note", [(*CHAT[0], "Call him back"), *CHAT[1:]])
    assert words(load(tmp_path, rows)[0][0]) == WORDS


def test_an_ignored_column_that_marks_notes_is_pointed_out(tmp_path):
    rows = table("role,content,channel", [*((*turn, "chat") for turn in CHAT), ("seller", NOTE, "note")])
    assert "columns={'channel': 'visibility'}" in load(tmp_path, rows)[1].warnings[0]
    assert words(load(tmp_path, rows, columns={"channel": "visibility"})[0][0]) == WORDS


def test_the_address_of_an_image(tmp_path):
    rows = [("buyer", "image", "https://example.com/m/81"), ("buyer", "image", "This one?")]
    assert words(load(tmp_path, table("role,type,content", rows))[0][0]) == ["This one?"]


@pytest.mark.parametrize("role", ["note", "internal", "system"])
def test_a_note_in_the_role_column(tmp_path, role):
    assert words(load(tmp_path, table("role,content", [CHAT[0], (role, NOTE), *CHAT[1:]]))[0][0]) == WORDS


@pytest.mark.parametrize(
    "text",
    [
        *("<Media omitted>", "\u200eimage omitted", "[Photo]", "<attached: 00000012-PHOTO-2026-03-04.jpg>"),
        *("IMG_2041.JPG", "IMG-20260304-WA0001.jpg (file attached)", "Screenshot 2026-03-04 at 10.03.11.png"),
        *("https://example.com/a/1.jpeg?w=640", "Sam sent a photo.", "This message was deleted", "[deleted]"),
        *('<p><img src="a.png"></p>', "<p>&nbsp;</p>", "[Internal note] We can go to 130", "<Medien ausgeschlossen>"),
    ],
)
def test_placeholders_are_no_turns(tmp_path, text):
    assert words(load(tmp_path, table("role,content", [CHAT[0], ("seller", text), *CHAT[1:]]))[0][0]) == WORDS


@pytest.mark.parametrize(
    "text, spoken",
    [
        ("<p>Would you take <b>$120</b>?</p><p>Thanks&nbsp;&amp; bye</p>", "Would you take $120?\nThanks & bye"),
        ("<div>150?<blockquote>I could do 165.</blockquote></div><style>p {}</style>", "150?"),
        ("It&#39;s &pound;120<br>cash", "It's £120\ncash"),
        ("<Media omitted> is this the scratch?", "is this the scratch?"),
        *((text, text) for text in ("<3 it, if it's < 150 and > 1 m", "R&D; desk", "Is photo1.jpg the back?")),
        *((text, text) for text in ("I sent a photo", "Note: I only have cash", "Photo?", "<b")),
    ],
)
def test_speech_is_kept_as_plain_text(tmp_path, text, spoken):
    assert words(load(tmp_path, table("role,content", [("buyer", text)]))[0][0]) == [spoken]


def test_a_repeated_message_id_counts_once_and_repeated_words_twice(tmp_path):
    rows = [("m1", "buyer", "120?"), ("m1", "buyer", "120?"), ("m2", "buyer", "120?"), ("m3", "seller", "156")]
    rows += [("m3", "seller", "165"), ("m1", "buyer", "120?")]
    assert words(load(tmp_path, table("message_id,role,content", rows))[0][0]) == ["120?", "120?", "165"]


def test_a_message_that_a_later_row_deletes(tmp_path):
    rows = [(1, "buyer", "120?", "no"), (2, "seller", "100", "no"), (2, "seller", "", "yes"), (3, "seller", "165", "")]
    assert words(load(tmp_path, table("message_id,role,content,deleted", rows))[0][0]) == ["120?", "165"]


def test_json_messages():
    messages = [
        {"id": 1, "author": {"role": "end-user"}, "html_body": "<p>120?</p>", "public": True},
        {"id": 1, "author": {"role": "end-user"}, "html_body": "<p>120?</p>", "public": True},
        {"id": 2, "author": {"role": "agent"}, "body": NOTE, "public": False},
        {"id": 3, "author": {"role": "agent"}, "body": "165"},
    ]
    (row,), _ = read_dialogues([{"listing": {"title": "Desk", "price": 180}, "messages": messages}])
    assert words(row) == ["120?", "165"]


def test_what_chai_hf_stored_is_all_speech():
    messages = [{"role": "buyer", "content": text} for text in ("<p>hi</p>", "desk.jpg", "Offer accepted")]
    (row,), _ = read_dialogues([{"format_version": 1, "listing": {"title": "Desk", "price": 9}, "messages": messages}])
    assert words(row) == ["<p>hi</p>", "desk.jpg", "Offer accepted"]
