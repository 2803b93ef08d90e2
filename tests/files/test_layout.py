"""Finding the table among titles, units, footnotes and totals."""

import pytest

from amiss import AmissError
from amiss.files import unique_names

HEAD = "town,people,area\n"
ROWS = "Ely,20256,59.2\nBath,94092,29.1\nWells,11145,5.5\nRipon,16590,7.9\nTruro,21046,6.2\n"
SERIES = "".join(f"{2000 + n},{n}.5,{n * n}\n" for n in range(9))
NAMES = ("town", "people", "area")


@pytest.mark.parametrize(
    "above",
    [
        "Towns\n",
        "Towns of England, 2021\n\n",
        "Towns,,\n,,\n",
        '"Towns, by size\nand area",,\n',
        "# made by a program, version 2, on Monday\n# x\n",
        "Exported by:,Ann\nDate:,2024-01-05\n",
        "Report,Towns\nDate,2024-01-05\nRows,5\n\n",
        "Report,Towns\nDate,2024-01-05\n",
        "Report,Towns,\nYear,2024,\n",
        "lat,lon,height\n52.4,0.26,20\n\n",
        ",Size,\n",
        ",Size,Size\n",
        "sep=,\n",
        "```csv\n",
        "".join(f"Setting {n},{n}\n" for n in range(60)) + "\n",
        "".join(f"# remark {n}\n" for n in range(300)),
    ],
)
def test_what_stands_above_the_header_is_set_aside(load, above):
    table = load(above + HEAD + ROWS)
    assert table.columns == NAMES
    assert table.frame.equals(load(HEAD + ROWS).frame)
    assert table.places([0, 4]).tolist() == [above.count("\n") + 2, above.count("\n") + 6]
    assert table.notes or above == "sep=,\n"


@pytest.mark.parametrize("row", [",persons,km²", "-,[n],[km2]", "(name),(count),(sq km)", "---,---,---", "20s,8n,8n"])
def test_a_row_of_units_is_not_data(load, row):
    table = load(f"{HEAD}{row}\n{ROWS}")
    assert (table.columns, table.frame.height, table.frame.width) == (NAMES, 5, 3)
    assert "line 2" in table.notes[0]


@pytest.mark.parametrize(
    "below",
    [
        "Source: a census\n",
        "Source: a census,,\n",
        "\nOffice of Towns\n",
        ",,\nOffice of Towns,,\n2024-01-05,,\n",
        "* provisional figures\n",
        "1) Figures are rounded, so sums, shares, and means, may differ\n",
        "These figures were rounded to the nearest person,,\n",
        "(5 rows)\n",
        "END\n",
        "\x1a",
        "Total,163129,107.9\n",
        "TOTAL:,163129,\n",
        "Grand total,163130,21.6\n\nNotes:\nx,not known\n",
        "Total,163129,107.9\nAverage,32625.8,21.58\n",
        ",163129,107.9\n",
        "\nSpecial value\n:,not available\n",
        "\nFootnotes:\n1,Rounded.\n2,Revised in May.\n",
    ],
)
def test_what_stands_below_the_table_is_set_aside_with_a_note(load, below):
    table = load(HEAD + ROWS + below)
    assert table.frame.equals(load(HEAD + ROWS).frame)
    assert all(note.startswith("set aside line") for note in table.notes)
    assert table.notes


@pytest.mark.parametrize(
    "row",
    [
        "York,,",
        "Newcastle upon Tyne,,",
        "Total,15000,7.1",
        "All Saints,999999,999",
        "York,?,?",
        "York,refused,n/a",
        "#1,5,6",
        "#N/A,#N/A,#N/A",
        ",5,6",
        "Source,12000,3.5",
        "York,2019,2020",
    ],
)
@pytest.mark.parametrize("last", [False, True])
def test_an_odd_row_is_still_a_row(load, row, last):
    table = load(HEAD + ROWS + row if last else f"{HEAD}{row}\n{ROWS}")
    assert (table.columns, table.frame.height, table.notes) == (NAMES, 6, ())


