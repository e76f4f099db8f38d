from tests.steps.fixtures import first_run, shop  # noqa: F401
