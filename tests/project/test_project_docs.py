"""The docs quote files that the tests run, and their links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
FENCE = re.compile(r"^(?:<!-- from: (\S+) -->\n+)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def squeezed(code):
    """Indentation and line breaks are the formatter's, so they do not count."""
    return re.sub(r"\s+", "", code)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_snippets_stand_in_the_files_they_name(page):
    for origin, language, code in FENCE.findall(page.read_text()):
        assert origin or language not in ("cpp", "python"), (
            f"this snippet has no <!-- from: FILE -->:\n{code}"
        )
        if origin:
            text = squeezed((ROOT / origin).read_text())
            # A blank line, or one that says only `// ...` or `# ...`, may stand for lines left out.
            for passage in re.split(r"\n\s*(?:(?://|#) \.\.\.)?\n", code):
                found = squeezed(passage) in text
                assert found, f"{origin} does not hold:\n{passage}"


@each_page
def test_relative_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text()))
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), f"{link} does not exist"
        assert not anchor or anchor in anchors(target), f"{link} names no heading"
