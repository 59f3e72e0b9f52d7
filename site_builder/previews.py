"""A result set's page before it is published. Callers check who may see drafts."""

from collections.abc import Hashable
from functools import lru_cache

from results import catalog
from results.comparison.matching import require_figures
from results.records.result_sets import ScoredSet
from site_builder.pages import Pages
from site_builder.paths import Links
from site_builder.serving import current_site, extra_links
from site_builder.stored import site_of


def preview_page(slug: str) -> bytes:
    """It links only to pages that are published."""
    scored = catalog.get(slug)
    require_figures(scored)
    return _page(scored, (current_site().state, catalog.row(slug).notes))


@lru_cache(maxsize=32)
def _page(scored: ScoredSet, state: Hashable) -> bytes:
    """Kept until the set or `state` changes."""
    served = current_site()
    site = served.pages.site
    if scored.slug not in site.entries:
        peers = [peer for peer in served.sets if peer.context.task_set == scored.context.task_set]
        site = site_of([scored, *peers])
    links = Links("/", present=served.routes)
    return Pages(site, extra_links()).result_set(site.entries[scored.slug], links)
