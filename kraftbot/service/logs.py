"""Log lines: readable on a terminal, JSON anywhere else, and never with a secret."""

import logging
import sys
from typing import Any

import structlog

from kraftbot.redaction import redact


def configure(level: int = logging.INFO) -> None:
    on_terminal = sys.stderr.isatty()
    render = structlog.dev.ConsoleRenderer() if on_terminal else structlog.processors.JSONRenderer()

    def redacted(logger: Any, method: str, event: Any) -> str:
        return redact(str(render(logger, method, event)))

    shared: list[Any] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[*shared, redacted],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    # What libraries log takes the same way out.
    handler = logging.StreamHandler(sys.stderr)
    formatter = structlog.stdlib.ProcessorFormatter
    handler.setFormatter(
        formatter(foreign_pre_chain=shared, processors=[formatter.remove_processors_meta, redacted])
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
