import pytest
from playwright.sync_api import expect

from tests.dashboard import browse, serve


@pytest.fixture
def page(server):
    with serve("ui") as url, browse(url) as page:
        yield page
        expect(page.get_by_text("Something went wrong")).to_have_count(0, timeout=1)
