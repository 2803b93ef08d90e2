import pytest

from amiss.knowledge.names import name_words, named_as_label


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "bodyweight": "body weight", "livingarea": "living area", "yrbuilt": "yr built", "caseid": "case id",
        "famsize": "fam size", "Sepal.Length": "sepal length", "Größe (cm)": "grosse cm", "PM2.5": "pm25",
        "soil_pH": "soil ph", "userIDs": "user ids", "income2019": "income", "lwage": "log wage", "": "",
        "message": "message", "account": "account", "thyroid": "thyroid", "身高": "身高",
    }.items(),
)  # fmt: skip
def test_a_name_is_cut_into_its_words(name, expected):
    assert name_words(name) == tuple(expected.split())


def test_the_head_word_makes_a_label():
    labels = "customer_id ZIP flight_number caseid zipcode id_cliente PassengerId phone_number order_no respid"
    others = "phone_calls cd4_count lines_of_code number_of_rooms key_strength num_orders paid lipid 2019 n_ids"
    assert [name for name in labels.split() if not named_as_label(name)] == []
    assert [name for name in others.split() if named_as_label(name)] == []
