"""A seeded run of sidecars under faults, and a checker of what they answered."""
