"""Real servers on loopback, for the end-to-end tests."""
