"""Tests of the chat frontends, against stand-ins for Slack and Google on loopback."""
