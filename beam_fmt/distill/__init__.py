"""EasyDistill's rows, and the stages between them that need no model."""
