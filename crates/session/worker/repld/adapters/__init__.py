"""Adjusts libraries to life in a session, each once the user's code has imported it."""
