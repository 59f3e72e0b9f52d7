"""Reports on chosen result sets, drafts included. They hold only what may be published."""

from collections.abc import Sequence
from typing import Literal

from results.comparison.matching import require_figures
from results.datafiles import SiteInfo
from results.records.result_sets import ScoredSet
from site_builder import pdf, tables
from site_builder.pages import document
from site_builder.stored import site_of

Format = Literal["pdf", "json", "md", "csv"]

_TABLES = {"json": tables.as_json, "md": tables.as_markdown, "csv": tables.as_csv}


def render(sets: Sequence[ScoredSet], format: Format, info: SiteInfo | None = None) -> bytes:
    """The sets are compared with each other only. A PDF of one set is that set's own report."""
    require_figures(*sets)
    site = site_of(list({scored.slug: scored for scored in sets}.values()), info)
    if format != "pdf":
        return _TABLES[format](site.task_sets)
    first, *others = site.entries.values()
    return pdf.printed(document(site, site.task_sets if others else first, "pdf"))
