"""Which evaluations a run works on again."""

from tests.steps.shop import START, published, refresh
from tests.support.projects import write_files, write_project

SETTINGS = {"schedule": "manual", "sources": {"trials": "trials/*.csv"}}


def trials(evaluation, first=0):
    """Both variants solve one task in 50."""
    return [
        {"time": START, "evaluation": evaluation, "variant": variant, "task_id": task, "score": int(task % 50 == 0)}
        for variant in "ab"
        for task in range(first, first + 50)
    ]


def test_new_trials_redo_only_their_own_evaluation(tmp_path):
    write_project(tmp_path, SETTINGS, {"trials/first.csv": trials("maths") + trials("code")})
    assert refresh(tmp_path)[0].redone == {"evaluation": 2, "pages": 2}
    write_files(tmp_path, {"trials/more.csv": trials("code", 50)})
    assert refresh(tmp_path)[0].redone == {"evaluation": 1, "pages": 1}
    sizes = [
        len(published(tmp_path, f"evaluations/{name}/report.json")["tasks"]["names"]) for name in ("maths", "code")
    ]
    assert sizes == [50, 100]


def test_writing_out_the_default_margin_lifts_its_cap(tmp_path):
    margins = []
    for settings in ({"owner": "ml"}, {"owner": "ml", "margin": "2%"}):
        write_project(tmp_path, SETTINGS | {"evaluations": {"code": settings}}, {"trials/first.csv": trials("code")})
        refresh(tmp_path)
        margins.append(published(tmp_path, "evaluations/code/report.json")["margin"])
    assert margins == [0.005, 0.02]
