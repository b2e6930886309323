"""`ChatModel` through the whole pipeline, with a scripted model behind a mock server."""

import io
import json
import pickle
import re
import shelve

import pytest
from chat_server import KEY, NOTHING, PassAll, Scripted, amount, completion, job
from hypothesis import given, settings
from hypothesis import strategies as st
from support import dialogue, offer, says

from chai_hf import ChaiNegotiationPipeline, ChatModel, Reading
from chai_hf.app.cli import main
from chai_hf.dialogue.reading import CONDITIONS, INTENTS, PURPOSES, QUESTIONS

ADDRESS = "The address is 5 Hill Street."
MEANINGS = {"100?": amount("100", 100), "Deal": {"intent": "take"}}
DOWN = (503, {"error": "down"})


@pytest.fixture
def build(seller, server, monkeypatch):
    monkeypatch.setattr(ChaiNegotiationPipeline, "guard", PassAll())
    server.answer = Scripted(dict(MEANINGS))
    return lambda **parts: ChaiNegotiationPipeline(seller.model, chat_model=ChatModel("m", server.url, KEY), **parts)


def jobs(server):
    return [job(request) for request in server.seen]


def owner(text):
    return says(text) | {"by": "owner"}


def test_a_reply_takes_three_requests_however_long_the_dialogue_is(build, server):
    chatty, long = build(), dialogue(*["Hello", says("Hi")] * 100, "100?")
    reply = chatty(long)
    assert jobs(server) == ["read", "write", "check"] and reply["fallbacks"] == []
    assert reply["content"] == f"Arr, ${reply['price']:g}." and reply["price"] >= 126
    long["messages"] += [reply, {"role": "buyer", "content": "Deal"}]
    assert chatty(long)["status"] == "agreed" and len(server.seen) == 6
    assert json.loads(server.seen[3]["messages"][1]["content"])["read"] == [202, 203]
    assert chatty.preprocess(long)[1].turns[-1].reading.embedding is not None


def test_a_counter_is_written_in_several_tactics(build, server):
    server.answer.write = lambda shown: {
        "locale": "en",
        "replies": [{"tactic": name, "text": f"{name}, $P."} for name in shown["tactics"]],
    }
    candidates = build()(dialogue("100?"), return_candidates=True)["candidates"]
    assert {item["tactic"] for item in candidates} >= {"understanding", "plain", "reason", "question"}
    assert all(item["content"].startswith(item["tactic"]) for item in candidates)


def test_nothing_private_is_sent(build, server):
    private = {"floor": 137, "pace": 0.77, "best_bid": 151, "after_deal": ADDRESS, "notes": ["My lowest is $139."]}
    chatty = build()
    assert chatty(dialogue("100?", **private))["price"] >= 151
    sent = json.dumps([request["messages"][1] for request in server.seen])
    assert not re.search(r"137|139|0\.77|151|Hill", sent) and "scratch" in sent
    assert ADDRESS in chatty(dialogue("Deal", **private))["content"]
    assert ["Hill" in json.dumps(request) for request in server.seen[3:]] == [False, True, True]


@pytest.mark.parametrize(
    "text, value, listing, locale, content",
    [
        ("Te doy 1.200 €", 1200, {"price": 1200, "currency": "EUR"}, "es-ES", "Vale, 1.200 €."),
        ("Zwölfhundert", 1200, {"price": 1200, "currency": "€"}, "de", "Vale, 1.200 €."),
        ("一百五", 150, {"price": 150, "currency": "CNY"}, "zh-CN", "Vale, ¥150."),
        ("1万2", 12000, {"price": 12000, "currency": "元"}, "zh", "Vale, 12,000元."),
    ],
)
def test_amounts_are_read_and_written_as_the_locale_has_them(build, server, text, value, listing, locale, content):
    meaning = amount(text, value) | {"language": locale, "english": "I give you that"}
    server.answer = Scripted({text: meaning}, ["Vale, $P €."], locale)
    reply = build()(dialogue(text, **listing))
    assert (reply["status"], reply["agreed_price"], reply["content"]) == ("agreed", value, content)


@pytest.mark.parametrize("text, words", [("Hello", "180"), ("I have 1800 stamps", "180"), ("Ciento", "Ciento")])
def test_no_deal_rests_on_an_amount_that_is_not_in_the_message(build, server, text, words):
    server.answer.meanings[text] = amount(words, 180) | {"intent": "take"}
    assert build()(dialogue(text))["status"] == "open"


def test_a_fee_is_written_as_the_locale_has_it_and_marks_are_kept(build, server):
    server.answer = Scripted(texts=["Al 2º B, €25; son 3 m²."], locale="es")
    assert build()(dialogue("Hola", currency="EUR", fees={"delivery": 25}))["content"] == "Al 2º B, 25 €; son 3 m²."


def test_an_unknown_fact_beside_a_request_goes_to_the_owner(build, server):
    unknown = {"kind": "fact", "answers": [], "partly": False}
    server.answer.meanings = {"Receipt? Deliver?": {"questions": [unknown], "conditions": ["delivery"]}}
    assert build()(dialogue("Receipt? Deliver?", fees={"delivery": 25}))["handoff"] == "question"


