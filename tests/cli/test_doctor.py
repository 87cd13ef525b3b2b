"""kraftbot doctor."""

import asyncio
import shutil
from collections import namedtuple

import pytest

from kraftbot.cli import doctor_forges, doctor_machine
from kraftbot.sandbox import bubblewrap
from kraftbot.service.settings import Settings, load_settings
from tests.support.bot import key_of
from tests.support.chains import node, sh


@pytest.fixture
def app(standin, tmp_path, monkeypatch):
    """The stand-in's App, in the environment."""
    own = {"KRAFT_HOME": str(tmp_path / "home"), "KRAFT_SANDBOX": "bubblewrap"}
    for name, value in (standin.environment | own).items():
        monkeypatch.setenv(name, value)
    return standin.app


async def faults(check, settings=None):
    found = [each async for each in check(settings or load_settings())]
    return {e.subject: f"{e.level}: {e.found}. {e.mend}" for e in found if e.level != "ok"}


async def test_a_sound_installation_passes_and_a_running_task_is_left_alone(project, app, bot):
    waits = sh("slow", "touch began; until [ -e go ]; do sleep 0.05; done")
    pull = await (await bot.repo(node("check", waits))).open_pull({"a": "b"})
    tree = bot.home / "sandbox/workspaces" / key_of(pull) / "tree"
    await bot.github.until((tree / "began").exists)

    found = await asyncio.to_thread(project.json, "doctor")
    levels = {each["subject"]: each["level"] for each in found}
    sound = ("GitHub App", "permissions", "events", "deliveries", "server", "sandbox", "database")
    assert {levels[subject] for subject in sound} == {"ok"}
    assert levels["agents"] == "warning"
    assert not list(bot.home.glob("doctor-*"))

    (tree / "go").touch()
    await bot.settle()
    assert (len(await bot.events(pull, "task_started")), pull.check_state) == (1, "success")


def test_each_failure_has_a_mend_and_hides_no_other(project, tmp_path, monkeypatch):
    monkeypatch.setenv("KRAFT_SANDBOX", "docker")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    (Settings().state / "kraftbot.db").write_text("not a database" * 100)
    (Settings().state / "policy.yaml").write_text("max_concurent: 2\n")
    failed = [each for each in project.json("doctor", code=1) if each["level"] == "failure"]
    assert [each["subject"] for each in failed] == ["credentials", "sandbox", "policy", "database"]
    assert all(each["mend"] for each in failed)

    monkeypatch.setenv("KRAFT_PORT", "eighty")
    assert "failure  settings: KRAFT_PORT" in project.cli("doctor", code=1).output


async def test_what_an_app_lacks(app, standin):
    app.permissions["checks"] = "read"
    app.events.remove("push")
    found = await faults(doctor_forges.credentials)
    assert found["permissions"].startswith("failure: lacks checks: write.")
    assert found["events"].startswith("failure: lacks push.")
    assert found["installations"].endswith("/apps/kraftbot/installations/new")
    assert found["webhook"].startswith("failure")


async def test_another_apps_id(app, monkeypatch):
    monkeypatch.setenv("KRAFT_GITHUB_APP_ID", "1")
    assert "must be of one App" in (await faults(doctor_forges.credentials))["GitHub App"]


async def test_deliveries_that_are_turned_away_or_get_no_answer(app, idle_bot):
    await idle_bot.start(github_webhook_secret="another secret")
    pull = await (await idle_bot.repo()).open_pull({"a": "b"})
    await idle_bot.github.deliveries.settled()
    assert "same webhook secret" in (await faults(doctor_forges.credentials))["deliveries"]
    await idle_bot.stop()
    await pull.comment("Anyone?")
    await idle_bot.github.deliveries.settled()
    assert "got no answer" in (await faults(doctor_forges.credentials))["deliveries"]


async def test_ubuntus_restriction_on_user_namespaces(app, tmp_path, monkeypatch):
    program, switch = tmp_path / "bwrap", tmp_path / "switch"
    program.write_text("#!/bin/sh\necho 'setting up uid map: Permission denied' >&2; exit 1\n")
    program.chmod(0o755)
    switch.write_text("1\n")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setattr(bubblewrap, "_APPARMOR_SWITCH", switch)
    assert "/etc/apparmor.d/bwrap" in (await faults(doctor_machine.sandbox))["sandbox"]


async def test_a_key_without_its_cli_and_a_full_disk(tmp_path, monkeypatch):
    settings = Settings(home=tmp_path)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "an invented key")
    monkeypatch.setenv("PATH", str(tmp_path))
    (said,) = (await faults(doctor_machine.harnesses, settings)).values()
    assert said.startswith("failure: ANTHROPIC_API_KEY is set, but 'claude' is not on PATH")
    assert "Install git" in (await faults(doctor_machine.git, settings))["git"]
    monkeypatch.setattr(shutil, "disk_usage", lambda path: namedtuple("Usage", "free")(2**20))
    assert (await faults(doctor_machine.disk, settings))["disk"].startswith("failure")
