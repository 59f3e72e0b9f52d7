"""A result set's page before it is published. Callers check who may see drafts."""

from collections.abc import Hashable
from functools import lru_cache

import msgspec

from results import catalog
from results.comparison.matching import require_figures
from site_builder.pages import Pages
from site_builder.paths import Links
from site_builder.serving import current_site, extra_links
from site_builder.stored import site_around


def preview_page(slug: str) -> bytes:
    """It links only to pages that are published."""
    scored = catalog.get(slug)
    require_figures(scored)
    state = current_site().state, catalog.row(slug).notes, msgspec.json.encode(scored)
    return _page(slug, state)


@lru_cache(maxsize=32)
def _page(slug: str, state: Hashable) -> bytes:
    """Comparing with every peer is slow, so the page is kept until `state` changes."""
    served = current_site()
    site = served.pages.site if slug in served.pages.site.entries else site_around(slug)
    links = Links("/", present=served.routes)
    return Pages(site, extra_links()).result_set(site.entries[slug], links)
