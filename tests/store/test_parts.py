import polars as pl

from pipeline.store.parts import row_order


def test_rows_with_narrow_file_numbers_are_ordered_among_files_whose_numbers_are_wider():
    rows = pl.DataFrame({"file": [1, 2, 2], "line": [1, 2, 1]}, schema={"file": pl.Int8, "line": pl.Int8})
    order = rows.select(row_order([40_000, 2, 200, 1], present=[1, 2])).to_series()
    assert order.arg_sort().to_list() == [2, 1, 0]
