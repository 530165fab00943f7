"""The run folder: claiming, writing, resuming and reading it."""
