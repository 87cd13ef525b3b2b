from tests.support.gitea import gitea_server  # noqa: F401
