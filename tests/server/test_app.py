import re

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error

pytestmark = pytest.mark.slow


def test_generated_requests_meet_no_server_error(serve, stored_project):
    client = serve(stored_project)
    client.post("/api/g/default/dashboards", json={"name": "Known"})
    schema = schemathesis.openapi.from_dict(client.get("/openapi.json").json())
    statuses = set()
    for operation in (result.ok() for result in schema.get_all_operations()):
        cases = st.one_of(operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode)

        @settings(max_examples=20, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
        @given(cases, st.booleans())
        def send(case, is_known):
            if is_known:
                case.path_parameters = {
                    name: {"group": "default", "id": "known"}[name] for name in case.path_parameters
                }
            statuses.add(case.call_and_validate(base_url=str(client.base_url), checks=[not_a_server_error]).status_code)

        send()
    assert {200, 404, 422} <= statuses


def test_the_apis_manual_has_every_endpoint_and_names_no_other_host(serve, project_with):
    client = serve(project_with())
    manual = client.get("/docs")
    assert all(path in manual.text for path in client.get("/openapi.json").json()["paths"])
    assert not re.search(r'(src|href)="(https?:)?//', manual.text)
    assert "default-src 'none'" in manual.headers["Content-Security-Policy"]
