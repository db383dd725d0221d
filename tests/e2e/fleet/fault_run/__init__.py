"""A seeded run of three sidecars under faults, and a checker of what they answered."""
