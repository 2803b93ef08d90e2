import pytest

from amiss.knowledge.lists import rows
from amiss.knowledge.missing_words import sense_of, senses

EXAMPLES = {
    "null": ["NA", "NaN", "NULL", "\\N", "NaT", "#N/A", "#DIV/0!", "(null)"],
    "mark": ["?", "-", "--", ".", "..", "*", "_", "xxx", " ? "],
    "unknown": ["(Missing)", "9 - Unknown", "N/A", "k.A.", "Non renseigne", "NOT_STATED", "NotAvailable", "Нет данных"],
    "declined": ["Don't know/Refused", "Don\u2019t know", "Unknown or refused", "Weiß nicht", "NS/NC", "無回答"],
    "inapplicable": ["NIU", "Not in universe", "n.v.t."],
    "abbreviation": ["nk", "U", "XNA", "s/n", "n/d", "DK/NA", "Na"],
    "none": ["None", "nil", "No"],
    "vague": ["Not Rated", "default", "Varies with device"],
    "phrase": ["Unknown make", "cause not known", "Other/Unknown", "No/Unknown"],
    "limit": ["<0.01", "> 100", "90+", "trace", "BDL", "under 5", "<LOD"],
    "code": ["0", "-1", "999", "00000", "0000-00-00", "-9999"],
    None: ["north", "Nan", "KA", "Missing Link", "no test", "X 12", "A+", "+", "12", "1999", "Other", "#1", "<b>"],
}
LISTED = [(sense, word) for sense, line in rows("missing_words") if sense != "phrase" for word in line.split(", ")]


@pytest.mark.parametrize("sense", EXAMPLES)
def test_texts_have_their_sense(sense):
    assert {text: sense_of(text) for text in EXAMPLES[sense]} == dict.fromkeys(EXAMPLES[sense], sense)


def test_every_listed_word_is_found_however_it_is_dressed():
    assert [word for sense, word in LISTED if not sense_of(word) == sense_of(f" [{word.title()}.] ") == sense] == []


def test_the_filter_for_many_texts_loses_none():
    texts = [text for group in EXAMPLES.values() for text in group] + [f"item {number}" for number in range(500)]
    texts += [form.format(word) for _, word in LISTED for form in ("{}", "7: {}", "{} / refused", "{} (99)", "a {}")]
    texts += [text.upper() for text in texts]
    assert senses(texts) == {place: sense for place, text in enumerate(texts) if (sense := sense_of(text))}
