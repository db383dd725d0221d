"""Tests of several sidecars that share a PostgreSQL database."""
