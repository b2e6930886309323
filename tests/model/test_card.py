import pytest
from huggingface_hub import ModelCard

from chai_hf import ChaiCriticConfig
from chai_hf.model.card import Details, model_card


def config(loss=1.0, base_model="shop/base", method="cql", **data):
    data = {"name": "my chats.csv", "dialogues": 3, "transitions": 9} | data
    return ChaiCriticConfig(base_model=base_model, method=method, training={"data": data, "results": {"loss": loss}})


def test_only_hub_ids_stand_as_the_data_set_and_the_base_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models/base").mkdir(parents=True)
    for folder in ("models/base", "/gone/base", r"C:\models\base"):
        card = ModelCard(model_card(config(base_model=folder)))
        assert (card.data.datasets, card.data.base_model, card.data.eval_results[0].dataset_type) == (
            None,
            None,
            "custom",
        )
        assert folder not in str(card) and "my chats.csv" in card.text
    data = ModelCard(model_card(config(hub_id="shop/chats"))).data
    assert (data.datasets, data.base_model) == (["shop/chats"], "shop/base")


def test_an_unedited_card_gets_new_figures_and_keeps_the_owners_metadata(tmp_path):
    (path := tmp_path / "README.md").write_text(model_card(config(), None, Details(license="mit", tags="abc")))
    card = ModelCard(model_card(config(0.25, method="brac"), path))
    assert card.data.license == "mit" and {"abc", "brac"} == {"abc", "a", "brac", "cql"} & set(card.data.tags)
    assert [result.metric_value for result in card.data.eval_results] == [0.25] and "| 0.25 |" in card.text


@pytest.mark.parametrize(
    "edit", [lambda text: text + "Mine.", lambda text: text.replace("# CHAI", "Mine."), lambda _: "Mine."]
)
def test_an_edited_card_is_kept(edit, tmp_path):
    (path := tmp_path / "README.md").write_text(edited := edit(model_card(config())))
    with pytest.warns(UserWarning, match="edited README.md is kept"):
        assert model_card(config(0.25), path) == edited
        tagged = ModelCard(model_card(config(0.25), path, Details(tags=["abc"])))
    assert "Mine." in tagged.text and "abc" in tagged.data.tags
