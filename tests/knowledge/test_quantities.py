import math

import numpy as np
import pytest

from amiss.errors import AmissError
from amiss.knowledge import catalogue
from amiss.knowledge.names import name_words
from amiss.knowledge.quantities import Quantity, Unit, conversions, measure_named, measure_of
from amiss.tally import Tally

QUANTITIES = [catalogue.quantity(number) for number in range(len(catalogue.entries()))]


def between(low, high, *more):
    """Values that thin out towards both ends, whole if the ends are."""
    values = np.random.default_rng(0).triangular(low, (low + high) / 2, high, 400)
    return Tally.of([*values.round(0 if isinstance(low, int) else 2), *more])


def test_every_entry_is_consistent():
    assert len({quantity.name for quantity in QUANTITIES}) == len(QUANTITIES)
    for quantity in QUANTITIES:
        for unit in quantity.units:
            assert unit.possible[0] < unit.possible[1] and unit.typical[0] < unit.typical[1], quantity.name
            if unit.typical != catalogue.OPEN:
                assert unit.possible[0] <= unit.typical[0] and unit.typical[1] <= unit.possible[1], quantity.name
        low, high = quantity.units[0].possible
        marked = quantity.natural_bounds | quantity.customary | quantity.top_codes
        assert all(low <= value <= high for value in marked), quantity.name
        assert quantity.zero != "never" or (quantity.negative == "never" and 0 not in marked), quantity.name


def test_every_name_in_the_catalogue_is_spelled_as_names_are_cut():
    names = {name for quantity in QUANTITIES for name in quantity.names}
    assert sorted(name for name in names if name_words(name) != tuple(name.split("_"))) == []


def test_every_entry_is_reached_by_one_of_its_names():
    def reached(quantity):
        low, high = quantity.units[0].typical
        low = 11 if low == -math.inf else low
        high = 3 * low + 500 if high == math.inf else high
        whole = [between(math.ceil(low), int(high))] if high - low >= 2 else []
        tallies = [between(float(low), float(high)), *whole, between(-50.0, 3000.0), between(1, 90)]
        measures = (measure_of(name, tally) for name in quantity.names for tally in tallies)
        return any(measure and measure.quantity == quantity for measure in measures)

    assert [quantity.name for quantity in QUANTITIES if not reached(quantity)] == []


@pytest.mark.parametrize(
    ("name", "low", "high", "description", "zero"),
    [
        ("Height", 150, 195, "adult height in cm", "never"),
        ("height", 59, 77, "adult height in inches", "never"),
        ("estatura", 1.5, 1.95, "adult height in m", "never"),
        ("height", 80, 150, "a height", "never"),
        ("height_mm", 150, 195, "height in mm", "never"),
        ("Weight (lbs)", 110, 260, "adult weight in lb", "never"),
        ("sample_weight", 50, 110, "a survey weight", "ordinary"),
        ("age_years", 18, 90, "adult age in years", "never"),
        ("age", 1, 90, "person age in years", "ordinary"),
        ("age_of_mother", 16, 44, "mother age in years", "never"),
        ("Glucose (mg/dL)", 70, 200, "blood glucose in mg/dL", "never"),
        ("glucose", 3.5, 9.0, "blood glucose in mmol/L", "never"),
        ("cholesterol", 2, 60, "cholesterol in food", "ordinary"),
        ("hours-per-week", 10, 70, "working week in hours", "ordinary"),
        ("Wohnfläche", 30, 200, "living area in m²", "never"),
        ("GarageArea", 200, 900, "an area", "ordinary"),
        ("price_per_night", 90, 400, "a price", "rare"),
        ("entrywt", 50, 110, "adult weight in kg", "never"),
        ("restbp", 95, 180, "blood pressure in mmHg", "never"),
        ("cigprice", 90, 160, "a price", "rare"),
        ("lcigprice", 4.0, 5.0, "a transformed value", "ordinary"),
        ("precipitat", 2, 40, "an amount of rain", "ordinary"),
        ("Temperatura na hora anterior", 14.0, 31.0, "air temperature in °C", "ordinary"),
        ("total_rooms", 500, 9000, "a number of rooms", "rare"),
        ("antenna_cm", 2, 40, "a measured length", "rare"),
        ("cost_usd", 20, 400, "a cost", "ordinary"),
        ("price_change", 2, 40, "a change", "ordinary"),
        ("pct_change", 2, 40, "a change", "ordinary"),
        ("weight_loss", 2, 40, "a change", "ordinary"),
        ("lnwage", 1.0, 4.0, "a transformed value", "ordinary"),
        ("age_z", -3.0, 3.0, "a transformed value", "ordinary"),
        ("age_sq", 400, 6000, "an age", "ordinary"),
        ("age_group", 20, 70, "a code", "ordinary"),
        ("humidity_pct", 30, 100, "relative humidity in %", "rare"),
        ("pct_owners", 0.1, 0.9, "a proportion", "ordinary"),
        ("number_of_rooms", 1, 9, "a number of rooms", "rare"),
        ("number_of_widgets", 1, 90, "a count", "ordinary"),
        ("sale_year", 2001, 2020, "a past year", "never"),
        ("income_year", 9000, 90000, "an income", "rare"),
        ("Wind_Speed(mph)", 1, 30, "a wind speed", "ordinary"),
        ("rain_days", 2, 25, "a length of time", "ordinary"),
    ],
)
def test_a_column_is_read_by_its_name_and_values(name, low, high, description, zero):
    for more in ([], [0] * 300 + [-999] * 200 + [9999] * 200):
        measure = measure_of(name, between(low, high, *more))
        assert (measure.description, measure.zero) == (description, zero)


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [("x1", 150, 195), ("bmi", 150, 900), ("income", 1, 7), ("long_call", 5.0, 8.0), ("week21", 1, 50), ("day", 1, 36)],
)
def test_a_name_alone_is_not_enough(name, low, high):
    assert measure_of(name, between(low, high)) is None


