"""Holds the parts of the stages that call a model. The stages themselves are in `stages/`."""
