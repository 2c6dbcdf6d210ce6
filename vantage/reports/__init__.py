"""Self-contained HTML pages, and the intervals that they show."""
