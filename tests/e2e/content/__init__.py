"""Tests of what Sayso finds in shell commands and SQL, against the programs that run them."""
