"""What the tests of listings and of search share."""


def pages(api, route, **params):
    cursor = ""
    while cursor is not None:
        page = api.get(route, params=params | {"cursor": cursor}).raise_for_status().json()
        assert page["items"] or not cursor
        yield page["items"]
        cursor = page["next_cursor"]
