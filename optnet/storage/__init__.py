"""Run folders, and the pickle-free format of what they hold."""
