"""The pages in a real Chromium. Screenshots are left in the test's temporary folder."""

import re
import shutil

import pytest
from playwright.async_api import async_playwright, expect

from kraftbot.service.credentials import dashboard_token
from tests.support.bot import key_of
from tests.support.chains import gate, node, sh, writes

pytestmark = pytest.mark.heavy
expect.set_options(timeout=30_000)

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
CART = """\
def total(prices, discount=None):
    print("prices", prices)
    if discount == None:
        return sum(prices)
    print("discount", discount)
    try:
        return sum(prices) * (1 - discount)
    except:
        raise ValueError("a discount is a fraction")
"""
LINT = r"""
grep -n 'print("prices' cart.py | sed 's/:.*/:5: T201 Prints the prices/; s/^/cart.py:/'
grep -n 'print("disc' cart.py | sed 's/:.*/:5: T201 Prints the discount/; s/^/cart.py:/'
grep -n '== None' cart.py | sed 's/:.*/:17: E711 Compare to None with is/; s/^/cart.py:/'
grep -n 'except:' cart.py | sed 's/:.*/:5: E722 Do not use a bare except/; s/^/cart.py:/'
! grep -qE 'print|== None|except:' cart.py
"""
MEND = f"""
if grep -q print cart.py; then
  sed -i '/print/d' cart.py
  {writes(commit_message="Remove debugging output", cost_usd=0.14, usage={"input_tokens": 9120})}
else
  sed -i 's/== None/is None/; s/except:/except TypeError:/' cart.py
  {writes(commit_message="Catch only TypeError", cost_usd=0.11, usage={"input_tokens": 7480})}
fi
"""
JUDGE = writes(
    verdict="continue",
    concerns="Two of four findings are gone and none came back. The other two are one-line edits.",
)


@pytest.fixture
async def page():
    """Fails the test on a script's error, or on anything that the content policy blocked."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium: run `script/test --all`")
    faults = []
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=_QUIET)
        page = await browser.new_page(viewport={"width": 1200, "height": 900})
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said))
        yield page
        await browser.close()
    assert faults == []


async def sign_in(page, bot, path):
    """By keyboard alone."""
    await page.goto(bot.url + path)
    await expect(page.get_by_label("Token")).to_be_focused()
    await page.keyboard.type(dashboard_token(bot.settings))
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("button", name="Sign out")).to_be_visible()


@pytest.mark.parametrize("standin", [{"enterprise": True}], indirect=True)
async def test_set_up_by_clicking(idle_bot, link, page, tmp_path):
    await page.goto(link)
    await page.screenshot(path=tmp_path / "setup.png")
    await page.get_by_label("Public address").fill(idle_bot.url)
    await page.get_by_label("Organisation").fill("acme")
    await page.get_by_label("Enterprise Server").fill(idle_bot.github.url)
    await page.get_by_role("button", name="Continue").click()
    await page.get_by_role("button", name="Create the App").click()
    await page.get_by_role("link", name="Install the App").click()
    await expect(page.get_by_text("is installed on acme")).to_be_visible()


async def test_the_pages_by_keyboard_in_the_dark_and_on_a_phone(bot, page, tmp_path):
    lint = sh("lint", LINT, report={"format": "text"})
    repo = await bot.repo(
        node("verify", lint, sh("tests", "true"), repair=MEND, judge=JUDGE),
        gate(),
        node("package", sh("build", "true")),
    )
    await repo.open_pull({"cart.py": CART}, title="Apply discounts to the cart's total")
    other = await bot.repo(node("verify", sh("tests", "true")), name="acme/website")
    await other.open_pull({"a": "b"}, title="<script>alert(1)</script> " + "long" * 30)
    await bot.settle(timeout=90)

    async def look(name):
        colours = set()
        for scheme, width in (("dark", 375), ("light", 1200)):
            await page.emulate_media(color_scheme=scheme)
            await page.set_viewport_size({"width": width, "height": 900})
            assert await page.evaluate("document.documentElement.scrollWidth") == width
            colours.add(await page.evaluate("getComputedStyle(document.body).backgroundColor"))
            await page.screenshot(path=tmp_path / f"{name}-{scheme}.png", full_page=True)
        assert len(colours) == 2

    await sign_in(page, bot, "/")
    await look("list")
    for _ in range(12):
        await page.keyboard.press("Tab")
        if "Apply discounts" in await page.evaluate("document.activeElement.textContent"):
            break
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("blockquote")).to_contain_text("Two of four findings")
    await expect(page.get_by_text("+    except TypeError:")).to_be_visible()
    assert await page.locator(".chart b").all_inner_texts() == ["4", "2", "0"]
    await look("item")

    await page.get_by_role("button", name="Sign out").click()
    await expect(page.get_by_label("Token")).to_be_visible()


async def test_a_log_streams_while_its_task_runs(bot, page, tmp_path):
    waits = "until [ -e {0} ]; do sleep 0.05; done; echo '<b>{0}</b>'"
    script = f"echo first; {waits.format('second')}; {waits.format('last')}"
    pull = await (await bot.repo(node("check", sh("slow", script)))).open_pull({"a": "b"})
    await bot.github.until(lambda: bot.events(pull, "task_started"), timeout=60)
    await sign_in(page, bot, f"/items/{key_of(pull)}")
    log = page.get_by_role("log")
    await expect(log).to_have_text("first")

    (tree,) = bot.home.glob(f"sandbox/workspaces/{key_of(pull)}/tree")
    (tree / "second").touch()
    await expect(log).to_have_text("first <b>second</b>")
    await page.screenshot(path=tmp_path / "live.png")
    (tree / "last").touch()
    await expect(page.get_by_role("status")).to_have_text(re.compile("has ended"))
    await expect(log).to_have_text("first <b>second</b> <b>last</b>")
