from tests.automation.conftest import workers  # noqa: F401
