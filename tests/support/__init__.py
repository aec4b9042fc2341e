"""Servers, databases and tables for the tests."""
