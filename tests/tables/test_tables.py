"""Tables as spreadsheets save them."""

import io

import numpy as np
import openpyxl
import pytest

from sensfarm import InputError
from sensfarm.documents.fields import TableFile
from sensfarm.documents.files import File
from sensfarm.tables import read_table
from tests.conftest import MACHINE

CLEAN = "case,X1,X2\nmild,,4.25\nsévère,-0.5,1200.5\n"
ROWS = [["case", "X1", "X2"], ["mild", None, 4.25], ["sévère", -0.5, 1200.5]]


def workbook(**sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


def read(content, **options):
    name = "t.xlsx" if content[:2] == b"PK" else "t.csv"
    file = File(name, content.encode() if isinstance(content, str) else content)
    table = read_table(file, TableFile(path=name, **options), ["case", "X1", "X2"])
    table.expect([], ["case", "X1", "X2"])
    return table.labels("case"), table.numbers(["X1", "X2"])


SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "grouped": "case;X1;X2\nmild;;4,25\nsévère;-0,5;1.200,5\n",
    "quoted commas": 'case,X1,X2\nmild,,"4,25"\nsévère,"-0,5","1 200,5"\n',
    "tabs": CLEAN.replace(",", "\t"),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "empty rows": "\n,,\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "title": "Cases, spring audit\nX1\n\n" + CLEAN,
    "sep line": "sep=|\n" + CLEAN.replace(",", "|"),
    "letter case": CLEAN.replace("case,X1", "Case,x1"),
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "from R": '"","X1","X2"\n"mild",NA,4.25\n"sévère",-5e-1,1200.5\n',
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "workbook": workbook(one=ROWS),
    "later sheet": workbook(notes=[["About this file"]], data=[["Title"], [], *([None, *row] for row in ROWS)]),
    "text cells": workbook(one=[*ROWS[:2], ["sévère ", "-0.5", " 1200.5"]]),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_table_reads_as_the_clean_one(form):
    labels, values = read(SAVED[form])
    assert labels == ["mild", "sévère"]
    np.testing.assert_array_equal(values, [[np.nan, 4.25], [-0.5, 1200.5]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("case,X1,X2\n", "no rows"),
        ("case,X1,X22\na,1,2", "row 1: unknown column 'X22'; did you mean 'X2'"),
        ("case,X1,X1\na,1,2", "duplicate column"),
        ("case,X1,X2\na,1,two", "row 2, column 'X2': 'two' is not a number"),
        ("case,X1,X2\na,NaN,1", "not a number"),
        ("case,X1,X2\na,1e999,1", "past the limit"),
        ("case,X1,X2\na,1,2\na,3,4", "row 3.*already labels row 2"),
        ("case,X1,X2\na,1,5,2", "row 2.*more cells.*decimal commas"),
        ("case,X1,X2\na,1,2\nb,1", "row 3.*cut short"),
        ("case;X1;X2\na;1.234;2", "decimals or thousands"),
        ('case,X1,X2\na,"1,234",2', "decimals or thousands"),
        ("case;X1;X2\na;1,5;2.5", "decimal mark"),
        ("case,X1,X2\na,1,2\nb,3,4\nTotal,4,6", "row 4.*totals"),
        (workbook(a=ROWS, b=ROWS), "several sheets"),
        (workbook(a=[ROWS[0], ["x", "=1+1", 2]]), "formula's result"),
        (workbook(a=[ROWS[0], ["x", "#DIV/0!", 2]]), "row 2, column 'X1'"),
        (workbook(a=ROWS)[:900], "not a readable xlsx"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_a_faulty_table_is_refused_with_its_place(content, message):
    with pytest.raises(InputError, match=rf"^t\.(csv|xlsx).*{message}"):
        read(content)


def test_a_single_column_may_have_decimal_commas():
    table = read_table(File("t.csv", b"X1\n4,5\n-1,25\n"), TableFile(path="t.csv"), ["X1"])
    assert table.numbers(["X1"]).tolist() == [[4.5], [-1.25]]


def test_options_settle_what_is_ambiguous():
    assert read("case;X1;X2\na;1.234;2", decimal=",")[1].tolist() == [[1234, 2]]
    assert read(workbook(a=ROWS[:2], b=ROWS), sheet="b")[0] == ["mild", "sévère"]


def test_tables_of_cases_ranges_and_scenarios_equal_their_inline_forms(analyse, write):
    cases = write("cases.csv", "Ward 3\nid;X2;Diagnosis;X1\n01;4,5;flu;\n02;3;=cold;1\n")
    inline = {"targets": ["X5"], "cases": {"01": {"X2": 4.5}, "02": {"X1": 1, "X2": 3}}}
    filed = {"targets": ["X5"], "cases": {"path": cases, "label": "id", "carry": ["Diagnosis"]}}
    scenarios = {"a": {"cov(X2,X5)": 0.5, "mean(X5)": 1}, "b": {"mean(X5)": -2}}
    expected = analyse(MACHINE, kind="scenarios", scenarios=scenarios, **inline).kl.values
    wide = write("wide.csv", 'scenario,"COV(x5,x2)",Mean(X5)\na,0.5,1\nb,,-2\n')
    long = [["Scenario", "Parameter", "Delta"], ["a", "cov(X2,X5)", 0.5], ["b", "mean(X5)", -2], ["a", "mean(X5)", 1]]
    for table in (wide, write("long.xlsx", workbook(a=long))):
        results = analyse(MACHINE, kind="scenarios", scenarios=table, **filed)
        assert (results.kl.values == expected).all() and results.Diagnosis.values.tolist() == ["flu", "=cold"]
    ranges = write("ranges.csv", "parameter\tlow\thigh\tname\nmean(X5)\t3\t6,0\t\n")
    assert analyse(MACHINE, kind="one_way", ranges=ranges, **filed).kl.values[:, 0, 0] == pytest.approx(expected[:, 1])
