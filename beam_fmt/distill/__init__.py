"""Checks EasyDistill's rows, and holds the stages between them."""
