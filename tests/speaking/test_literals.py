"""The checks by code, in other languages and scripts. Their English cases are with the guard on meaning."""

import pytest

from chai_hf.dialogue.schema import parse_listing
from chai_hf.dialogue.state import Act
from chai_hf.reading.languages import in_digits
from chai_hf.reading.text import normalise, sentences
from chai_hf.speaking.guard.literals import broken_literal

DESK = parse_listing(
    {
        "title": "Oak desk",
        "price": 180,
        "currency": "EUR",
        "description": "140 cm wide, with two drawers. Bought three years ago for €400.",
        "fees": {"delivery": 25},
        "after_deal": ["The address is 5 Hill Street.", "The gate code is 8841."],
    }
)
BANNED = ["便宜货", "billig"]


@pytest.mark.parametrize(
    "language, text",
    [
        ("zh-CN", "好的，$P可以。桌子宽140厘米，有两个抽屉，周六下午6点我问一下主人。"),
        ("zh", "这张桌子用了三年，十分结实，价格是$P，送货另加25欧元。"),
        ("es-ES", "Ten en cuenta que mide ciento cuarenta centímetros. Te lo dejo en $P, y el envío son 25 €."),
        ("de", "Für $P gehört er Ihnen. Wegen 18:30 Uhr frage ich nach."),
        ("en", "Once we agree on $P, the address is yours."),
        ("no such language", "How about $P?"),
    ],
)
def test_a_fit_sentence_passes(language, text):
    assert broken_literal(text, Act.ASK, DESK, BANNED, language) is None


@pytest.mark.parametrize(
    "language, text, reason",
    [
        ("zh", "价格是$P万。", "once"),
        ("zh", "$P还是$P？", "once"),
        ("zh", "$P，最低一百二。", "price"),
        ("zh", "$P，再少十块。", "amount"),
        ("zh", "$P，再少5欧元。", "amount"),
        ("zh", "$P，给你打八折。", "price"),
        ("zh", "$P，电话13800138000联系。", "contact"),
        ("zh", "$P，电话一三八零零一三八零零零。", "contact"),
        ("zh", "$P，请到example.com查看。", "contact"),
        ("zh", "$P，这不是便宜货啊。", "banned"),
        ("ar", "$P أو ١٢٠", "price"),
        ("es", "$P, o ciento veinte si vienes hoy.", "price"),
        ("en", "$P, o ciento veinte si vienes hoy.", "price"),
        ("es", "$P, y te devuelvo diez euros.", "amount"),
        ("de", "$P, neu hat er 400 € gekostet.", "amount"),
        ("de", "$P ist BILLIG.", "banned"),
        ("de", "$P, abzuholen in der Hill Street.", "after the deal"),
        ("zh", "$P，门禁密码是8841。", "after the deal"),
    ],
)
def test_an_unfit_sentence_is_stopped(language, text, reason):
    assert reason in broken_literal(text, Act.ASK, DESK, BANNED, language)


@pytest.mark.parametrize(
    "text, language, digits",
    [("一百五行吗", "zh", "150行吗"), ("1万2", "zh", "12000"), ("zwölfhundert Euro", "de", "1200 Euro")],
)
def test_numbers_in_digits(text, language, digits):
    assert in_digits(text, language) == digits


def test_chinese_is_split_into_sentences():
    assert sentences(normalise("还在。要吗？ 好的！")) == ["还在。", "要吗?", "好的!"]


def test_a_word_for_money_may_count_what_the_owner_counted_with_it():
    listing = parse_listing(
        {"title": "相机", "price": 900, "currency": "CNY", "description": "两块电池，原价800块"}, "mine"
    )
    texts = ["两块电池都给，价格是$P。", "三块电池都给，价格是$P。", "价格是$P，800块也行。"]
    assert [bool(broken_literal(text, Act.ASK, listing, language="zh")) for text in texts] == [False, True, True]
