"""What the tests of links share."""

from concurrent.futures import ThreadPoolExecutor

import httpx

GONE, USED_UP, LOCKED = (404, "not_found"), (410, "link_used_up"), (401, "link_password_required")


class Link:
    """A new link. Requests made on it directly keep no cookies, so each is a new visitor."""

    def __init__(self, api, path, space=None, **terms):
        self._api = api
        made = api.post(
            "shares", params={"space": space} if space else {}, json={"path": path, **terms}
        )
        assert made.status_code == 201, made.text
        self.made, self.id = made.json(), made.json()["id"]
        self.secret = self.made["url"].rpartition("/")[2]
        self.address = f"{api.base_url}links/{self.secret}"
        self.download = f"{self.address}/download"

    def request(self, method, below="", **more):
        with visitor() as client:
            return client.request(method, self.address + below, **more)

    def get(self, below="", **more):
        return self.request("GET", below, **more)

    def listed(self):
        [found] = [
            each for each in self._api.get("shares").json()["items"] if each["id"] == self.id
        ]
        return found


def visitor(**more):
    # Loading certificates would take longer than the request.
    return httpx.Client(timeout=60, trust_env=False, verify=False, **more)


def change(site, statement):
    with site.open_store() as store:
        store.catalogue.write_now(lambda db: db.execute(statement))


def change_sealed(site, table, which, **values):
    """As the server itself would. A value may be a function of the row."""

    def update(db):
        for row in table.rows(db, store.vault.ring, which):
            new = {name: each(row) if callable(each) else each for name, each in values.items()}
            table.reseal(db, store.vault.ring, row, **new)

    with site.open_store() as store:
        store.catalogue.write_now(update)


def in_parallel(count, function):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda _: function(), range(count)))
