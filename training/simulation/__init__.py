"""Small made-up tables, for what real ones hold too little of: dates, labels, plain noise and honest look-alikes."""

from __future__ import annotations

import polars as pl

from training.planting import Plant
from training.simulation import codes, defaults, far_values, limits, plain, words, zeros

# Each is as likely as it is often listed.
MAKERS = [
    *[plain.noise] * 16, *[plain.faulty_noise] * 8, *[plain.heavy_tails] * 2, plain.handfuls,
    *[far_values.strays] * 4, *[far_values.two_units, far_values.few_values] * 2,
    far_values.stray_amount, far_values.past_a_limit, far_values.year_astray, far_values.large_in_everything,
    far_values.rare_but_possible,
    *[codes.questionnaire] * 2, codes.minus_one, codes.signed_scale, codes.price_list, codes.numbered_things,
    codes.design_levels,
    zeros.closed_days, zeros.none_for_some, zeros.often_none, zeros.twins, zeros.not_rated, zeros.zeros_among_signed,
    zeros.rows_of_zeros,
    *[limits.scales] * 2, limits.open_ended_count, limits.symptom_scales, limits.standard_sizes, limits.days_of_a_year,
    limits.multipliers,
    *[words.honest_words] * 2, words.odd_words, words.question_marks,
    defaults.honest_dates, defaults.default_date, defaults.coarse_dates, defaults.honest_births, defaults.default_year,
    defaults.default_position, defaults.labels, defaults.postcodes,
]  # fmt: skip


def table(rng) -> tuple[str, pl.DataFrame, list[Plant]]:
    maker = MAKERS[rng.integers(len(MAKERS))]
    columns, plants = maker(rng)
    return maker.__name__, pl.DataFrame({str(name): values for name, values in columns.items()}), plants