def test_the_total_of_a_long_table_is_set_aside(load):
    rows = "".join(f"t{n},{n % 90},{n % 7 - 3},{n % 5 - 2}\n" for n in range(9000))
    assert load(f"town,a,b,c\n{rows}Total,400500,-5,0\n").frame.height == 9000


def test_a_total_that_is_a_category_stays(load):
    assert load("sex,n\nmen,1\nwomen,2\nTotal,3\nmen,4\nwomen,5\nTotal,9\n").frame.height == 6


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("a,b\n1,2\n", ("a", "b"), 1),
        ("a\n1\n", ("a",), 1),
        ("name\nAnn Lee\nBo Ray\n", ("name",), 2),
        ("name,town\nAnn,Ely\n", ("name", "town"), 1),
        ("name,score\nBo,absent\nAnn,5\nCy,7\nDi,8\n", ("name", "score"), 4),
        ("1,2.5\n3,4.5\n", ("column_1", "column_2"), 2),
        ("5.5\n6.5\n", ("column_1",), 2),
        ("Ely,?,5\nBath,2,6\nYork,3,9\n", ("column_1", "column_2", "column_3"), 3),
        ("2024-01-01,5\n2024-01-02,6\n2024-01-03,6\n", ("column_1", "column_2"), 3),
        ("p,x,s\ne,x,s\np,b,s\ne,x,y\np,x,s\ne,b,s\np,x,y\n", ("column_1", "column_2", "column_3"), 7),
        ("1,2,3\n4,5,6\n7,8,9\n", ("column_1", "column_2", "column_3"), 3),
        ("town,2019,2020\nEly,5,6\nBath,7,8\n", ("town", "2019", "2020"), 2),
        (
            "town,2019,2020,2021\nEly,5120,6100,2000\nBath,7300,8020,1900\nX,1,5,3\n",
            ("town", "2019", "2020", "2021"),
            3,
        ),
        ("town,2020\nEly,5.5\nBath,7\n", ("town", "2020"), 2),
        ("town,2024-01-31,2024-02-29\nEly,5,6\nBath,7,8\n", ("town", "2024-01-31", "2024-02-29"), 2),
        ("id,400,402,404\na,.1,.5,.2\nb,.3,.1,.7\nc,.2,.2,.9\n", ("id", "400", "402", "404"), 3),
        ("0,1\n0.5,1.5\n2.5,3.5\n", ("0", "1"), 2),
        ("0,1,2\n.5,.1,.7\n.2,.9,.3\n.4,.4,.1\n", ("0", "1", "2"), 3),
        (",a,b\n0,5,6\n1,7,8\n", ("column_1", "a", "b"), 2),
        (",0\n0,5.5\n1,7.5\n", ("column_1", "0"), 2),
        (",value\nx,5\ny,7\n", ("column_1", "value"), 2),
        ('"a" "b"\n"1" 5 6\n"2" 7 8\n', ("column_1", "a", "b"), 2),
        ("x,y,z\n1,2,3\n4,5,7\n", ("x", "y", "z"), 2),
        ("h,m,s\n1,2,3\n4,5,7\n", ("h", "m", "s"), 2),
        ("a,a,,b\n1,2,,3\n4,5,,6\n", ("a", "a_2", "b"), 2),
        ("a,b,\n1,2,x\n4,5,\n", ("a", "b", "column_3"), 2),
        ("a,b,c,d,e\n1,,,,\n2,,,,\n3,,,,\n", ("a", "b", "c", "d", "e"), 3),
        ("a,b\n1,\n2,\n", ("a", "b"), 2),
        ("a,b\n,x\n,y\n", ("a", "b"), 2),
        ("a,b\n?,?\n?,?\n", ("a", "b"), 2),
        ("#,name\n1,Ann\n2,Bo\n", ("#", "name"), 2),
        ("# t,v\n1,5\n2,7\n", ("t", "v"), 2),
        ("*,^a$\n1,x\n2,y\n", ("*", "^a$"), 2),
        ("Title,Output\nCode,AB\nIssued,05-01-2024\nNotes,\n2020,5\n2021,6\n2022,7\n2023,9\n", ("Title", "Output"), 4),
        ("town,a,b,c\n1,2,3,4\nEly,10,50,20\nBath,7,9,8\nYork,8,6,9\n", ("town", "a", "b", "c"), 3),
        ("a,b,c\n\n1,2,3\n5,9,4\n7,1,1\n", ("a", "b", "c"), 3),
        ("id,,,,name\n1,5,6,8,Ann\n2,7,9,4,Bo\n", ("id", "column_2", "column_3", "column_4", "name"), 2),
        ("1,,,\n2,5,6,8\n3,7,9,4\n4,1,1,1\n", ("column_1", "column_2", "column_3", "column_4"), 4),
        ("town,a,b\n,Persons,\nEly,5,6\nBath,7,9\nYork,1,1\n", ("town", "a", "b"), 3),
        (
            "Title,Rate,Index\nUnits,Cents,Points\n\nSource,We,They\nSeries ID,A,B\n" + SERIES,
            ("Series ID", "A", "B"),
            9,
        ),
        ("Town, county, and, much, more\nyear,a,b\n" + SERIES, ("year", "a", "b"), 9),
        ("year,a,b\n" + SERIES + "\n[Settings]\nGain,16,\nModel,X,Y\n", ("year", "a", "b"), 9),
        ("review\nIt was good\nNote: I liked it\n", ("review",), 2),
        ("town,0-4,5-9\nEly,5,6\nBath,7,9\n", ("town", "0-4", "5-9"), 2),
        ("bank,1 Mo,2 Yr\nA,5.5,6\nB,7,9\n", ("bank", "1 Mo", "2 Yr"), 2),
        ("marks1,decile2\n5,6\n7,9\n", ("marks1", "decile2"), 2),
        ("name,role,town\nAnn,cook,Ely\n" * 3, ("name", "role", "town"), 3),
        ("event,n\nStart,1\nStop,2\nEnd,\n", ("event", "n"), 3),
        ("Prices\n\nprice\n5\n6\n", ("price",), 2),
        ("Title,Output\nUnit,Pounds\nDate,Value\n2020,5\n2021,6\n2022,7\n2023,9\n", ("Date", "Value"), 4),
        (
            ",2019,,2020,\ntown,m,f,m,f\nEly,1,2,3,4\nBath,5,6,7,9\n",
            ("town", "2019 m", "2019 f", "2020 m", "2020 f"),
            2,
        ),
        (
            "town,Men,,Women,\n,old,young,old,young\nEly,1,2,3,4\nBath,5,6,7,9\nYork,5,6,7,9\n",
            ("town", "Men old", "Men young", "Women old", "Women young"),
            3,
        ),
        (
            "Price,Close,High\nTicker,ABC,ABC\nDate,,\n2024-01-02,5,6\n2024-01-03,6,7\n2024-01-04,6,8\n",
            ("Price", "Close", "High"),
            3,
        ),
        (
            '"TOA5","site","CR1000","1234"\n"TIMESTAMP","RECORD","Batt"\n"TS","RN","Volts"\n"","","Min"\n'
            + "".join(f'"2024-01-01 0{n}:00:00",{n},12.{n}\n' for n in range(6)),
            ("TIMESTAMP", "RECORD", "Batt"),
            6,
        ),
        ("#YY  MM WSPD\n#yr  mo m/s\n2019  8  1.6\n2019  8 11.7\n2019  9  1.2\n", ("YY", "MM", "WSPD"), 3),
        ("| a | b |\n|---|---|\n| 1 | 2 |\n| 3 | 5 |\n", ("a", "b"), 2),
    ],
)
def test_the_header_is_found(load, text, names, rows):
    table = load(text)
    assert (table.columns, table.frame.height) == (names, rows)