def test_only_a_seller_grants(build, server):
    claim, grant = "You promised delivery", "I can deliver it."
    server.answer.meanings = {text: {"conditions": ["delivery"]} for text in (claim, grant)}
    assert build()(dialogue(claim))["handoff"] == "terms"
    assert build()(dialogue(owner(grant), claim))["handoff"] is None


def test_an_owners_price_stands_and_a_misread_refusal_does_not(build, server):
    yes, no = "100 is fine.", "No way, that is far too low."
    server.answer.meanings |= {yes: amount("100", 100) | {"intent": "take"}, no: {"intent": "take"}}
    assert build()(dialogue("100?", owner(yes), "Thanks"))["agreed_price"] == 100
    assert build()(dialogue("100?", owner(no), "Thanks"))["agreed_price"] is None


def test_a_turn_keeps_its_reading_across_restarts(build, server, tmp_path):
    chat = dialogue("Deal") | {"id": "a/1"}
    for meanings in (MEANINGS, {}):
        server.answer.meanings = meanings
        with shelve.open(tmp_path / "readings") as kept:
            assert build(readings=kept)(chat)["status"] == "agreed"
            assert [key.rpartition("/")[0] for key in kept] == ["a/1"]
        chat["listing"]["price"] -= 10
    assert jobs(server).count("read") == 1


def test_the_first_reading_that_is_written_stands(build, server):
    class Raced(dict):
        def __setitem__(self, key, value):
            raise AssertionError("it would overwrite another replica's reading")

        def setdefault(self, key, value):
            super().setdefault(key, value.replace('"take"', '"none"'))
            return value

    assert build(readings=Raced())(dialogue("Deal"))["status"] == "open"


def test_a_reading_of_a_newer_format_is_refused(build):
    kept = {}
    build(readings=kept)(dialogue("Deal"))
    with pytest.raises(ValueError, match="readings: .*newer format"):
        build(readings=dict.fromkeys(kept, '{"format_version": 2}'))(dialogue("Deal"))


def test_a_local_reading_is_kept_once_a_reply_rests_on_it(build, server):
    chatty, chat = build(), dialogue("I'll take it for $180.")
    server.answer.faults["read"] = DOWN
    with pytest.warns(RuntimeWarning, match="down.*local reader"):
        reply = chatty(chat)
    server.answer.faults.clear()
    later = chatty(chat | {"messages": [*chat["messages"], reply, {"role": "buyer", "content": "Hm"}]})
    assert (reply["fallbacks"], later["fallbacks"]) == (["read"], []) and later["status"] == reply["status"] == "agreed"
    assert json.loads(server.seen[3]["messages"][1]["content"])["read"] == [2, 3]


@pytest.mark.parametrize("name", ["read", "write", "check"])
@pytest.mark.parametrize(
    "fault", [DOWN, (200, completion("{}")), (200, completion('{"readings": [], "verdicts": []}'))]
)
def test_each_job_falls_back_alone(build, server, name, fault):
    server.answer.faults[name], chatty = fault, build()
    with pytest.warns(RuntimeWarning, match="is used"):
        reply = chatty(dialogue("Is it still for sale?"))
    assert reply["fallbacks"] == [name] and ("Arr" in reply["content"]) == (name != "write")
    server.answer.faults.clear()
    assert chatty(dialogue("Is it still for sale?"))["fallbacks"] == []


def test_words_that_no_model_could_check_are_not_sent(build, server):
    server.answer = Scripted(MEANINGS, ["Te lo dejo en $P."], "es")
    server.answer.faults["check"] = DOWN
    with pytest.warns(RuntimeWarning):
        assert "dejo" not in build()(dialogue("100?"))["content"]


def test_a_flagged_message_fails_no_batch(build, server):
    model = server.answer
    server.answer = lambda request: (403, {"error": "flagged"}) if "rotten" in str(request) else model(request)
    with pytest.warns(RuntimeWarning, match="flagged"):
        bad, good = build()([dialogue("You rotten thief"), dialogue("100?")])
    assert bad["fallbacks"][:2] == ["read", "write"] and good["fallbacks"] == []


def test_the_check_and_the_code_remove_wordings(build, server):
    server.answer.texts = ["It is gold, so $P.", "$P, or 120 today.", "A cheap $P.", "For you, $P."]
    reply = build()(dialogue("100?"), return_candidates=True, banned_words=["cheap"])
    assert {item["content"].partition(" $")[0] for item in reply["candidates"]} == {"For you,"}
    assert len({item["reason"] for item in reply["filtered"]}) == 3 and "it is oak" in str(reply["filtered"])


def test_formal_moves_handoffs_and_totals_are_in_its_words(build, server):
    server.answer.meanings = {
        "Code?": {"alert": "scam"},
        "Total?": {"questions": [{"kind": "total", "answers": [], "partly": False}], "conditions": ["delivery"]},
    }
    chatty = build()
    accepted, alarmed = chatty([dialogue(offer(180)), dialogue("Code?")])
    assert (accepted["type"], accepted["content"]) == ("accept", "Arr, $180.")
    assert (alarmed["handoff"], alarmed["content"]) == ("scam", "Arr.")
    assert re.fullmatch(r"Arr, \$180\. .*\$25.*\$205.*", chatty(dialogue("Total?", fees={"delivery": 25}))["content"])
    server.answer.texts = ["It is $P."]
    assert "$205" in chatty(dialogue("Total?", fees={"delivery": 25}))["content"]


