"""When setup runs, whose failure its failure is, and who may fill the download cache."""

from tests.support.chains import node, sh
from tests.tasks.tools import labels, lint, roles, side_runs

INSTALL = "! grep nonesuch requirements.txt || exit 1; cp requirements.txt installed"
UP_TO_DATE = sh("unit", "cmp requirements.txt installed")
FILES = {"requirements.txt": "one\n"}


async def setups(bot, pull):
    return (await side_runs(bot, pull)).count("setup")


async def test_it_runs_first_and_again_when_a_push_or_a_repair_changes_a_manifest(bot):
    repair = "echo good > a.txt; echo three > requirements.txt"
    repo = await bot.repo(
        node("check", UP_TO_DATE, lint(), repair=repair), files=FILES, setup=INSTALL
    )
    pull = await repo.open_pull({"a.txt": "fine\n"})
    await bot.settle()
    assert await side_runs(bot, pull) == ["setup on the base", "setup"]

    pushes = [
        ({"a.txt": "finer\n"}, 1),
        ({"requirements.txt": "two\n"}, 2),
        ({"a.txt": "BAD\n"}, 3),
    ]
    for files, expected in pushes:
        await pull.push(files)
        await bot.settle()
        assert (await setups(bot, pull), pull.check_state) == (expected, "success")
    assert await pull.read("installed") is None


async def test_setup_paths_replaces_the_list(bot):
    repo = await bot.repo(node("check", sh("unit", "true")), setup="true", setup_paths=["deps/"])
    pull = await repo.open_pull({"a.txt": "fine\n"})
    await bot.settle()
    for files, expected in [(FILES, 1), ({"deps/a": "1"}, 2)]:
        await pull.push(files)
        await bot.settle()
        assert await setups(bot, pull) == expected


async def test_a_failure_that_the_base_lacks_is_a_finding_that_a_repair_can_mend(bot):
    check = node("check", UP_TO_DATE, lint(fix="true"), repair="echo two > requirements.txt")
    repo = await bot.repo(check, files=FILES | {"a.txt": "fine\n"}, setup=INSTALL)
    pull = await repo.open_pull({"requirements.txt": "nonesuch\n"})
    await bot.settle()

    before, after = await bot.events(pull, "findings_measured")
    assert [finding["message"] for finding in before["findings"]] == [
        "`setup` exited with 1: nonesuch"
    ]
    assert after["findings"] == []
    assert pull.check_state == "success"


async def test_a_failure_on_the_base_too_stops_the_item_and_suggests_retry(bot):
    # It fails once in each workspace, like a registry that is down for a moment.
    setup = "test -e ~/tried || { touch ~/tried; echo 'error: timed out'; exit 1; }"
    repo = await bot.repo(node("check", sh("unit", "true"), repair="true"), setup=setup)
    pull = await repo.open_pull({"a.txt": "fine\n"})
    await bot.settle()

    item = await bot.item(pull)
    assert (item.status, item.stop.suggestion.action) == ("needs_human", "retry")
    assert "error: timed out" in item.reason
    assert await labels(bot, pull) == {}
    assert await roles(bot, pull) == ["measure"]

    await bot.say(pull, "/kraft retry")
    assert pull.check_state == "success"


async def test_a_change_that_mends_setup_is_measured_without_a_base(bot):
    broken = {"requirements.txt": "nonesuch\n", "a.txt": "BAD\n"}
    repo = await bot.repo(node("check", lint()), files=broken, setup=INSTALL)
    pull = await repo.open_pull(FILES)
    await bot.settle()

    assert await labels(bot, pull) == {"own": ["a.txt:1"]}
    assert await side_runs(bot, pull) == ["setup on the base", "setup"]


async def test_an_item_reads_the_bases_downloads_and_no_other_items(bot):
    download = 'mkdir -p "$PIP_CACHE_DIR"; touch "$PIP_CACHE_DIR/$(cat requirements.txt)"'
    cached = sh("unit", 'test "$(echo $(ls "$PIP_CACHE_DIR"))" = "one $(cat requirements.txt)"')
    repo = await bot.repo(node("check", cached), files=FILES, setup=download)
    for name, expected in [("two", ["setup on the base", "setup"]), ("three", ["setup"])]:
        pull = await repo.open_pull({"requirements.txt": name})
        await bot.settle()
        assert (await side_runs(bot, pull), pull.check_state) == (expected, "success")


async def test_a_refused_address_names_the_setting_that_allows_it(bot, aiohttp_raw_server):
    mirror = await aiohttp_raw_server(lambda request: None)
    setup = f"no_proxy= NO_PROXY= git ls-remote http://localhost:{mirror.port}/"
    repo = await bot.repo(node("check", sh("unit", "true")), setup=setup)
    pull = await repo.open_pull({"a.txt": "fine\n"})
    await bot.settle()

    reason = (await bot.item(pull)).reason
    assert "was refused localhost" in reason
    assert "KRAFT_NETWORK_ALLOW" in reason
