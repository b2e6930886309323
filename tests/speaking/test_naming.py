import pytest

from chai_hf.speaking.naming import item_of


@pytest.mark.parametrize(
    "title, category, name",
    [
        ("PS5 Disc Edition with two games", "", "the PS5"),
        ("Solid Oak Dining Table - Must See!", "", "the dining table"),
        ("Case for iPhone 7", "", "the case"),
        ("iPhone 7 32GB Factory Unlocked", "", "the iPhone"),
        ("iPhone 7 screen repair", "", "it"),
        ("Desk lamp, black", "", "the lamp"),
        ("Washer and dryer, both work", "", "the set"),
        ("Grey sofa bed", "", "the sofa bed"),
        ("Patio Chairs", "", "the chairs"),
        ("2007 Jeep Liberty", "", "the Jeep"),
        ("Cannondale Slate Ultegra Medium", "bike", "the bike"),
        ("Sunny 2 bedroom condo near the park", "", "the condo"),
        ("OPEN HOUSE Sunday, walk to the lake", "housing", "the place"),
        ("Vintage wallhanging", "", "it"),
        ("木製の机", "", "it"),
        ("!!!", "", "it"),
    ],
)
def test_the_item_is_named_by_its_noun_or_not_at_all(title, category, name):
    assert item_of(title, category).words()["item"] == name


def test_several_things_are_them():
    assert [item_of(title).words()["it"] for title in ("Tower speakers", "Queen mattress")] == ["them", "it"]
