import re
from pathlib import Path

import pytest

import reports
from reports import paths
from reports.kinds import KINDS
from reports.site import SiteInfo, render_shell

TEMPLATES = Path(reports.__file__).parent / "templates"


def guide(*sections, one_off=False):
    return render_shell([], None, SiteInfo(sections=sections, one_off=one_off))[paths.GUIDE].decode()


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_the_guide_explains_a_kind_and_its_terms_and_no_other_kind(kind):
    text = guide(kind.name)
    assert [each for each in KINDS.values() if f'id="{each.folder}"' in text] == [kind]
    own = [TEMPLATES / f"{kind.name}.html", *TEMPLATES.glob(f"{kind.name}/*.html")]
    used = {term for file in own for term in re.findall(r'term\(page, "([\w-]+)"', file.read_text("utf-8"))}
    assert used <= set(re.findall(r'<dt id="([\w-]+)"', text))


def test_the_guide_to_a_one_off_comparison_speaks_of_no_pipeline_or_cards():
    assert not re.findall(r"Health|Routing|\bcards\b", guide("feature", one_off=True))
