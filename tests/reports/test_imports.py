import subprocess
import sys

import pytest


@pytest.mark.slow
def test_pages_other_than_dashboards_import_no_chart_library():
    program = (
        "import sys, reports.site, reports.pages.feature, reports.pages.spend, reports.pages.evaluation\n"
        "print({'altair', 'vl_convert'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
