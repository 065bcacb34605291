"""Results for people and for programs: the summary, a compiled plan, and JSON."""
