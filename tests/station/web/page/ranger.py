"""What a ranger does on the page, and sees."""

from tests.broker import wait_for


def fits_the_phone(page):
    return page.evaluate("() => document.documentElement.scrollWidth <= innerWidth")


def refresh(page):
    """As the page does by itself every few seconds."""
    page.evaluate("() => dispatchEvent(new Event('refresh'))")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def box(locator):
    """Its place on the screen. The page redraws itself, and an element has none at that moment."""
    return wait_for(locator.bounding_box)
