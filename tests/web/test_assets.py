import re


def test_a_static_file_is_cached_for_good(sqlite_team):
    http = sqlite_team.server.http
    addresses = set(re.findall(r'"(/static/[^"]+)"', http.get("/sign-in").text))
    assert addresses
    for address in addresses:
        current = http.get(address)
        assert current.content != b""
        assert re.match("text/css|text/javascript|image/svg", current.headers["Content-Type"])
        assert current.headers["X-Content-Type-Options"] == "nosniff"
        assert "immutable" in current.headers["Cache-Control"]
    for name in ("absent.css", "%2e%2e", "a%00.css"):
        assert http.get(f"/static/{name}").status_code == 404
