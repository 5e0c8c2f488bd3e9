"""What a person does in a tab of the browser."""

PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}


def follow(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name, exact=True).first.click()


def send(page, button, **typed):
    for name, value in typed.items():
        page.fill(f"main [name={name}]", value)
    # Keeping a draft counts as a navigation too, so this waits for a page to load.
    with page.expect_event("load"):
        page.get_by_role("button", name=button, exact=True).click()
