"""Calls OpenAI-compatible chat servers, within limits, and stores their replies."""
