"""The page across all jobs: the kernels and findings that cost the most GPU time."""

from __future__ import annotations

from tracewh.report.html import Page, part
from tracewh.report.site import names
from tracewh.report.site.contents import Contents


def team_page(contents: Contents, origin: str) -> Page:
    counted = [run | {"link": names.report(run["run"])} for run in contents.counted_runs]
    data = {
        "origin": origin,
        "links": [("Front page", names.INDEX)],
        "counted": part(counted, "FROM counted_runs", len(counted)),
        "kernels": part(contents.kernels, "FROM team_kernels"),
        "findings": part(contents.findings, "FROM team_findings"),
        "left_out": sorted({run["job"] or run["run"] for run in contents.runs} - {run["job"] for run in counted}),
    }
    return Page("team", "Across jobs", data)
