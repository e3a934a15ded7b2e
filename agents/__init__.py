"""The search methods. Each only proposes features; `eafe.search` does the rest."""
