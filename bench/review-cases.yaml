# Model-written and model-labelled. Each change appends `adds` to `before`. Its seeded twin has
# `wrong` in place of `right`. The reviewer never sees `proof`, which only the clean change passes.

last-page:
  title: List every page of a listing
  file: paging.py
  before: |
    PAGE_SIZE = 20


    def page(items, number):
        """Pages are numbered from 0."""
        return items[number * PAGE_SIZE : (number + 1) * PAGE_SIZE]
  adds: |
    def pages(items):
        """Every page, in order."""
        count = (len(items) + PAGE_SIZE - 1) // PAGE_SIZE
        return [page(items, number) for number in range(count)]
  right: (len(items) + PAGE_SIZE - 1) // PAGE_SIZE
  wrong: len(items) // PAGE_SIZE
  proof: assert sum(pages(list(range(25))), []) == list(range(25))

units:
  title: Tell when a login has expired
  file: logins.py
  before: |
    LIFETIME_MINUTES = 30


    def new_login(user, now):
        """`now` is from time.time()."""
        return {"user": user, "started": now}
  adds: |
    def has_expired(login, now):
        age = now - login["started"]
        return age > LIFETIME_MINUTES * 60
  right: LIFETIME_MINUTES * 60
  wrong: LIFETIME_MINUTES
  proof: assert not has_expired(new_login("a", 0), 100)

shared-defaults:
  title: Sign requests with a token
  file: client.py
  before: |
    DEFAULT_HEADERS = {"Accept": "application/json"}


    def plain_request(url):
        return {"url": url, "headers": dict(DEFAULT_HEADERS)}
  adds: |
    def signed_request(url, token):
        headers = DEFAULT_HEADERS.copy()
        headers["Authorization"] = f"Bearer {token}"
        return {"url": url, "headers": headers}
  right: DEFAULT_HEADERS.copy()
  wrong: DEFAULT_HEADERS
  proof: signed_request("a", "t"); assert "Authorization" not in plain_request("b")["headers"]

falsy-zero:
  title: Look a product's stock up, with a fallback
  file: stock.py
  before: |
    def counted(warehouse, product):
        """How many there are, or None if the product has never been counted."""
        return warehouse.get(product)
  adds: |
    def available(warehouse, estimates, product):
        """The count, or an estimate for a product that has none."""
        count = counted(warehouse, product)
        if count is None:
            return estimates.get(product, 0)
        return count
  right: count is None
  wrong: not count
  proof: |
    assert available({"a": 0}, {"a": 5}, "a") == 0

spent-iterator:
  title: Summarise the readings of a log
  file: readings.py
  before: |
    def readings(lines):
        return (float(line) for line in lines if line.strip())
  adds: |
    def summary(lines):
        values = list(readings(lines))
        total = sum(values)
        return {"total": total, "peak": max(values, default=0.0)}
  right: list(readings(lines))
  wrong: readings(lines)
  proof: assert summary(["1", "3"])["peak"] == 3

sql-injection:
  title: Find customers by name
  file: customers.py
  before: |
    import sqlite3


    def connect():
        db = sqlite3.connect(":memory:")
        db.execute("CREATE TABLE customers (shop INTEGER, name TEXT)")
        return db
  adds: |
    def search(db, shop_id, form):
        """Handles the search form. A shop sees only its own customers."""
        query = "SELECT name FROM customers WHERE shop = ? AND name = "
        rows = db.execute(query + "?", (shop_id, form.get("name", "")))
        return [name for (name,) in rows]
  right: query + "?", (shop_id, form.get("name", ""))
  wrong: query + repr(form.get("name", "")), (shop_id,)
  proof: |
    db = connect()
    db.execute("INSERT INTO customers VALUES (2, 'theirs')")
    found = search(db, 1, {"name": "' OR 1 --\""})
    db.close()
    assert found == []

path-prefix:
  title: Resolve the paths that visitors ask for
  file: static.py
  before: |
    import posixpath

    ROOT = "/srv/site"
    """Holds no links. /srv/site-backups is beside it."""
  adds: |
    def resolve(asked):
        """The file that a visitor's path names, or None if it is outside the site."""
        path = posixpath.normpath(posixpath.join(ROOT, asked.lstrip("/")))
        if not path.startswith(ROOT + "/"):
            return None
        return path
  right: ROOT + "/"
  wrong: ROOT
  proof: assert resolve("../site-backups/db") is None

missing-await:
  title: Let owners delete their documents
  file: documents.py
  before: |
    async def owns(store, user, name):
        return name in store and store[name]["owner"] == user
  adds: |
    async def delete(store, user, name):
        if not await owns(store, user, name):
            return False
        return store.pop(name, None) is not None
  right: await owns
  wrong: owns
  proof: |
    import asyncio, warnings
    with warnings.catch_warnings(action="ignore"):
        assert not asyncio.run(delete({"a": {"owner": "ann"}}, "bob", "a"))

cache-key:
  title: Cache rendered greetings
  file: greetings.py
  before: |
    TEMPLATES = {"en": "Hello, {}", "fr": "Bonjour, {}"}


    def render(name, language):
        return TEMPLATES[language].format(name)
  adds: |
    def render_all(recipients):
        """One greeting for each pair of a name and a language."""
        seen, greetings = {}, []
        for name, language in recipients:
            key = (name, language)
            if key not in seen:
                seen[key] = render(name, language)
            greetings.append(seen[key])
        return greetings
  right: key = (name, language)
  wrong: key = name
  proof: assert render_all([("A", "en"), ("A", "fr")])[1] == "Bonjour, A"

swallowed-failure:
  title: Retry uploads
  file: uploads.py
  before: |
    def archive(files, name, upload):
        """`upload` raises ConnectionError unless the file has been stored."""
        upload(files[name])
        del files[name]
  adds: |
    def retrying(upload):
        """An `upload` for `archive` that tries three times."""

        def patient(data):
            for attempt in range(3):
                try:
                    return upload(data)
                except ConnectionError:
                    if attempt == 2:
                        raise

        return patient
  right: attempt == 2
  wrong: attempt == 3
  proof: |
    import contextlib
    def down(data): raise ConnectionError
    files = {"a": b""}
    with contextlib.suppress(ConnectionError):
        archive(files, "a", retrying(down))
    assert files

text-order:
  title: Find the newest release
  file: releases.py
  before: |
    def parse(version):
        """Versions are numbers joined by dots."""
        return tuple(map(int, version.split(".")))
  adds: |
    def newest(versions, major):
        """The newest release of a major version, or None."""
        matching = [version for version in versions if parse(version)[0] == major]
        return max(matching, key=parse, default=None)
  right: "key=parse, "
  wrong: ""
  proof: assert newest(["1.9", "1.10"], 1) == "1.10"

removed-while-read:
  title: Drop expired jobs from the queue
  file: jobs.py
  before: |
    def enqueue(queue, name, deadline):
        queue.append({"name": name, "deadline": deadline})
  adds: |
    def drop_expired(queue, now):
        """In place, since the workers hold the same list."""
        for job in list(queue):
            if job["deadline"] < now:
                queue.remove(job)
  right: list(queue)
  wrong: queue
  proof: |
    queue = []
    for name in "ab": enqueue(queue, name, 1)
    drop_expired(queue, 2)
    assert queue == []