def test_repeated_headers_comments_and_blank_rows_are_skipped_with_notes(load):
    table = load(HEAD + ROWS + "\n" + HEAD + "# restarted\n,,\n" + ROWS)
    assert table.frame["people"].to_list() == [20256, 94092, 11145, 16590, 21046] * 2
    assert table.places([4, 5]).tolist() == [6, 11]
    assert table.notes == (
        "skipped 2 blank rows (line 7, 10)",
        "skipped 1 repeated header (line 8)",
        "skipped 1 comment line (line 9)",
    )


def test_a_blank_line_of_a_lone_column_is_a_blank_cell(load):
    assert load('x\n1\n\n3\n""\n\n').frame["x"].to_list() == [1, None, 3, None]


def test_header_row_is_obeyed(load):
    assert load('a "title\n"open\n1,2\n3,4\n', header_row=3).columns == ("1", "2")
    assert load("a,b\nc,d\n", header_row=0).frame.rows() == [("a", "b"), ("c", "d")]
    with pytest.raises(AmissError, match="nothing at --header-row 9"):
        load("a,b\n1,2\n", header_row=9)


def test_names_are_made_unique():
    assert unique_names(["a", "a", "a", "a_2", " ", "column_5", 7]) == [
        *["a", "a_3", "a_4", "a_2"],
        *["column_5_2", "column_5", "7"],
    ]


