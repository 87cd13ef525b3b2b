"""What the pages show."""

import html
import re
import shutil

from sqlalchemy import insert, select

from kraftbot.store import schema
from kraftbot.store.blobs import FolderBlobs, log_of
from kraftbot.web.dashboard import excerpts
from tests.support.bot import key_of
from tests.support.chains import LINT, gate, node, writes
from tests.web.visitor import CHECK, as_operator

MARKUP = "<img src=x onerror=alert(1)>"
SECRET = "ghp_" + "s3cr3t" * 6


def links(page, pattern):
    return [html.unescape(href) for href in re.findall(f'href="([^"]*{pattern}[^"]*)"', page.text)]


async def test_an_item_tells_its_story_as_text_and_without_secrets(bot):
    one_line = "grep BAD a.txt; sed -i '0,/BAD/s//good/' a.txt; " + writes(cost_usd=0.75)
    judge = writes(verdict="continue", concerns=f"It shrinks. {MARKUP}")
    repo = await bot.repo(node("check", LINT, repair=one_line, judge=judge), gate())
    pull = await repo.open_pull({"a.txt": f"BAD {MARKUP}\nBAD {SECRET}\n"}, title=MARKUP)
    await bot.settle()

    item = await as_operator(bot, f"/items/{key_of(pull)}")
    assert re.findall(r"<li>\s*<b>(\d+)</b>", item.text) == ["2", "1", "0"]
    for shown in ("Waiting for approval at signoff", "It shrinks.", "+good [redacted]", "$1.50"):
        assert shown in item.text
    assert "default-src 'none'" in item.headers["Content-Security-Policy"]

    logs = [await as_operator(bot, link) for link in links(item, "/logs/")]
    assert sum("BAD [redacted]" in log.text for log in logs) == 2
    for page in (item, await as_operator(bot, "/"), *logs):
        assert page.status == 200
        assert "<img src=x" not in page.text
        assert "s3cr3t" not in page.text

    for missing in ("-0", "/logs/another", "/commits/abcdef", "/logs/..%2Fx/text"):
        assert (await as_operator(bot, f"/items/{key_of(pull)}{missing}")).status == 404


async def test_a_diff_that_the_mirror_has_lost_is_brought_back(bot):
    pull = await (await bot.repo(CHECK, rules={"push": "ask"})).open_pull({"a.txt": "BAD\n"})
    await bot.settle()
    await bot.stop()
    shutil.rmtree(bot.home / "mirrors")
    await bot.start()
    (link,) = links(await as_operator(bot, f"/items/{key_of(pull)}"), "/commits/")
    assert '<span class="added">+good' in (await as_operator(bot, link)).text


async def test_lists_put_what_waits_first_and_are_filtered_and_paged(bot):
    many = "".join(f"BAD {number}\n" for number in range(70))
    pull = await (await bot.repo(node("check", LINT))).open_pull({"a.txt": many})
    await bot.settle()

    def add_newer_items(db):
        row = db.execute(select(schema.items)).one()._asdict()
        others = [
            {"key": f"github-1-{n}", "name": f"acme/web#{n}", "updated_at": row["updated_at"] + n}
            for n in range(1, 61)
        ]
        db.execute(insert(schema.items), [row | each | {"status": "completed"} for each in others])

    async def keys(query):
        return [link[7:] for link in links(await as_operator(bot, f"/?{query}"), "/items/")]

    await bot.service.context.db.write(add_newer_items)
    first, second = await keys(""), await keys("page=2")
    assert (first[:2], len(first), len(second)) == ([key_of(pull), "github-1-60"], 50, 11)
    assert await keys("status=needs_human") == await keys("q=SHOP") == [key_of(pull)]
    assert await keys("status=completed&q=shop") == await keys("q=%25") == []
    assert await keys(f"page={'9' * 30}&status=nonsense") == first

    item = await as_operator(bot, f"/items/{key_of(pull)}")
    rest = await as_operator(bot, links(item, "findings=2")[0].partition("#")[0])
    assert [page.text.count('"said">BAD') for page in (item, rest)] == [50, 20]


async def read_all(blobs):
    pieces = [await excerpts.read(blobs, "s", 0, growing=False)]
    while pieces[-1].has_more:
        pieces.append(await excerpts.read(blobs, "s", pieces[-1].end, growing=False))
    return "".join(piece.text for piece in pieces)


async def test_excerpts_join_up_and_no_cut_lets_a_secret_through(tmp_path):
    blobs = FolderBlobs(tmp_path)
    key = "-----BEGIN PRIVATE KEY-----\n" + "s3cr3t\n" * 20 + "-----END PRIVATE KEY-----"
    for secret in (SECRET, key):
        for filler in ("x" * 15 + "\n", "." * 16):
            before, after = filler * (excerpts.LENGTH // 16 - 1), " " + filler * 1000
            await blobs.put(log_of("s"), f"{before}{secret}{after}".encode())
            assert await read_all(blobs) == f"{before}[redacted]{after}"


async def test_a_tail_ends_where_the_log_does_but_holds_back_an_unfinished_line(tmp_path):
    blobs = FolderBlobs(tmp_path)
    await blobs.put(log_of("s"), b"early\n" * 500_000 + b"\x1b[31mlast\x1b[0m\nghp_half")
    tail = await excerpts.read_tail(blobs, "s", 30, growing=True)
    assert (tail.text, tail.has_more) == ("early\nlast\n", False)
    assert (await excerpts.read(blobs, "s", tail.end, growing=False)).text == "ghp_half"