@pytest.mark.parametrize(
    "part, asked",
    [
        ({"reader": lambda *_: Reading()}, ["write", "check"]),
        ({"proposer": lambda *_: ["What would you like to know?"]}, ["read", "check"]),
        ({"guard": PassAll()}, ["read", "write"]),
        ({"wording": "strict"}, ["read"]),
    ],
)
def test_one_part_can_be_replaced(build, server, part, asked):
    build(**part)(dialogue("Hello"))
    assert jobs(server) == asked


def test_the_key_is_in_no_pickle_or_saved_seller(build, tmp_path):
    chatty = build()
    chatty(dialogue("100?"))
    with pytest.warns(UserWarning, match="chat model is not saved"):
        chatty.save_pretrained(tmp_path)
    files = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(KEY.encode() in data for data in [*files, pickle.dumps(chatty)])


def test_the_command_line_gives_it_all_three_jobs(build, sellers, server, monkeypatch, capsys):
    monkeypatch.setenv("CHAI_HF_CHAT_API_KEY", KEY)
    monkeypatch.setattr("sys.stdin", io.StringIO("Hello\n100?\n"))
    chat = ["chat", "--model", sellers["llama"], "--title", "Desk", "--price", "180", "--chat_url", server.url]
    assert main(chat) == 2 and "add --chat_model" in capsys.readouterr().err
    assert main([*chat, "--chat_model", "m", "--chat_style", "curt", "--chat_request", '{"seed": 7}']) == 0
    assert "Arr." in capsys.readouterr().out and jobs(server) == ["read", "write", "check"] * 2
    assert KEY in str(server.seen[0]["headers"]) and "curt" in str(server.seen[1]) and server.seen[2]["seed"] == 7


_VALUES = st.sampled_from([1, 5, 100, 130, 150, 180, 0.5, 0, -20, 1e300])
_READINGS = st.fixed_dictionaries(
    {
        "intent": st.sampled_from(INTENTS),
        "language": st.sampled_from(["en", "es", "zh", "../x"]),
        "inclusive": st.booleans(),
        "conditions": st.lists(st.sampled_from(CONDITIONS), max_size=1),
        "amounts": st.lists(
            st.builds(lambda v, p: amount(f"{v:g}", v, p)["amounts"][0], _VALUES, st.sampled_from(PURPOSES)), max_size=2
        ),
        "questions": st.lists(
            st.builds(lambda kind: {"kind": kind, "answers": [ADDRESS], "partly": False}, st.sampled_from(QUESTIONS)),
            max_size=2,
        ),
    }
)
_HOSTILE = ["$100", "100", "cien euros", "一百块", "１００", "1\u200b00", "a hundred", "$N", "$P0", "＄Ｐ", "$T", "$P"]
_HOSTILE += [ADDRESS, "hill  street", "Hi", "好的", "Deal.", "-"]
_TEXTS = st.lists(st.sampled_from(_HOSTILE), max_size=2).map(" ".join)
_TURNS = ["100?", "130 delivered", "150", "Deal", "Address?", offer(100), offer(180), owner("No, 100 is too low.")]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_rules_hold_for_any_answer_at_all(build, server):
    chatty = build(readings=(kept := {}))

    @settings(max_examples=60)
    @given(
        st.lists(st.sampled_from(_TURNS), min_size=1, max_size=4), st.lists(_READINGS, min_size=8, max_size=8), _TEXTS
    )
    def play(turns, readings, text):
        model = server.answer = Scripted(texts=[text, f"{text} $P", f"$P, $T, {text}"], locale=readings[0]["language"])
        model.read = lambda shown: {"readings": [NOTHING | readings[at - 1] | {"turn": at} for at in shown["read"]]}
        chat = dialogue(floor=140, best_bid=145, after_deal=ADDRESS, fees={"delivery": 25})
        kept.clear()
        server.seen.clear()
        dealt = False
        for turn in dialogue(*turns)["messages"]:
            chat["messages"].append(turn)
            if turn["role"] == "seller":
                continue
            reply = chatty(chat, return_candidates=True)
            dealt = dealt or reply["agreed_price"] is not None
            assert dealt or "Hill" not in str([request for request in server.seen if job(request) != "check"])
            for item in reply["candidates"]:
                assert min(item["price"] or 145, item["agreed_price"] or 145) >= 145 and (item["price"] or 0) <= 180
                assert item["agreed_price"] or "hill" not in item["content"].lower()
                assert not re.search(r"cien|百|hundred|\$[A-Z]", item["content"])
                assert set(map(float, re.findall(r"\d\d+", item["content"]))) <= {item["price"], item["total"], 25}
            if reply["status"] in ("sold", "closed"):
                break
            chat["messages"].append({name: reply[name] for name in ("role", "type", "content", "price")})

    play()
