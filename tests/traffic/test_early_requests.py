"""Requests that come just before their user's exposure count for no variant, and must not vanish unseen."""

from tests.traffic.written import report_of, request, split


def test_first_calls_that_precede_their_exposure_are_counted_and_their_failures_are_not_safe(tmp_path):
    exposures = [request(1 + n / 100, f"u{n}", "ab"[n % 2]) for n in range(1000)]
    calls = [
        request(1 + n / 100 + seconds / 3600, f"u{n}", None, status="timeout" if seconds < 0 and n % 10 == 1 else "ok")
        for n in range(1000)
        for seconds in (-20, 60)
    ]
    (test,) = report_of(tmp_path, calls, [], split(0, a=1, b=1), exposures=exposures).tests
    check, errors = test.checks["early_requests"], test.built_in["error_rate"].variants["b"]
    assert check.status == "warn" and check.figures["users"] > 980
    assert (errors.value, errors.guardrail) == (0, "unknown") and "just before their exposure" in errors.cautions[0]
