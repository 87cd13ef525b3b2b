from kraftbot.sandbox.caches import cache_variables


def test_npm_hears_of_other_managers_settings_only_where_they_can_download():
    online, offline = (cache_variables("/home", network=network) for network in (True, False))
    assert online["npm_config_store_dir"] == offline["pnpm_config_store_dir"]
    assert [name for name in offline if name.startswith("npm_")] == ["npm_config_cache"]


def test_poetrys_environments_are_not_shared():
    variables = cache_variables("/home", network=True)
    assert variables["POETRY_CACHE_DIR"].startswith("/home/.downloads/")
    assert not variables["POETRY_VIRTUALENVS_PATH"].startswith("/home/.downloads/")
