"""What the tests of listings and of search share."""

from sqlalchemy import select, update

from app.db.schema import nodes


def pages(api, route, **params):
    cursor = ""
    while cursor is not None:
        page = api.get(route, params=params | {"cursor": cursor}).raise_for_status().json()
        assert page["items"] or not cursor
        yield page["items"]
        cursor = page["next_cursor"]


def set_sealed_name(site, node_id, change):
    def alter(db):
        which = nodes.c.id == bytes.fromhex(node_id)
        sealed = db.execute(select(nodes.c.sealed_name).where(which)).scalar_one()
        db.execute(update(nodes).where(which).values(sealed_name=change(sealed)))

    with site.open_store() as store:
        store.catalogue.write_now(alter)
