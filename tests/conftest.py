import logging
import os

import pytest
import structlog
from hypothesis import HealthCheck, settings

pytest_plugins = [
    "tests.support.github",
    "tests.support.bot",
    "tests.support.project",
    "tests.support.postgres",
]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_settings(monkeypatch):
    """No test may reach the installation or the model keys of whoever runs it."""
    for name in os.environ:
        if name.startswith(("KRAFT_", "ANTHROPIC_", "OPENAI_", "GEMINI_", "GOOGLE_GEMINI_")):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def own_logging():
    # By default each logged error is drawn with all its locals, which takes seconds.
    *shaping, _ = structlog.get_config()["processors"]
    plain = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
    structlog.configure(processors=[*shaping, plain])
    yield
    # A command that set up logging has bound it to a stream that is now closed.
    structlog.reset_defaults()
    logging.root.handlers.clear()


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail any test that would skip.")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
    return report