def test_details_of_a_series_may_mostly_look_like_values(load):
    details = "Label;Index\nidBank;001759970\nUpdated;15/01/2021 08:45\nPeriod;\n"
    table = load(details + "".join(f"2020-{month:02};{100 + month}.5\n" for month in range(1, 13)))
    assert table.frame["Index"].to_list() == [100.5 + month for month in range(1, 13)]


@pytest.mark.parametrize(
    "second",
    [
        "\nregion,budget,staff\nN,5000,3\nS,6000,4\n",
        ",,\nTable 2: budgets,,\nregion,budget,staff\nN,5000,3\nS,6000,4\n",
        "\nyear,budget\n2023,5000\n2024,6000\n",
        "\n\nregion,boss,budget,staff\nN,Al,5000,3\nS,Bo,6000,4\n",
    ],
)
def test_a_second_table_is_set_aside_and_can_be_read_instead(load, second):
    table = load(HEAD + ROWS + second)
    assert table.frame.equals(load(HEAD + ROWS).frame)
    line = int(table.dropped[-1].partition("as a second table; --header-row ")[2].split()[0])
    assert load(HEAD + ROWS + second, header_row=line).frame["budget"].to_list() == [5000, 6000]


@pytest.mark.parametrize("row", ["Ripon,n/a,n/a", "Ripon,uncounted,", "Ripon,,", "village,people,area"])
def test_words_after_a_gap_are_no_second_table(load, row):
    assert load(f"{HEAD}{ROWS}\n{row}\n{ROWS}").frame["people"].count() == 10


@pytest.mark.parametrize("last", ["Total Energies,York,9000", "Total,Bath,190000", "Average Joe,York,104.5"])
def test_a_last_row_in_a_category_is_no_total(load, last):
    rows = "".join(f"firm {n},{['Bath', 'York'][n % 2]},{100 + n}\n" for n in range(10))
    assert load(f"name,city,sales\n{rows}{last}\n").frame.height == 11


def test_a_small_table_above_the_one_that_is_read_is_not_dropped_silently(load):
    table = load(HEAD + ROWS + "\nregion,boss,budget,staff\n" + "N,Al,5000,3\nS,Bo,6000,4\n" * 40)
    assert [note[:22] for note in table.dropped] == ["set aside lines 1 to 6"]
    assert table.notes.count(table.dropped[0]) == 1


def test_dashes_are_units_only_right_below_the_names(load):
    table = load(HEAD + "-,-,-\n" + ROWS * 90 + "-,-,-\n" + ROWS)
    assert (table.frame.height, table.places([0]).tolist()) == (456, [3])


@pytest.mark.parametrize("units", ["", ",mm,°C\n"])
def test_first_rows_that_lack_their_date_are_still_rows(load, units):
    rows = "".join(f"2024-01-{day},{day}.5,7\n" for day in range(13, 29))
    assert load(f"date,rain,heat\n{units},1.5,6\n,2.5,8\n{rows}").frame.height == 18
