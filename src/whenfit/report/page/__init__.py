"""The self-contained HTML page. docs/page.md describes it."""
