import subprocess
import sys

import pytest


@pytest.mark.slow
def test_pages_other_than_dashboards_do_not_import_altair():
    program = (
        "import sys, reports.site, reports.pages.feature, reports.pages.spend, reports.pages.evaluation\n"
        "print('altair' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"