@pytest.mark.parametrize("values", [[], [5], [0, 1], [0, 999], [-math.inf, math.inf]])
def test_too_few_ordinary_values_give_no_reading(values):
    assert measure_of("price", Tally.of(values)) is None


def test_any_jumble_of_words_and_values_is_read_or_passed_over():
    rng = np.random.default_rng(1)
    pool = [*catalogue.index(), *["per", "of", "in", "number", "%", "/", "2", "kg", "log", "", "ü", "身高"] * 100]
    tallies = [between(1, 9), between(150, 195), between(-3.0, 3.0), Tally.of([-1e308, 5, 1e308, math.inf])]
    for turn in range(2000):
        name = "_".join(pool[at] for at in rng.integers(len(pool), size=turn % 5))
        measure = measure_of(name, tallies[turn % 4])
        assert measure is None or measure.low <= tallies[turn % 4].median <= measure.high, name


def test_a_stray_keeps_a_reading_and_a_tail_ends_it():
    assert measure_of("mother_age", between(16, 44, 101)).high < 101
    assert measure_of("diastolic", between(60, 100, *range(700, 1200, 50))).high < 700
    assert measure_of("age", between(20, 80, 4)).low < 4
    assert measure_of("rating", Tally.of([1, 2, 3, 4, 5, 6] * 9)).high > 6


def test_a_label_serves_as_a_name():
    assert measure_of("v12", between(95, 180), label="Systolic blood pressure, first reading").unit.name == "mmHg"


def test_bounds_follow_the_unit():
    assert measure_of("humidity", between(0.3, 1.0)).natural_bounds == {1}
    assert measure_of("body_temp", between(97.0, 101.0)).high == pytest.approx(114.8)


def test_slips_are_named():
    measure = measure_of("height", between(150, 195))
    slips = {value: getattr(measure.slip(value, (150, 195)), "name", None) for value in (67, 1.8, 1750, -170, 400, 170)}
    assert slips == {
        67: "inches to centimetres", 1.8: "metres to centimetres", 1750: "dividing by 10",
        -170: "flipping the sign", 400: None, 170: None,
    }  # fmt: skip
    (repair,) = conversions(measure_of("body_temp", between(36.0, 39.0)))
    assert (repair.name, 98.6 * repair.factor + repair.offset) == ("Fahrenheit to Celsius", pytest.approx(37))


def test_every_description_names_its_own_measure():
    tally = between(150, 195)
    for quantity in QUANTITIES[::7]:
        measure = measure_named(quantity.name, tally)
        assert measure.quantity == quantity
        assert measure_named(measure.description, tally) == measure
    with pytest.raises(AmissError, match="did you mean 'adult height in cm'"):
        measure_named("adult hieght in cm", tally)


def test_own_quantities_can_be_named():
    own = [Quantity("shelf height", "never", "never", (Unit("cm", (100, 200), (20, 240)),), names=("height",))]
    assert measure_named("shelf height", between(1, 5), own=own).high == 240
