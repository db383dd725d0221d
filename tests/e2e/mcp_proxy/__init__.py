"""Tests of `sayso mcp` and `sayso hook claude-code`."""
